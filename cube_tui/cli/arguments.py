"""The command line."""

import argparse
import math
from collections.abc import Callable
from typing import Any

from cube_tui import __version__

_FILES = {"bash": "_shtab_compgen_files", "zsh": "_files", "tcsh": "f"}


def _number(kind: Callable[[str], float], least: float, what: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if math.isfinite(value := kind(text)) and value >= least:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {what}")

    return parse


_count = _number(int, 0, "a whole number, 0 or more")
_positive = _number(int, 1, "a whole number, 1 or more")
_seconds = _number(float, 0.001, "a number of seconds above 0")


def _infra(text: str) -> str:
    if not all(text.partition(":")):
        raise argparse.ArgumentTypeError("write it as MODULE:OBJECT")
    return text


def _path(parser: Any, *names: str, **options: Any) -> None:
    parser.add_argument(*names, **options).complete = _FILES


def _flag(parser: Any, name: str, description: str, default: Any = False) -> None:
    parser.add_argument(name, action="store_true", default=default, help=description)


def _python(parser: Any) -> None:
    _path(
        parser,
        "--python",
        metavar="PATH",
        help="the cube's interpreter (default: the active or ./.venv one, else ours)",
    )


def _suite_options(parser: argparse.ArgumentParser) -> None:
    # Left unset, these fall back to the environment, the configuration and the defaults, in that order.
    group = parser.add_argument_group("suite options", argument_default=argparse.SUPPRESS)
    _python(group)
    group.add_argument("--task", action="append", metavar="ID", help="run only this task; repeatable")
    group.add_argument("--workers", type=_count, metavar="N", help="episodes at once (default 0: one a task)")
    group.add_argument("--max-steps", type=_positive, metavar="N", help="steps an episode may take (default 20)")
    group.add_argument("--timeout", type=_seconds, metavar="SECONDS", help="per episode (default 900)")
    group.add_argument(
        "--setup-timeout", type=_seconds, metavar="SECONDS", help="for import, install and make (default 3600)"
    )
    group.add_argument("--close-timeout", type=_seconds, metavar="SECONDS", help="for benchmark.close() (default 120)")
    group.add_argument(
        "--repeat", type=_positive, metavar="N", help="trials of each task; differing ones are flagged as flaky"
    )
    group.add_argument("--reset-check", choices=("first", "all", "none"), help="tasks to reset twice (default first)")
    group.add_argument("--infra", type=_infra, metavar="MODULE:OBJECT", help="what to pass to the benchmark's make()")
    _flag(group, "--stress", "also measure tasks a minute at 1, 2 and 4 workers", argparse.SUPPRESS)


def _scoring_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scoring options", argument_default=argparse.SUPPRESS)
    _path(
        group,
        "--rubric",
        action="append",
        metavar="PATH",
        help="a YAML, TOML or JSON rubric, or a folder of them; repeatable",
    )
    _path(group, "--scorer", metavar="FILE.py:FUNCTION", help="score each episode with your own function")
    group.add_argument("--scorer-timeout", type=_seconds, metavar="SECONDS", help="per episode (default 10)")
    group.add_argument("--metric", metavar="NAME", help="take this recorded metric as the score")


def _reading_options(parser: argparse.ArgumentParser) -> None:
    _path(parser, "paths", nargs="+", metavar="PATH")
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="FILTER",
        help="only these episodes, as in 'category:sql steps>5'",
    )
    _flag(parser, "--include-errors", "count errors in the mean, a missing score as 0")
    _flag(parser, "--no-cache", "read every file afresh")


def _dashboard_options(parser: argparse.ArgumentParser) -> None:
    _suite_options(parser)
    _scoring_options(parser)
    group = parser.add_argument_group("dashboard options", argument_default=argparse.SUPPRESS)
    group.add_argument(
        "--theme", metavar="NAME", help="dark, light, high-contrast, colour-blind, terminal, or your own"
    )
    _flag(group, "--include-errors", "count errors in the mean", argparse.SUPPRESS)
    _flag(group, "--ascii", "draw with ASCII only", argparse.SUPPRESS)
    _flag(group, "--poll", "poll for changes, where the file system sends no events", argparse.SUPPRESS)
    _flag(group, "--bell", "ring when a run ends or first fails", argparse.SUPPRESS)


