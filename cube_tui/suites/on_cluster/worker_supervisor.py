"""A run's supervisor on one Dask worker. It holds the cube and the deadlines there, and reports every event.

It is a process of its own, as it ends all that descends from it, and as it must outlive a worker that is killed.
"""

import contextlib
import json
import os
import signal
from functools import partial
from typing import Any

from cube_tui.formats.journal import OUTPUT
from cube_tui.runner.redaction import redact_traceback
from cube_tui.suites.on_cluster.worker_pipe import WorkerPipe
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.recorder import Record, Recorder
from cube_tui.suites.supervision.jobs import KINDS, WITH_OUTPUT, Job
from cube_tui.suites.supervision.scheduler import Scheduler

_IDLE_SECONDS = 0.05


class _NullRecorder(Recorder):
    """For the jobs here. Their twins in the run's own supervisor write the journal."""

    def _append(self, name: str, data: bytes) -> None:
        pass

    def write(self, kind: str, /, **fields: Any) -> None:
        pass

    def keep(self, name: str, data: bytes) -> None:
        pass


class _Relay(_NullRecorder):
    def __init__(self, header: Record, line: WorkerPipe) -> None:
        super().__init__("", -1, header)
        self._line = line
        self.assignments: list[Record] = []

    def _append(self, name: str, data: bytes) -> None:
        if name == OUTPUT:
            self._line.send({"say": "output", "text": data.decode("latin-1")})

    def write(self, kind: str, /, **fields: Any) -> None:
        self._line.send({"say": "record", "kind": kind, "fields": fields})

    def orders(self) -> list[Record]:
        orders = self._line.receive(0)
        self.assignments += [order for order in orders if "job" in order]
        return [order for order in orders if "job" not in order] + [{"do": "cancel"}] * self._line.is_cut


class WorkerSupervisor:
    def __init__(self, header: Record, line: WorkerPipe) -> None:
        self._line, self._options = line, SuiteOptions(**header["settings"])
        self._relay, self._null_recorder = _Relay(header, line), _NullRecorder("", -1, header)
        self.scheduler = Scheduler(self._relay, self._options)
        self._jobs: dict[int, Job] = {}  # by ticket
        self._printed: dict[int, str] = {}
        self._stage, self._serial = "episodes", False

    def run(self) -> None:
        scheduler = self.scheduler
        try:
            if failure := scheduler.start():
                self._line.send({"say": "failed", **failure})
            elif scheduler.ready:
                self._line.send({"say": "ready", **scheduler.ready})
                self._serve()
        finally:
            scheduler.stop()
            self._relay.finish_output()

    def _serve(self) -> None:
        scheduler = self.scheduler
        while not scheduler.cancelled():
            self._take_assignments()
            if scheduler.waiting or scheduler.flying:
                scheduler.take_turn(self._stage, 0, self._serial)
            else:
                scheduler.rest(self._stage)
                self._line.wait(_IDLE_SECONDS)
            for ticket, job in list(self._jobs.items()):
                if job not in scheduler.waiting and job.number not in scheduler.flying:
                    del self._jobs[ticket]
                    self._line.send({"say": "done", "ticket": ticket})
            if scheduler.could_not_set_up:  # it would fail, at speed, what other workers can do
                return
        scheduler.wind_up(self._stage)

    def _take_assignments(self) -> None:
        while self._relay.assignments:
            order = self._relay.assignments.pop(0)
            if order["do"] == "take":
                ticket, work = order["job"], order["work"]
                # Keyed by ticket, so that each kind of job can be steered and cancelled.
                job = KINDS[work["kind"]](
                    self._null_recorder,
                    self._options,
                    work["index"],
                    work["task"],
                    str(ticket),
                    partial(self._tell, ticket),
                )
                job.remember = work["remember"]
                self._stage, self._serial = work["stage"], work["serial"]
                self._jobs[ticket] = job
                self.scheduler.waiting.append(job)
            else:
                self.scheduler.steer({**order, "episode": str(order["job"])})

    def _tell(self, ticket: int, event: Record) -> None:
        """What was printed is redacted here, where the secrets are known, and whole, so that none is split."""
        if event["type"] == "printed":
            self._printed[ticket] = self._printed.get(ticket, "") + event["text"]
            return
        if event["type"] in (*WITH_OUTPUT, "rerun") and (text := self._printed.pop(ticket, "")):
            printed = {"type": "printed", "text": redact_traceback(text)}
            self._line.send({"say": "event", "ticket": ticket, "event": printed})
        self._line.send({"say": "event", "ticket": ticket, "event": event})


def main(descriptor: str, header: str) -> None:
    os.set_inheritable(int(descriptor), False)
    line = WorkerPipe(int(descriptor))
    try:
        supervisor = WorkerSupervisor(json.loads(header), line)
        for number in (signal.SIGTERM, signal.SIGINT):  # as when Slurm ends the job: to the run, the worker is lost
            signal.signal(number, lambda *_: line.cut())
        signal.signal(signal.SIGHUP, lambda *_: None)
        supervisor.run()
        line.send({"say": "closed"})
    except Exception as error:
        with contextlib.suppress(Exception):
            failure = {"type": type(error).__name__, "message": f"its supervisor failed: {error}"}
            line.send({"say": "record", "kind": "suite_failure", "fields": {"stage": "cluster", "error": failure}})
    line.finish()
    os._exit(0)
