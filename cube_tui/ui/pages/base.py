"""What every page has."""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cube_tui.render.lines import Line, Span, line
from cube_tui.ui.panels import Panel

if TYPE_CHECKING:
    from cube_tui.ui.shell import Shell

WIDE = 120
Actions = dict[str, Callable[[], None]]
Hints = list[tuple[str, str]]  # actions, and what to call them


@dataclass
class Layout:
    main: Panel
    lower: list[Panel] = field(default_factory=list)
    lower_rows: int = 0
    side: Panel | None = None
    side_width: int = 0


def actions_of(holder: object) -> Actions:
    names = (name for kind in type(holder).__mro__ for name in vars(kind) if name.startswith("do_"))
    return {name[3:]: getattr(holder, name) for name in names}


class Page:
    title = ""
    tabs: tuple[str, ...] = ()
    has_clock = False

    def __init__(self, shell: "Shell", main: Panel) -> None:
        self.shell, self.session, self.feed = shell, shell.session, shell.feed
        self.focus = main
        self.panels = [main]
        self.zoomed = False
        self.tab = self.tabs[0] if self.tabs else ""

    def update(self) -> None:
        """Catches up with the data. Called before each key and each frame."""

    def banner(self) -> Iterable[Line]:
        return ()

    def stale_lines(self) -> Iterator[Line]:
        for path, cause in list(self.session.state.scheme_errors.items())[:2]:
            yield line(("! scores are stale: ", "bad strong"), (f"{os.path.basename(path)}: {cause}", "bad"))

    def layout(self, width: int, height: int) -> Layout:
        return Layout(self.focus)

    def hints(self) -> Hints:
        return [("back", "back")]

    def takes(self, key: str) -> bool:
        """Whether the page has used the key itself."""
        return False

    def arrange(self, width: int, height: int) -> Layout:
        layout = self.layout(width, height)
        self.panels = [panel for panel in (layout.main, *layout.lower, layout.side) if panel is not None]
        return Layout(self.focused) if self.zoomed else layout

    @property
    def focused(self) -> Panel:
        return self.focus if any(panel is self.focus for panel in self.panels) else self.panels[0]

    @property
    def paged(self) -> Panel:
        """The panel that the page keys scroll."""
        return self.focused

    def focus_next(self) -> None:
        self.focus = self.panels[(self.panels.index(self.focused) + 1) % len(self.panels)]

    def undo(self) -> bool:
        """Lets go of one thing before Esc leaves the page. Returns whether there was one."""
        was_zoomed, self.zoomed = self.zoomed, False
        return was_zoomed

    def actions(self) -> Actions:
        actions = actions_of(self)
        for number, tab in enumerate(self.tabs, 1):

            def choose(tab: str = tab) -> None:
                self.tab = tab

            choose.__doc__ = f"Show {tab}"
            actions[f"tab_{number}"] = choose
        return actions

    def tab_spans(self, alerts: Iterable[str] = ()) -> list[Span]:
        spans: list[Span] = []
        for number, tab in enumerate(self.tabs, 1):
            role = "bad" if tab in alerts else "accent" if tab == self.tab else "muted"
            label = f"{self.shell.keymap.label(f'tab_{number}')} {tab}{'!' if tab in alerts else ''}"
            spans += [(" ", ""), (f"[{label}]", f"{role} strong") if tab == self.tab else (f" {label} ", role)]
        return spans[1:]
