"""Wires the shell to Textual: input and timing."""

import asyncio
import contextlib
import contextvars
import gc
import os
import sys
import time

from textual import events
from textual.app import ComposeResult

from cube_tui.ui.canvas import Canvas
from cube_tui.ui.frame import Frame, compose
from cube_tui.ui.prompt import Prompt
from cube_tui.ui.setup import Setup
from cube_tui.ui.shell import Shell
from cube_tui.ui.terminal import TerminalApp

_PAUSE_SECONDS = 0.003
_CLOCK_SECONDS = 0.25
_PAINT_SECONDS = 0.1  # between paints that no key asked for
_MUCH_TO_SCORE = 15_000
_WHEEL_LINES = 3


class Dashboard(TerminalApp):
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False
    CSS = "Screen { overflow: hidden; }"

    def __init__(self, setup: Setup) -> None:
        super().__init__(ansi_color=True)
        self._events: asyncio.AbstractEventLoop | None = None
        self.shell = Shell(setup, self)
        self.canvas = Canvas(setup.ascii)
        self.frame = Frame()
        self._painted = self._quiet_until = 0.0
        self._outdated = True
        self._filling = False
        self._next_tick: asyncio.TimerHandle | None = None

    @property
    def colours(self) -> int:
        return 0 if os.environ.get("NO_COLOR") else 256 if self.console.color_system in ("256", "truecolor") else 16

    def compose(self) -> ComposeResult:
        yield self.canvas

    def on_mount(self) -> None:
        self._ui_context = contextvars.copy_context()  # Textual finds the app through it
        self._events = asyncio.get_running_loop()
        self.paint()
        self._tick_in(_CLOCK_SECONDS)
        self.wake()

    def on_unmount(self) -> None:
        self._events = None
        self.shell.session.client.close()

    def wake(self) -> None:
        if loop := self._events:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(self._tick_in, 0.0)

    def _tick_in(self, seconds: float) -> None:
        """One tick is pending at a time: the earliest asked for, but none while a key is being answered."""
        if loop := self._events:
            when = max(loop.time() + seconds, self._quiet_until)
            if self._next_tick is None or when < self._next_tick.when():
                if self._next_tick:
                    self._next_tick.cancel()
                self._next_tick = loop.call_at(when, self._guarded_tick, context=self._ui_context)

    def _guarded_tick(self) -> None:
        self._next_tick = None
        try:
            if time.monotonic() < self._quiet_until:
                self._tick_in(0)
            elif self._events:
                self.tick()
        except Exception as error:
            self.fail(error)

    def tick(self) -> None:
        session, has_clock = self.shell.session, self.shell.page.has_clock
        self._outdated |= self.shell.tick() or self._filling
        self._filling = self.shell.fill_texts()
        since = time.monotonic() - self._painted
        spacing = _CLOCK_SECONDS if has_clock or session.state.waiting > _MUCH_TO_SCORE else _PAINT_SECONDS
        self._outdated |= not session.frozen and (has_clock or since >= 1.0)
        if session.prompt_paint or (self._outdated and since >= spacing):
            session.prompt_paint, since = False, 0.0
            self.paint()
        if self._filling:
            # Without a real pause, the thread that reads the keys does not get the GIL.
            self._quiet_until = time.monotonic() + _PAUSE_SECONDS
        if self._filling:
            self._tick_in(0)
        else:
            self._tick_in(spacing - since if self._outdated else _CLOCK_SECONDS)

    def paint(self) -> None:
        self.frame = compose(self.shell, *self.size)
        self.canvas.show(self.frame.rows, self.shell.theming.palette, self.size.width)
        self._painted, self._outdated = time.monotonic(), False

    def _answered(self) -> None:
        self.paint()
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

    def leave(self, farewell: str = "") -> None:
        self.exit(farewell)


def run_dashboard(setup: Setup) -> str:
    """Returns a last line for the user. Raises what crashed it, once the terminal is restored."""
    sys.setswitchinterval(0.0005)  # a key should not wait on a thread that loads an episode
    gc.freeze()
    gc.set_threshold(5000, 3, 500)
    gc.enable()
    return Dashboard(setup).run_on_terminal()
