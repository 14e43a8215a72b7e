"""The arguments of the commands that read recordings or open the dashboard."""

import argparse
import math

from cube_tui.cli.argument_kinds import add_flag, add_path, number_from, positive, seconds, whole_number
from cube_tui.cli.cluster_arguments import add_cluster_options
from cube_tui.cli.review_arguments import add_annotations_option
from cube_tui.cli.suite_arguments import add_python, add_suite_options


def add_layout_option(group: "argparse._ActionsContainer") -> None:
    summary = "says where things lie in a harness's own JSON; repeatable"
    add_path(group, "--layout", action="append", default=argparse.SUPPRESS, metavar="FILE", help=summary)


def add_scoring_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("scoring options", argument_default=argparse.SUPPRESS)
    add_path(
        group,
        "--rubric",
        action="append",
        metavar="PATH",
        help="a YAML, TOML or JSON rubric, a folder of them, or `embedded` for a file's expected calls; repeatable",
    )
    add_path(group, "--scorer", metavar="FILE.py:FUNCTION", help="score each episode with your own function")
    group.add_argument("--scorer-timeout", type=seconds, metavar="SECONDS", help="per episode (default 10)")
    add_path(group, "--scorer-python", metavar="PATH", help="run the scorer in this interpreter or environment")
    group.add_argument("--scorer-workers", type=positive, metavar="N", help="score this many episodes at once")
    add_flag(group, "--keep-scores", "store the scorer's results, and never ask it twice", argparse.SUPPRESS)
    group.add_argument(
        "--metric",
        metavar="NAME[:lower|:higher]",
        help="take this recorded metric as the score",
    )
    group.add_argument(
        "--pass-at",
        type=number_from(float, -math.inf, "a number"),
        metavar="N",
        help="the score that passes (default: 1)",
    )
    add_annotations_option(group)
    add_layout_option(group)


def add_reading_options(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "paths", nargs="+", metavar="PATH")
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="FILTER",
        help="only these episodes, as in 'category:sql steps>5'",
    )
    add_flag(parser, "--include-errors", "count errors in the mean, a missing score as 0")
    add_flag(parser, "--no-cache", "read every file afresh")


def add_dashboard_options(parser: argparse.ArgumentParser) -> None:
    add_suite_options(parser)
    add_scoring_options(parser)
    group = parser.add_argument_group("dashboard options", argument_default=argparse.SUPPRESS)
    group.add_argument(
        "--theme", metavar="NAME", help="dark, light, high-contrast, colour-blind, terminal, or your own"
    )
    add_flag(group, "--include-errors", "count errors in the mean", argparse.SUPPRESS)
    add_flag(group, "--ascii", "draw with ASCII only", argparse.SUPPRESS)
    add_flag(group, "--poll", "poll for changes, where the file system sends no events", argparse.SUPPRESS)
    add_flag(group, "--bell", "ring when a run ends or first fails", argparse.SUPPRESS)
    add_flag(group, "--no-redact", "leave secrets in exports and reports", argparse.SUPPRESS)


def add_watch_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "paths", nargs="+", metavar="PATH")


def add_score_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--by", action="append", default=[], metavar="FIELD", help="group by this field; repeatable")
    parser.add_argument("--column", action="append", default=[], metavar="FIELD", help="also show this; repeatable")
    parser.add_argument("--sort", default="path", metavar="FIELD[:desc]", help="the order of the episodes")
    add_flag(parser, "--detail", "add each episode's commands by class")
    add_path(parser, "--csv", metavar="FILE", help="write a row an episode; - is standard output")
    add_path(parser, "--junit", metavar="FILE", help="write JUnit XML; - is standard output")
    parser.add_argument(
        "--fail-under",
        type=number_from(float, -math.inf, "a number"),
        metavar="SCORE",
        help="exit 1 if any run's mean is lower, with a missing score as 0, or if a run is partial",
    )
    add_flag(parser, "--allow-partial", "let --fail-under judge only the episodes that have a score")
    add_force_flag(parser)
    add_cluster_options(parser)


def _one_episode(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "path", metavar="PATH")
    parser.add_argument("--episode", metavar="ID", help="which one, where PATH holds many")


def _output_file(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "--output", metavar="FILE", help="the file to write (default: print it)")
    add_force_flag(parser)


def add_show_arguments(parser: argparse.ArgumentParser) -> None:
    _one_episode(parser)
    parser.add_argument(
        "--step",
        type=positive,
        metavar="N",
        help="the step to print in full (default: the one that explains a failure)",
    )
    add_flag(parser, "--full", "the whole conversation, with nothing folded")
    add_flag(parser, "--markdown", "as a bug report, with secrets redacted")
    add_flag(parser, "--no-redact", "leave the secrets in the bug report", argparse.SUPPRESS)


def add_diff_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "paths", nargs=2, metavar="PATH")
    parser.add_argument(
        "--episode", action="append", default=[], metavar="ID", help="once for both paths, or twice for one each"
    )


def add_draft_arguments(parser: argparse.ArgumentParser) -> None:
    _one_episode(parser)
    _output_file(parser)


def add_layout_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "path", metavar="FILE")
    _output_file(parser)


def add_runs_options(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--prune", "delete old runs; live ones are never deleted")
    parser.add_argument(
        "--keep",
        type=whole_number,
        metavar="N",
        help="with --prune: spare the newest N (default 20, or 0 with --older-than)",
    )
    parser.add_argument(
        "--older-than",
        type=number_from(float, 0, "a number of days"),
        metavar="DAYS",
        help="with --prune: spare newer ones",
    )


def add_doctor_options(parser: argparse.ArgumentParser) -> None:
    add_python(parser.add_argument_group(argument_default=argparse.SUPPRESS))


def add_completion_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))


def add_force_flag(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--force", "replace a file that is not cube-tui's own earlier output")


def add_redaction_flag(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--no-redact", "leave secrets in what is printed and written", argparse.SUPPRESS)


def add_json_flag(parser: argparse.ArgumentParser) -> None:
    add_flag(parser, "--json", "print one JSON document")
