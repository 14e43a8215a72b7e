"""Totals over a selection. Every line opens its episodes."""

import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from cube_tui.live.query import Test
from cube_tui.live.selection import Selection
from cube_tui.render.columns import Column, arrange, header, row_line
from cube_tui.render.lines import Line, line
from cube_tui.render.marks import totals_spans
from cube_tui.text import count, score_text
from cube_tui.ui.pages import sheets
from cube_tui.ui.pages.base import Hints, Layout, Page
from cube_tui.ui.pages.sheets import RunKey, Sheet
from cube_tui.ui.panels import ListPanel, TextPanel

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell


class AggregatesPage(Page):
    title = "totals"
    tabs = ("groups", "matrix", "classes", "causes", "runs")

    def __init__(
        self, shell: "Shell", selection: Selection, filters: str, open_episodes: Callable[[str, Test], None], tab: str
    ) -> None:
        self._selection, self._filters, self._open_episodes = selection, filters, open_episodes
        self._sheet = Sheet()
        self._made_from: object = None
        self._not_before = 0.0
        self._model = 0
        self._marked: RunKey | None = None
        self._pair: list[RunKey] = []
        self._list = ListPanel(
            lambda: len(self._sheet.items),
            lambda index, width: row_line(self._columns(width), self._sheet.items[index]),
        )
        self._list.header = lambda width: header(self._columns(width))
        self._list.when_empty = lambda: [line((self._sheet.empty if self._sheet.tab else "Adding up…", "muted"))]
        self._list.marked = lambda one: self._marked is not None and one.target == self._marked
        self._detail = TextPanel()
        super().__init__(shell, self._list)
        self.tab = tab
        self._view: object = None

    def _columns(self, width: int) -> list[Column[Any]]:
        return arrange(self._sheet.columns, width)

    def update(self) -> None:
        include_errors, view = self.session.include_errors, (self.tab, list(self._pair))
        if view != self._view:
            self._view, self._sheet, self._list.cursor, self._not_before = view, Sheet(), 0, 0.0
        made_from = (view, self._model, include_errors, self._selection.version)
        if made_from == self._made_from or time.monotonic() < self._not_before:
            return
        self._made_from, self._not_before, started = made_from, float("inf"), time.monotonic()
        rows = self._selection.episodes()
        makers: dict[str, Callable[[], Sheet]] = {
            "groups": partial(sheets.groups_sheet, rows, include_errors),
            "matrix": partial(sheets.matrix_sheet, rows, include_errors, self._model),
            "classes": partial(sheets.classes_sheet, rows),
            "causes": partial(sheets.causes_sheet, rows),
            "runs": partial(sheets.runs_sheet, rows, include_errors, list(self._pair)),
        }

        def arrived(sheet: Sheet) -> None:
            if view == self._view:
                self._sheet, self._not_before = sheet, time.monotonic() + 2 * (time.monotonic() - started)

        if len(rows) < 2000:
            self._sheet, self._not_before = makers[self.tab](), 0.0
        else:
            self.session.background(makers[self.tab], arrived)

    def banner(self) -> Iterator[Line]:
        yield from self.stale_lines()
        if self._filters:
            yield line(("Only what the filter lists: ", "warning"), (self._filters, "warning strong"))
        totals = self._selection.totals(self.session.include_errors)
        if self.tab == "runs" and self._pair:
            yield from (
                line((f"{side}  ", "muted"), os.path.basename(run), (f"  {model}", "muted"))
                for side, (run, model) in zip("AB", self._pair, strict=True)
            )
            verdicts = [one.verdict for one in self._sheet.items]
            yield line(
                (f"{verdicts.count('regressed')} regressed", "bad"),
                ", ",
                (f"{verdicts.count('improved')} improved", "good"),
                f", of {count(len(verdicts), 'task')}",
            )
        else:
            note = " (errors count)" if self.session.include_errors else ""
            yield Line(
                [
                    *totals_spans(totals, self._list.width - 12 - len(note)),
                    (f" · std {score_text(totals.std)}", "muted"),
                    (note, "info"),
                ]
            )

    def layout(self, width: int, height: int) -> Layout:
        sheet = self._sheet
        self._list.title = self.tab_spans()
        if not sheet.items:
            return Layout(self._list)
        item = sheet.items[self._list.index]
        self._detail.title = [(sheet.opens(item)[0], "strong")]
        self._detail.show(lambda: sheet.detail(item), (sheet.tab, self._list.index), id(sheet))
        return Layout(self._list, [self._detail], max(6, min(height - len(sheet.items) - 3, height // 2)))

    def hints(self) -> Hints:
        own: dict[str, Hints] = {
            "matrix": [("left right", "model")],
            "runs": [] if self._pair else [("mark", "mark A"), ("diff", "compare with B")],
        }
        return [("open", "its episodes"), *own.get(self.tab, []), ("include_errors", "count errors"), ("back", "back")]

    def undo(self) -> bool:
        if super().undo():
            return True
        comparing, self._pair = bool(self._pair) and self.tab == "runs", []
        return comparing

    def do_open(self) -> None:
        """Open its episodes"""
        if self._sheet.items:
            self._open_episodes(*self._sheet.opens(self._sheet.items[self._list.index]))

    def do_left(self) -> None:
        """Matrix: the model before"""
        self._model = max(0, self._model - 1)

    def do_right(self) -> None:
        """Matrix: the next model"""
        self._model = max(0, min(len(self._sheet.models) - 1, self._model + 1))

    def _run_at_cursor(self) -> RunKey | None:
        listed = self._sheet.tab == "runs" and self._sheet.items and not self._pair
        return self._sheet.items[self._list.index] if listed else None

    def do_mark(self) -> None:
        """Runs: mark the one to compare against"""
        self._marked = None if self._run_at_cursor() == self._marked else self._run_at_cursor()

    def do_diff(self) -> None:
        """Runs: compare this one with the marked one"""
        other = self._run_at_cursor()
        if self._marked and other and other != self._marked:
            self._pair = [self._marked, other]
        else:
            self.shell.say(f"Under runs, mark one with {self.shell.keymap.label('mark')} and move to another.")

    def do_include_errors(self) -> None:
        """Count errors in the mean, or leave them out"""
        self.session.include_errors = not self.session.include_errors
