"""Walks in a process of its own: a sweep of 100,000 files then takes the other core, and not the dashboard's GIL."""

import contextlib
from collections.abc import Iterator
from typing import Any

from cube_tui.live.helper import Helper, parent_connection
from cube_tui.live.walk import Found, Walk

_SEND_AT = 4000


class Walker:
    def __init__(self) -> None:
        self._helper = Helper(__name__)
        self.walking = False

    @property
    def connections(self) -> list[Any]:
        return [self._helper.connection] if self.walking else []

    def start(self, roots: list[str], recordings: set[str]) -> None:
        self._roots = roots
        self._helper.send((roots, recordings))
        self.walking = True

    def results(self, into: Walk) -> Iterator[Found]:
        """Empty batches while it waits. At the end, `into` has the folders and the links."""
        while True:
            message = self._helper.receive() if self._helper.connection.poll() else []
            if isinstance(message, list):
                yield message
                continue
            self.walking = False
            if message is None:  # it was killed; this sweep is done here, and the next by a new one
                self._helper.kill()
                self._helper = Helper(__name__)
                yield from into.below(self._roots)
            else:
                into.folders, into.links = message
            return

    def stop(self) -> None:
        self._helper.kill()


def main(descriptor: str) -> None:
    from concurrent.futures import ThreadPoolExecutor

    parent = parent_connection(descriptor)
    # Sent from a thread, so that the walk goes on while the parent is busy with its cache.
    with contextlib.suppress(EOFError, OSError), ThreadPoolExecutor(1) as sender:
        while True:
            roots, recordings = parent.recv()
            walk, found = Walk(recordings), Found()
            for batch in walk.below(roots):
                found += batch
                if len(found) >= _SEND_AT:
                    sender.submit(parent.send, found)
                    found = []
            sender.submit(parent.send, found)
            sender.submit(parent.send, (walk.folders, walk.links))
