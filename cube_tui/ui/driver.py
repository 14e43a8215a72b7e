"""Textual's driver, made to withstand a real terminal: any bytes, job control, and a line that goes dead."""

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

from textual._xterm_parser import XTermParser  # no public module has it
from textual.app import App
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from cube_tui.ui.screen_diff import ScreenDiff

_POLL_SECONDS = 0.1
_RESIZE_SECONDS = 0.5
_SAVE_TITLE, _RESTORE_TITLE = "\x1b[22;2t", "\x1b]2;\x1b\\\x1b[23;2t"  # blank, where titles are not kept
_OLD_MOUSE_REPORT = re.compile(rb"\x1b\[M(.)(.)(.)", re.DOTALL)
_PART_OF_A_REPORT = re.compile(rb"\x1b\[M.{0,2}\Z", re.DOTALL)


def hang_up(*_: object) -> NoReturn:
    """There is no terminal left to restore. Suites carry on; helpers end when their pipes close."""
    os._exit(128 + signal.SIGHUP)


def _as_sgr(report: re.Match[bytes]) -> bytes:
    """A terminal with no SGR mouse mode sends raw bytes, which are not UTF-8 from the 96th column on."""
    buttons, x, y = (max(0, ord(byte) - 32) for byte in report.groups())
    released = buttons & 0b1100011 == 3  # it does not say which button
    return b"\x1b[<%d;%d;%d%s" % (buttons & ~3 if released else buttons, x, y, b"m" if released else b"M")


class _Input:
    """Turns bytes into events. What makes no sense is dropped, and the next key still counts."""

    def __init__(self) -> None:
        self._parser = XTermParser()
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._held = b""

    def feed(self, data: bytes) -> Iterator[Message]:
        data, self._held = _OLD_MOUSE_REPORT.sub(_as_sgr, self._held + data), b""
        if part := _PART_OF_A_REPORT.search(data):
            data, self._held = data[: part.start()], part[0]
        for character in self._decode(data):
            try:
                yield from self._parser.feed(character)
            except Exception:  # a key code beyond Unicode, say; the parser cannot go on after it
                self._parser = XTermParser()

    def pause(self) -> Iterator[Message]:
        """Nothing more came, so an escape was the key itself."""
        self._held = b""
        yield from self._parser.tick()


class TerminalDriver(LinuxDriver):
    def __init__(self, app: App[Any], **options: Any) -> None:
        super().__init__(app, **options)
        self._file = sys.__stdout__  # Textual draws on standard error, which may be redirected to a log.
        self._context = contextvars.copy_context()  # Textual finds the app through it
        self._has_terminal = False  # its modes are set, and its keys are read
        self._in_background = False  # stopped or put behind the shell, until `fg`
        self._title = ""
        self._thrift, self._resizing_until = ScreenDiff(), 0.0
        signal.signal(signal.SIGTSTP, self._on_stop)
        signal.signal(signal.SIGCONT, self._on_continue)

    def run_input_thread(self) -> None:
        keys = _Input()
        while not self.exit_event.is_set():
            ready = select.select([self.fileno], [], [], _POLL_SECONDS)[0]
            for message in keys.feed(self._read()) if ready else keys.pause():
                self.process_message(message)

    def _read(self) -> bytes:
        """SIGHUP comes only from a controlling terminal, and only if the shell passes it on."""
        try:
            return os.read(self.fileno, 4096) or hang_up()
        except BlockingIOError:
            return b""
        except OSError:
            hang_up()

    def write(self, data: str) -> None:
        if time.monotonic() < self._resizing_until:
            self._thrift.forget()
        if not self._in_background and (data := self._thrift.shorten(data)):
            super().write(data)

    def forget_screen(self) -> None:
        """For a moment all is sent, as what was painted for another size may land anywhere."""
        self._resizing_until = time.monotonic() + _RESIZE_SECONDS
        self._thrift.forget()

    def set_title(self, title: str) -> None:
        if self._has_terminal and title != self._title:
            self._title = title
            self.write(f"\x1b]2;{title}\x1b\\")

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        self._has_terminal, self._title = True, ""
        self._thrift.forget()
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
        if self._has_terminal:  # not from the handler, which may have interrupted a write
            self._loop.call_soon_threadsafe(self._stop, context=self._context)
        else:
            os.kill(os.getpid(), signal.SIGSTOP)

    def _on_continue(self, *_: object) -> None:
        if self._has_terminal and not self._in_background:  # SIGSTOP gives no warning
            self._in_background = True
            self._loop.call_soon_threadsafe(self._come_back, context=self._context)

    def _stop(self) -> None:
        if self._has_terminal and not self._in_background:
            self.suspend_application_mode()
            self._in_background = True
            self._loop.call_soon(self._come_back)
            os.kill(os.getpid(), signal.SIGSTOP)

    def _come_back(self) -> None:
        if not self._is_foreground():  # `fg` sends no signal to a job that `bg` has set running
            self._loop.call_later(_POLL_SECONDS, self._come_back)
            return
        self._in_background = False
        if self._has_terminal:  # the shell has changed its modes meanwhile
            self.suspend_application_mode()
        self.resume_application_mode()
        self.send_message(self.SignalResume())
        self._app.refresh(layout=True)

    def _is_foreground(self) -> bool:
        try:
            return os.tcgetpgrp(self.fileno) == os.getpgrp()
        except OSError:  # not the controlling terminal, so there is no job control
            return True