def _modules(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("modules", nargs="*", metavar="MODULE", help="an entry-point name or a dotted module")
    _flag(parser, "--all", "every module that `list` finds")


def build_parser() -> argparse.ArgumentParser:
    description = (
        "Run, watch and score agent benchmarks. With no command: a dashboard of cubes, runs and result folders."
    )
    parser = argparse.ArgumentParser(
        "cube-tui", description=description, usage="%(prog)s [COMMAND] [options]", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"cube-tui {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands", prog="cube-tui")
    _dashboard_options(parser)

    def command(name: str, summary: str, *, json: bool = False) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if json:
            _flag(added, "--json", "print one JSON document")
        return added

    _dashboard_options(command("demo", "the dashboard on a built-in example"))

    run = command("run", "the dashboard, with these suites started")
    _modules(run)
    _flag(run, "--watch", "run again when a cube's source is saved, failures first")
    _flag(run, "--paused", "hold each episode before every step")
    _dashboard_options(run)

    watch = command("watch", "the dashboard on these files and folders")
    _path(watch, "paths", nargs="+", metavar="PATH")
    _dashboard_options(watch)

    listing = command("list", "the debug modules that can be found", json=True)
    listing.add_argument("modules", nargs="*", metavar="MODULE", help="look up these instead")
    _python(listing.add_argument_group(argument_default=argparse.SUPPRESS))

    test = command("test", "run suites with no dashboard", json=True)
    _modules(test)
    _path(test, "--junit", metavar="FILE", help="write JUnit XML")
    _path(test, "--output", metavar="FILE", help="write the report of `cube test --output`")
    _suite_options(test)

    status = command("status", "each run's progress and state", json=True)
    _reading_options(status)
    _scoring_options(status)

    score = command("score", "score files and folders with no dashboard", json=True)
    _reading_options(score)
    score.add_argument("--by", action="append", default=[], metavar="FIELD", help="group by this field; repeatable")
    score.add_argument("--column", action="append", default=[], metavar="FIELD", help="also show this; repeatable")
    score.add_argument("--sort", default="path", metavar="FIELD[:desc]", help="the order of the episodes")
    _flag(score, "--detail", "add each episode's commands by class")
    _path(score, "--csv", metavar="FILE", help="write a row an episode")
    _path(score, "--junit", metavar="FILE", help="write JUnit XML")
    score.add_argument(
        "--fail-under",
        type=_number(float, -math.inf, "a number"),
        metavar="SCORE",
        help="exit 1 if the mean of all episodes is lower or there is none, or if a run is partial",
    )
    _flag(score, "--allow-partial", "let --fail-under pass a run that is short of its plan")
    _scoring_options(score)

    show = command("show", "one episode's steps and ScoreCard as text")
    _path(show, "path", metavar="PATH")
    show.add_argument("--episode", metavar="ID", help="which one, where PATH holds many")
    show.add_argument(
        "--step",
        type=_positive,
        metavar="N",
        help="the step to print in full (default: the one that explains a failure)",
    )
    _flag(show, "--markdown", "as a bug report, with secrets redacted")
    _scoring_options(show)

    diff = command("diff", "two episodes aligned by their calls", json=True)
    _path(diff, "paths", nargs=2, metavar="PATH")
    diff.add_argument(
        "--episode", action="append", default=[], metavar="ID", help="once for both paths, or twice for one each"
    )
    _scoring_options(diff)

    draft = command("draft", "write a first rubric from a good episode")
    _path(draft, "path", metavar="PATH")
    draft.add_argument("--episode", metavar="ID", help="which one, where PATH holds many")
    _path(draft, "--output", metavar="FILE", help="a new file to write (default: print it)")

    runs = command("runs", "list recorded runs, or prune them", json=True)
    _flag(runs, "--prune", "delete old runs; live ones are never deleted")
    runs.add_argument(
        "--keep", type=_count, metavar="N", help="with --prune: spare the newest N (default 20, or 0 with --older-than)"
    )
    runs.add_argument(
        "--older-than",
        type=_number(float, 0, "a number of days"),
        metavar="DAYS",
        help="with --prune: spare newer ones",
    )

    doctor = command("doctor", "check the terminal, interpreters, cubes, watch limits and folders")
    _python(doctor.add_argument_group(argument_default=argparse.SUPPRESS))
    command("schema", "print the JSON Schema of rubrics, for editors")
    command("completion", "print a shell completion script").add_argument("shell", choices=("bash", "zsh", "tcsh"))
    return parser
