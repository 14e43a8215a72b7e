"""`cube-tui test`: starts the suites and follows their journals."""

import argparse
import contextlib
import signal
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

from cube_tui.cli.errors import CommandError
from cube_tui.cli.options import module_names, suite_options
from cube_tui.cli.output import complain
from cube_tui.suites.discovery.projects import is_too_large, searching_once
from cube_tui.suites.discovery.targets import TargetError, aimed_at, expand
from cube_tui.suites.supervision.launch import LaunchError, launch, send_order

if TYPE_CHECKING:
    from cube_tui.cli.suite_reports import Progress, Result


def catch_interrupts() -> list[int]:
    """The list grows by one for each."""
    interrupts: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: interrupts.append(received))
    return interrupts


class Machine:
    """Where suites run: this one. What it needs is imported only while the first cube starts."""

    def progress(self, folder: str, args: argparse.Namespace, stream: TextIO) -> "Progress":
        from cube_tui.cli.suite_reports import Progress

        return Progress(folder, args, stream)

    def is_alive(self, folder: str) -> bool:
        from cube_tui.formats.journal.lock import is_alive

        return is_alive(folder)

    def order(self, folder: str, do: str) -> None:
        with contextlib.suppress(LaunchError):
            send_order(folder, do)


def follow(
    folders: list[str], args: argparse.Namespace, interrupts: list[int], machine: Machine | None = None
) -> list["Result"]:
    results, obeyed, machine = [], 0, machine or Machine()
    for position, folder in enumerate(folders):
        progress = machine.progress(folder, args, sys.stderr if args.json else sys.stdout)
        while machine.is_alive(folder):
            if len(interrupts) > obeyed:
                obeyed = len(interrupts)
                if obeyed == 1:
                    complain("Cancelling; benchmark.close() is running. Press Ctrl-C again to kill it.")
                for live in reversed(folders[position:]):
                    machine.order(live, "cancel" if obeyed == 1 else "kill")
            progress.update()
            time.sleep(0.005)
        results.append(progress.finish())
    return results


@contextlib.contextmanager
def _lent_terminal(args: argparse.Namespace) -> Iterator[tuple[int, int] | None]:
    """For pdb, whose line editing leaves the terminal raw if it is killed."""
    if not args.pdb:
        yield None
        return
    import termios

    modes = termios.tcgetattr(0) if sys.stdin and sys.stdin.isatty() else None
    try:
        yield 0, 2 if args.json else sys.stdout.fileno()
    finally:
        with contextlib.suppress(termios.error):
            if modes:
                termios.tcsetattr(0, termios.TCSADRAIN, modes)


@searching_once()
def _run_here(args: argparse.Namespace) -> list["Result"]:
    if args.pdb and "cluster" in args:
        raise CommandError("--pdb runs on this terminal, so it cannot be used with --cluster")
    for folder in filter(is_too_large, [*args.modules, *(["."] if args.all else [])]):
        raise CommandError(f"{folder} has too many folders to search them all for cubes; name those that hold them")
    try:
        targets = {name: aimed_at(name, suite_options(args)) for name in expand(module_names(args))}
    except TargetError as error:
        raise CommandError(str(error)) from None
    folders: list[str] = []
    interrupts = catch_interrupts()
    with _lent_terminal(args) as terminal:
        for name, options in targets.items():
            folders.append(launch(name, options, after=folders, kind="pdb" if terminal else "suite", terminal=terminal))
        return follow(folders, args, interrupts)


def _run(args: argparse.Namespace) -> list["Result"]:
    if getattr(args, "host", ""):
        from cube_tui.cli.host_suites import run_on_host

        results = run_on_host(args)
    else:
        results = _run_here(args)
    from cube_tui.cli.suite_reports import print_conclusion

    print_conclusion(results, args)
    return results


def _run_and_write(args: argparse.Namespace) -> list["Result"]:
    from cube_tui.cli.output_files import checked_outputs, takes_standard_output
    from cube_tui.export import file_kinds

    outputs = checked_outputs(args, junit=file_kinds.JUNIT, output=file_kinds.TEST_REPORT)
    with contextlib.redirect_stdout(sys.stderr if takes_standard_output(outputs) else sys.stdout):
        results = _run(args)
    from cube_tui.cli.suite_reports import write_outputs

    write_outputs(results, outputs)
    return results


def command_test(args: argparse.Namespace) -> int:
    results = _run_and_write(args) if args.junit or args.output else _run(args)
    return max(result.run.exit_code for result in results)
