"""Make episodes overlap. Quick ones would otherwise each be over before the next began."""

import threading

_MAX_SECONDS = 1.0  # One episode may be waiting for a lock that another holds.


class Lockstep:
    def __init__(self, parties: int) -> None:
        self._parties = parties
        self._waiting = 0
        self._round = 0
        self._changed = threading.Condition()

    def wait(self) -> None:
        with self._changed:
            self._waiting += 1
            current = self._round
            if self._waiting >= self._parties or not self._changed.wait_for(
                lambda: self._round > current, _MAX_SECONDS
            ):
                self._release()

    def leave(self) -> None:
        with self._changed:
            self._parties -= 1
            if self._waiting >= self._parties:
                self._release()

    def _release(self) -> None:
        self._waiting = 0
        self._round += 1
        self._changed.notify_all()
