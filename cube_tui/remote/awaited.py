"""An answer that another machine has yet to give. Whoever serves many requests must not wait for it."""

import queue
import threading
from collections.abc import Callable

from cube_tui.protocol.messages import AnyAnswer


class Awaited:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._answer: AnyAnswer | None = None
        self._then: Callable[[AnyAnswer], None] | None = None

    def give(self, answer: AnyAnswer) -> None:
        with self._lock:
            self._answer, then = answer, self._then
        if then:
            then(answer)

    def then(self, take: Callable[[AnyAnswer], None]) -> None:
        """It may run on another thread."""
        with self._lock:
            self._then, answer = take, self._answer
        if answer is not None:
            take(answer)

    def __call__(self) -> AnyAnswer:
        arrived: queue.SimpleQueue[AnyAnswer] = queue.SimpleQueue()
        self.then(arrived.put)
        return arrived.get()
