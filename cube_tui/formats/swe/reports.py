"""SWE-bench's reports as episodes. Where the trajectory is found, the episode is that, with the verdict."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator

from cube_tui.formats.common.request_logs import identity_of
from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.listings import matching
from cube_tui.formats.io.shape import Shape, shape_of
from cube_tui.formats.io.source import Source, current_stamp
from cube_tui.formats.io.values import plain_fields, to_str
from cube_tui.formats.reader import ShapeReader
from cube_tui.formats.swe import evaluations, verdicts
from cube_tui.formats.swe.evaluation_files import INSTANCE, REPORTS, Evaluation, Found, look_up, summary_at
from cube_tui.formats.swe.evaluations import evaluations_in
from cube_tui.formats.swe.join import add_plan, give_verdict, identity_in, join, run_record, take_verdict
from cube_tui.formats.swe.mini import MiniReader
from cube_tui.formats.swe.openhands import EventsReader, output_of
from cube_tui.formats.swe.run_folders import (
    OUTPUT,
    any_trajectory,
    depend_on_all,
    instance_named_by,
    is_a_name,
    owners,
    some_trajectories,
    trajectories_of,
)
from cube_tui.formats.swe.swe_agent import SweAgentReader
from cube_tui.formats.swe.trajectory import Parsed, begin_episode, join_file
from cube_tui.formats.swe.verdicts import Summary
from cube_tui.model.episode import GRADED, STAND_IN, Episode, finite

FORMAT = "swe-bench"
_REPORT = "|".join(map(re.escape, REPORTS))


class ReportReader(ShapeReader):
    name = FORMAT

    def claims(self, path: str, shape: Shape) -> bool:
        return verdicts.is_report(shape.root) or verdicts.is_summary(shape.root) or verdicts.is_by_instance(shape.root)

    def read(self, source: Source) -> Iterator[Episode]:
        root, (folder, name) = source.json(), os.path.split(source.path)
        above, instance = os.path.split(folder)
        if verdicts.is_report(root):
            if name not in REPORTS:
                above, instance = folder, _instance_in_name(name) or instance
            verdict = verdicts.verdict_in(root)
        else:
            summary = verdicts.summary_in(root)
            if verdicts.is_summary(root) or list(summary.verdicts) != [instance]:
                yield from _of_summary(source, summary)
                return
            verdict = summary.verdicts[instance]
        found = Found(verdict, evaluations.of_reports(source, above), source.path)
        episode = episode_of(source, instance, found)
        if name in REPORTS and not episode.agent and not _plan_by_summary(source, found.evaluation, episode.run):
            _plan_by_folders(source, found.evaluation, episode.run)
        yield episode


def _plan_by_summary(source: Source, evaluation: Evaluation, run: str) -> bool:
    """An empty patch gets no report, so only the summary knows of it."""
    for other in evaluations_in(source, evaluation.home):
        with contextlib.suppress(Corrupt):
            if other.summary and other.key == run and (summary := summary_at(source, other.summary)):
                add_plan(run_record(source, run), summary)
                return summary.planned is not None
    return False


def _plan_by_folders(source: Source, evaluation: Evaluation, run: str) -> None:
    """An instance whose evaluation failed has a folder and no report. The others are then not the whole run."""
    begun, unreported = _instances_in(evaluation.reports, current_stamp(evaluation.reports))
    record = run_record(source, run)
    record.planned, record.updated = begun or None, 1 + begun / (begun + 1)
    if all(matching(source.stamps, folder, _REPORT) for folder in unreported):
        record.state = "finished"


@functools.lru_cache(maxsize=64)
def _instances_in(reports: str, edition: int) -> tuple[int, list[str]]:
    folders = [os.path.join(reports, name) for name in matching({}, reports, INSTANCE)]
    return len(folders), [
        folder for folder in folders if not any(os.path.exists(f"{folder}/{name}") for name in REPORTS)
    ]


def _instance_in_name(name: str) -> str:
    found = re.match(r"[^/]+?__[^/]+-\d+", instance_named_by(name))
    return found[0] if found else ""


def _of_summary(source: Source, summary: Summary) -> Iterator[Episode]:
    evaluation = evaluations.of_summary(source, source.path)
    if summary.unlisted:
        source.notes.append("it does not list the unresolved instances, so it only gives trajectories their verdicts")
        return
    depend_on_all(source)
    runs: set[str] = set()
    for instance in sorted(summary.verdicts):
        if source.only not in (None, instance):
            continue
        episode = episode_of(source, instance, Found(summary.verdicts[instance], evaluation, source.path))
        episode.cost = finite(summary.costs.get(instance)) if episode.cost is None else episode.cost
        runs.add(episode.run)
        yield episode
    source.runs = []
    if len(runs) == 1:
        record = run_record(source, runs.pop())
        add_plan(record, summary)
        record.updated = source.modified
        record.declared = {} if summary.resolved is None else {"passed": summary.resolved}
        crashed = sum(verdict is verdicts.CRASHED for verdict in summary.verdicts.values())
        if summary.resolved is not None and (summary.submitted or 0) > crashed:
            record.reported = summary.resolved / ((summary.submitted or 0) - crashed)
            record.reported_as = f"resolved of those {'completed' if crashed else 'submitted'}"
        record.settings = source.memo.get("settings", {}) | plain_fields({"data_set_size": summary.data_set})
    if summary.not_chosen:
        source.notes.append(
            f"{summary.not_chosen:,} of its predictions are for instances that the harness was not asked to evaluate, "
            "and do not count"
        )
    if summary.submitted and summary.data_set and summary.submitted < summary.data_set:
        source.notes.append(
            f"{summary.submitted:,} of the data set's {summary.data_set:,} were submitted, and only those count"
        )


def episode_of(source: Source, instance: str, found: Found) -> Episode:
    evaluation = evaluations.named_as_its_summary(source, found.evaluation)
    runs = owners(source, found.evaluation)
    episode = _joined(source, runs[0], instance, found) if len(runs) == 1 else None
    if episode is None:
        episode = _alone(instance, evaluation.key)
        episode.model = evaluation.model
        is_empty = _had_no_patch(source, evaluation, instance)
        verdict = verdicts.EMPTY if is_empty else _with_its_report(source, evaluation, instance, found).verdict
        give_verdict(episode, verdict)
        episode.identity = identity_in(evaluation, instance)
    episode.attempted_at = STAND_IN * (2 if found.evaluation.summary else 1)
    return episode


def _alone(instance: str, run: str) -> Episode:
    episode = begin_episode(FORMAT, instance, run)
    episode.agent, episode.call_count = "", 0
    episode.calls_gap = episode.answer_gap = "it is a verdict with no trajectory"
    return episode


def _joined(source: Source, run: str, instance: str, found: Found) -> Episode | None:
    """The episode in the run of the trajectories, if they would take this verdict."""
    paths = trajectories_of(source, run, instance)
    if paths and (parsed := _parsed(source, paths[0])):
        episode, joined = parsed.episode, join_file(source, paths[0], parsed.episode, parsed.patch)
    elif (alone := _like_its_run(source, run, instance)) and _is_of_the_run(source, found.evaluation, run):
        episode, joined = alone, join(source, alone, None)
    else:
        return None
    if not any(one.path == found.path for one in joined.found + joined.unjudged):
        return None
    if joined.unjudged and not paths:
        give_verdict(episode, found.verdict)
    take_verdict(source, episode, joined)
    source.parts = []  # two reports of one instance would hide each other
    return episode


def _parsed(source: Source, path: str) -> Parsed | None:
    """What is wrong with a trajectory is reported where that is read."""
    other = Source(path, full=source.full)
    source.stat(path)
    with contextlib.suppress(Corrupt, OSError):
        for reader in (MiniReader(), SweAgentReader(), EventsReader()):
            if (shape := shape_of(other)) and reader.claims(path, shape):
                parsed = reader.parse(other)
                if parsed.settings:
                    source.memo["settings"] = shown_settings(parsed.settings)
                return parsed
    return None


def _like_its_run(source: Source, run: str, instance: str) -> Episode | None:
    """For an instance that has no file of its own: with the model and the agent of the others."""
    if (key := f"player of {run}") not in source.memo:
        source.memo[key] = _player(source, any_trajectory(source, run))
    if source.memo[key] is None:
        return None
    episode = _alone(instance, run)
    episode.model, episode.agent = source.memo[key]
    if matching(source.stamps, run, OUTPUT):
        episode.identity = identity_of(run, instance)
    return episode


def _is_of_the_run(source: Source, evaluation: Evaluation, run: str) -> bool:
    """One that has a name of its own, and merely lies in the run's folder, must have a verdict that the run takes."""
    if evaluation.run_id in ("", os.path.basename(run)) or evaluation.home != run:
        return True
    if (key := f"{evaluation.key} is of {run}") not in source.memo:
        episodes = filter(None, (_like_its_run(source, run, instance) for instance in _some_instances(source, run)))
        taken = (one.evaluation.key for episode in episodes for one in join(source, episode, None).found)
        source.memo[key] = evaluation.key in taken
    return bool(source.memo[key])


