"""The stack of pages, the bottom line, and the keys that work everywhere."""

import contextlib
import os
import time
from collections import deque
from collections.abc import Callable, Iterator

from cube_tui.model.episode import ScoringError
from cube_tui.protocol.answers import AnyAnswer
from cube_tui.protocol.requests import AnyRequest
from cube_tui.render.lines import Span
from cube_tui.suites.launch import LaunchError
from cube_tui.text import count
from cube_tui.ui.feed import Feed
from cube_tui.ui.keys import Keymap
from cube_tui.ui.pages.base import Page, actions_of
from cube_tui.ui.pages.episodes import EpisodesPage
from cube_tui.ui.pages.overlays import HelpPage, NoticesPage, Picker
from cube_tui.ui.pages.scope import Scope
from cube_tui.ui.pages.sources import SourcesPage
from cube_tui.ui.panels import TextPanel
from cube_tui.ui.prompt import Choice, Prompt
from cube_tui.ui.runs import Runs
from cube_tui.ui.session import Session
from cube_tui.ui.setup import Setup, Terminal
from cube_tui.ui.theming import Theming

_MESSAGE_SECONDS = 6.0
_LONGEST_KEY_WAIT = 2.0
_FAR = 10**9


class Shell:
    def __init__(self, setup: Setup, terminal: Terminal) -> None:
        self.terminal = terminal
        self.session = Session(setup, terminal.wake)
        self.session.on_restart = lambda: self.say(
            "The process that reads the files died and was restarted. Changes are measured from now.", "warning"
        )
        self.feed = Feed(self.session)
        self.runs = Runs(self.session, self._follow_rerun, terminal.bell)
        self.keymap = Keymap(setup.keys)
        self.theming = Theming(setup.theme, setup.configured_theme, terminal.colours)
        self.prompt: Prompt | Choice | None = None
        self.message: Span | None = None
        self._message_until = self._next_theme_check = 0.0
        self.stack: list[Page] = [SourcesPage(self, self.open_scope)]
        self._may_reattach = setup.home
        self.typed_ahead: deque[tuple[str, float]] = deque()  # each with when it came
        self._answers_awaited = 0
        if not setup.home:
            runs = [self.runs.start(name) for name in setup.modules]
            names = [*setup.modules, *(os.path.basename(folder) for folder in self.session.folders)]
            title = setup.title or ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
            self.open_scope(Scope(title, [*self.session.folders, *runs]))
        if problems := [*self.keymap.problems, *self.theming.problems]:
            self.say(problems[0], "warning")

    @property
    def page(self) -> Page:
        return self.stack[-1]

    def push(self, page: Page) -> None:
        self.stack.append(page)

    def open_scope(self, scope: Scope) -> None:
        del self.stack[1:]
        self.push(EpisodesPage(self, scope))

    def _follow_rerun(self, old: str, new: str) -> None:
        for page in self.stack:
            if isinstance(page, EpisodesPage):
                page.scope.follow(old, new)

    def follows(self, folder: str) -> bool:
        """Whether a run is this dashboard's concern: started here, or open on one of its pages."""
        shown = (page.scope.covers(folder) for page in self.stack if isinstance(page, EpisodesPage))
        return folder in self.runs.started.values() or any(shown)

    def say(self, text: str, role: str = "") -> None:
        self.message, self._message_until = (text, role), time.monotonic() + _MESSAGE_SECONDS + len(text) / 40

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (LaunchError, ScoringError) as error:
            self.say(str(error), "bad")
        except OSError as error:
            self.say(f"{error.filename}: {error.strerror}" if error.filename else str(error), "bad")

    def tick(self) -> bool:
        """Returns whether the screen may have changed."""
        changed, now = False, time.monotonic()
        with self._reporting():
            changed = self.session.catch_up()
            self.runs.tick()
        if self.typed_ahead and self._take_keys():
            changed = self.session.prompt_paint = True
        if self.message and now > self._message_until:
            self.message, changed = None, True
        if now > self._next_theme_check:
            self._next_theme_check = now + 0.5
            if self.theming.reload():
                changed = True
                for problem in self.theming.problems[:1]:
                    self.say(problem, "warning")
        if self._may_reattach and (live := self.runs.live()):
            self._may_reattach = False
            self.open_scope(Scope(", ".join(self.session.suites[folder].name for folder in live), live))
        self._may_reattach &= self.session.state.busy
        return changed

    def fill_texts(self) -> bool:
        """Wraps a little more of each long text in view. Returns whether any is left."""
        return any([panel.fill() for panel in self.page.panels if isinstance(panel, TextPanel)])  # noqa: C419

    def actions(self) -> dict[str, Callable[[], None]]:
        return {**self.page.actions(), **actions_of(self)}

    def press(self, key: str) -> None:
        self.typed_ahead.append((key, time.monotonic()))
        self._take_keys()

    def ask_before_more_keys(self, request: AnyRequest, done: Callable[[AnyAnswer], None]) -> None:
        def arrived(answer: AnyAnswer) -> None:
            self._answers_awaited -= 1
            self.session.prompt_paint = True
            done(answer)

        self._answers_awaited += 1
        self.session.ask(request, arrived)

    @property
    def is_waiting(self) -> bool:
        """For an answer that the next key would act on."""
        return self._answers_awaited > 0 or any(view.holds_keys for view in self.session.views)

    def _take_keys(self) -> bool:
        """Returns whether it took any. Text goes into a prompt at once, and nothing holds up quitting."""
        waiting = len(self.typed_ahead)
        while self.typed_ahead:
            self.page.update()
            key, typed_at = self.typed_ahead[0]
            at_once = len(key) == 1 if self.prompt else self.keymap.action(key, ["quit"])
            if self.is_waiting and not at_once and time.monotonic() - typed_at < _LONGEST_KEY_WAIT:
                break
            self._press(self.typed_ahead.popleft()[0])
        return len(self.typed_ahead) < waiting

    def _press(self, key: str) -> None:
        self.message, self._may_reattach = None, False
        with self._reporting():
            if self.page.takes(key):
                return
            if self.prompt:
                self.prompt.press(key, lambda: setattr(self, "prompt", None))
            elif name := self.keymap.action(key, self.actions()):
                self.perform(name)

    def perform(self, name: str) -> None:
        if action := self.actions().get(name):
            with self._reporting():
                action()

    def _move(self, by: int) -> None:
        self.page.focused.move(by)

    def do_down(self) -> None:
        """Down"""
        self._move(1)

    def do_up(self) -> None:
        """Up"""
        self._move(-1)

    def do_page_down(self) -> None:
        """A page down"""
        self.page.paged.move(max(2, self.page.paged.rows - 1))

    def do_page_up(self) -> None:
        """A page up"""
        self.page.paged.move(-max(2, self.page.paged.rows - 1))

    def do_top(self) -> None:
        """To the top"""
        self._move(-_FAR)

    def do_bottom(self) -> None:
        """To the bottom"""
        self._move(_FAR)

    def do_next_pane(self) -> None:
        """Move to the next pane"""
        self.page.focus_next()

    def do_zoom(self) -> None:
        """Give the pane the whole screen, or put it back"""
        self.page.zoomed = not self.page.zoomed

    def do_back(self) -> None:
        """Clear the filter, or go back"""
        if not self.page.undo() and len(self.stack) > 1:
            self.stack.pop()

    def do_freeze(self) -> None:
        """Freeze the view while collection goes on, or thaw it"""
        self.session.freeze(not self.session.frozen)

    def do_notices(self) -> None:
        """Warnings, and the files that were passed over"""
        self._overlay(NoticesPage)

    def do_help(self) -> None:
        """The keys of this screen"""
        self._overlay(HelpPage)

    def _overlay(self, kind: type[HelpPage | NoticesPage]) -> None:
        if isinstance(self.page, kind):
            self.stack.pop()
        else:
            self.push(kind(self))

    def do_palette(self) -> None:
        """Find a command by name"""
        entries = [(f"{action.__doc__}", self.keymap.label(name), action) for name, action in self.actions().items()]
        self.push(Picker(self, "commands", entries))

    def do_theme(self) -> None:
        """Choose a theme"""
        entries = [
            (name, "in use" if name == self.theming.name else "", lambda name=name: self.theming.choose(name))
            for name in self.theming.names
        ]
        self.push(Picker(self, "themes", entries))

    def do_quit(self) -> None:
        """Quit"""
        live = [folder for folder in self.runs.live() if self.follows(folder)]
        if not live:
            self.terminal.leave()
            return

        def stop() -> None:
            self.runs.cancel(live)
            self.terminal.leave("Stopping: each benchmark is being closed in the background.")

        def detach() -> None:
            self.terminal.leave("Detached. Run cube-tui to follow it again.")

        self.prompt = Choice(
            f"{count(len(live), 'run')} still going.",
            {"s": ("stop and quit", stop), "d": ("detach", detach), "ctrl+c": ("", stop)},
        )
