"""This driver extends Textual's to withstand a real terminal: any bytes, job control, and a line that goes dead."""

import codecs
import contextvars
import os
import re
import select
import signal
import sys
import time
from collections.abc import Iterator
from typing import Any, NoReturn

from textual._xterm_parser import XTermParser  # No public module has it.
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from cube_tui.ui.screen_diff import ScreenDiff

_POLL_SECONDS = 0.1
_RESIZE_SECONDS = 0.5
_SAVE_TITLE = "\x1b[22;2t"
_RESTORE_TITLE = "\x1b]2;\x1b\\\x1b[23;2t"  # It first blanks the title, for a terminal that has not saved one.
_OLD_MOUSE_REPORT = re.compile(rb"\x1b\[M(.)(.)(.)", re.DOTALL)
_PART_OF_A_REPORT = re.compile(rb"\x1b\[M.{0,2}\Z", re.DOTALL)


def hang_up(*_: object) -> NoReturn:
    """Exit at once, as no terminal is left to restore. Suites carry on, and helpers end when their pipes close."""
    os._exit(128 + signal.SIGHUP)


def _as_sgr(report: re.Match[bytes]) -> bytes:
    """Rewrite an old mouse report in SGR form. Its raw bytes are not UTF-8 from the 96th column on."""
    buttons, x, y = (max(0, ord(byte) - 32) for byte in report.groups())
    released = buttons & 0b1100011 == 3  # The report does not say which button.
    return b"\x1b[<%d;%d;%d%s" % (buttons & ~3 if released else buttons, x, y, b"m" if released else b"M")


class _Input:
    """This parser turns bytes into events. What makes no sense is dropped, and the next key still counts."""

    def __init__(self) -> None:
        self._parser = XTermParser()
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._unfinished_report = b""

    def feed(self, data: bytes) -> Iterator[Message]:
        data = _OLD_MOUSE_REPORT.sub(_as_sgr, self._unfinished_report + data)
        self._unfinished_report = b""
        if part := _PART_OF_A_REPORT.search(data):
            self._unfinished_report = part[0]
            data = data[: part.start()]
        for character in self._decode(data):
            try:
                yield from self._parser.feed(character)
            except Exception:  # The parser cannot go on after, say, a key code beyond Unicode.
                self._parser = XTermParser()

    def pause(self) -> Iterator[Message]:
        """Note that nothing more came, so that a lone escape is the Esc key itself."""
        self._unfinished_report = b""
        yield from self._parser.tick()


class TerminalDriver(LinuxDriver):
    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._file = sys.__stdout__  # Textual draws on standard error, which may be redirected to a log.
        self._context = contextvars.copy_context()  # Textual finds the app through it.
        self._has_terminal = False  # The terminal's modes are set, and its keys are read.
        self._in_background = False  # The process is stopped or behind the shell, until `fg`.
        self._title = ""
        self._screen_diff = ScreenDiff()
        self._resizing_until = 0.0
        signal.signal(signal.SIGTSTP, self._on_stop)
        signal.signal(signal.SIGCONT, self._on_continue)

    def run_input_thread(self) -> None:
        keys = _Input()
        while not self.exit_event.is_set():
            ready = select.select([self.fileno], [], [], _POLL_SECONDS)[0]
            for message in keys.feed(self._read()) if ready else keys.pause():
                self.process_message(message)

    def _read(self) -> bytes:
        """Read input, or exit if the terminal is gone. SIGHUP comes only from a controlling terminal, if at all."""
        try:
            return os.read(self.fileno, 4096) or hang_up()
        except BlockingIOError:
            return b""
        except OSError:
            hang_up()

    def write(self, data: str) -> None:
        if time.monotonic() < self._resizing_until:
            self._screen_diff.forget()
        if not self._in_background and (data := self._screen_diff.shorten(data)):
            super().write(data)

    def forget_screen(self) -> None:
        """Send everything for a moment, as what was painted for another size may land anywhere."""
        self._resizing_until = time.monotonic() + _RESIZE_SECONDS
        self._screen_diff.forget()

    def set_title(self, title: str) -> None:
        if self._has_terminal and title != self._title:
            self._title = title
            self.write(f"\x1b]2;{title}\x1b\\")

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self._has_terminal = True
        self._title = ""
        self._screen_diff.forget()
        self.write(_SAVE_TITLE)

    def stop_application_mode(self) -> None:
        if self._has_terminal:
            self.write(_RESTORE_TITLE)
            super().stop_application_mode()
            self._has_terminal = False

    def disable_input(self) -> None:
        if self._has_terminal:
            super().disable_input()

    def _on_stop(self, *_: object) -> None:
        if self._has_terminal:  # The handler itself must not write, as it may have interrupted a write.
            self._loop.call_soon_threadsafe(self._stop, context=self._context)
        else:
            os.kill(os.getpid(), signal.SIGSTOP)

    def _on_continue(self, *_: object) -> None:
        if self._has_terminal and not self._in_background:  # SIGSTOP gives no warning.
            self._in_background = True
            self._loop.call_soon_threadsafe(self._come_back, context=self._context)

    def _stop(self) -> None:
        if self._has_terminal and not self._in_background:
            self.suspend_application_mode()
            self._in_background = True
            self._loop.call_soon(self._come_back)
            os.kill(os.getpid(), signal.SIGSTOP)

    def _come_back(self) -> None:
        if not self._is_foreground():  # `fg` sends no signal to a job that `bg` has set running.
            self._loop.call_later(_POLL_SECONDS, self._come_back)
            return
        self._in_background = False
        if self._has_terminal:  # The shell has changed the terminal's modes meanwhile.
            self.suspend_application_mode()
        self.resume_application_mode()
        self.send_message(self.SignalResume())
        self._app.refresh(layout=True)

    def _is_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self.fileno) == os.getpgrp()
        except OSError:  # It is not the controlling terminal, so there is no job control.
            return True
