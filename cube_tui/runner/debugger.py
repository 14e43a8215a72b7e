"""Run pdb on the user's terminal, at `breakpoint()` and where an exception was raised."""

import pdb
import sys
import traceback
from collections.abc import Callable
from typing import Any

from .episode import Abandoned
from .own_code import OwnCode
from .values import safe_text


class _Pdb(pdb.Pdb):
    def __init__(self, debugger: "Debugger") -> None:
        super().__init__(nosigint=True)
        self._debugger = debugger

    def do_quit(self, arg: str) -> bool:
        """Cancel the run. The task and the benchmark are still closed."""
        self._debugger.is_on = False
        self._debugger.on_quit()
        self.do_continue("")
        raise Abandoned

    do_q = do_exit = do_quit

    def do_EOF(self, arg: str) -> bool:
        """Run to the end without stopping again."""
        self.message("")
        self._debugger.is_on = False
        self.clear_all_breaks()
        return bool(self.do_continue(""))


class Debugger:
    def __init__(self, own: OwnCode, on_quit: Callable[[], None]) -> None:
        self._own = own
        self.on_quit = on_quit
        self.is_on = True

    def at_breakpoint(self, *_: Any, header: str = "", **__: Any) -> None:
        if self.is_on:
            print(f"\n{header or 'Stopped at breakpoint().'} `c` continues, `q` quits.")
            _Pdb(self).set_trace(sys._getframe(1))

    def at_exception(self, error: BaseException) -> None:
        """Stop in the innermost frame that is the cube's own."""
        own = [self._own.has(frame.f_code.co_filename) for frame, _ in traceback.walk_tb(error.__traceback__)]
        if not (self.is_on and own) or type(error).__name__ == "BdbQuit":
            return
        print(
            f"\n{type(error).__name__}: {safe_text(error, str)}\nStopped where it was raised. `c` continues, `q` quits."
        )
        session = _Pdb(self)
        if any(own) and not own[-1]:
            session.cmdqueue.append(f"up {own[::-1].index(True)}")
        session.reset()
        session.interaction(None, error.__traceback__)
