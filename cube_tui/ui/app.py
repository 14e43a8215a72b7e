"""Wires the shell to Textual: input, timing, signals and the terminal."""

import asyncio
import contextlib
import gc
import os
import signal
import subprocess
import sys
import time

from textual import events
from textual.app import App, ComposeResult

from cube_tui.ui.canvas import Canvas
from cube_tui.ui.frame import Frame, compose
from cube_tui.ui.prompt import Prompt
from cube_tui.ui.setup import Setup
from cube_tui.ui.shell import Shell

_FRAME_SECONDS = 0.03
_CLOCK_SECONDS = 0.25
_PAINT_SECONDS = 0.1  # between paints that no key asked for
_MUCH_TO_SCORE = 15_000
_WHEEL_LINES = 3


class Dashboard(App[str], inherit_bindings=False):
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    CSS = "Screen { overflow: hidden; }"

    def __init__(self, setup: Setup) -> None:
        super().__init__(ansi_color=True)
        self.crash: Exception | None = None
        self._events: asyncio.AbstractEventLoop | None = None
        self.shell = Shell(setup, self)
        self.canvas = Canvas(setup.ascii)
        self.frame = Frame()
        self._painted = self._keyed = 0.0
        self._outdated = True
        self._tick_asked = self._filling = False

    @property
    def colours(self) -> int:
        return 0 if os.environ.get("NO_COLOR") else 256 if self.console.color_system in ("256", "truecolor") else 16

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self._events = asyncio.get_running_loop()
        self.paint()
        self.set_interval(_CLOCK_SECONDS, self.tick)
        self.call_after_refresh(self.shell.session.engine.start)

    def on_unmount(self) -> None:
        self._events = None
        self.shell.session.engine.stop()

    def wake(self, delay: float = 0.0) -> None:
        if (loop := self._events) and not self._tick_asked:
            self._tick_asked = True
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(loop.call_later, delay, self.call_next, self.tick)

    def tick(self) -> None:
        self._tick_asked = False
        session = self.shell.session
        if session.state.busy and (wait := self._keyed + _FRAME_SECONDS - time.monotonic()) > 0:
            self.wake(wait)  # the key's frame goes out before more rows come in
            return
        self._outdated |= self.shell.tick() or self._filling
        self._filling = self.shell.fill_texts()
        since = time.monotonic() - self._painted
        clocks_run = not session.frozen and since >= (_CLOCK_SECONDS if self.shell.page.has_clock else 1.0) * 0.9
        spacing = (
            _CLOCK_SECONDS * 0.9
            if self.shell.page.has_clock or session.state.waiting > _MUCH_TO_SCORE
            else _PAINT_SECONDS
        )
        if (self._outdated and since >= spacing) or clocks_run or session.prompt_paint:
            session.prompt_paint = False
            self.paint()
        if session.backlog or self._filling:
            self.wake(0.0005)
        elif self._outdated:
            self.wake(spacing - since)

    def paint(self) -> None:
        self.frame = compose(self.shell, *self.size)
        self.canvas.show(self.frame.rows, self.shell.theming.palette, self.size.width)
        self._painted, self._outdated = time.monotonic(), False

    def _answered(self) -> None:
        self.paint()
        self._keyed = self._painted
        self._painted = 0.0  # what the key has set loading is shown the moment it arrives
        self.wake()

    def on_resize(self) -> None:
        self.call_after_refresh(self.paint)

    async def on_event(self, event: events.Event) -> None:
        # Keys are taken here, in order, so that one typed ahead acts on the page that the last one opened.
        if isinstance(event, events.Key):
            self.shell.press((event.character or "").strip() or event.key if event.is_printable else event.key)
            self._answered()
        elif isinstance(event, events.Paste):
            if isinstance(self.shell.prompt, Prompt):
                self.shell.prompt.insert(event.text)
                self._answered()
        elif isinstance(event, events.MouseDown | events.MouseScrollDown | events.MouseScrollUp):
            self._mouse(event)
        elif not isinstance(event, events.MouseEvent):
            await super().on_event(event)

    def _mouse(self, event: events.MouseEvent) -> None:
        area = self.frame.area_at(event.screen_x, event.screen_y)
        if area is None:
            return
        panel, page = area.panel, self.shell.page
        if isinstance(event, events.MouseDown):
            index = panel.top + event.screen_y - area.y
            again = page.focused is panel and panel.cursor == index
            page.focus = panel
            if again:
                self.shell.perform("open")
            elif index < len(panel):
                panel.click(index)
        else:
            panel.move(_WHEEL_LINES if isinstance(event, events.MouseScrollDown) else -_WHEEL_LINES)
        self._answered()

    def hand_over(self, command: list[str]) -> None:
        failure = None
        previous = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is the other program's for now
        with self.suspend():
            try:
                subprocess.run(command, check=False)
            except OSError as error:  # raised inside, it would leave the dashboard suspended
                failure = error
        signal.signal(signal.SIGINT, previous)
        self.canvas.repaint()
        if failure:
            raise failure

    def leave(self, farewell: str = "") -> None:
        self.exit(farewell)

    def _handle_exception(self, error: Exception) -> None:
        # Textual's own crash report prints local variables, and this is the only hook that replaces it.
        self.crash = self.crash or error
        self.exit()


def run_dashboard(setup: Setup) -> str:
    """Returns a last line for the user. Raises what crashed it, once the terminal is restored."""
    sys.setswitchinterval(0.0005)  # a key should not wait on the engine's thread
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    gc.enable()
    app = Dashboard(setup)

    def hang_up(*_: object) -> None:
        # There is no terminal left to restore. Suites carry on; helpers end when their pipes close.
        os._exit(128 + signal.SIGHUP)

    def terminate(*_: object) -> None:
        app.call_next(app.leave)
        app.wake()

    signal.signal(signal.SIGHUP, hang_up)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT):
        signal.signal(number, terminate)
    farewell = app.run()
    if app.crash:
        raise app.crash
    return farewell or ""
