"""Repeat a recorded run's actions, and find where today's code answers them differently."""

import itertools
from typing import Any

from msgspec import structs

from cube_tui.formats.journal.reader import read_run
from cube_tui.model.episode import Episode, Failure, Status, Step
from cube_tui.runner.redaction import redact, redact_data, without_keys
from cube_tui.scoring.outcomes import outcome_changes
from cube_tui.suites.recorder import Record
from cube_tui.suites.supervision.jobs import EpisodeJob, chosen_tasks
from cube_tui.suites.supervision.scheduler import Scheduler

Script = list[list[dict[str, Any]]]  # A script lists the actions of each step.


def replay(scheduler: Scheduler, ready: Record) -> None:
    recorder = scheduler.recorder
    options = scheduler.options
    names = ready["tasks"]
    recorded = [episode for episode in read_run(recorder.header["replays"], full=True)[1] if _results(episode)]
    if not recorded:
        error = {"type": "NothingToReplay", "message": "no episode of that run has a result"}
        recorder.write("start_error", stage="replay", error=error)
        return
    wanted = chosen_tasks(options.tasks, [episode.scenario for episode in recorded])
    recorded = [episode for episode in recorded if episode.scenario in wanted]
    listed = [{"key": one.id, "task": one.scenario, "trial": one.trial or 1} for one in recorded]
    recorder.write("plan", episodes=listed, tasks=names, metadata_error=ready["metadata_error"])
    jobs = []
    for episode in recorded:
        task = episode.scenario
        script = _script(episode)
        job = EpisodeJob(recorder, options, names.index(task) if task in names else -1, task, episode.id)
        job.order_details = {"script": script, "max_steps": len(script)}
        if task in names:
            jobs.append(job)
        else:
            job.fail({"type": "UnknownTask", "message": f"the suite no longer has the task {task}"})
    scheduler.work("episodes", jobs, options.workers)
    today = {episode.id: episode for episode in read_run(recorder.folder, full=True)[1]}
    for episode in recorded:
        if difference := _first_difference(episode, today[episode.id]):
            recorder.write("difference", episode=episode.id, **difference)


def _results(episode: Episode) -> list[Step]:
    """Return one result for making and resetting the task, and then one for each step."""
    starts = [step for step in episode.steps if step.kind != "call" and step.tool in ("make", "reset")]
    by_turn = {step.turn: step for step in episode.calls}
    return [*starts[:1], *by_turn.values()]


def _script(episode: Episode) -> Script:
    return [
        [{"name": call.tool, "arguments": call.args} for call in calls if call.tool != "(no action)"]
        for _, calls in itertools.groupby(episode.calls, lambda call: call.turn)
    ]


def _comparable(step: Step) -> Step:
    """Return the step without what differs between releases.

    Older runs stored secrets, and version 1 did not mark a rejected call, which its result shows anyway.
    """
    error = Failure(step.error.type, redact(step.error.message)) if step.error and not step.rejected else None
    result = redact_data(step.result) if error else without_keys(step.result)
    return structs.replace(step, error=error, result=result, info=redact_data(step.info))


def _first_difference(recorded: Episode, today: Episode) -> dict[str, Any] | None:
    """Return the first step that differs, which is 0 for `reset()`, and what changed there."""
    for number, (old, new) in enumerate(itertools.zip_longest(_results(recorded), _results(today))):
        if new is None and today.status is not Status.INTERRUPTED:
            return {"step": number, "changes": [f"it was not reached: {today.error or today.reason}"]}
        if old and new and (changes := outcome_changes(_comparable(old), _comparable(new))):
            return {"step": number, "changes": [redact(str(change)) for change in changes]}
    if today.error and not today.error.led_to and not recorded.error:  # The error may be in close().
        return {"step": len(_results(today)) - 1, "changes": [f"{today.error.where} now fails with {today.error}"]}
    return None
