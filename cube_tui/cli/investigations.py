"""`cube-tui why` and `cube-tui replay`."""

import argparse
import os
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from cube_tui.cli.errors import CommandError
from cube_tui.cli.options import suite_options
from cube_tui.cli.output import print_lines
from cube_tui.cli.suite_reports import Result, episode_json, failure_json, reason_of, recorded_line
from cube_tui.cli.suites import catch_interrupts, follow
from cube_tui.export.json_text import SCHEMA, strict_json
from cube_tui.formats.journal import JOURNAL
from cube_tui.formats.journal.reader import read_run
from cube_tui.formats.registry import cause_of
from cube_tui.model.episode import FAILING, Episode
from cube_tui.model.suite import SuiteRun
from cube_tui.render.faults import fault_lines
from cube_tui.render.lines import BLANK, Line, line
from cube_tui.settings.folders import runs_folder
from cube_tui.suites.investigation.commands import is_ours, replay_options
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.supervision.launch import launch
from cube_tui.text import call_text, count


def _print_json(result: Result, **answer: Any) -> None:
    run = result.run
    about = {"name": run.name, "module": run.module, "state": run.state, "run": run.folder or None}
    faults = {"error": str(run.faults[0]) if run.faults else None, "failures": list(map(failure_json, run.faults))}
    print(strict_json({"schema": SCHEMA, **answer, **about, **faults}))


def command_why(args: argparse.Namespace) -> int:
    if len(getattr(args, "task", ())) != 1:
        raise CommandError("name one task with --task ID")
    interrupts = catch_interrupts()
    options = suite_options(args)._replace(module="")  # MODULE is a name or a path, and has yet to be resolved
    [result] = follow([launch(args.module, options, kind="why")], args, interrupts)
    run, found = result.run, result.run.diagnosis
    if args.json:
        _print_json(
            result,
            task_id=found.task if found else args.task[0],
            diagnosis=found and found.kind,
            summary=found and found.summary,
            after=found and found.after,
            evidence=[structs.asdict(one) for one in found.evidence] if found else [],
            episodes=[episode_json(*pair) for pair in zip(result.episodes, result.reports, strict=True)],
        )
    else:
        print_lines(_why_lines(result.without_secrets()), args, are_redacted=True)
    return run.exit_code


def _why_lines(result: Result) -> Iterator[Line]:
    run, found = result.run, result.run.diagnosis
    failed = [episode for episode in result.episodes if episode.status in FAILING]
    yield BLANK
    yield from fault_lines(structs.replace(run, warnings=[]), failed[:1])
    yield from recorded_line(run)
    if found:
        yield BLANK
        width = max(len(one.label) for one in found.evidence)
        for one in found.evidence:
            yield line(
                f"  {one.label:<{width}}  ", (f"{one.passed} of {one.runs} passed", "bad" if one.failed else "good")
            )
        yield BLANK
        yield line((f"{found.task} {found.summary}", "good strong" if found.kind == "passes" else "bad strong"))
        yield from [line((f"The first failure: {reason_of(failed[0])}", "muted"))] if failed else []
    elif not run.start_error:
        yield line(("It was stopped before there was an answer.", "bad strong"))


def _recorded(path: str) -> SuiteRun:
    """By its folder, its journal, or its folder's name."""
    named = path if os.path.exists(path) else os.path.join(runs_folder(), path)
    folder = os.path.realpath(os.path.dirname(named) if os.path.basename(named) == JOURNAL else named)
    if not os.path.isfile(os.path.join(folder, JOURNAL)):
        raise CommandError(f"{path} is not a recorded run of a debug suite; `cube-tui runs` lists them")
    try:
        return read_run(folder)[0]
    except Exception as error:
        raise CommandError(f"{folder}: {cause_of(error)}") from None


def command_replay(args: argparse.Namespace) -> int:
    recorded = _recorded(args.run)
    ours = is_ours(recorded)
    if not ours and not all(part.isidentifier() for part in recorded.module.split(".")):
        raise CommandError(f"{recorded.folder} names no debug module")
    options = replay_options(recorded) if ours else SuiteOptions(workers=recorded.settings.get("workers", 0))
    if not os.path.isdir(options.folder):  # the project has moved
        options = options._replace(folder="")
    given = {name: value for name, value in suite_options(args)._asdict().items() if name in args or name == "tasks"}
    interrupts = catch_interrupts()
    name = recorded.name if ours else recorded.module
    [result] = follow(
        [launch(name, options._replace(**given), kind="replay", replays=recorded.folder)], args, interrupts
    )
    if args.json:
        episodes = [_replayed_json(result.run, episode) for episode in result.episodes]
        _print_json(result, episodes=episodes, replays=recorded.folder)
    else:
        print_lines(_replay_lines(result.without_secrets()), args, are_redacted=True)
    return result.run.exit_code


def _replayed_json(run: SuiteRun, episode: Episode) -> dict[str, Any]:
    difference = run.differences.get(episode.id)
    return {
        "task_id": episode.scenario,
        "id": episode.id,
        "status": episode.status.value,
        "first_difference": difference and difference.step,
        "changes": difference.changes if difference else [],
    }


def _replay_lines(result: Result) -> Iterator[Line]:
    run = result.run
    differing = [episode for episode in result.episodes if episode.id in run.differences]
    yield BLANK
    yield from fault_lines(structs.replace(run, warnings=[]), differing)
    for episode in differing:
        difference = run.differences[episode.id]
        calls = [call_text(call.tool, call.args) for call in episode.calls if call.turn == difference.step]
        where = ", ".join([f"step {difference.step}", *calls]) if difference.step else "reset()"
        yield line((episode.id, "strong"), f" first differs at {where}")
        yield from (line(f"  {change}") for change in difference.changes)
    yield from recorded_line(run)
    if differing:
        yield line((f"DIFFERENT in {len(differing)} of {count(run.total, 'episode')}", "bad strong"))
    elif run.exit_code:
        yield line(("FAILED: it could not be replayed to the end", "bad strong"))
    else:
        yield line((f"SAME in {count(run.total, 'episode')}", "good strong"))
