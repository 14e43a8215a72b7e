"""Every command: what it does, the module that carries it out, and its arguments."""

import argparse
from collections.abc import Callable
from typing import NamedTuple

from cube_tui import __version__
from cube_tui.cli import arguments, suite_arguments
from cube_tui.cli.argument_kinds import Parser
from cube_tui.cli.compare_arguments import add_compare_options
from cube_tui.cli.hosts import add_install_arguments
from cube_tui.cli.report_arguments import add_report_options
from cube_tui.cli.review_arguments import add_tag_arguments
from cube_tui.cli.search_arguments import add_grep_options


class Command(NamedTuple):
    module: str  # of this package; it has `command_NAME`
    summary: str
    arguments: tuple[Callable[[argparse.ArgumentParser], None], ...] = ()


_JSON, _LAYOUT = arguments.add_json_flag, arguments.add_layout_option
_READING, _SCORING = arguments.add_reading_options, arguments.add_scoring_options
_DASHBOARD = arguments.add_dashboard_options
HOME = Command(
    "dashboard", "Run, watch and score agent benchmarks. With no command: a dashboard of what is found here."
)
COMMANDS = {
    "demo": Command("dashboard", "the dashboard on a built-in example", (_DASHBOARD,)),
    "run": Command(
        "dashboard", "the dashboard, with these suites started", (suite_arguments.add_run_options, _DASHBOARD)
    ),
    "watch": Command(
        "dashboard", "the dashboard on these files and folders", (arguments.add_watch_arguments, _DASHBOARD)
    ),
    "list": Command("listings", "the debug modules that can be found", (_JSON, suite_arguments.add_list_arguments)),
    "test": Command(
        "suites", "run suites with no dashboard", (_JSON, suite_arguments.add_test_arguments, arguments.add_force_flag)
    ),
    "why": Command(
        "investigations",
        "find out whether a task always fails, is flaky, or suffers from other tasks",
        (_JSON, suite_arguments.add_why_arguments),
    ),
    "replay": Command(
        "investigations", "send a recorded run's actions to today's code", (_JSON, suite_arguments.add_replay_arguments)
    ),
    "status": Command("status", "each run's progress and state", (_JSON, _READING, _SCORING)),
    "score": Command(
        "scores", "score files and folders with no dashboard", (_JSON, _READING, arguments.add_score_options, _SCORING)
    ),
    "compare": Command(
        "comparing",
        "is B better than A, and where; or rank several runs",
        (_JSON, _READING, add_compare_options, _SCORING),
    ),
    "report": Command(
        "reports",
        "write one self-contained HTML or Markdown file about these runs",
        (_READING, add_report_options, _SCORING),
    ),
    "tag": Command(
        "reviewing", "give an episode your own verdict, tags or a note", (_JSON, add_tag_arguments, _LAYOUT)
    ),
    "agree": Command("reviewing", "check the scores against your own verdicts", (_JSON, _READING, _SCORING)),
    "grep": Command("searching", "search every transcript", (_JSON, add_grep_options, _READING, _SCORING)),
    "tools": Command(
        "searching",
        "each tool's calls, errors and time, and its use in passes and failures",
        (_JSON, _READING, _SCORING),
    ),
    "show": Command("episodes", "one episode's steps and ScoreCard as text", (arguments.add_show_arguments, _SCORING)),
    "diff": Command("episodes", "two episodes aligned by their calls", (_JSON, arguments.add_diff_arguments, _SCORING)),
    "draft": Command("episodes", "write a first rubric from a good episode", (arguments.add_draft_arguments, _LAYOUT)),
    "layout": Command(
        "layouts",
        "draft a layout file for a harness's own JSON, and show the episodes that it gives",
        (arguments.add_layout_arguments,),
    ),
    "runs": Command("listings", "list recorded runs, or prune them", (_JSON, arguments.add_runs_options)),
    "doctor": Command(
        "doctor", "check the terminal, interpreters, cubes, watch limits and folders", (arguments.add_doctor_options,)
    ),
    "install": Command("hosts", "put this cube-tui on other machines, over ssh", (add_install_arguments,)),
    "serve": Command("hosts", "the far end of HOST:PATH, which another cube-tui starts over ssh"),
    "schema": Command("listings", "print the JSON Schema of rubrics, for editors"),
    "completion": Command("listings", "print a shell completion script", (arguments.add_completion_arguments,)),
}
# What these print or write may be passed on. The other commands are the user's own view.
REDACTED_COMMANDS = (
    "test",
    "why",
    "replay",
    "status",
    "score",
    "compare",
    "report",
    "agree",
    "tools",
    "draft",
    "layout",
)


def build_parser(first_argument: str = "") -> argparse.ArgumentParser:
    """If that names a command, the others are left out: building them all would delay the first paint."""
    parser = Parser("cube-tui", description=HOME.summary, usage="%(prog)s [COMMAND] [options]", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"cube-tui {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands", prog="cube-tui")
    _DASHBOARD(parser)
    for name in [first_argument] if first_argument in COMMANDS else COMMANDS:
        summary = COMMANDS[name].summary
        added = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False, given=parser.given)
        for add in COMMANDS[name].arguments:
            add(added)
        if name in REDACTED_COMMANDS:
            arguments.add_redaction_flag(added)
    return parser
