"""The pool's process. It outlives whoever started it only to keep the scores that are already being paid for."""

import contextlib
import os
import select
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

from cube_tui.scorers.episodes import EpisodeKey
from cube_tui.scorers.kept import KeptScores
from cube_tui.scorers.process import Answer, Orders, ScorerProcess

_TICK_SECONDS = 0.1
_IDLE_SECONDS = 30.0
_USUAL_MOST = 8  # with no number given, each worker has one episode scored at a time, and this many may


class ScorerServer:
    def __init__(self, orders: Orders, owner: "Connection[Any, Any]") -> None:
        self._orders, self._owner = orders, owner
        self._places = threading.Semaphore(orders.workers or _USUAL_MOST)
        self._state = threading.Condition()  # guards what follows
        self._children: set[ScorerProcess] = set()
        self._idle: list[tuple[ScorerProcess, float]] = []
        self._done = self._asked = self._paying = 0
        self._trouble = ""  # the first that is no episode's own
        self._stopped = self._is_outdated = False
        self._first_load = threading.Lock()
        self._loads = False
        try:
            self._kept = KeptScores(orders)
        except OSError as error:
            self._kept = KeptScores(orders._replace(kept_in="", kept_before=""))
            self._cannot_keep(error)

    def _report(self, trouble: str, stop: bool) -> None:
        """The owner hears of it before any worker has its answer."""
        with self._state:
            if not self._trouble or (stop and not self._stopped):
                self._trouble = trouble
                self._tell()
            self._stopped |= stop

    def _cannot_keep(self, error: OSError) -> None:
        self._report(f"its scores cannot be kept in {self._orders.kept_in}: {error.strerror}", stop=True)

    def _tell(self) -> None:
        with contextlib.suppress(OSError):
            self._owner.send((self._done, self._asked, self._trouble, self._is_outdated))

    def accept(self, listener: socket.socket) -> None:
        while True:
            worker = Connection(listener.accept()[0].detach())
            threading.Thread(target=self._serve, args=[worker], daemon=True).start()

    def _serve(self, worker: "Connection[Any, Any]") -> None:
        sending, gone = threading.Lock(), threading.Event()

        def answer(number: int, key: EpisodeKey | None, episode: bytes) -> None:
            try:
                result = self._answer(key, episode, gone)
            except Exception as error:  # a worker must never be left waiting
                result = {"error": f"{type(error).__name__}: {error}"}
            with self._state:
                self._done += 1
            with sending, contextlib.suppress(OSError):
                worker.send((number, result))

        with worker, ThreadPoolExecutor(self._orders.workers or 1) as threads:
            with contextlib.suppress(EOFError, OSError):
                while question := worker.recv():
                    with self._state:
                        self._asked += 1
                    threads.submit(answer, *question)
            gone.set()

    def _answer(self, key: EpisodeKey | None, episode: bytes, gone: threading.Event) -> Answer:
        kept = self._kept
        if key and (answer := kept.get(key)):
            return answer
        with kept.claim(key):
            try:
                if key and (answer := kept.get(key) or kept.take_over(key)):
                    return answer
            except OSError as error:
                self._cannot_keep(error)
            if not episode:  # Only a kept score was wanted.
                return {"not_asked": True}
            with self._places:
                return self._pay(key, episode, gone)

    def _pay(self, key: EpisodeKey | None, episode: bytes, gone: threading.Event) -> Answer:
        child = None if gone.is_set() else self._take_child()
        with self._state:
            if child is None or self._stopped or gone.is_set():
                self._put_back(child)
                return {"error": "it could not be run", "general": True}
            self._paying += 1
        try:
            answer = child.ask(episode, self._orders.seconds)
            if answer.get("general"):
                self._report(answer["error"], stop=False)
                answer["error"] = "an import failed"
            try:
                self._keep(key, answer, child)
            except OSError as error:
                self._cannot_keep(error)
            return answer
        finally:
            with self._state:
                self._put_back(child)
                self._paying -= 1
                self._state.notify_all()

    def _keep(self, key: EpisodeKey | None, answer: Answer, child: ScorerProcess) -> None:
        if loaded := answer.pop("loaded", None):
            child.inputs = self._kept.add_inputs(loaded["files"], after="" if loaded["afresh"] else child.inputs)
        looked_at = answer.pop("looked_at", [])
        self._kept.put(None if "error" in answer else key, answer, child.inputs, looked_at)

    def _put_back(self, child: ScorerProcess | None) -> None:
        if child and child.alive:
            self._idle.append((child, time.monotonic()))
        elif child:
            self._children.discard(child)

    def _take_child(self) -> ScorerProcess | None:
        with self._first_load:  # the others wait to see whether it loads at all
            if not self._loads:
                return self._start_child()
        with self._state:
            if self._idle:
                return self._idle.pop()[0]
        return self._start_child()

    def _start_child(self) -> ScorerProcess | None:
        try:
            with self._state:
                if self._stopped:
                    return None
                self._children.add(child := ScorerProcess(self._orders))
        except OSError as error:
            self._report(f"{self._orders.python or 'its process'} cannot be started: {error.strerror}", stop=True)
            return None
        if trouble := child.load():
            child.kill()
            self._report(trouble, stop=True)
            return None
        self._loads = True
        return child

    def run_until_left(self) -> None:
        told = None
        while not self._owner.poll(_TICK_SECONDS):
            self._is_outdated = self._is_outdated or self._kept.a_module_was_edited
            with self._state:
                progress = self._done, self._asked, self._is_outdated
                # An owner that is not listening must not hold us up.
                if told != progress and select.select([], [self._owner], [], 0)[1]:
                    told = progress
                    self._tell()
                while len(self._idle) > 1 and time.monotonic() - self._idle[0][1] > _IDLE_SECONDS:
                    self._children.discard(child := self._idle.pop(0)[0])
                    child.kill()

    def close(self) -> None:
        with self._state:
            self._stopped = True
            if self._orders.kept_in:
                self._state.wait_for(lambda: not self._paying)
            for child in self._children:
                child.kill()


def main(link: str, listening: str) -> None:
    import resource

    with contextlib.suppress(OSError, ValueError):  # each process of the scorer takes a descriptor or two
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 4096)), hard))
    owner, listener = Connection(int(link)), socket.socket(fileno=int(listening))
    try:
        pool = ScorerServer(owner.recv(), owner)
        threading.Thread(target=pool.accept, args=[listener], daemon=True).start()
        pool.run_until_left()
        pool.close()
    finally:
        shutil.rmtree(os.path.dirname(listener.getsockname()), ignore_errors=True)
        os._exit(0)
