"""Values that are worked out for rows follow them through new readings and merges, and so do their hashes."""

import random

import numpy as np
import pytest

from cube_tui.model.episode import Status
from cube_tui.model.file_result import FileResult
from cube_tui.model.row import Row
from cube_tui.store.results import pack_results
from cube_tui.store.row_hashes import PathBounds, RowHashes, row_names
from cube_tui.store.row_moves import RowMoves
from cube_tui.store.store import Store


def shown_keys(frame):
    rows = np.flatnonzero(frame.files.rows())
    return dict(zip(rows.tolist(), frame.keys(rows), strict=True))


def read_some_files(store, rng, stat_hashes):
    paths = sorted({f"/runs/{rng.randrange(30):02}" for _ in range(rng.randint(1, 4))})
    results = []
    for path in paths:
        stat_hashes[path] = stat_hashes.get(path, 0) + 1
        rows = [Row(path, f"task-{number}", Status.PASSED, number) for number in range(rng.randint(1, 5))]
        results.append(FileResult(path, stat_hashes[path], rows))
    store.local.add(pack_results(results))
    if rng.random() < 0.3:
        store._local_table.compact(busy=False)
    return paths


@pytest.mark.parametrize("seed", range(5))
def test_a_carried_column_stays_with_its_rows(seed):
    rng, store, stat_hashes = random.Random(seed), Store(), {}
    earlier = store.frame()
    kept = 0
    for _ in range(40):
        read_again = read_some_files(store, rng, stat_hashes)
        later = store.frame()
        moves = RowMoves(earlier.numbering, later.numbering)
        came_from = moves.carry(np.arange(earlier.size), -1)
        before = shown_keys(earlier)
        for row, key in shown_keys(later).items():
            assert moves.added[row] == (came_from[row] == -1)
            if not moves.added[row]:
                kept += 1
                assert before[came_from[row]] == key and key[0] not in read_again
                assert not moves.removed[came_from[row]]
        earlier = later
    assert kept


@pytest.mark.parametrize("seed", range(5))
def test_a_row_is_found_by_its_name_and_its_key_changes_only_with_its_file(seed):
    rng, store, stat_hashes = random.Random(seed), Store(), {}
    known = {}
    for _ in range(30):
        read_again = read_some_files(store, rng, stat_hashes)
        frame = store.frame()
        hashes = RowHashes(frame, salt=0)
        for row, (path, episode_id) in shown_keys(frame).items():
            rows, _, keys = hashes.find(row_names([path], [episode_id]), path, path)
            [key] = keys[rows == row]
            assert key == hashes.names_and_keys(np.array([row]))[1][0]
            assert (key == known.get((path, episode_id))) == (path not in read_again)
            assert PathBounds(frame, np.arange(frame.size) == row).may_overlap(path, path)
            known[path, episode_id] = key
        assert not PathBounds(frame, frame.files.rows()).may_overlap("/z", "/zz")
