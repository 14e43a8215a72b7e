"""Wires the screens together: where to go, when to update, and how it all looks."""

import contextlib
import gc
import importlib
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from rich.console import Console
from textual import events
from textual.actions import ActionParseResult
from textual.dom import DOMNode
from textual.filter import LineFilter
from textual.message import Message

from cube_tui.model.episode import ScoringError
from cube_tui.suites.supervision.launch import LaunchError
from cube_tui.text import clean
from cube_tui.ui.navigation import VIEWS, ShowDiff, ShowEpisode, ShowView, StartDemo, Trail
from cube_tui.ui.opening import Opening, first_view
from cube_tui.ui.setup import Setup
from cube_tui.ui.state.listing import Listing
from cube_tui.ui.state.workspace import Workspace
from cube_tui.ui.styles import AsciiOnly, Styles
from cube_tui.ui.terminal import TerminalApp
from cube_tui.ui.typeahead import TypeAhead, Typed
from cube_tui.ui.view import TALL, WIDE, View

if TYPE_CHECKING:
    from cube_tui.ui.screens.episode import EpisodeScreen

START_THE_DEMO = "\0demo"  # in the place of a last line
_NEED_NO_ANSWER = ("quit", "overview", "theme")
_SOON_SECONDS, _TICK_SECONDS, _THEME_SECONDS = 0.025, 0.125, 0.5


class _Arrived(Message):
    def can_replace(self, message: Message) -> bool:
        return isinstance(message, _Arrived)


def _colours() -> int:
    """0, 16, or 256 for that many or more."""
    if os.environ.get("NO_COLOR"):
        return 0
    return 256 if Console(force_terminal=True).color_system in ("256", "truecolor") else 16


