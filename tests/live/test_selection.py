"""A selection that is kept current row by row is always the one that would be made afresh."""

import random

import pytest

from cube_tui.live.board import Board
from cube_tui.live.query import Query
from cube_tui.live.selection import SORTS, Selection
from cube_tui.model.episode import Status
from cube_tui.model.row import Reading, Row


def some_change(rng):
    path = f"/runs/{rng.randrange(400)}"
    if rng.random() < 0.15:
        return path, rng.choice([None, Reading(path, 0, errors=("line 1: not JSON",))])
    rows = tuple(
        Row(path, str(at), rng.choice(list(Status)), at, model=rng.choice("ab"), score=rng.choice([None, 0, 0.5, 1]))
        for at in range(rng.randint(1, 3))
    )
    return path, Reading(path, 0, rows)


def facts(selection):
    rows = [selection[at] for at in range(len(selection))]
    return rows, selection.unreadable, selection.totals(True), selection.movement(True)


@pytest.mark.parametrize("seed", range(8))
def test_a_narrowed_selection_follows_every_change(seed):
    rng, board = random.Random(seed), Board()
    scope = Query("model:a").tests
    whole = Selection(board, scope)
    for text in ("score<1", "is:failing", "is:moved", "!status:passed"):
        order = rng.choice(SORTS), rng.random() < 0.5
        whole.order_by(*order)
        narrowed = Selection(board, Query(text).tests, within=whole)
        for _ in range(3):
            afresh = Selection(board, [*Query(text).tests, *scope])
            afresh.order_by(*order)
            assert facts(narrowed) == facts(afresh)
            board.apply_all(dict(some_change(rng) for _ in range(300)).items())
        assert 0 < len(narrowed) < len(whole)
