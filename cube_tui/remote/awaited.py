"""An awaited answer is one that another machine has yet to give. A server of many requests must not wait for it."""

import queue
import threading
from collections.abc import Callable

from cube_tui.protocol.answers import Answer


class Awaited:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answer: Answer | None = None
        self._then: Callable[[Answer], None] | None = None

    def give(self, answer: Answer) -> None:
        with self._lock:
            self._answer = answer
            then = self._then
        if then:
            then(answer)

    def then(self, take: Callable[[Answer], None]) -> None:
        """Call `take` with the answer once it is there. That may happen on another thread."""
        with self._lock:
            self._then = take
            answer = self._answer
        if answer is not None:
            take(answer)

    def __call__(self) -> Answer:
        """Wait for the answer, and return it."""
        arrived: queue.SimpleQueue[Answer] = queue.SimpleQueue()
        self.then(arrived.put)
        return arrived.get()
