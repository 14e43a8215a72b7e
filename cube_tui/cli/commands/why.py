"""Find out whether a task always fails, is flaky, or suffers from other tasks. Name the task with --task."""

import argparse
from collections.abc import Iterator

from msgspec import structs

from cube_tui.cli.arguments import add_json_flag, add_path, add_redaction_flag
from cube_tui.cli.errors import CommandError
from cube_tui.cli.following import catch_interrupts, follow
from cube_tui.cli.output import print_lines
from cube_tui.cli.suite_options import MODULE_HELP, add_judging_options, add_running_options, suite_options
from cube_tui.cli.suite_reports import SuiteRecord, episode_json, print_investigation_json, reason_of, recorded_line
from cube_tui.model.episode import FAILING
from cube_tui.render.faults import fault_lines
from cube_tui.render.lines import BLANK, Line, line
from cube_tui.suites.supervision.launch import launch


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_path(parser, "module", metavar="MODULE", help=MODULE_HELP)
    add_json_flag(parser)
    add_redaction_flag(parser)
    add_judging_options(add_running_options(parser), "run at least this many trials alone, and in a row (default 5)")


def run(args: argparse.Namespace) -> int:
    if len(getattr(args, "task", ())) != 1:
        raise CommandError("name one task with --task ID")
    interrupts = catch_interrupts()
    options = suite_options(args)._replace(module="")  # MODULE is a name or a path, and has yet to be resolved.
    [result] = follow([launch(args.module, options, kind="why")], args, interrupts)
    diagnosis = result.run.diagnosis
    if args.json:
        print_investigation_json(
            result,
            task_id=diagnosis.task if diagnosis else args.task[0],
            diagnosis=diagnosis and diagnosis.kind,
            summary=diagnosis and diagnosis.summary,
            after=diagnosis and diagnosis.after,
            evidence=[structs.asdict(trials) for trials in diagnosis.evidence] if diagnosis else [],
            episodes=[episode_json(*pair) for pair in zip(result.episodes, result.reports, strict=True)],
        )
    else:
        print_lines(_lines(result.without_secrets()), args, are_redacted=True)
    return result.run.exit_code


def _lines(result: SuiteRecord) -> Iterator[Line]:
    run = result.run
    diagnosis = run.diagnosis
    failed = [episode for episode in result.episodes if episode.status in FAILING]
    yield BLANK
    yield from fault_lines(structs.replace(run, warnings=[]), failed[:1])
    yield from recorded_line(run)
    if diagnosis:
        yield BLANK
        width = max(len(trials.label) for trials in diagnosis.evidence)
        for trials in diagnosis.evidence:
            yield line(
                f"  {trials.label:<{width}}  ",
                (f"{trials.passed} of {trials.runs} passed", "bad" if trials.failed else "good"),
            )
        yield BLANK
        yield line(
            (f"{diagnosis.task} {diagnosis.summary}", "good strong" if diagnosis.kind == "passes" else "bad strong")
        )
        if failed:
            yield line((f"The first failure: {reason_of(failed[0])}", "muted"))
    elif not run.start_error:
        yield line(("It was stopped before there was an answer.", "bad strong"))
