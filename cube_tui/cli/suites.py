"""`cube-tui test`: starts the suites and follows their journals."""

import argparse
import contextlib
import signal
import sys
import time

from cube_tui.cli.options import module_names, suite_options
from cube_tui.suites.launch import LaunchError, launch, send_order


def command_test(args: argparse.Namespace) -> int:
    names, options = module_names(args), suite_options(args)
    folders: list[str] = []
    interrupts: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: interrupts.append(received))
    for name in names:
        folders.append(launch(name, options, after=folders))

    # Imported only now, while the first cube starts.
    from cube_tui.cli import suite_reports
    from cube_tui.cli.output import complain
    from cube_tui.formats.journal.lock import is_alive

    results, obeyed = [], 0
    for position, folder in enumerate(folders):
        progress = suite_reports.Progress(folder, args, sys.stderr if args.json else sys.stdout)
        while is_alive(folder):
            if len(interrupts) > obeyed:
                obeyed = len(interrupts)
                if obeyed == 1:
                    complain("Cancelling; benchmark.close() is running. Press Ctrl-C again to kill it.")
                for live in reversed(folders[position:]):
                    with contextlib.suppress(LaunchError):
                        send_order(live, "cancel" if obeyed == 1 else "kill")
            progress.update()
            time.sleep(0.005)
        results.append(progress.finish())
    suite_reports.conclude(results, args)
    return max(result.run.exit_code for result in results)
