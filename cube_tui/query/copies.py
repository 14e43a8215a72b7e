"""This module finds the files that are copies of another, so that their episodes count once."""

from collections import defaultdict

import numpy as np

from cube_tui.model.episode import Status
from cube_tui.model.paths import host_of
from cube_tui.model.run import split_key
from cube_tui.store.arrays import Array, Mask, duplicates, sum_by_group
from cube_tui.store.frame import Frame

_SIGNS_OF_A_TRANSCRIPT = ("steps", "tokens", "seconds", "cost")


def find_copies(frame: Frame, among: Mask) -> tuple[Mask, dict[str, str]]:
    """Return the rows of the copies, and for each copy's path the path of the file that counts in its place.

    A copy has the same bytes, gzipped or not. That is not enough where two files may well be alike by chance:
    - A bare verdict may take its task and its model from its path, so those must be the same too.
    - A trajectory may take its task from its name, and its verdict from a file beside it.
    - Two runs that differ in any episode are two runs, however many of their other files are alike.
    """
    is_copy = np.zeros(frame.size, np.bool_)
    rows, digests = _rows_of_alike_files(frame, among)
    if not len(rows):
        return is_copy, {}
    paths = frame.texts("path", rows)
    files: dict[str, list[int]] = defaultdict(list)
    for place, path in enumerate(paths):
        files[path].append(place)
    keys = _keys(frame, rows, digests)
    alike = defaultdict(list)
    for path, places in files.items():
        alike[keys[places[0]], len(places)].append(path)

    differences = _Differences(frame, among)
    first_rows = {path: int(rows[places[0]]) for path, places in files.items()}
    run_sizes = sum_by_group(frame.runs[0][among], len(frame.runs[1]))

    def original_first(path: str) -> tuple[bool, int, bool, int, str]:
        """Sort first the file that has a verdict, which may lie beside it, and whose run has got further.

        Otherwise a copy tends to lie on a host, or to have a longer name, such as `results (1).json`.
        """
        row = first_rows[path]
        run_size = int(run_sizes[frame.runs[0][row]])
        return bool(np.isnan(frame.scores[row])), -run_size, bool(host_of(path)), len(path), path

    originals: dict[str, str] = {}
    for group in alike.values():
        kept: list[str] = []
        for path in sorted(group, key=original_first):
            original = next(
                (one for one in kept if not differences.tell_apart(first_rows[path], first_rows[one])), None
            )
            if original is None:
                kept.append(path)
            else:
                originals[path] = original
                is_copy[rows[files[path]]] = True
    return is_copy, originals


def _rows_of_alike_files(frame: Frame, among: Mask) -> tuple[Array, Array]:
    """Return the rows whose file has the same bytes as another, and the digest of each row's file."""
    shared = duplicates(frame.digests_of_files(among))
    if not len(shared):
        return np.zeros(0, np.intp), shared
    digests = frame.file_digests()
    rows = np.flatnonzero(np.isin(digests, shared) & among & frame.readable)
    return rows, digests[rows]


def _keys(frame: Frame, rows: Array, digests: Array) -> list[tuple[int, int, int]]:
    """Return for each row what the first rows of a file and of its copy have in common."""
    has_transcript = frame.equals("format", "chat")[rows]
    for name in _SIGNS_OF_A_TRANSCRIPT:
        has_transcript |= frame.floats(name)[rows] > 0
    tasks = np.where(has_transcript, -1, frame.tasks[0][rows])
    agents = np.where(has_transcript, -1, frame.agents[rows])
    return list(zip(digests.tolist(), tasks.tolist(), agents.tolist(), strict=True))


class _Differences:
    """This class looks outside two files with the same bytes for signs that they are not copies."""

    def __init__(self, frame: Frame, among: Mask) -> None:
        self._frame = frame
        # A copy of a live run has caught its unfinished episodes at another moment.
        rows = np.flatnonzero(among & frame.readable & ~frame.has_status(Status.INCOMPLETE))
        self._rows = rows[np.argsort(frame.runs[0][rows], kind="stable")]
        self._bounds = np.searchsorted(frame.runs[0][self._rows], np.arange(len(frame.runs[1]) + 1))
        self._digests = frame.file_digests()
        self._has_identity = frame.identities() != 0
        self._known: dict[tuple[int, int], bool] = {}

    def tell_apart(self, first: int, second: int) -> bool:
        """Tell whether these rows, each the first of its file, are of two episodes."""
        frame = self._frame
        if abs(frame.scores[first] - frame.scores[second]) > 0:
            return True
        runs, tasks = frame.runs[0], frame.tasks[0]
        if runs[first] == runs[second]:
            return bool(self._has_identity[first] and self._has_identity[second] and tasks[first] != tasks[second])
        return self._runs_differ(int(runs[first]), int(runs[second]))

    def _runs_differ(self, first: int, second: int) -> bool:
        """Tell whether two runs each have an episode of one task that the other lacks."""
        keys = self._frame.runs[1]
        if split_key(keys[first])[0] == split_key(keys[second])[0]:
            return False
        if (first, second) not in self._known:
            shared = np.intersect1d(self._tasks_only_in(first, second), self._tasks_only_in(second, first))
            self._known[first, second] = bool(len(shared))
        return self._known[first, second]

    def _tasks_only_in(self, run: int, other: int) -> Array:
        """Return the tasks of the run's episodes whose files the other run has no copy of."""
        rows, others = (self._rows[self._bounds[one] : self._bounds[one + 1]] for one in (run, other))
        tasks: Array = self._frame.tasks[0][rows[~np.isin(self._digests[rows], self._digests[others])]]
        return tasks
