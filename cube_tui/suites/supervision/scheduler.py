"""Gets jobs done in the cube's process: so many at once, each by its deadline, and whatever the cube does."""

import os
import time
from collections.abc import Callable, Sequence

from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.recorder import Record, Recorder
from cube_tui.suites.supervision.cube_process import CubeProcess
from cube_tui.suites.supervision.cube_session import CubeSession
from cube_tui.suites.supervision.jobs import Job

_PONG_SECONDS = 3.0
_ZOMBIE_SECONDS = 2.0


class Dispatcher:
    """What a supervisor has its jobs done by, here or on a cluster."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.ready: Record | None = None  # what the benchmark said when it was up
        self.cancelling = False
        self.forcing = False
        self._failures: set[str] = set()

    def fail_suite(self, stage: str, error: Record) -> None:
        if (told := f"{stage} {error['type']} {error['message']}") not in self._failures:
            self._failures.add(told)
            self.recorder.write("suite_failure", stage=stage, error=error)

    def cancelled(self) -> bool:
        for order in self.recorder.orders():
            if "episode" in order:
                self.steer(order)
            elif order.get("do") in ("cancel", "kill"):
                self.cancelling = True
                self.forcing |= order["do"] == "kill"
        return self.cancelling or self.recorder.broken

    def start(self) -> Record | None:
        """Brings the benchmark up. Returns the stage and the error if it cannot."""
        raise NotImplementedError

    def work(self, stage: str, jobs: Sequence[Job], workers: int) -> None:
        raise NotImplementedError

    def steer(self, order: Record) -> None:
        raise NotImplementedError

    def stop(self) -> None:
        raise NotImplementedError


class Scheduler(Dispatcher):
    def __init__(
        self,
        recorder: Recorder,
        options: SuiteOptions,
        spare: CubeProcess | None = None,
        on_source: Callable[[Record], None] = lambda event: None,
    ) -> None:
        super().__init__(recorder)
        self.options = options
        self.host = CubeSession(
            recorder, options, self._on_job_event, on_source, spare, lambda: self.cancelled() and self.forcing
        )
        self.could_not_set_up = False  # a second time
        self.waiting: list[Job] = []
        self.flying: dict[int, Job] = {}
        self.zombies: dict[int, float] = {}  # abandoned jobs whose threads still run
        self.unexplained: Record | None = None  # a crash whose culprit is being looked for

    def cancelled(self) -> bool:
        header = self.recorder.header
        # With its command gone, pdb would fight the shell for the terminal.
        self.cancelling |= self.host.has_quit or (header["kind"] == "pdb" and os.getppid() != header["launcher"])
        return super().cancelled()

    def start(self) -> Record | None:
        failure = self.host.start(self.cancelled)
        self.ready = self.host.ready
        return failure

    def set_up_again(self) -> list[str]:
        """Replace the benchmark with a new one in the same process. Return its tasks, or none if it did not come up."""
        if self.host.process is None or self.zombies or self.cancelled():
            return []
        if failure := self.host.set_up_again(self.cancelled):
            error = failure["error"]
            if failure["stage"] == "close":
                self.fail_suite("benchmark.close()", error)
            else:
                message = f"{error['message']} (`cube test`, too, sets the benchmark up again after closing it)"
                self.fail_suite("the second set-up", {**error, "message": message})
        return self.host.ready["tasks"] if self.host.ready else []

    def steer(self, order: Record) -> None:
        for job in [job for job in (*self.waiting, *self.flying.values()) if job.key == order["episode"]]:
            if order.get("do") == "cancel":
                job.cancel()
                self._abandon(job)
            elif self.host.process and (
                (job.paused_since is not None and order.get("do") in ("advance", "continue", "override"))
                or (self.options.paused and order.get("do") == "probe")  # it waits its turn behind another
            ):
                self.host.process.send(
                    order["do"], job=job.number, name=order.get("name"), arguments=order.get("arguments")
                )

    def _abandon(self, job: Job) -> None:
        if job in self.waiting:
            self.waiting.remove(job)
        elif self.flying.pop(job.number, None) and self.host.process:
            self.host.process.send("abandon", job=job.number)
            self.zombies[job.number] = time.monotonic()

    def _on_job_event(self, event: Record) -> None:
        job = self.flying.get(event["job"])
        if event["type"] == "job_end":
            self.zombies.pop(event["job"], None)
            if job and self.host.has_quit:
                job.cancel()
            if job:
                job.fail({"type": "exit", "message": "its thread ended with no result"})
                del self.flying[job.number]
        elif job and event["type"] == "thread":
            job.thread = event["ident"]
        elif job and event["type"] == "frames":
            job.frames = event["frames"]
        elif job:
            if event["type"] == "episode_end" and job.overdue and not job.report["error"]:
                job.fail(self._timeout(job))
            else:
                job.add(event)

    def work(self, stage: str, jobs: Sequence[Job], workers: int) -> None:
        self.waiting = list(jobs)
        serial = workers == 1 or len({job.task for job in jobs}) == 1
        while not self.cancelled() and (self.waiting or self.flying):
            self.take_turn(stage, workers, serial)
        self.wind_up(stage)

    def take_turn(self, stage: str, workers: int, serial: bool) -> None:
        if not self.flying and not self._have_a_clean_process():
            return
        assert self.host.process is not None
        self.host.enter(stage)
        self._start_jobs(workers, serial)
        self.host.pump()
        if self.host.process.exited:
            self._lose_process(self.host.process.death())
        elif overdue := [job for job in self.flying.values() if job.overdue]:
            self._time_out(overdue)

    def rest(self, stage: str) -> None:
        """A turn with no job to do. The cube's process may still print, or die."""
        if self.host.process:
            self.host.pump(0)
            if self.host.process.exited:
                self._lose_process(self.host.process.death())
        self.wind_up(stage)

    def wind_up(self, stage: str) -> None:
        for job in (*self.flying.values(), *self.waiting):
            job.cancel()
            self._abandon(job)
        if error := self.unexplained:
            message = f"{error['message']}, and no episode did so again when run alone"
            self.fail_suite(stage, {**error, "message": message})
            self.unexplained = None

    def _have_a_clean_process(self) -> bool:
        """A thread that would not stop may hold anything, so new work gets a new process."""
        process = self.host.process
        if process and self.zombies:
            if time.monotonic() - max(self.zombies.values()) < _ZOMBIE_SECONDS and not process.exited:
                self.host.pump()
                return False
            self.stop()
        if self.host.process is None:
            failure = self.host.start(self.cancelled)
            ready = self.host.ready
            if ready and any(ready["tasks"][job.index : job.index + 1] != [job.task] for job in self.waiting):
                failure = {"stage": "make", "error": {"type": "TasksChanged", "message": "it now lists other tasks"}}
            if failure:
                error = failure["error"]
                error = {**error, "message": f"the benchmark could not be set up again: {error['message']}"}
                self.fail_suite(failure["stage"], error)
                self.could_not_set_up = True
                while self.waiting:
                    self.waiting.pop(0).fail(error)
                self.stop()
            return not failure and not self.cancelled()
        return True

    def _start_jobs(self, workers: int, serial: bool) -> None:
        """Serial episodes run on the cube's main thread, as in `cube test`."""
        assert self.host.process is not None
        for job in list(self.waiting):
            others = self.flying.values()
            if self.zombies or 0 < workers <= len(others) or (others and job.alone) or any(one.alone for one in others):
                return
            if all(one.task != job.task for one in others):  # a task's trials take turns
                self.waiting.remove(job)
                self.flying[job.number] = job
                self.host.process.send(job.order, serial=serial, **job.begin())

    def _timeout(self, job: Job | None, stack: str = "") -> Record:
        message = f"still running after {self.options.timeout:g} s; --timeout sets the limit"
        if job and job.alone:
            self.unexplained = None
        return {"type": "timeout", "message": message, "traceback": stack, "frames": job.frames if job else []}

    def _time_out(self, overdue: list[Job]) -> None:
        process = self.host.process
        assert process is not None
        process.dump_stacks()
        pongs, deadline = self.host.pongs, time.monotonic() + _PONG_SECONDS
        process.send("ping", threads=[(job.number, job.thread) for job in overdue])
        while self.host.pongs == pongs and time.monotonic() < deadline and not process.exited:
            self.host.pump()
        if self.host.pongs == pongs:  # something holds the GIL, so all are late, the innocent too
            self._lose_process(
                process.death() if process.exited else self._timeout(None, process.stack(overdue[0].thread))
            )
            return
        for job in overdue:
            if job.number in self.flying:
                job.fail(self._timeout(job, process.stack(job.thread)))
                self._abandon(job)

    def _lose_process(self, error: Record) -> None:
        suspects = [job for job in self.flying.values() if not job.ended]
        if len(suspects) == 1 and not self.zombies:
            suspects[0].fail(error)
            self.unexplained = None if suspects[0].alone else self.unexplained
        elif suspects and not any(job.may_rerun for job in suspects):
            for job in suspects:
                job.fail(error)
        else:
            self.unexplained = error
            for job in reversed(suspects):
                if job.failed_on_its_own:
                    job.fail(error)
                else:
                    job.rerun_alone(error["type"])
                    self.waiting.insert(0, job)
        self.flying.clear()
        self.zombies.clear()
        self.recorder.write(
            "warning",
            message=f"benchmark.close() could not run after {error['type']}: check for VMs or containers left over",
        )
        self.host.drop()

    def stop(self) -> None:
        if error := self.host.stop(has_stuck_task=bool(self.zombies)):
            self.fail_suite("benchmark.close()", error)
        self.zombies.clear()
