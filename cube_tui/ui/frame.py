"""Lays the current page out as lines of exactly the screen's width."""

import re
from dataclasses import dataclass, field

from cube_tui.render.lines import Line, Span, fit_spans, spread, width_of, wrap
from cube_tui.render.marks import joined, state_span
from cube_tui.render.suite import verdict_span
from cube_tui.text import count
from cube_tui.ui.pages.base import Layout
from cube_tui.ui.pages.overlays import count_notices
from cube_tui.ui.panels import GUTTER, Panel
from cube_tui.ui.shell import Shell

Rows = list[list[Span]]
_MOST_BANNER_ROWS = 5
_LEAST_SIZE = (30, 10)


@dataclass
class Area:
    """Where a panel's lines are on screen, for the mouse."""

    panel: Panel
    x: int
    y: int
    width: int
    height: int


@dataclass
class Frame:
    rows: Rows = field(default_factory=list)
    areas: list[Area] = field(default_factory=list)

    def area_at(self, x: int, y: int) -> Area | None:
        return next(
            (area for area in self.areas if 0 <= x - area.x < area.width and 0 <= y - area.y < area.height), None
        )


def _with_role(spans: list[Span], extra: str) -> list[Span]:
    return [(text, role if role.startswith("=") else f"{role} {extra}") for text, role in spans]


