"""Finds the verdict on a trajectory, among the evaluations of its own run."""

import os
import re
from dataclasses import dataclass, field

from cube_tui.formats.common.request_logs import identity_of
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.listings import matching
from cube_tui.formats.io.source import Source
from cube_tui.formats.swe import NOT_JOINED
from cube_tui.formats.swe.evaluation_files import FOLDER, INSTANCE, Evaluation, Found, changes_in, look_up, summary_at
from cube_tui.formats.swe.evaluations import evaluations_in
from cube_tui.formats.swe.run_folders import any_trajectory, homes_around, is_a_name, owners
from cube_tui.formats.swe.verdicts import EMPTY, Summary, Verdict, tests_in
from cube_tui.model.episode import GRADED, Episode, Status, Step
from cube_tui.model.run import RunRecord

SCENARIO = "swe-bench"


class Doubt(Exception):
    """Why a verdict cannot be told to be this trajectory's."""


@dataclass
class Joined:
    verdict: Verdict | None = None
    found: list[Found] = field(default_factory=list)  # every file that gives it
    doubt: str = ""
    unjudged: list[Found] = field(default_factory=list)  # the summaries that list it with no verdict


def identity_in(evaluation: Evaluation, instance: str) -> str:
    return identity_of(evaluation.key + os.sep, instance)


def join(source: Source, episode: Episode, patch: str | None) -> Joined:
    """`patch` is the one submitted, if the trajectory says."""
    try:
        listed = _found_for(source, episode, patch)
        found = _of_one_run(source, [one for one in listed if one.verdict.status in GRADED], episode, patch)
        return Joined(_agreed(source, found, patch), found) if found else Joined(unjudged=listed)
    except (Doubt, Corrupt) as doubt:
        return Joined(doubt=str(doubt))


def is_evaluated(source: Source, run: str) -> bool:
    """Whether there may be any verdict. It spares a file of many episodes from looking for each one's."""
    around = (one for home in homes_around(run) for one in evaluations_in(source, home) if one.run_id or home == run)
    return any(_may_have_verdicts(source, one, run) for one in around)


def _may_have_verdicts(source: Source, evaluation: Evaluation, run: str) -> bool:
    if evaluation.reports:
        return bool(matching(source.stamps, evaluation.reports, INSTANCE if evaluation.reports == run else FOLDER))
    try:
        return summary_at(source, evaluation.summary) is not None
    except Corrupt:
        return True


def _found_for(source: Source, episode: Episode, patch: str | None) -> list[Found]:
    found, doubts, unjudged = [], [], []
    homes = homes_around(episode.run) if is_a_name(episode.task) else []
    for evaluation in (one for home in homes for one in evaluations_in(source, home)):
        inside = evaluation.home == episode.run
        if not (inside or _may_be_of(evaluation, episode)):
            continue
        try:
            one = look_up(source, evaluation, episode.task)
        except Corrupt:
            if episode.run in owners(source, evaluation):
                raise
            continue
        if one is None:
            continue
        if one.verdict.status not in GRADED:
            is_its_summary = evaluation.summary and owners(source, evaluation) == (episode.run,)
            if is_its_summary and _fits_the_model(evaluation, episode):
                unjudged.append(one)
            continue
        runs, same_patch = owners(source, evaluation), _is_same_patch(source, one, patch)
        if runs == (episode.run,):
            if _fits_the_model(evaluation, episode) or same_patch:
                found.append(one)
            elif evaluation.model != "gold":
                doubts.append(f"{evaluation.path} is of the model {evaluation.model}")
        elif episode.run in runs:
            doubts.append(f"{evaluation.path} could be of {' or '.join(runs)}; move it into its run's folder")
        elif runs == (evaluation.home,) and same_patch is not False and not any_trajectory(source, evaluation.home):
            doubts.append(f"{evaluation.path} may be of another run; if it is of this one, move it into {episode.run}")
    if doubts and not found:
        raise Doubt(doubts[0])
    return list({one.path: one for one in found + unjudged}.values())


def _may_be_of(evaluation: Evaluation, episode: Episode) -> bool:
    """Of one that lies above the run's folder."""
    is_named = evaluation.run_id == os.path.basename(episode.run)
    return is_named or bool(evaluation.run_id and _fits_the_model(evaluation, episode))


def _fits_the_model(evaluation: Evaluation, episode: Episode) -> bool:
    """Predictions name the model with or without its provider, or name the agent or the run."""
    names = (episode.model, episode.agent, episode.format, os.path.basename(episode.run))
    return not (evaluation.model and episode.model) or _bare(evaluation.model) in map(_bare, names)


def _bare(name: str) -> str:
    return re.split(r"/|__", name)[-1].lower()


