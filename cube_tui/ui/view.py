"""What every view has: the top bar, the footer, panes to move in, and the actions that work everywhere."""

import asyncio
import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import ClassVar, Literal

from textual import events
from textual.app import ComposeResult
from textual.binding import ActiveBinding, BindingType
from textual.containers import Vertical
from textual.screen import Screen

from cube_tui.model.row import RowKey
from cube_tui.protocol.answers import FoundRow
from cube_tui.protocol.messages import AnyAnswer
from cube_tui.protocol.requests import GetRow
from cube_tui.render.hosts import host_lines
from cube_tui.render.lines import Line, Span, cells
from cube_tui.text import clean, count
from cube_tui.ui.keys import ACTIONS, bindings
from cube_tui.ui.navigation import GoBack, ShowEpisode, ShowView
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.widgets.chrome import Masthead
from cube_tui.ui.widgets.pane import FAR, Pane
from cube_tui.ui.widgets.styled import styles_of

Hints = list[tuple[str, str]]  # actions, and what the footer calls them
WIDE, TALL = 120, 35
MOVING = "down up top bottom page_down page_up next_pane previous_pane zoom back"
EVERYWHERE = (
    "overview episodes compare totals find newest_failure mark_seen freeze notices palette theme redraw help quit"
)
_FOOTER_DELAY = 0.05
_TABS = "left right tab_1 tab_2 tab_3 tab_4 tab_5 tab_6"
_COMMON_HELP = {
    "down up": "Move",
    "top bottom": "Go to either end",
    "page_down": "Move by a page",
    "left right": "Choose a tab",
    "next_pane": "",
    "zoom": "",
    "back": "",
    "overview episodes compare totals": "Choose a view",
    **dict.fromkeys(EVERYWHERE.split()[4:], ""),
}
_SEVERITIES: dict[str, Literal["warning", "error"]] = {"warning": "warning", "bad": "error"}


