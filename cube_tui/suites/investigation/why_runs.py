"""Carry out the arrangements that `why` asks for, each in a fresh process."""

from cube_tui.suites.investigation.why import TRIALS, Arrangement, Diagnoser
from cube_tui.suites.recorder import Record
from cube_tui.suites.supervision.jobs import EpisodeJob, Job, UnknownTask, chosen_tasks
from cube_tui.suites.supervision.scheduler import Scheduler

_LAG_SECONDS = 0.005  # The side that is to go second waits this long.


class _Stopped(Exception):
    """The run was cancelled, or could not go on, so there is no diagnosis."""


class _Trials:
    """This runs one task in each arrangement, and numbers its trials across them all."""

    def __init__(self, scheduler: Scheduler, names: list[str], task: str) -> None:
        self._scheduler = scheduler
        self._names = names
        self._task = task
        self._count = 0

    def _episode(self, arrangement: Arrangement) -> Job:
        """Plan the task's next trial in the journal, and return its job."""
        self._count += 1
        scheduler = self._scheduler
        task = self._task
        key = f"{task}#{self._count} {arrangement.label}"
        scheduler.recorder.write("planned", episodes=[{"key": key, "task": task, "trial": self._count}])
        return EpisodeJob(scheduler.recorder, scheduler.options, self._names.index(task), task, key)

    def run(self, arrangement: Arrangement) -> list[bool]:
        """Run the task with the arrangement's other tasks, and return whether each of its own trials passed."""
        scheduler = self._scheduler
        options = self._scheduler.options
        if self._count:
            scheduler.stop()
        own = [self._episode(arrangement) for _ in range(arrangement.times)]
        others = [Job(scheduler.recorder, options, self._names.index(task), task) for task in arrangement.others]
        if arrangement.name == "beside":
            others.sort(key=lambda job: abs(job.index - own[0].index))
            others = others[: options.workers - 1] if options.workers > 1 else others
            jobs = sorted([*own, *others], key=lambda job: job.index)
            for job in jobs:
                job.may_rerun = False
                if arrangement.turn:
                    goes_second = own if arrangement.turn == "last" else others
                    lags = job in goes_second
                    job.order_details = {"lockstep": len(jobs), "lag": _LAG_SECONDS if lags else 0.0}
            scheduler.work("episodes", jobs, workers=0)  # This gives each task a thread.
        else:
            scheduler.work("episodes", [*others, *own], workers=1)
        if scheduler.cancelled() or scheduler.could_not_set_up or any(job.passed is None for job in own):
            raise _Stopped
        return [bool(job.passed) and not (options.strict and job.had_step_error) for job in own]


def find_out_why(scheduler: Scheduler, ready: Record) -> None:
    """Diagnose the one chosen task, and write the diagnosis into the journal."""
    options = scheduler.options
    names = ready["tasks"]
    task, *more = sorted(chosen_tasks(options.tasks, names))
    if more:
        raise UnknownTask(f"why takes one task, and {' '.join(options.tasks)} fits {len(more) + 1}")
    scheduler.recorder.write("plan", episodes=[], tasks=names, metadata_error=ready["metadata_error"])
    others = [name for name in dict.fromkeys(names) if name != task]
    diagnoser = Diagnoser(
        task, others, options.repeat if options.repeat > 1 else TRIALS, _Trials(scheduler, names, task).run
    )
    try:
        scheduler.recorder.write("diagnosis", diagnosis={"task": task, **diagnoser.conclude()})
    except _Stopped:
        return