def _is_same_patch(source: Source, found: Found, patch: str | None) -> bool | None:
    evaluated = found.patch(source)
    return None if patch is None or evaluated is None else changes_in(evaluated) == changes_in(patch)


def _of_one_run(source: Source, found: list[Found], episode: Episode, patch: str | None) -> list[Found]:
    """Where several runs of the harness have left a verdict, those that can be told to be of this patch."""
    keys = {one.evaluation.key: one for one in found if one.evaluation.run_id}
    if len(keys) < 2:
        return found
    proven = {one.evaluation.key for one in found if _is_same_patch(source, one, patch)}
    # A summary that was moved into the run's folder is still of the reports that it is named after.
    names = {keys[key].evaluation.name for key in proven if key in keys}
    proven |= {key for key, one in keys.items() if one.evaluation.home == episode.run and one.evaluation.name in names}
    named = {key for key, one in keys.items() if one.evaluation.run_id == os.path.basename(episode.run)}
    if not (proven or named):
        first, second, *_ = (one.evaluation.path for one in keys.values())
        raise Doubt(f"{first} and {second} are of different runs, and both have a verdict")
    return [one for one in found if one.evaluation.key in (proven or named) or not one.evaluation.run_id]


def _agreed(source: Source, found: list[Found], patch: str | None) -> Verdict:
    # An error stands only where no run of the tests came to an end.
    found = sorted(found, key=lambda one: (not one.verdict.is_tested, not one.evaluation.reports))
    best = found[0]
    for one in found:
        if one.verdict.is_tested and one.verdict.status is not best.verdict.status:
            raise Doubt(f"{best.path} says {best.verdict.word}, and {one.path} says {one.verdict.word}")
        if _is_same_patch(source, one, patch) is False:
            raise Doubt(f"{one.path} is of another patch than the one submitted")
    if patch is not None and best.verdict.status is Status.PASSED and not patch.strip():
        raise Doubt(f"{best.path} says resolved, but no patch was submitted")
    if patch is not None and best.verdict.word == EMPTY.word and changes_in(patch):
        raise Doubt(f"{best.path} is of an empty patch, but one was submitted")
    return best.verdict


def take_verdict(source: Source, episode: Episode, joined: Joined) -> None:
    """Makes a trajectory and its reports one episode, or says why they are not."""
    if joined.doubt:
        episode.reason = NOT_JOINED + joined.doubt
        episode.labels["ambiguous"] = "verdict"
        source.notes.append(episode.reason)
    listed = joined.found or joined.unjudged
    if listed and not episode.identity:  # the one that its row in a summary has, wherever that takes itself to be
        episode.identity = identity_in(min(listed, key=lambda one: one.evaluation.reports).evaluation, episode.task)
    if joined.verdict is None:
        return
    give_verdict(episode, joined.verdict)
    for one in joined.found:
        if one.evaluation.reports:
            source.parts.append(one.path)
        elif summary := summary_at(source, one.path):
            add_plan(run_record(source, episode.run), summary)  # some of its instances may have no trajectory


def run_record(source: Source, run: str) -> RunRecord:
    """Of a run's records the last written holds. These are dated by how much they tell, so that a summary's wins."""
    if not (source.runs and source.runs[-1].path == run):
        source.runs.append(RunRecord(path=run, updated=1.0))
    return source.runs[-1]


def add_plan(record: RunRecord, summary: Summary) -> None:
    if summary.planned is not None:
        record.planned, record.updated = summary.planned, 2.0
        record.state = "running" if summary.is_pending else "finished"


def give_verdict(episode: Episode, verdict: Verdict) -> None:
    stopped = str(episode.error or "") or episode.labels.get("limit", "")
    episode.status, episode.reward, episode.scenario = verdict.status, verdict.reward, SCENARIO
    episode.reason = verdict.reason + (f", after {stopped}" if stopped and verdict.reason else "")
    episode.error = None  # it stays on its step, and as a label
    episode.source_status = verdict.word
    for group in ("FAIL_TO_PASS", "PASS_TO_PASS"):
        passed, failed = (len(tests_in(verdict.report, group, outcome)) for outcome in ("success", "failure"))
        if passed + failed:
            episode.metrics[group.lower()] = passed / (passed + failed)
    if episode.steps_loaded and verdict.status in GRADED:
        failing = {group: tests_in(verdict.report, group, "failure") for group in ("FAIL_TO_PASS", "PASS_TO_PASS")}
        result = {verdict.word: verdict.reason or True} if not any(failing.values()) else {"failing": failing}
        step = Step(SCENARIO, kind="end", result=result, reward=verdict.reward, raw=verdict.report, role="grader")
        episode.steps.append(step)
