"""Works out what must be read again: from sweeps of the disk, and from file events, which are only hints."""

import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

import numpy as np

from cube_tui.formats import registry
from cube_tui.formats.io.listings import SEPARATOR
from cube_tui.formats.io.source import current_stamp
from cube_tui.ingest.backlog import Backlog
from cube_tui.ingest.roots import Roots
from cube_tui.ingest.temporary_files import SKIPPED_FOLDERS
from cube_tui.ingest.walk import WalkBatch, walk
from cube_tui.store.arrays import Array
from cube_tui.store.segment import Segment
from cube_tui.store.table import Table
from cube_tui.store.values import HAS_NEEDS, VOLATILE

_SECOND_LOOK_SECONDS = 0.5
_CHECKED_AT_ONCE = 250  # recordings of many files


class ChangeDetector:
    def __init__(self, table: Table, backlog: Backlog, roots: Roots) -> None:
        self._table, self._backlog, self._roots = table, backlog, roots
        self.in_flight: Callable[[], set[str]] = set
        self.on_new_roots: Callable[[Sequence[str]], None] = lambda _: None
        self.on_gone: Callable[[Segment, Array], None] = lambda *_: None
        self.sweep_number = 0
        self.sweep_wanted = True
        self._dependents: dict[str, set[str]] = defaultdict(set)  # by a path: the recordings outside it that need it
        self._patterns: dict[str, set[str]] = defaultdict(set)  # by folder: the names in it that are depended on
        self._folders_to_look_into: dict[str, float] = {}  # each with when

    def take_note_of(self, segment: Segment) -> None:
        for path, remarks in segment.live_remarks():
            for neighbour in remarks.neighbours:
                self._dependents[neighbour].add(path)
                folder, is_listing, pattern = neighbour.partition(SEPARATOR)
                if is_listing:
                    self._patterns[folder].add(pattern)

    def sweep(
        self,
        batches: Iterable[WalkBatch | None],
        folder: str | None = None,
        on_missed: Callable[[str], None] | None = None,
    ) -> Iterator[bool]:
        """Reconciles a folder, or everything, with the disk, a little at a time. Yields whether more is at hand."""
        self.sweep_number = number = self.sweep_number + 1
        links: dict[str, str] = {}
        for found in batches:
            if found is not None:
                links |= found.links
                if folder is None and (new := set(found.links.values()) - set(self._roots.links.values())):
                    self.on_new_roots(sorted(new))
                yield from self._compare(found, on_missed)
            yield found is not None
        if folder is None and links != self._roots.links:
            self._roots.set_links(links)
            self._table.change += 1
        elif folder is not None:
            below = os.path.join(folder, "")
            known = {link: to for link, to in self._roots.links.items() if link == folder or link.startswith(below)}
            self.sweep_wanted |= known != {link: to for link, to in links.items() if link.startswith(below)}
            # What is being read may have gone from under the reader.
            for path in [path for path in self.in_flight() if path.startswith(below)]:
                self._backlog.add_urgent(path)
        for segment in list(self._table.segments):
            unseen = segment.live & (segment.state["seen"] < number)
            self.drop(segment, np.flatnonzero(unseen if folder is None else unseen & segment.within(folder)))

    def drop(self, segment: Segment, files: Array) -> None:
        if len(files):
            self.on_gone(segment, files)
            self._table.drop(segment, files)

    def _compare(self, found: WalkBatch, on_missed: Callable[[str], None] | None) -> Iterator[bool]:
        paths, stamps = sorted(found.paths), np.array(found.stamps, np.int64)
        if paths != found.paths:
            stamps = stamps[sorted(range(len(paths)), key=found.paths.__getitem__)]
        is_new = np.ones(len(paths), np.bool_)
        in_flight, of_many_files = self.in_flight(), list[str]()
        for segment, files, places in self._table.locate(paths):
            is_new[places], state = False, segment.state
            state["seen"][files] = self.sweep_number
            same = state["stamp"][files] == stamps[places]
            has_needs = state["flags"][files] & HAS_NEEDS != 0
            state["confirmed"][files[same & ~has_needs]] = True
            of_many_files += [paths[place] for place in places[same & has_needs].tolist()]
            self._mark_changed(segment, files[~same], on_missed)
        new = [paths[place] for place in np.flatnonzero(is_new).tolist()]
        new = [path for path in new if path not in in_flight and path not in self._backlog.urgent]
        self._backlog.add_new(new)
        if new and on_missed:
            on_missed(new[0])
        of_many_files.sort()
        for start in range(0, len(of_many_files), _CHECKED_AT_ONCE):
            for segment, files, _ in self._table.locate(of_many_files[start : start + _CHECKED_AT_ONCE]):
                needs = segment.files.unkept_texts("needs")
                same = np.array([_needs_hold(needs.at(file)) for file in files.tolist()])
                segment.state["confirmed"][files[same]] = True
                on_a_clock = segment.state["flags"][files] & VOLATILE != 0
                self._mark_changed(segment, files[~same & ~on_a_clock], on_missed)
            yield True

    def _mark_changed(self, segment: Segment, files: Array, on_missed: Callable[[str], None] | None) -> None:
        in_flight = self.in_flight()
        for file in files[~segment.state["due"][files]].tolist():
            if (path := segment.paths[file]) not in in_flight and path not in self._backlog.urgent:
                segment.state["due"][file] = self._backlog.any_due = True
                if on_missed and not segment.state["flags"][file] & VOLATILE:
                    on_missed(path)

    def hint(self, path: str, on_a_clock: Container[str] = ()) -> None:
        """Looks into a path that may have changed. Those `on_a_clock` are read again soon anyway."""
        folder, name = os.path.split(path)
        listings = [folder + SEPARATOR + one for one in self._patterns.get(folder, ()) if re.fullmatch(one, name)]
        for needed in (path, folder, *listings):
            for dependent in self._dependents.pop(needed, ()):  # reading it again renews the entry
                self._backlog.add_urgent(dependent)
        if not self._roots.covers(path):
            return
        if recording := self._recording_around(path):
            if recording not in on_a_clock:
                self._backlog.add_urgent(recording)
        elif path in self._roots.links or os.path.islink(path):
            self.sweep_wanted = True
        elif os.path.isdir(path) and name not in SKIPPED_FOLDERS:
            self.look_into(path, again=True)
        elif (top := registry.recording_of(path)) != path and self._roots.covers(top):
            self.look_into(top)  # this file has made its folder a recording
        else:
            self._backlog.add_urgent(path)
            if not os.path.isfile(path) and not self._table.find(path):
                self.look_into(path)  # it may have been a folder

    def after_vanishing(self, path: str) -> None:
        """What is still there has become a part of a recording, or has ceased to be one."""
        if os.path.lexists(path) and self._roots.covers(top := registry.recording_of(path)):
            self.look_into(top if top != path or os.path.isdir(path) else os.path.dirname(path))

    def _recording_around(self, path: str) -> str | None:
        folder = path
        while folder not in self._roots.all and folder != (folder := os.path.dirname(folder)):
            if os.path.basename(folder) in SKIPPED_FOLDERS and folder not in self._roots.all:
                return folder
            if self._table.find(folder):
                return folder
        return None

    def look_into(self, folder: str, again: bool = False) -> None:
        self._folders_to_look_into[folder] = 0.0 if again else -1.0

    def next_look(self) -> Iterator[bool] | None:
        """A sweep of one folder that a hint has named, if one is waiting."""
        now = time.monotonic()
        folder = next((folder for folder, when in self._folders_to_look_into.items() if when <= now), None)
        if folder is None:
            return None
        if self._folders_to_look_into.pop(folder) == 0:  # files can land in a new folder before its watch does
            self._folders_to_look_into[folder] = now + _SECOND_LOOK_SECONDS
        # A link, or a part of a recording, is nothing to walk, and whatever was read below it is gone.
        is_plain = os.path.realpath(folder) == folder and (folder in self._roots.all or not _is_a_part(folder))
        return self.sweep(walk([folder]) if is_plain and os.path.lexists(folder) else [], folder)

    def poll_single_files(self) -> None:
        """They get no watch: replacing one would end it."""
        for path in self._roots.all:
            known = self._table.find(path)
            changed = known[0].state["stamp"][known[1]] != current_stamp(path) if known else os.path.isfile(path)
            if changed and path not in self.in_flight():
                self._backlog.add_urgent(path)


def _is_a_part(path: str) -> bool:
    return registry.recording_of(path) != path


def _needs_hold(needs: str) -> bool:
    return all(current_stamp(path) == stamp for path, stamp in json.loads(needs))
