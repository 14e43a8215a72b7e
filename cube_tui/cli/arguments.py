"""The command line."""

import argparse
import math

from cube_tui import __version__
from cube_tui.cli.argument_kinds import add_flag, add_path, number_from, positive, seconds, whole_number
from cube_tui.cli.cluster_arguments import add_cluster_options
from cube_tui.cli.compare_arguments import add_compare_options
from cube_tui.cli.report_arguments import add_report_options
from cube_tui.cli.review_arguments import add_annotations_option, add_tag_arguments
from cube_tui.cli.search_arguments import add_grep_options
from cube_tui.cli.suite_arguments import add_python, add_run_options, add_suite_commands, add_suite_options


def _layout_option(group: "argparse._ActionsContainer") -> None:
    summary = "says where things lie in a harness's own JSON; repeatable"
    add_path(group, "--layout", action="append", default=argparse.SUPPRESS, metavar="FILE", help=summary)


def _scoring_options(parser: argparse.ArgumentParser) -> None:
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
    group.add_argument("--metric", metavar="NAME", help="take this recorded metric as the score")
    add_annotations_option(group)
    _layout_option(group)


def _reading_options(parser: argparse.ArgumentParser) -> None:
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


def _dashboard_options(parser: argparse.ArgumentParser) -> None:
    add_suite_options(parser)
    _scoring_options(parser)
    group = parser.add_argument_group("dashboard options", argument_default=argparse.SUPPRESS)
    group.add_argument(
        "--theme", metavar="NAME", help="dark, light, high-contrast, colour-blind, terminal, or your own"
    )
    add_flag(group, "--include-errors", "count errors in the mean", argparse.SUPPRESS)
    add_flag(group, "--ascii", "draw with ASCII only", argparse.SUPPRESS)
    add_flag(group, "--poll", "poll for changes, where the file system sends no events", argparse.SUPPRESS)
    add_flag(group, "--bell", "ring when a run ends or first fails", argparse.SUPPRESS)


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
            add_flag(added, "--json", "print one JSON document")
        return added

    _dashboard_options(command("demo", "the dashboard on a built-in example"))

    run = command("run", "the dashboard, with these suites started")
    add_run_options(run)
    _dashboard_options(run)

    watch = command("watch", "the dashboard on these files and folders")
    add_path(watch, "paths", nargs="+", metavar="PATH")
    _dashboard_options(watch)

    add_suite_commands(command)

    status = command("status", "each run's progress and state", json=True)
    _reading_options(status)
    _scoring_options(status)

    score = command("score", "score files and folders with no dashboard", json=True)
    _reading_options(score)
    score.add_argument("--by", action="append", default=[], metavar="FIELD", help="group by this field; repeatable")
    score.add_argument("--column", action="append", default=[], metavar="FIELD", help="also show this; repeatable")
    score.add_argument("--sort", default="path", metavar="FIELD[:desc]", help="the order of the episodes")
    add_flag(score, "--detail", "add each episode's commands by class")
    add_path(score, "--csv", metavar="FILE", help="write a row an episode")
    add_path(score, "--junit", metavar="FILE", help="write JUnit XML")
    score.add_argument(
        "--fail-under",
        type=number_from(float, -math.inf, "a number"),
        metavar="SCORE",
        help="exit 1 if the mean of all episodes is lower or there is none, or if a run is partial",
    )
    add_flag(score, "--allow-partial", "let --fail-under pass a run that is short of its plan")
    add_cluster_options(score)
    _scoring_options(score)

    compare = command("compare", "is B better than A, and where; or rank several runs", json=True)
    _reading_options(compare)
    add_compare_options(compare)
    _scoring_options(compare)

    report = command("report", "write one self-contained HTML or Markdown file about these runs")
    _reading_options(report)
    add_report_options(report)
    _scoring_options(report)

    tag = command("tag", "give an episode your own verdict, tags or a note", json=True)
    add_tag_arguments(tag)
    _layout_option(tag)

    agree = command("agree", "check the scores against your own verdicts", json=True)
    _reading_options(agree)
    _scoring_options(agree)

    grep = command("grep", "search every transcript", json=True)
    add_grep_options(grep)
    tools = command("tools", "each tool's calls, errors and time, and its use in passes and failures", json=True)
    for added in (grep, tools):
        _reading_options(added)
        _scoring_options(added)

    show = command("show", "one episode's steps and ScoreCard as text")
    add_path(show, "path", metavar="PATH")
    show.add_argument("--episode", metavar="ID", help="which one, where PATH holds many")
    show.add_argument(
        "--step",
        type=positive,
        metavar="N",
        help="the step to print in full (default: the one that explains a failure)",
    )
    add_flag(show, "--full", "the whole conversation, with nothing folded")
    add_flag(show, "--markdown", "as a bug report, with secrets redacted")
    _scoring_options(show)

    diff = command("diff", "two episodes aligned by their calls", json=True)
    add_path(diff, "paths", nargs=2, metavar="PATH")
    diff.add_argument(
        "--episode", action="append", default=[], metavar="ID", help="once for both paths, or twice for one each"
    )
    _scoring_options(diff)

    draft = command("draft", "write a first rubric from a good episode")
    add_path(draft, "path", metavar="PATH")
    draft.add_argument("--episode", metavar="ID", help="which one, where PATH holds many")
    add_path(draft, "--output", metavar="FILE", help="a new file to write (default: print it)")
    _layout_option(draft)

    layout = command("layout", "draft a layout file for a harness's own JSON, and show the episodes that it gives")
    add_path(layout, "path", metavar="FILE")
    add_path(layout, "--output", metavar="FILE", help="a new file to write (default: print it)")

    runs = command("runs", "list recorded runs, or prune them", json=True)
    add_flag(runs, "--prune", "delete old runs; live ones are never deleted")
    runs.add_argument(
        "--keep",
        type=whole_number,
        metavar="N",
        help="with --prune: spare the newest N (default 20, or 0 with --older-than)",
    )
    runs.add_argument(
        "--older-than",
        type=number_from(float, 0, "a number of days"),
        metavar="DAYS",
        help="with --prune: spare newer ones",
    )

    doctor = command("doctor", "check the terminal, interpreters, cubes, watch limits and folders")
    add_python(doctor.add_argument_group(argument_default=argparse.SUPPRESS))
    command("serve", "the far end of HOST:PATH, which another cube-tui starts over ssh")
    command("schema", "print the JSON Schema of rubrics, for editors")
    command("completion", "print a shell completion script").add_argument("shell", choices=("bash", "zsh", "tcsh"))
    return parser
