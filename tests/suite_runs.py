"""Runs a suite as the dashboard does, and reads it when it has ended."""

from cube_tui.formats.journal.lock import is_alive
from cube_tui.formats.journal.reader import read_run
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.supervision.launch import launch
from waiting import until


def ended(folder):
    until(lambda: not is_alive(folder))
    return read_run(folder, full=True)[:2]


def run_suite(name, prewarmer=None, **options):
    return ended(launch(name, SuiteOptions(**options), prewarmer=prewarmer))[0]
