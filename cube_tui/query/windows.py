"""This module fills a window, which is the part of a list that a screen shows, with headings or without."""

from cube_tui.model.row import lean
from cube_tui.protocol.answers import Window
from cube_tui.protocol.requests import ListEpisodes
from cube_tui.query.outline import Grouping, OutlinePositions
from cube_tui.query.selection import Selection
from cube_tui.store.ordering import contains

_SAMPLE_ROWS = 60
_LARGEST_WINDOW = 2000  # For more rows than this, the whole list is sorted once.


def fill_window(
    window: Window, request: ListEpisodes, selection: Selection, sort: str, grouping: Grouping | None
) -> None:
    rows, descending = selection.rows, request.query.descending
    cursor_row = selection.frame.find(request.around) if request.around else None
    if cursor_row is not None and not contains(rows, cursor_row):
        cursor_row = None
    if grouping and request.outline:
        positions = OutlinePositions(
            grouping, request.outline, grouping.order(selection.sort_keys(sort, descending), descending)
        )
        place = None if request.around_heading is None else positions.place_of_heading(request.around_heading)
        if place is None and cursor_row is not None:
            place = positions.place_of_row(cursor_row)
        count = _place_window(window, request, positions.size, place)
        shown, window.headings = positions.window(window.start, window.start + count)
        if window.headings and window.headings[0].place < window.start:
            window.above = window.headings.pop(0)
        window.grouped_by = grouping.name
    else:
        order = selection.order(sort, descending)
        count = _place_window(window, request, len(rows), None if cursor_row is None else order.place(rows, cursor_row))
        if count > _LARGEST_WINDOW:
            shown = selection.in_order(sort, descending)[window.start : window.start + count]
        else:
            shown = order.window(rows, window.start, window.start + count)
    window.rows = selection.fetch(shown)
    if request.before:
        window.rows = list(map(lean, window.rows))
        if len(rows) > len(shown):
            window.sample = list(map(lean, selection.fetch(rows[:: 1 + len(rows) // _SAMPLE_ROWS])))
    window.unreadable = selection.unreadable
    window.superseded = selection.superseded
    window.movement = selection.movement


def _place_window(window: Window, request: ListEpisodes, size: int, place: int | None) -> int:
    """Set the window's size, cursor and start, and return how many places it has room for."""
    count = size if request.count is None else request.count
    window.size = size
    window.place = max(0, min(request.place, size - 1)) if place is None else place
    window.start = max(0, min(window.place - request.before, size - count)) if request.before else window.place
    return count
