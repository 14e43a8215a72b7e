"""One host's rows, in a table that no sweep, worker or store of this side ever sees."""

import time
from collections.abc import Callable
from typing import Literal

import numpy as np

from cube_tui import __version__
from cube_tui.model.hosts import Host, HostState
from cube_tui.protocol.answers import Notice
from cube_tui.remote.link import Arrival, Link
from cube_tui.remote.messages import Gone, ReadFurther, ReadState, Want
from cube_tui.store.baseline import carry_over
from cube_tui.store.table import Table
from cube_tui.store.values import HALF_WRITTEN

_MOST_ROWS = 5_000_000


class Mirror:
    def __init__(self, host: Host, want: Want, table: Table, wake: Callable[[], None]) -> None:
        self.table, self._want = table, want
        self.state, self.read_state = HostState(host.name), ReadState()
        self.roots: dict[str, list[str]] = {}  # as it last told them
        self.whole_roots: list[str] = []  # those of which every file has come
        self._connections = self._caught_up = 0
        self._tidied = -1
        self.link = Link(host, want, wake)

    @property
    def busy(self) -> bool:
        if self.state.phase != "connected":
            return self.state.phase == "connecting"
        return self.read_state.busy or self.read_state.obeyed < self.link.orders

    @property
    def checked(self) -> bool:
        """Else some rows may be from its stored index. Those from an earlier connection are marked one by one."""
        first_time = self.state.phase == "connected" and not self._caught_up
        return self.read_state.checked or not (first_time and self.table.segments)

    @property
    def is_behind(self) -> bool:
        return self.state.phase == "connected" and 0 < self._caught_up < self._connections

    def want(self, want: Want) -> None:
        if want != self._want:
            self._want = want
            self.link.order(want)

    def read_further(self) -> None:
        """Passes on what queries have asked for."""
        paths, skip = [], len(self.state.name) + 1
        for segment in self.table.segments:
            if len(files := np.flatnonzero(segment.state["due"] & segment.live)):
                segment.state["due"] = False
                paths += [path[skip:] for path in segment.paths.pick(files)]
        if paths:
            self.link.order(ReadFurther(sorted(set(paths))))

    def take_in(self, deadline: float) -> bool:
        """Returns whether there is more to do."""
        while not self.link.events.empty():
            match event := self.link.events.get():
                case HostState():
                    self._change_state(event)
                case Arrival():
                    self._add(event)
                case Gone():
                    for segment, files, _ in self.table.locate(event.paths):
                        self.table.drop(segment, files)
                case ReadState():
                    self._take_read_state(event)
            if time.monotonic() > deadline:
                return True
        if self._tidied != self.table.change and self.table.compact(busy=self.busy):
            return True
        self._tidied = self.table.change
        return False

    def _change_state(self, state: HostState) -> None:
        before, self.state, self.read_state = self.state, state, ReadState()
        self._connections += state.phase == "connected"
        if before.phase == "connected" and not (self._want.sources.watch or self._caught_up):
            self.table.keep_only(())  # a part of its rows would give wrong figures
        for segment in self.table.segments if before.phase == "connected" else ():
            segment.state["stale"], segment.state["steps_wanted"] = True, False
        self.table.change += state != before

    def _add(self, arrival: Arrival) -> None:
        table, new = self.table, arrival.segment
        if sum(segment.live_weight for segment in table.segments) > _MOST_ROWS:
            self.link.drop(f"it has over {_MOST_ROWS:,} episodes")
            return
        held = list(table.locate([new.first_path])) if arrival.pieces or arrival.keeps else []
        kept = [segment for segment, _, _ in held if segment.is_piece][: arrival.keeps]
        for old, files, _ in held if arrival.pieces else ():
            if old not in kept:
                carry_over(old, files, new, np.array([0]), table.pinned)
        for segment in (*arrival.pieces, new):
            table.add(segment, beside=kept)
            kept.append(segment)
        for segment in kept:
            segment.state["seen"] = self._connections
        for piece in kept[:-1]:
            piece.state["stale"], piece.state["digest"] = new.state["stale"][0], new.state["digest"][0]
        new.state["flags"][arrival.half_written] |= HALF_WRITTEN

    def _take_read_state(self, read_state: ReadState) -> None:
        self.read_state = read_state
        if read_state.roots != self.roots:
            self.roots = read_state.roots
            self.table.change += 1
        if not read_state.whole:
            return
        roots = sorted({root for roots in read_state.roots.values() for root in roots})
        if roots != self.whole_roots:
            self.table.keep_only(roots)
        if self._caught_up != self._connections:  # what it has not sent again went while it was lost
            for segment in list(self.table.segments):
                if len(files := np.flatnonzero(segment.live & (segment.state["seen"] < self._connections))):
                    self.table.drop(segment, files)
        self.whole_roots, self._caught_up = roots, self._connections

    def notices(self, written: dict[str, str]) -> list[Notice]:
        """`written` has the paths as the user named them, by what was sent."""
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
