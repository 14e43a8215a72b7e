"""File events, as hints. They come from a process of their own: setting up many watches holds the GIL."""

import contextlib
import os
import time
from typing import Any

from cube_tui.processes.helper import Helper, parent_connection
from cube_tui.settings.folders import is_within, network_file_system

_EVENT_OVERDUE_SECONDS = 2.0


class Watcher:
    def __init__(self, poll: bool) -> None:
        self.polling = "--poll" if poll else ""  # why events are not relied on
        self.ready_since: float | None = None
        self._forced = poll
        self._expected: tuple[str, float] | None = None
        self._helper: Helper | None = None

    @property
    def mode(self) -> str:
        return f"polling ({self.polling})" if self.polling else "events"

    @property
    def connections(self) -> list[Any]:
        return [self._helper.connection] if self._helper else []

    def watch(self, folders: list[str]) -> None:
        self.stop()
        if folders and not self._forced:
            self.polling = self.polling or next(filter(None, map(network_file_system, folders)), "")
            self._helper = Helper(__name__, nice=2)
            self._helper.send(folders)

    def changes(self) -> tuple[list[str], bool]:
        """The paths that were reported, and whether anything may have gone unreported."""
        paths, gap = [], False
        while self._helper and self._helper.connection.poll():
            message = self._helper.receive()
            if isinstance(message, list):
                paths += message
                if self.ready_since is None:
                    self.ready_since, gap = time.time(), True
            else:
                self.polling, gap = message or "the watcher died", True
                self.stop()
        if self._expected and any(
            is_within(path, self._expected[0]) or is_within(self._expected[0], path) for path in paths
        ):
            self._expected = None
        if self._expected and time.monotonic() > self._expected[1]:
            self.polling, self._expected = self.polling or "events were missed", None
        return list(dict.fromkeys(paths)), gap

    def expect_event(self, path: str) -> None:
        """A routine sweep found this change first. If no event follows, the file system sends none."""
        with contextlib.suppress(OSError):
            if self.ready_since and not self._expected and os.stat(path).st_ctime > self.ready_since:
                self._expected = path, time.monotonic() + _EVENT_OVERDUE_SECONDS

    def stop(self) -> None:
        if self._helper:
            self._helper.kill()
        self._helper = self.ready_since = self._expected = None


def _real(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)


def main(descriptor: str) -> None:
    import watchfiles

    parent = parent_connection(descriptor)
    with contextlib.suppress(EOFError, BrokenPipeError):
        folders = parent.recv()
        while not parent.poll():  # it becomes readable only when the parent has gone
            try:
                announced = False
                for changes in watchfiles.watch(
                    *filter(os.path.isdir, folders),
                    watch_filter=None,
                    debounce=80,
                    step=20,
                    rust_timeout=100,
                    yield_on_timeout=True,
                    force_polling=False,
                    ignore_permission_denied=False,
                ):
                    if changes or not announced:
                        parent.send([_real(path) for _, path in changes])
                    announced = True
                    if parent.poll():
                        return
            except FileNotFoundError:  # a folder went away while the watches were set
                time.sleep(0.2)
            except Exception as error:
                limit = "limit" in str(error) or "Too many open files" in str(error)
                parent.send("inotify limit" if limit else f"no events: {type(error).__name__}")
                return
