"""Tell the user why a command cannot go on."""

import os
import sys


class CommandError(Exception):
    """The message says what is wrong and what to do about it."""


def print_error(error: BaseException) -> None:
    from cube_tui.cluster import ClusterError
    from cube_tui.documents import DocumentError
    from cube_tui.export.files import NotOurFile, OutputError
    from cube_tui.export.redacting import redact
    from cube_tui.model.episode import ScoringError
    from cube_tui.model.fields import QueryError
    from cube_tui.suites.supervision.launch import LaunchError
    from cube_tui.text import clean_lines

    expected = ClusterError | CommandError | DocumentError | LaunchError | OutputError | QueryError | ScoringError
    message = str(error) if isinstance(error, expected) else _log_crash(error)
    if isinstance(error, NotOurFile):
        message += ". Choose another name, or add --force"
    print(clean_lines(f"cube-tui: {redact(message)}"), file=sys.stderr)


def _log_crash(error: BaseException) -> str:
    """Write the crash log, and return the message for the user. Local variables may hold keys, and are left out."""
    import traceback

    from cube_tui import __version__
    from cube_tui.export.redacting import redact, redact_traceback
    from cube_tui.settings.folders import crash_log
    from cube_tui.text import clean_lines

    trace = redact_traceback("".join(traceback.format_exception(error)))
    message = f"stopped by an unexpected {type(error).__name__}: {redact(str(error))[:200]}\nRunning suites carry on."
    try:
        os.makedirs(os.path.dirname(crash_log()), mode=0o700, exist_ok=True)
        with open(crash_log(), "w", encoding="utf-8") as log:
            log.write(clean_lines(f"cube-tui {__version__}, Python {sys.version.split()[0]}\n{trace}"))
    except OSError:
        return f"{message}\n{trace}"
    return f"{message} The traceback is in {crash_log()}"
