"""One life of the cube's process: from import to `benchmark.close()`, each stage with a deadline."""

import json
import time
from collections.abc import Callable

from cube_tui.formats.journal import PRELOAD
from cube_tui.suites.options import SuiteOptions, wrong_interpreter
from cube_tui.suites.recorder import Record, Recorder
from cube_tui.suites.supervision.cube_process import CubeProcess, adopt_orphans
from cube_tui.suites.supervision.leftovers import clean_up

_EXIT_SECONDS = 5.0
_HELLO_SECONDS = 60.0
_INTERRUPT_SECONDS = 5.0
_SPARE_FAULTS = ("InterpreterError", "ImportError", "exit", "SIGKILL", "SIGTERM")


class CubeSession:
    def __init__(
        self,
        recorder: Recorder,
        options: SuiteOptions,
        on_job_event: Callable[[Record], None],
        on_source: Callable[[Record], None],
        spare: CubeProcess | None,
        forced: Callable[[], bool],
    ) -> None:
        """`forced` says whether the user has asked not to wait for anything to close."""
        self._forced = forced
        self._launches: dict[int, Record] = {}  # The resources that the process has launched and not closed.
        self.recorder, self.options = recorder, options
        self.spare = spare  # for the first start
        self._on_source = on_source
        self.has_quit = False  # the user has, in pdb
        self._told: dict[str, Record] = {}  # what each later process would only say again
        self._is_stale = False
        self._on_job_event = on_job_event
        self.process: CubeProcess | None = None
        self.stage = ""
        self.ready: Record | None = None
        self.failure: Record | None = None  # a stage and an error
        self.pongs = 0
        self._main_thread: int | None = None
        self._said_goodbye = False

    def enter(self, stage: str) -> None:
        if stage != self.stage:
            self.stage = stage
            self.recorder.write("stage", stage=stage)

    def pump(self, seconds: float = 0.05) -> None:
        assert self.process is not None
        events = self.process.receive(seconds)
        self._record_output(self.process)
        for event in events:
            if "job" in event:
                if not self.has_quit or event["type"] == "job_end":
                    self._on_job_event(event)
                continue
            kind = event.pop("type")
            if kind == "hello":
                self._main_thread = event["ident"]
            elif kind == "stage":
                self.enter(event["stage"])
            elif kind == "ready":
                self.ready = event
            elif kind == "stage_failed":
                self.failure = event
            elif kind == "pong":
                self.pongs += 1
            elif kind == "goodbye":
                self._said_goodbye = True
            elif kind == "quit":
                self.has_quit = True
            elif kind == "stale":
                self._is_stale = True
            elif kind == "warning":
                self.recorder.write(kind, **event)
            elif kind == "launched":
                self._launches[event["number"]] = event
            elif kind == "released":
                self._launches.pop(event["number"], None)
            elif kind == "imported":
                self._on_source(event)
            elif kind not in self._told:
                self._told[kind] = event
                self._note(kind, event)

    def _record_output(self, process: CubeProcess) -> None:
        for chunk in process.take_output():
            self.recorder.capture(chunk)

    def _note(self, kind: str, event: Record) -> None:
        if kind == "environment":
            self.recorder.write(kind, **event, fingerprint=fingerprint(self.recorder.header, event))
        elif kind == "located":
            self.recorder.write(kind, module=event["module"], source=event["source"])
            self._on_source({**event, "packages": self._told["environment"]["packages"]})
        elif kind == "preload":
            self.recorder.keep(PRELOAD, json.dumps(event).encode())

    def _wait(self, seconds: float, until: Callable[[], object]) -> bool:
        """False if the time ran out."""
        assert self.process is not None
        deadline = time.monotonic() + seconds
        while not until() and not self.process.exited:
            if time.monotonic() > deadline:
                return False
            self.pump()
        return True

    def _timeout(self, seconds: float, flag: str) -> Record:
        assert self.process is not None
        self.process.dump_stacks()
        message = f"{self.stage} was still going after {seconds:g} s; {flag} sets the limit"
        return {"type": "timeout", "message": message, "traceback": self.process.stack(self._main_thread)}

    def start(self, cancelled: Callable[[], bool]) -> Record | None:
        """Brings the benchmark up. Returns the stage and the error if it cannot."""
        since = self.recorder.output_bytes
        had_a_spare = self.spare is not None
        failure = self._start(cancelled)
        # What a spare cannot import may be its own fault, so a fresh process has the last word.
        if had_a_spare and (self._is_stale or (failure and failure["error"]["type"] in _SPARE_FAULTS)):
            self.drop()
            self._told.pop("preload", None)
            failure = self._start(cancelled)
        if failure and self.process:
            self.pump(0)  # its output travels apart from its events
            failure["error"]["output"] = self.recorder.last_output(since)
        return failure

    def _start(self, cancelled: Callable[[], bool]) -> Record | None:
        self.ready = self.failure = self._main_thread = None
        self._said_goodbye = False
        self.enter("interpreter")
        python, limit = self.options.python, self.options.setup_timeout
        adopt_orphans()
        header, options = self.recorder.header, self.options
        settings = {"name": header["name"], "module": options.module, "infra": options.infra, "locals": options.locals}
        settings["pdb"] = header["kind"] == "pdb"
        try:
            self.process = self.spare or CubeProcess(python, settings, options.folder)
        except OSError as error:
            return _interpreter_error(
                python, f"{error.strerror}: {error.filename}" if error.filename != python else str(error.strerror)
            )
        if self.spare:
            self.process.send("begin", **settings)
            self.spare = None
        import psutil  # noqa: F401  (loaded while the cube starts, and not when its end is awaited)

        self._wait(min(limit, _HELLO_SECONDS), lambda: self._main_thread or cancelled())
        if self._main_thread is None and not cancelled():
            said = self.recorder.output_tail.decode(errors="replace").strip()[-300:]
            self.drop()
            return _interpreter_error(python, said or "it did not answer as Python does")
        return self._await_ready(cancelled)

    def _await_ready(self, cancelled: Callable[[], bool]) -> Record | None:
        assert self.process is not None
        limit = self.options.setup_timeout
        if not self._wait(limit, lambda: self.ready or self.failure or cancelled()):
            return {"stage": self.stage, "error": self._timeout(limit, "--setup-timeout")}
        if self.ready or cancelled():
            return None
        return self.failure or {"stage": self.stage, "error": self.process.death()}

    def set_up_again(self, cancelled: Callable[[], bool]) -> Record | None:
        """Close the benchmark and bring up another in the same process. On failure, return the stage and the error."""
        assert self.process is not None
        self.ready, limit = None, self.options.close_timeout
        self.enter("close")
        self.process.send("set_up_again")
        if self._wait(limit, lambda: self.stage != "close" or self.failure or cancelled()):
            return self._await_ready(cancelled)
        error = self._timeout(limit, "--close-timeout")
        self.drop()
        return {"stage": "close", "error": error}

    def stop(self, has_stuck_task: bool) -> Record | None:
        """Gives `benchmark.close()` its chance and ends the process. Returns the error if closing went wrong."""
        forced = self._forced
        if self.spare:
            self.spare.kill()
            self.spare = None
        process, limit = self.process, self.options.close_timeout
        if process is None:
            return None
        error, self.failure = None, None
        process.send("close")
        if self.ready is None:
            self._wait(_INTERRUPT_SECONDS, lambda: self._said_goodbye or forced())
            # A half-made benchmark may be closing by now.
            self._wait(limit if self.stage in ("make", "close") else 0, lambda: self._said_goodbye or forced())
        else:
            self.enter("close")
            if not self._wait(limit, lambda: self._said_goodbye or forced()):
                error = self._timeout(limit, "--close-timeout")
            elif self._said_goodbye:
                self._wait(_EXIT_SECONDS, forced)  # for its atexit handlers
                crashed = (process.exit_code or 0) < 0
                error = self.failure["error"] if self.failure else process.death() if crashed else None
            elif process.exited:
                error = process.death()
            else:
                error = {"type": "killed", "message": "stopped by force before benchmark.close() returned"}
        if self.ready and not (error or has_stuck_task):  # Whatever is still running, the cube has chosen to keep.
            self._launches.clear()
        self.drop()
        return error

    def drop(self) -> None:
        """End the process, and then delete the resources that it did not get to close."""
        if self.process is not None:
            self.process.kill()
            self._record_output(self.process)
            self.process = None
        launches, self._launches = list(self._launches.values()), {}
        if launches:
            self.enter("cleanup")
            for warning in clean_up(launches, self.options, self._forced):
                self.recorder.write("warning", message=warning)


def fingerprint(header: Record, environment: Record) -> str:
    import hashlib

    settings = {**header["settings"], "first": None, "cluster": bool(header["settings"].get("cluster"))}
    return hashlib.sha256(json.dumps([settings, environment], sort_keys=True).encode()).hexdigest()[:12]


def _interpreter_error(python: str, cause: str) -> Record:
    return {"stage": "interpreter", "error": {"type": "InterpreterError", "message": wrong_interpreter(python, cause)}}
