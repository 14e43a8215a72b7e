"""Knows what was read from each path, and works out from hints and sweeps what must be read again."""

import os
import time
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping

from cube_tui.formats import registry
from cube_tui.formats.source import current_stamp
from cube_tui.live.cache import Cache
from cube_tui.live.grader import VANISHED, is_unchanged
from cube_tui.live.grading import Grading
from cube_tui.live.walk import Walk
from cube_tui.live.walker import Walker
from cube_tui.model.row import Reading
from cube_tui.settings.folders import is_within

_SECOND_LOOK_SECONDS = 0.5


class Tracker:
    def __init__(self, cache: Cache, publish: Callable[[Mapping[str, Reading | None]], None]) -> None:
        self._cache, self._publish = cache, publish
        self.grading = Grading()
        self.roots: list[str] = []
        self.links: dict[str, str] = {}
        self.readings: dict[str, Reading] = {}
        self.dirty: OrderedDict[str, None] = OrderedDict()
        self.in_flight: Callable[[str], bool] = lambda _: False
        self.unsettled: set[str] = set()
        self._folders: set[str] = set()
        self._found_meanwhile: set[str] = set()  # folders that the sweep in progress may have gone by
        self._dependents: dict[str, set[str]] = defaultdict(set)  # only for paths outside the dependent itself
        self._loaded: set[str] = set()
        self._second_looks: dict[str, float] = {}

    def mark(self, path: str, urgent: bool = False) -> None:
        self.dirty[path] = None
        if urgent:
            self.dirty.move_to_end(path, last=False)

    def accept(self, reading: Reading) -> None:
        path = reading.path
        if reading.passed_over == VANISHED or path in self._folders:
            self.drop(path)
            return
        old = self.readings.get(path)
        if old is not None:
            self._unlink(old)
        self.readings[path] = reading
        if reading.unsettled:
            self.unsettled.add(path)
        self._link(reading)
        if reading != old:
            self._publish({path: reading})

    def _restore(self, cached: list[Reading]) -> None:
        """`accept` for many readings that are new to us, which is nearly all the work of opening a known folder."""
        current = {reading.path: reading for reading in self.grading.only_current(cached)}
        self.readings.update(current)
        for reading in cached:
            if reading.path not in current:
                self.mark(reading.path)
            elif reading.needs:
                self._link(reading)
        self._publish(current)

    def _link(self, reading: Reading) -> None:
        for needed, _ in reading.needs:
            if not is_within(needed, reading.path):
                self._dependents[needed].add(reading.path)

    def drop(self, path: str) -> None:
        if old := self.readings.pop(path, None):
            self._unlink(old)
            self._publish({path: None})

    def _unlink(self, reading: Reading) -> None:
        self.unsettled.discard(reading.path)
        for needed, _ in reading.needs:
            if needed in self._dependents:
                self._dependents[needed].discard(reading.path)
                if not self._dependents[needed]:
                    del self._dependents[needed]

    def sweep(self, walker: Walker, on_missed: Callable[[str], None]) -> Iterator[bool]:
        """Reconciles everything with the disk, a little at each turn. Yields whether it has more to do at once."""
        roots, kept = list(self.roots), dict[str, Reading]()
        self._found_meanwhile.clear()
        walker.start(roots, {path for path, reading in self.readings.items() if reading.needs})
        for root in set(roots) - self._loaded:
            for some in self._cache.readings_below(root):
                kept.update(some)
                yield True
        self._loaded.update(roots)
        walk, unseen = Walk(), set(self.readings)
        for batch in walker.results(walk):
            restored = []
            for path, stamp in batch:
                known = self.readings.get(path)
                if known is not None:
                    unseen.discard(path)
                    if is_unchanged(known, stamp):
                        continue
                elif (cached := kept.pop(path, None)) and is_unchanged(cached, stamp):
                    restored.append(cached)
                    continue
                if path not in self.dirty and not self.in_flight(path):
                    if path not in self.unsettled:
                        on_missed(path)
                    self.mark(path)
            self._restore(restored)
            yield bool(batch)
        self._folders, self.links = walk.folders | self._found_meanwhile, walk.links
        covered = (*roots, *self.links.values())
        for path in unseen:
            # It may have been made again since the walk went by, so only reading it can tell.
            if any(is_within(path, root) for root in covered) and not self._inside_a_recording(path, walk):
                self.mark(path)
            else:
                self.drop(path)
        self._cache.forget(kept.keys() - self.readings.keys() - self.dirty.keys())

    @staticmethod
    def _inside_a_recording(path: str, walk: Walk) -> bool:
        folder = os.path.dirname(path)
        return os.path.realpath(folder) != folder or (
            folder not in walk.folders and registry.recording_of(path) != path
        )

    def hint(self, path: str) -> bool:
        """Looks into a path that may have changed. Returns whether it takes a sweep to be sure."""
        folder, name = os.path.split(path)
        for dependent in (*self._dependents.get(path, ()), *self._dependents.get(folder, ())):
            self.mark(dependent, urgent=True)
        if not any(is_within(path, root) for root in (*self.roots, *self.links.values())):
            return False
        ancestor = folder
        while ancestor not in self._folders and ancestor != "/":
            if ancestor in self.readings or ancestor in self.dirty or self.in_flight(ancestor):
                if not (ancestor in self.unsettled and self.readings[ancestor].suite):  # those are read on a clock
                    self.mark(ancestor, urgent=True)
                return not os.path.isdir(ancestor) or (name in registry.markers() and not os.path.exists(path))
            if ancestor in self.roots:
                break
            ancestor = os.path.dirname(ancestor)
        if path in self.links or os.path.islink(path) or (path in self._folders and not os.path.isdir(path)):
            return True
        if os.path.isdir(path):
            # Files can land in a new folder before its watch does.
            self._second_looks.setdefault(path, time.monotonic() + _SECOND_LOOK_SECONDS)
            return name == ".git" or self._look_into(path)
        if path not in self.roots and (folder not in self._folders or name in registry.markers()):
            # A new folder, or one that this file may turn into a recording.
            top = registry.recording_of(path)
            if top != path and (top in self.roots or any(is_within(top, root) for root in self.roots)):
                return self._look_into(top)
        self.mark(path, urgent=True)
        return False

    def _look_into(self, folder: str) -> bool:
        was_walked = folder in self._folders
        walk = Walk()
        for batch in walk.below([folder]):
            for path, stamp in batch:
                if path not in self.readings or not is_unchanged(self.readings[path], stamp):
                    self.mark(path, urgent=True)
        for folders in (self._folders, self._found_meanwhile):
            folders.discard(folder)
            folders.update(walk.folders)
        return was_walked or bool(walk.links.items() - self.links.items())

    def second_looks(self) -> bool:
        due = [folder for folder, when in self._second_looks.items() if when <= time.monotonic()]
        needs_sweep = False
        for folder in due:
            del self._second_looks[folder]
            if folder in self._folders:
                self._folders.discard(folder)
                needs_sweep |= self._look_into(folder) or folder not in self._folders
        return needs_sweep

    def polled_roots(self) -> None:
        """Single files get no watch: replacing one would end it."""
        for path in (*self.roots, *self.links.values()):
            known = self.readings.get(path)
            changed = known.stamp != current_stamp(path) if known else os.path.isfile(path)
            if changed and not self.in_flight(path):
                self.mark(path, urgent=True)
