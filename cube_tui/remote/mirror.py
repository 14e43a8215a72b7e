"""A mirror keeps one host's rows in the store. No sweep, worker or disk cache of this machine ever sees them."""

import time
from collections.abc import Callable
from typing import Literal

from cube_tui import __version__
from cube_tui.model.hosts import Host, HostState
from cube_tui.protocol.answers import Notice
from cube_tui.remote.link import Link
from cube_tui.remote.messages import Gone, ReadFurther, ReadState, Want
from cube_tui.store.results import MirroredResults
from cube_tui.store.store import Store

_MAX_ROWS = 5_000_000


class Mirror:
    def __init__(self, host: Host, want: Want, store: Store, wake: Callable[[], None]) -> None:
        self._store = store
        self._files = store.add_mirror()
        self._sent_on_this_connection = self._files.new_set(new_results_join=True)
        self._want = want
        self.state = HostState(host.name)
        self.read_state = ReadState()
        self.roots: dict[str, list[str]] = {}  # The host last said that the wanted paths lead to these.
        self.whole_roots: list[str] = []  # Every file below these has arrived.
        self._connections = 0
        self._caught_up = 0  # This is the number of the last connection on which every file arrived.
        self.link = Link(host, want, wake)

    def close(self) -> None:
        self.link.close()
        self._store.remove_mirror(self._files)

    @property
    def busy(self) -> bool:
        if self.state.phase != "connected":
            return self.state.phase == "connecting"
        return self.read_state.busy or self.read_state.obeyed < self.link.orders

    @property
    def checked(self) -> bool:
        """Return False while some rows may be from the host's disk cache.

        Rows from an earlier connection do not count here, since each of those is marked as stale.
        """
        first_time = self.state.phase == "connected" and not self._caught_up
        return self.read_state.checked or not first_time or self._files.is_empty

    @property
    def is_behind(self) -> bool:
        return self.state.phase == "connected" and 0 < self._caught_up < self._connections

    def want(self, want: Want) -> None:
        if want != self._want:
            self._want = want
            self.link.order(want)

    def read_wanted_steps(self) -> None:
        """Ask the host for the steps that queries have come to need."""
        if requested := self._files.take_step_requests():
            paths_there = {path.removeprefix(f"{self.state.name}:") for path in requested.paths()}
            self.link.order(ReadFurther(sorted(paths_there)))

    def take_events(self, deadline: float) -> bool:
        """Apply what the link has received, until the deadline. Return whether there is more to do."""
        while not self.link.events.empty():
            event = self.link.events.get()
            match event:
                case HostState():
                    self._change_state(event)
                case MirroredResults():
                    self._add(event)
                case Gone():
                    self._files.drop(self._files.find(event.paths))
                case ReadState():
                    self._take_read_state(event)
            if time.monotonic() > deadline:
                return True
        return self._files.compact(busy=self.busy)

    def _change_state(self, state: HostState) -> None:
        before = self.state
        self.state = state
        self.read_state = ReadState()
        if state.phase == "connected":
            self._connections += 1
            self._sent_on_this_connection.clear()
        if before.phase == "connected":
            if not (self._want.sources.watch or self._caught_up):
                self._files.keep_only(())  # A part of the host's rows would give wrong figures.
            self._files.mark_all_stale()
        if state != before:
            self._store.note_change()

    def _add(self, results: MirroredResults) -> None:
        if self._files.size > _MAX_ROWS:
            self.link.give_up(f"it has over {_MAX_ROWS:,} episodes")
        else:
            self._files.add_mirrored(results)

    def _take_read_state(self, read_state: ReadState) -> None:
        self.read_state = read_state
        if read_state.roots != self.roots:
            self.roots = read_state.roots
            self._store.note_change()
        if not read_state.whole:
            return
        roots = sorted({root for roots in read_state.roots.values() for root in roots})
        if roots != self.whole_roots:
            self._files.keep_only(roots)
        if self._caught_up != self._connections:
            # A file that the host has not sent again was deleted while the link was lost.
            self._files.drop(self._sent_on_this_connection.all_missing())
        self.whole_roots = roots
        self._caught_up = self._connections

    def notices(self, written: dict[str, str]) -> list[Notice]:
        """Return the host's problems. `written` maps each path as it was sent to the path as the user wrote it."""
        state, version = self.state, self.link.version
        kind: Literal["warning", "error"] = "warning" if self._want.sources.watch else "error"
        found = [Notice(kind, written[path], why) for path, why in self.read_state.troubles.items() if path in written]
        if trouble := self.read_state.scorer_trouble:
            found.append(Notice("error", f"the scorer on {state.name}", trouble))
        if state.phase == "lost":
            found += [Notice("error", path, state.trouble) for path in written.values()]
        if version not in ("", __version__):
            differs = f"it runs cube-tui {version} and this is {__version__}, so their scores may differ"
            found.append(Notice("warning", state.name, differs))
        return found