class Dashboard(TerminalApp):
    CSS_PATH = "styles.tcss"
    ENABLE_COMMAND_PALETTE = False  # the views open it, by a key that can be rebound
    ESCAPE_TO_MINIMIZE = False

    def __init__(self, setup: Setup) -> None:
        self._listening = False
        self.workspace = Workspace(setup, _colours(), self._wake, self.bell)
        self.looks = Styles(self.workspace.theming.palette)  # Textual reads its colours as it starts
        self.DEFAULT_MODE = first_view(setup)  # type: ignore[misc]
        super().__init__(ansi_color=True)
        self.animation_level = "none"
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (WIDE, "-wide")]
        self.VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL, "-tall")]
        self.workspace.session.on_restart = self._restarted
        self._ascii = [AsciiOnly()] * setup.ascii
        self._opening, self._trail = Opening(self.workspace), Trail()
        self._keys = TypeAhead(self, self._deliver, self._must_wait)
        self._updated_at = self._rows_changed_at = 0.0
        self._outdated, self._looks_again = True, False
        for name in (*VIEWS, "agreement", "search"):
            self.add_mode(name, partial(self._view, name, self.workspace))

    def on_mount(self) -> None:
        workspace = self.workspace
        self.set_keymap(workspace.keymap.overrides)
        with self._reporting():
            self._opening.start()
        self.run_worker(self._keys.run(), "keys")
        self.set_interval(_TICK_SECONDS, self._catch_up)
        self.set_interval(_THEME_SECONDS, self._reload_themes)
        self._listening = True
        self._wake()
        for problem in workspace.own_problems[:1]:
            self._say(problem)

    def on_unmount(self) -> None:
        self._listening = False
        self.workspace.session.client.close()

    @staticmethod
    def _view(name: str, *arguments: Any) -> View:
        """Imported when first shown, which keeps the others off the first paint."""
        module = importlib.import_module(f"cube_tui.ui.screens.{name}")
        return cast(View, getattr(module, f"{name.capitalize()}Screen")(*arguments))

    @property
    def view(self) -> View | None:
        """The one on show, though a dialog may float over it."""
        return next((screen for screen in reversed(self.screen_stack) if isinstance(screen, View)), None)

    def _say(self, text: str) -> None:
        self.notify(clean(text), severity="warning", timeout=10, markup=False)

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (LaunchError, ScoringError) as error:
            self._say(str(error))
        except OSError as error:
            self._say(f"{error.filename}: {error.strerror}" if error.filename else str(error))

    def _restarted(self) -> None:
        self.workspace.news.forget()
        self.clear_notifications()  # a service that keeps failing would fill the screen with them
        self._say("The process that reads the files died and was restarted. Changes are measured from now.")

    def _wake(self) -> None:
        """Any thread may call it."""
        if self._listening:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                self.post_message(_Arrived())

    def on__arrived(self) -> None:
        self._catch_up()

    def _catch_up(self) -> None:
        session, view = self.workspace.session, self.view
        with self._reporting():
            self._outdated |= session.catch_up()
            self.workspace.suites.tick()
        if view is None:
            return
        since = time.monotonic() - self._updated_at
        self._outdated |= not session.frozen and (view.has_clock or since >= 1)
        # New rows have a pace of their own, so that they do not wait because the top bar has just said "reading".
        is_prompt = not session.state.busy  # while files are read, keys come first
        rows_are_due = is_prompt and session.has_new_rows and time.monotonic() - self._rows_changed_at >= view.pace
        is_due = rows_are_due or since >= view.pace - 0.02 or self._opening.holds_keys
        if session.urgent or (self._outdated and is_due):
            self.update_view()
        is_behind = session.has_new_rows or session.rows_are_behind
        if is_prompt and is_behind and view.pace < _TICK_SECONDS and not self._looks_again:
            self._looks_again = True
            self.set_timer(_SOON_SECONDS, self._look_again)

    def _look_again(self) -> None:
        """What was put off for a moment should not wait for the next tick."""
        self._looks_again = False
        self._catch_up()

    def update_view(self) -> None:
        session = self.workspace.session
        session.urgent, self._outdated, self._updated_at = False, False, time.monotonic()
        if session.has_new_rows:
            session.has_new_rows, self._rows_changed_at = False, self._updated_at
        if view := self.view:
            view.update()
        if chosen := self._opening.decide():
            self.post_message(chosen)
        unseen = self.workspace.news.unseen
        self.set_terminal_title(f"({unseen:,}) cube-tui" if unseen else "cube-tui")

    async def run_action(
        self,
        action: "str | ActionParseResult",
        default_namespace: DOMNode | None = None,
        namespaces: Mapping[str, DOMNode] | None = None,
    ) -> bool:
        handled = True
        with self._reporting():
            handled = await super().run_action(action, default_namespace, namespaces)
        if handled:
            self._use_theme()
            self.update_view()
        return handled

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, Typed) and not event.is_forwarded:
            self._keys.put(event, in_a_hurry=isinstance(event, events.Key) and event.key == "ctrl+c")
        elif not isinstance(event, events.AppBlur):  # its panes keep their focus while a rubric is edited beside it
            await super().on_event(event)

    def _must_wait(self, event: Typed) -> bool:
        """Text goes into a prompt at once, and nothing holds up quitting."""
        if not isinstance(event, events.Key):
            return False
        screen, session = self.screen, self.workspace.session
        if isinstance(screen, View):
            at_once = {key for name in _NEED_NO_ANSWER for key in self.workspace.keymap.keys(name)}
            if event.key in at_once or event.character in at_once:
                return session.awaits_answer
            return screen.holds_keys or session.holds_keys or self._opening.holds_keys
        return not event.is_printable and getattr(screen, "holds_keys", False)

    async def _deliver(self, event: Typed) -> None:
        if isinstance(event, events.Key | events.MouseDown):
            self._opening.give_up()
            self.clear_notifications()
        if isinstance(event, events.Key):
            self.screen.clear_selection()
        takes = getattr(self.screen, "takes", None)
        if not (takes and isinstance(event, events.Key) and takes(event)):
            await super().on_event(event)

    def _close_what_is_open(self) -> None:
        while len(self.screen_stack) > 1:
            self.pop_screen()

    def on_show_view(self, asked: ShowView) -> None:
        workspace = self.workspace
        kept = workspace.everything if asked.name == "overview" else workspace.listing  # there, no run is chosen
        here, there = (self.current_mode, workspace.listing), (asked.name, asked.listing or kept)
        if here != there:
            self._trail.leave(here, there)
        workspace.wanted_tab = asked.tab
        self._go(*there)

    def on_go_back(self) -> None:
        if len(self.screen_stack) > 1:
            self.pop_screen()
        else:
            self._go(*self._trail.back() or ("overview", self.workspace.everything))

    def _go(self, name: str, listing: Listing) -> None:
        self.workspace.listing = listing
        self._close_what_is_open()
        self.switch_mode(name)
        self.update_view()

    def on_show_episode(self, asked: ShowEpisode) -> None:
        if asked.listing.row and asked.listing.row.key == asked.row.key:
            asked.listing.hold()
        if self.is_screen_installed("episode"):
            cast("EpisodeScreen", self.get_screen("episode")).open(asked)
        else:
            self.install_screen(self._view("episode", self.workspace, asked), "episode")
        self._close_what_is_open()
        self.push_screen("episode")

    def on_show_diff(self, asked: ShowDiff) -> None:
        self.push_screen(self._view("diff", self.workspace, asked.a, asked.b))

    def on_start_demo(self, _: StartDemo) -> None:
        self.exit(START_THE_DEMO)

    def get_line_filters(self) -> Sequence[LineFilter]:
        return [*super().get_line_filters(), *self._ascii]

    def get_css_variables(self) -> dict[str, str]:
        self.theme_variables = self.looks.css_variables
        return self.theme_variables

    def refresh_css(self, animate: bool = True) -> None:
        """Textual would read all the styles again for each new view. Only new colours call for that."""
        if self.theme_variables != self.looks.css_variables:
            super().refresh_css(animate=False)

    def _use_theme(self) -> None:
        if (palette := self.workspace.theming.palette) != self.looks.palette:
            self.looks = Styles(palette)
            self.refresh_css()

    def _reload_themes(self) -> None:
        if self.workspace.theming.reload():
            self._use_theme()
            self.update_view()
            for problem in self.workspace.theming.problems[:1]:
                self._say(problem)


def run_dashboard(setup: Setup) -> str:
    """Returns a last line for the user. Raises what crashed it, once the terminal is restored."""
    sys.setswitchinterval(0.0005)  # a key should not wait on a thread that loads an episode
    gc.freeze()
    gc.set_threshold(20_000, 5, 500)
    gc.enable()
    return Dashboard(setup).run_on_terminal()