class View(Screen[None], inherit_bindings=False):
    BINDINGS: ClassVar[list[BindingType]] = bindings(f"{MOVING} {_TABS} {EVERYWHERE}")
    ALLOW_IN_MAXIMIZED_VIEW = "Masthead, #foot, .-textual-system"
    AUTO_FOCUS = ".main"
    TOP_VIEW: ClassVar[str] = "episodes"
    TITLES: ClassVar[dict[str, str]] = {}  # of the actions that mean something of their own here
    main: Pane

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self.workspace, self.session = workspace, workspace.session
        self.tab = 0
        self.pace = 0.1  # the least time between updates that no key asked for
        self.has_clock = False
        self._masthead = Masthead(self.TOP_VIEW, workspace)
        self._foot = Vertical(id="foot")
        self._hinted: Hints = []
        self._styled_by = styles_of(self)
        # Textual adds these only after the first layout, and then styles every widget again.
        width, height = self.app.size
        self.add_class("-wide" if width >= WIDE else "-narrow", "-tall" if height >= TALL else "-short", update=False)

    def compose(self) -> ComposeResult:
        self.main.add_class("main")
        yield self._masthead
        yield from self.body()
        yield self._foot

    def on_mount(self) -> None:
        """Nothing is painted while a footer is built, so the rest of the screen goes first."""
        asyncio.get_running_loop().call_later(_FOOTER_DELAY, self.call_later, self._add_footer)

    async def _add_footer(self) -> None:
        from cube_tui.ui.widgets.key_hints import KeyHints

        if self._foot.is_attached:  # It is not, if the user has quit on seeing the first frame.
            await self._foot.mount(KeyHints())
        self.refresh_bindings()

    def body(self) -> ComposeResult:
        yield self.main

    def update_panes(self) -> None:
        """Catches up with the data."""
        raise NotImplementedError

    def banner(self, width: int) -> Iterable[list[Span]]:
        return ()

    def fit_panes(self, rows: int) -> None:
        """Into the rows that the banner leaves."""

    def hints(self) -> Hints:
        """The most useful first. Those that do not apply, or do not fit, are left out."""
        return []

    def help_notes(self) -> dict[str, list[Line]]:
        return {}

    def tabs(self) -> Sequence[str]:
        """An empty name is a tab that does not apply."""
        return ()

    @property
    def holds_keys(self) -> bool:
        return False

    @property
    def is_wide(self) -> bool:
        return self.size.width >= WIDE

    @property
    def is_tall(self) -> bool:
        return self.size.height >= TALL

    def update(self) -> None:
        if not self.is_mounted:
            return
        self.workspace.update(runs_in_view=self.TOP_VIEW in ("overview", "compare") or self.is_wide)
        if self.is_active and (self.focused is None or not self.focused.display):
            self.set_focus(self.main)
        self.update_panes()
        self._masthead.update()
        rows = [*self.banner(self.size.width - 2), *self._stale_lines()]
        self._masthead.banner.show([[(" ", ""), *row] for row in rows])
        self.fit_panes(self.size.height - len(rows) - 2)  # less the top bar and the footer
        if (hints := self._fitting_hints()) != self._hinted:
            self._hinted = hints
            self.refresh_bindings()

    def _stale_lines(self) -> Iterator[list[Span]]:
        yield from host_lines(self.session.state.hosts, self.size.width - 2, self.workspace.keymap.label("add_host"))
        for path, cause in list(self.session.state.scoring_errors.items())[:2]:
            yield [("! Scores are stale: ", "bad strong"), (f"{os.path.basename(path)}: {cause}", "bad")]

    def _fitting_hints(self) -> Hints:
        def width(hint: tuple[str, str]) -> int:
            return cells(self.workspace.keymap.label(hint[0])) + len(hint[1]) + 3

        back = [("back", "back")] if self.check_action("back", ()) else [("quit", "quit")]
        last = [*back, ("palette", "commands"), ("help", "help")]
        room, fitting = self.size.width - sum(map(width, last)), []
        for hint in self.hints():
            if self.check_action(hint[0], ()) and width(hint) <= room:
                fitting.append(hint)
                room -= width(hint)
        return [*fitting, *last]

    @property
    def active_bindings(self) -> dict[str, ActiveBinding]:
        """With the hints marked for the footer, in their order."""
        active, shown = super().active_bindings, {}
        for name, label in self._hinted:
            if key := next((key for key, one in active.items() if one.binding.id == name), None):
                display = self.workspace.keymap.label(name)
                binding = replace(active[key].binding, show=True, description=label, key_display=display)
                shown[key] = active[key]._replace(binding=binding)
        return {**shown, **active, **shown}

    def offered(self) -> dict[str, str]:
        """The actions that apply here and now, each with its title."""
        bound = {one.binding.id for one in self.active_bindings.values()}
        unbound = {name for name in ACTIONS if not self.workspace.keymap.keys(name) and hasattr(self, f"action_{name}")}
        return {
            name: self.TITLES.get(name, action.title) for name, action in ACTIONS.items() if name in bound | unbound
        }

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """An action applies unless its `may_` property says otherwise."""
        if action in ("left", "right", "tab"):
            offered = [number for number, name in enumerate(self.tabs()) if name]
            return len(offered) > 1 and all(number in offered for number in parameters)
        return bool(getattr(self, f"may_{action}", True))

    @property
    def pane(self) -> Pane:
        return self.focused if isinstance(self.focused, Pane) else self.main

    def say(self, text: str, role: str = "") -> None:
        self.notify(
            clean(text), severity=_SEVERITIES.get(role, "information"), timeout=6 + len(text) / 40, markup=False
        )

    def on_resize(self) -> None:
        """The panes are filled between the layout and the paint, so no empty frame is drawn first."""
        held_back = contextlib.ExitStack()
        held_back.enter_context(self.app.batch_update())
        held_back.callback(self.update)
        self.call_next(held_back.close)

    def on_pane_changed(self) -> None:
        self.update()

    async def on_pane_opened(self) -> None:
        await self.run_action("open")

    def on_screen_resume(self, event: events.ScreenResume) -> None:
        # Styling every widget again is most of the time that a change of view takes.
        event.refresh_styles, self._styled_by = self._styled_by is not styles_of(self), styles_of(self)
        self.update()

    def on_text_selected(self) -> None:
        if text := self.get_selected_text():
            self.app.copy_to_clipboard(text)
            self.say(f"Sent {count(len(text), 'character')} to the clipboard.")

    def action_down(self) -> None:
        self.pane.move(1)

    def action_up(self) -> None:
        self.pane.move(-1)

    def action_top(self) -> None:
        self.pane.move(-FAR)

    def action_bottom(self) -> None:
        self.pane.move(FAR)

    def action_page_down(self) -> None:
        self.pane.page(1)

    def action_page_up(self) -> None:
        self.pane.page(-1)

    def _focus_pane(self, by: int) -> None:
        panes = [
            pane
            for pane in self.query(Pane)
            if all(getattr(node, "display", True) for node in pane.ancestors_with_self)
        ]
        chosen = panes[(panes.index(self.pane) + by) % len(panes)] if self.pane in panes else self.main
        if self.maximized:
            self.maximize(chosen, container=False)
        self.set_focus(chosen)

    def action_next_pane(self) -> None:
        self._focus_pane(1)

    def action_previous_pane(self) -> None:
        self._focus_pane(-1)

    def action_zoom(self) -> None:
        self.minimize() if self.maximized else self.maximize(self.pane, container=False)

    def action_tab(self, number: int) -> None:
        self.tab = number

    def _turn_tab(self, by: int) -> None:
        offered = [number for number, name in enumerate(self.tabs()) if name]
        self.action_tab(offered[(offered.index(self.tab) + by) % len(offered)] if self.tab in offered else offered[0])

    def action_left(self) -> None:
        self._turn_tab(-1)

    def action_right(self) -> None:
        self._turn_tab(1)

    def undo(self) -> bool:
        """Lets go of one thing before Esc leaves the view. Returns whether there was one."""
        if zoomed := self.maximized is not None:
            self.minimize()
        return zoomed

    def action_back(self) -> None:
        if not self.undo():
            self.post_message(GoBack())

    def action_overview(self) -> None:
        self.post_message(ShowView("overview"))

    def action_episodes(self) -> None:
        self.post_message(ShowView("episodes"))

    def action_compare(self) -> None:
        self.post_message(ShowView("compare"))

    def action_totals(self) -> None:
        self.post_message(ShowView("totals"))

    def action_find(self) -> None:
        from cube_tui.ui.dialogs.search_prompt import ask_what_to_find

        workspace, of_all_runs = self.workspace, self.TOP_VIEW in ("overview", "compare")
        ask_what_to_find(self, workspace, workspace.everything if of_all_runs else workspace.listing)

    def open_row(self, key: RowKey, listing: Listing | None = None) -> None:
        def arrived(answer: AnyAnswer) -> None:
            if isinstance(answer, FoundRow) and answer.row:
                self.post_message(ShowEpisode(answer.row, listing or self.workspace.everything))
            else:
                self.workspace.news.see(key)
                self.say("That episode is no longer there.")

        self.session.ask_before_more_keys(GetRow(key), arrived)

    @property
    def may_newest_failure(self) -> bool:
        return self.workspace.news.newest_failure is not None

    def action_newest_failure(self) -> None:
        if (event := self.workspace.news.newest_failure) and event.row:
            self.open_row(event.row)

    @property
    def may_mark_seen(self) -> bool:
        return self.workspace.news.unseen > 0

    def action_mark_seen(self) -> None:
        self.workspace.news.see_all()

    def action_freeze(self) -> None:
        self.session.freeze(not self.session.frozen)

    def action_notices(self) -> None:
        from cube_tui.ui.dialogs.sheet import notices_sheet

        self.app.push_screen(notices_sheet(self.workspace))

    def action_help(self) -> None:
        from cube_tui.ui.dialogs.sheet import help_sheet

        keys, offered = self.workspace.keymap, self.offered()
        common = f"{MOVING} {_TABS} {EVERYWHERE}".split()
        sections = {
            "This screen": [(keys.label(name), title) for name, title in offered.items() if name not in common],
            "Everywhere": [
                (" ".join(map(keys.label, names.split())), title or offered[names])
                for names, title in _COMMON_HELP.items()
                if names.split()[0] in offered
            ],
        }
        self.app.push_screen(help_sheet(sections, self.help_notes()))

    def action_palette(self) -> None:
        from cube_tui.ui.dialogs.commands import command_palette
        from cube_tui.ui.dialogs.picker import Option

        moving, tabs = f"{MOVING} {_TABS}".split(), self.tabs()
        titles = sorted(self.offered().items(), key=lambda item: (item[0] in moving, item[0] in EVERYWHERE.split()))
        commands = [
            Option(title, self.workspace.keymap.label(name), partial(self.run_action, name))
            for name, title in titles
            if name != "palette" and not name.startswith("tab_")
        ]
        commands += [
            Option(f"Show tab: {tab}", "", partial(self.run_action, f"tab({tabs.index(tab)})")) for tab in tabs if tab
        ]
        self.app.push_screen(command_palette(self.workspace, commands, self.post_message))

    def action_theme(self) -> None:
        from cube_tui.ui.dialogs.picker import Option, Picker

        theming = self.workspace.theming
        options = [
            Option(name, "in use" * (name == theming.name), partial(self.run_action, f"use_theme({name!r})"))
            for name in theming.names
        ]
        self.app.push_screen(Picker("Theme", options))

    def action_use_theme(self, name: str) -> None:
        self.workspace.theming.choose(name)

    def action_quit(self) -> None:
        live = self.workspace.live_suites_in_view()
        if not live:
            self.app.exit("")
            return

        from cube_tui.ui.dialogs.choice import Choice

        def stop() -> None:
            self.workspace.suites.cancel(live)
            self.app.exit("Stopping: each benchmark is being closed in the background.")

        def detach() -> None:
            self.app.exit("Detached. Run cube-tui to follow it again.")

        answers = {"s": ("stop and quit", stop), "d": ("detach", detach), "ctrl+c": ("", stop)}
        self.app.push_screen(Choice(f"{count(len(live), 'run')} still going.", answers))
