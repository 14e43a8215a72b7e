"""Follow running suites until they end, and pass Ctrl-C on to them, for `test`, `why` and `replay`."""

import argparse
import contextlib
import signal
import sys
import time
from typing import TYPE_CHECKING, TextIO

from cube_tui.cli.output import complain
from cube_tui.suites.supervision.launch import LaunchError, send_order

if TYPE_CHECKING:
    from cube_tui.cli.suite_reports import ProgressPrinter, SuiteRecord


def catch_interrupts() -> list[int]:
    """Catch SIGINT and SIGTERM from now on, and return a list to which each one is appended."""
    interrupts: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: interrupts.append(received))
    return interrupts


class Machine:
    """This class reaches the suites on this machine. Its imports wait until the first cube is starting."""

    def progress(self, folder: str, args: argparse.Namespace, stream: TextIO) -> "ProgressPrinter":
        from cube_tui.cli.suite_reports import ProgressPrinter

        return ProgressPrinter(folder, args, stream)

    def is_alive(self, folder: str) -> bool:
        from cube_tui.formats.journal.lock import is_alive

        return is_alive(folder)

    def order(self, folder: str, action: str) -> None:
        with contextlib.suppress(LaunchError):
            send_order(folder, action)


def follow(
    folders: list[str], args: argparse.Namespace, interrupts: list[int], machine: Machine | None = None
) -> list["SuiteRecord"]:
    """Print each suite's progress in turn, and return their records. The first interrupt cancels, the next kills."""
    machine = machine or Machine()
    results = []
    handled = 0
    for position, folder in enumerate(folders):
        progress = machine.progress(folder, args, sys.stderr if args.json else sys.stdout)
        while machine.is_alive(folder):
            if len(interrupts) > handled:
                handled = len(interrupts)
                if handled == 1:
                    complain("Cancelling; benchmark.close() is running. Press Ctrl-C again to kill it.")
                for live in reversed(folders[position:]):
                    machine.order(live, "cancel" if handled == 1 else "kill")
            progress.update()
            time.sleep(0.005)
        results.append(progress.finish())
    return results