def _some_instances(source: Source, run: str) -> Iterator[str]:
    for path in some_trajectories(source, run):
        if not re.fullmatch(OUTPUT, os.path.basename(path)):
            yield instance_named_by(path)
        elif shape := shape_of(Source(path)):
            yield from (to_str(line.get("instance_id")) for line in shape.records)


def _player(source: Source, path: str) -> tuple[str, str] | None:
    if re.fullmatch(OUTPUT, os.path.basename(path)):
        with contextlib.suppress(Corrupt, OSError):
            output, _ = output_of(Source(path))
            return output.model, output.agent
    parsed = _parsed(source, path) if path else None
    return (parsed.episode.model, parsed.episode.agent) if parsed else None


def _had_no_patch(source: Source, evaluation: Evaluation, instance: str) -> bool:
    """The harness evaluates no empty patch, so a report on one is left from an earlier run with the same id."""
    for other in evaluations_in(source, evaluation.home) if evaluation.run_id else ():
        with contextlib.suppress(Corrupt):
            if other.summary and other.key == evaluation.key and (summary := summary_at(source, other.summary)):
                return summary.verdicts.get(instance) == verdicts.EMPTY
    return False


def _with_its_report(source: Source, evaluation: Evaluation, instance: str, found: Found) -> Found:
    """A summary is made from the reports, which also name the failing tests."""
    for other in evaluations_in(source, evaluation.home) if evaluation.summary and is_a_name(instance) else ():
        if other.reports and evaluations.named_as_its_summary(source, other).key == evaluation.key:
            with contextlib.suppress(Corrupt):
                if (own := look_up(source, other, instance)) and own.verdict.status in GRADED:
                    return own
    return found
