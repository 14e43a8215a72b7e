"""Ids and names are listed naturally."""

import random

import pytest

from cube_tui.model.natural_order import natural_argsort, natural_key, naturally_sorted
from tables import natural


@pytest.mark.parametrize(
    "names",
    [
        "1 2 10 100",
        "ckpt-500 ckpt-4500 ckpt-final",
        "a a01 a1 a2 a010 ab",
        "run2/b run10/a",
        "lr-0.001 lr-0.01 lr-0.25 lr-0.5 lr-1",
        "v0.9 v0.10 v1.2 v1.10",
        "0.9.1 0.10.0 1.0.9 1.0.10",
        f"2 {'9' * 5000} 1{'0' * 5000}",
    ],
)
def test_names_in_order(names):
    ordered = names.split()
    backwards = ordered[::-1]
    assert sorted(backwards, key=natural_key) == naturally_sorted(backwards) == ordered


def test_the_quick_ways_agree_with_the_key():
    rng = random.Random(0)
    for _ in range(3000):
        letters = rng.choice(["019", "01.v", "0019a-/é", "0.1"])
        start, lengths = "".join(rng.choices(letters, k=rng.randrange(4))), rng.choice([[3], range(6)])
        names = [start + "".join(rng.choices(letters, k=rng.choice(lengths))) for _ in range(rng.randrange(6))]
        ordered = sorted(names, key=natural_key)
        assert naturally_sorted(names) == [names[place] for place in natural_argsort(names)] == ordered
        assert "." in letters or ordered == sorted(names, key=natural)
