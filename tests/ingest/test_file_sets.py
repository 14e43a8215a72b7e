"""The sets of files that the store offers must agree with Python's own, whatever happens to the files."""

import random

import pytest

from cube_tui.model.episode import Status
from cube_tui.model.file_result import FileResult
from cube_tui.model.row import Row
from cube_tui.store.results import pack_results
from cube_tui.store.store import Store

PATHS = [f"/runs/{folder}/{number}.jsonl" for folder in "ab" for number in range(20)]


def results_for(paths, stamp=1):
    return pack_results([FileResult(path, stamp, [Row(path, "episode", Status.PASSED)]) for path in paths])


@pytest.mark.parametrize("seed", range(5))
def test_sets_follow_files_that_are_added_dropped_and_compacted(seed):
    rng = random.Random(seed)
    dropped = []
    files = Store(on_dropped=dropped.extend).local
    left, joined = files.new_set(), files.new_set(new_results_join=True)
    stored, in_left, in_joined = set(), set(), set()
    for stamp in range(150):
        some = set(rng.sample(PATHS, rng.randint(1, 4)))
        match rng.choice(["read", "read", "drop", "add", "remove", "compact"]):
            case "read":
                files.add(results_for(some, stamp))
                stored |= some
                in_left -= some
                in_joined |= some
            case "drop":
                dropped.clear()
                files.drop(files.find(some))
                assert set(dropped) == some & stored
                stored -= some
            case "add":
                left.add(files.find(some))
                in_left |= some & stored
            case "remove":
                joined.remove(files.find(some))
                in_joined -= some
            case "compact":
                files.compact(busy=False)
        assert sorted(files.all().paths()) == sorted(stored)
        for file_set, expected in ((left, in_left & stored), (joined, in_joined & stored)):
            assert file_set.count() == len(expected)
            assert set(file_set.all_missing().paths()) == stored - expected
            assert set(file_set.members_of(files.all()).paths()) == expected
            assert bool(file_set.some_members(3, 3)) == bool(expected)


def test_files_that_are_left_out_are_not_stored():
    files = Store().local
    files.add(results_for(PATHS), leave_out=PATHS[:20])
    assert files.all().paths() == sorted(PATHS[20:])


def test_the_steps_of_a_file_are_requested_once_and_stay_wanted():
    store = Store()
    store.local.add(results_for(PATHS))
    store.want_steps(PATHS[:2])
    assert store.local.take_step_requests().paths() == PATHS[:2]
    store.local.add(results_for(PATHS, stamp=2))
    store.want_steps(PATHS[:3])
    assert store.local.take_step_requests().paths() == [PATHS[2]]
    assert store.local.all().with_steps_wanted().paths() == PATHS[:3]
