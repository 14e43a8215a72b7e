"""Of the attempts at one episode, and the copies of it, only the last counts."""

import numpy as np

from cube_tui.index.columns import Array, Mask
from cube_tui.index.frame import Frame
from cube_tui.index.ordering import TextKey
from cube_tui.model.episode import GRADED


class Attempts:
    def __init__(self, frame: Frame, among: Mask) -> None:
        self._frame, self._among = frame, among
        self.superseded = np.zeros(frame.size, np.bool_)
        # Superseded rows that only stood in for an episode, as a summary's line does, and so were no attempts.
        self.needless = np.zeros(frame.size, np.bool_)
        # Pairs of files that hold the same attempt with different scores. The second counts, by its name alone.
        self.conflicts: set[tuple[str, str]] = set()
        rows, identities = self._repeated()
        if not len(rows):
            return
        times, paths = np.nan_to_num(frame.floats("#attempted_at")[rows]), TextKey(frame, "path").values(rows)
        places = {path: place for place, path in enumerate(sorted(set(paths)))}
        order = np.lexsort([rows, np.array([places[path] for path in paths]), times, identities])
        has_next = identities[order[:-1]] == identities[order[1:]]
        earlier, later = order[:-1][has_next], order[1:][has_next]
        self.superseded[rows[earlier]] = True
        tied = times[earlier] == times[later]
        differ = tied & (np.abs(frame.scores[rows[earlier]] - frame.scores[rows[later]]) > 0)
        pairs = zip(earlier[differ].tolist(), later[differ].tolist(), strict=True)
        self.conflicts = {(paths[one], paths[other]) for one, other in pairs if paths[one] != paths[other]}
        retried = ~tied & (times[earlier] >= 0)
        self._follow_retries(rows[earlier[retried]], rows[later[retried]])
        self.needless[rows[earlier[times[earlier] < 0]]] = True
        self.superseded &= ~self.needless

    @property
    def replaced(self) -> Mask:
        return self.superseded | self.needless

    def _repeated(self) -> tuple[Array, Array]:
        """The rows that share an identity with another, and those identities."""
        if not self._frame.has_numbers("#identity"):
            return np.zeros(0, np.intp), np.zeros(0, np.int64)
        identities = self._frame.integers("#identity")
        identities[~self._among] = 0
        ordered = np.sort(identities)
        repeated = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != 0)]
        rows = np.flatnonzero(np.isin(identities, repeated)) if len(repeated) else np.zeros(0, np.intp)
        return rows, identities[rows]

    def _follow_retries(self, earlier: Array, later: Array) -> None:
        """A run that took over another's episodes is its retry, so it also stands in for those that it ran again."""
        frame, runs = self._frame, self._frame.runs[0]
        retries = {pair for pair in zip(runs[earlier].tolist(), runs[later].tolist(), strict=True) if len({*pair}) == 2}
        left_over = self._among & frame.readable & ~self.superseded & ~frame.has_status(*GRADED)
        ids = TextKey(frame, "id")
        for run, retry in retries:
            if len(rows := np.flatnonzero(left_over & (runs == run))):
                run_again = set(ids.values(np.flatnonzero(self._among & (runs == retry))))
                self.superseded[rows[[episode_id in run_again for episode_id in ids.values(rows)]]] = True