def compose(shell: Shell, width: int, height: int) -> Frame:
    if width < _LEAST_SIZE[0] or height < _LEAST_SIZE[1]:
        return Frame([fit_spans([("too small" if y == 0 else "", "warning")], width) for y in range(height)])
    page, frame = shell.page, Frame()
    page.update()
    banner = [
        fit_spans([(" ", ""), *part.spans], width) for line in page.banner() for part in _at_most(line, width - 2, 2)
    ]
    banner = banner[: min(_MOST_BANNER_ROWS, height // 4)]
    bottom = _bottom(shell, width)[-(height // 3) :]
    body = height - 1 - len(banner) - 1  # a long message covers the body; it does not move it
    layout = page.arrange(width, body)
    frame.rows = [_with_role(_top_bar(shell, width), "bar"), *banner]
    frame.rows += _body(frame, shell, layout, len(frame.rows), width, body)
    frame.rows[height - len(bottom) :] = bottom
    return frame


def _at_most(line: Line, width: int, rows: int) -> list[Line]:
    parts = [part for part, _ in zip(wrap(line, width), range(rows + 1), strict=False)]
    if len(parts) > rows:
        parts[rows - 1] = Line(fit_spans([*parts[rows - 1].spans, *parts[rows].spans, ("…" * width, "")], width))
    return parts[:rows]


def _top_bar(shell: Shell, width: int) -> list[Span]:
    session, state = shell.session, shell.session.state
    live = [run for run in session.suites.values() if run.live and shell.follows(run.folder)]
    warnings = count_notices(shell)
    status = [
        verdict_span(live[0])
        if len(live) == 1
        else state_span("running", count(len(live), "run"))
        if live
        else ("", ""),
        (f"{shell.keymap.label('notices')} {count(warnings, 'notice')}" if warnings else "", "warning"),
        ("FROZEN" if session.frozen else "", "info strong"),
        ("pinned" if session.pinned else "", "info"),
        (f"scoring {state.waiting:,}" if state.waiting > 20 else "", "accent"),
        (f"watching: {state.mode}" if state.mode == "events" else state.mode, "muted"),
    ]
    right = [(" ", ""), *joined(status), (" ", "")]
    titles = [page.title for page in shell.stack[1:]]
    while len(titles) > 1 and width_of([(" › ".join(titles), ""), *right]) + 12 > width:
        titles.pop(0)
    crumbs: list[Span] = [(" cube-tui", "accent strong")]
    for position, title in enumerate(titles, 1):
        crumbs += [(" › ", "muted"), (title, "strong" if position == len(titles) else "")]
    return spread(crumbs, right, width)


def _bottom(shell: Shell, width: int) -> Rows:
    if shell.prompt:
        lines = [part for line in shell.prompt.lines(width) for part in _at_most(line, width - 2, 2)]
    elif shell.message:
        lines = _at_most(Line([shell.message]), width - 2, 4)
    else:
        lines = [Line(_hints(shell, width - 2))]
    return [_with_role(fit_spans([(" ", ""), *line.spans], width), "bar") for line in lines]


def _hints(shell: Shell, width: int) -> list[Span]:
    def hint(names: str, label: str) -> list[Span]:
        return [(" ".join(map(shell.keymap.label, names.split())), "accent strong"), (f" {label}  ", "")]

    last = [*hint("help", "help"), *hint("quit", "quit")]
    spans: list[Span] = []
    for names, label in shell.page.hints():
        if width_of([*spans, *hint(names, label), *last]) - 2 <= width:
            spans += hint(names, label)
    return [*spans, *last[:-1], (last[-1][0].rstrip(), "")]


def _body(frame: Frame, shell: Shell, layout: Layout, y: int, width: int, height: int) -> Rows:
    def draw(panel: Panel, x: int, top: int, across: int, down: int) -> Rows:
        return _panel(
            frame, panel, panel is shell.page.focused, len(shell.page.panels) > 1, Area(panel, x, top, across, down)
        )

    x = layout.side_width + 1 if layout.side else 0
    lower = max(0, min(layout.lower_rows, height - 3)) if layout.lower else 0
    upper = height - lower
    rows = draw(layout.main, x, y, width - x, upper)
    if layout.side:
        rows = _beside(draw(layout.side, 0, y, layout.side_width, upper), rows)
    if not lower:
        return rows
    share = (width - 1) * 2 // 5 if layout.lower[1:] else width
    below = draw(layout.lower[0], 0, y + upper, share, lower)
    for second in layout.lower[1:]:
        below = _beside(below, draw(second, share + 1, y + upper, width - share - 1, lower))
    return rows + below


def _beside(left: Rows, right: Rows) -> Rows:
    return [[*one, ("│", "rule"), *other] for one, other in zip(left, right, strict=True)]


def _panel(frame: Frame, panel: Panel, focused: bool, among_others: bool, area: Area) -> Rows:
    inner = area.width - GUTTER - 1
    heading = panel.heading(inner)
    head = [fit_spans([(" " * GUTTER, ""), *heading.spans], area.width)] if heading else []
    above = 1 + len(head)
    lines = panel.visible(inner, max(1, area.height - above))
    rule = "accent" if focused and among_others else "rule"
    position = [(f" {panel.position()} ", "muted"), ("─", rule)] if panel.position() else []
    title = [("─", rule), (" ", ""), *panel.title, (" ", "")] if panel.title else []
    spare = area.width - width_of([*title, *position])
    rows = [spread([*title, ("─" * max(0, spare), rule)], position, area.width), *head]
    for index, line in enumerate(lines, panel.top):
        chosen = index == panel.cursor and len(panel) > 0
        gutter = [("▸" if chosen else " ", "accent"), ("◆" if panel.is_marked(line) else " ", "info")]
        spans = fit_spans([*gutter, *_highlighted(line.spans, panel.highlight)], area.width)
        rows.append(_with_role(spans, "cursor") if chosen and focused else spans)
    frame.areas.append(Area(panel, area.x, area.y + above, area.width, area.height - above))
    return (rows + [[(" " * area.width, "")]] * area.height)[: area.height]


def _highlighted(spans: list[Span], sought: str) -> list[Span]:
    if not sought:
        return spans
    pattern = re.compile(f"({re.escape(sought)})", re.IGNORECASE)
    return [
        (part, "warning reverse" if index % 2 else role)
        for text, role in spans
        for index, part in enumerate(pattern.split(text))
    ]
