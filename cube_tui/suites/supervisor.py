"""Runs one suite to its end, whatever the cube does and whether or not anyone is watching."""

import os
import signal
import time
from collections import Counter
from collections.abc import Sequence

from cube_tui.formats.journal.lock import is_alive
from cube_tui.runner.report import shortfall
from cube_tui.suites.host import Host
from cube_tui.suites.jobs import EpisodeJob, Job, ResetJob
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.recorder import Record, Recorder
from cube_tui.text import shorten, suggestion

_PONG_SECONDS = 3.0
_ZOMBIE_SECONDS = 2.0
_STRESS_WORKERS = (1, 2, 4)


class Supervisor:
    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.options = SuiteOptions(**recorder.header["settings"])
        self.host = Host(recorder, self.options, self._on_job_event)
        self.cancelling = False
        self.forcing = False
        self.waiting: list[Job] = []
        self.flying: dict[int, Job] = {}
        self.zombies: dict[int, float] = {}  # abandoned jobs whose threads still run
        self.unexplained: Record | None = None  # a crash whose culprit is being looked for

    def run(self, after: Sequence[str]) -> None:
        try:
            while not self.cancelled() and any(map(is_alive, after)):
                time.sleep(0.05)
            if not self.cancelled():
                self._run_suite()
        finally:
            self._stop()
        self.recorder.finish_output()
        self.recorder.write("end", cancelled=self.cancelling)

    def _run_suite(self) -> None:
        if failure := self.host.start(self.cancelled):
            self.recorder.write("start_error", **failure)
        if failure or self.host.ready is None or (episodes := self._plan(self.host.ready)) is None:
            return
        tasks = {job.index: job.task for job in sorted(episodes, key=lambda job: job.index)}
        checked = list(tasks)[: {"all": None, "first": 1, "none": 0}[self.options.reset_check]]
        for job in episodes:
            job.remember = job.index in checked
        self._work("episodes", episodes, self.options.workers)
        resets = []
        for index in checked:
            if any(job.was_reset for job in episodes if job.index == index):
                resets.append(ResetJob(self.recorder, self.options, index, tasks[index]))
            elif not self.cancelled():
                self.recorder.write(
                    "reset_checked", task=tasks[index], skipped="its episode did not get through reset()"
                )
        self._work("reset check", resets, self.options.workers)
        for workers in _STRESS_WORKERS if self.options.stress and tasks else ():
            self._stress(workers, tasks)

    def _plan(self, ready: Record) -> list[EpisodeJob] | None:
        options, names = self.options, ready["tasks"]
        if unknown := [task for task in options.tasks if task not in names]:
            message = f"the suite has no task {unknown[0]}{suggestion(unknown[0], names)}"
            message += "" if message.endswith("?") else f"; it has {shorten(', '.join(names), 200)}"
            self.recorder.write("start_error", stage="--task", error={"type": "UnknownTask", "message": message})
            return None
        chosen = [(index, task) for index, task in enumerate(names) if task in options.tasks or not options.tasks]
        chosen.sort(key=lambda entry: entry[1] not in options.first)
        jobs = []
        listed = []
        seen, repeated = Counter[str](), Counter[str](names)
        for trial in range(1, options.repeat + 1):
            for index, task in chosen:
                seen[task] += 1
                key = f"{task}#{seen[task]}" if options.repeat > 1 or repeated[task] > 1 else task
                jobs.append(EpisodeJob(self.recorder, options, index, task, key))
                listed.append({"key": key, "task": task, "trial": trial})
        self.recorder.write("plan", episodes=listed, tasks=names, metadata_error=ready["metadata_error"])
        return jobs

    def _stress(self, workers: int, tasks: dict[int, str]) -> None:
        jobs = [Job(self.recorder, self.options, index, task) for index, task in tasks.items()]
        self._work("stress", jobs, workers)
        if self.cancelled() or not all(job.started for job in jobs):
            return
        seconds = time.monotonic() - min(job.started for job in jobs)
        failures = [f"{job.task}: {why}" for job in jobs if (why := shortfall(job.report))]
        rate = None if failures else 60 * len(jobs) / seconds
        self.recorder.write("stress", workers=workers, tasks=len(jobs), tasks_per_minute=rate, failures=failures)
        for failure in failures:
            self._fail_suite("stress", {"type": "StressFailure", "message": f"with workers={workers}, {failure}"})

    def _fail_suite(self, stage: str, error: Record) -> None:
        self.recorder.write("suite_failure", stage=stage, error=error)

    def cancelled(self) -> bool:
        for order in self.recorder.orders():
            if "episode" in order:
                self._steer(order)
            elif order.get("do") in ("cancel", "kill"):
                self.cancelling = True
                self.forcing |= order["do"] == "kill"
        return self.cancelling or self.recorder.broken

    def _steer(self, order: Record) -> None:
        for job in [job for job in (*self.waiting, *self.flying.values()) if job.key == order["episode"]]:
            if order.get("do") == "cancel":
                job.cancel()
                self._abandon(job)
            elif (
                job.paused_since is not None
                and self.host.process
                and order.get("do") in ("advance", "continue", "override")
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
            if job:
                job.fail({"type": "exit", "message": "its thread ended with no result"})
                del self.flying[job.number]
        elif job and event["type"] == "thread":
            job.thread = event["ident"]
        elif job:
            if event["type"] == "episode_end" and job.overdue and not job.report["error"]:
                job.fail(self._timeout(job))
            else:
                job.add(event)

    def _work(self, stage: str, jobs: Sequence[Job], workers: int) -> None:
        self.waiting = list(jobs)
        serial = workers == 1 or len({job.task for job in jobs}) == 1
        while not self.cancelled() and (self.waiting or self.flying):
            if not self.flying and not self._have_a_clean_process():
                continue
            assert self.host.process is not None
            self.host.enter(stage)
            self._start_jobs(workers, serial)
            self.host.pump()
            if self.host.process.exited:
                self._lose_process(self.host.process.death())
            elif overdue := [job for job in self.flying.values() if job.overdue]:
                self._time_out(overdue)
        for job in (*self.flying.values(), *self.waiting):
            job.cancel()
            self._abandon(job)
        if error := self.unexplained:
            message = f"{error['message']}, and no episode did so again when run alone"
            self._fail_suite(stage, {**error, "message": message})
            self.unexplained = None

    def _have_a_clean_process(self) -> bool:
        """A thread that would not stop may hold anything, so new work gets a new process."""
        process = self.host.process
        if process and self.zombies:
            if time.monotonic() - max(self.zombies.values()) < _ZOMBIE_SECONDS and not process.exited:
                self.host.pump()
                return False
            self._stop()
        if self.host.process is None:
            failure = self.host.start(self.cancelled)
            ready = self.host.ready
            if ready and any(ready["tasks"][job.index : job.index + 1] != [job.task] for job in self.waiting):
                failure = {"stage": "make", "error": {"type": "TasksChanged", "message": "it now lists other tasks"}}
            if failure:
                error = failure["error"]
                error = {**error, "message": f"the benchmark could not be set up again: {error['message']}"}
                self._fail_suite(failure["stage"], error)
                while self.waiting:
                    self.waiting.pop(0).fail(error)
                self._stop()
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
        return {"type": "timeout", "message": message, "traceback": stack}

    def _time_out(self, overdue: list[Job]) -> None:
        process = self.host.process
        assert process is not None
        process.dump_stacks()
        pongs, deadline = self.host.pongs, time.monotonic() + _PONG_SECONDS
        process.send("ping")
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
        self.host.drop()
        self.recorder.write(
            "warning",
            message=f"benchmark.close() could not run after {error['type']}: check for VMs or containers left over",
        )

    def _stop(self) -> None:
        if error := self.host.stop(lambda: self.cancelled() and self.forcing):
            self._fail_suite("benchmark.close()", error)
        self.zombies.clear()


def main(folder: str, lock: str, *after: str) -> None:
    os.set_inheritable(int(lock), False)
    recorder = Recorder(folder, int(lock))
    try:
        supervisor = Supervisor(recorder)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(supervisor, "cancelling", True))
        signal.signal(signal.SIGHUP, lambda *_: None)  # not SIG_IGN, which the cube would inherit
        supervisor.run(after)
    except Exception:
        import traceback

        recorder.give_up(f"the supervisor failed: {traceback.format_exc()}")
    os._exit(0)  # frees the lock at once: whoever waits for it need not wait for the interpreter to wind down
