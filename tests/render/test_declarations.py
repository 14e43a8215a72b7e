"""What follows from the model's declarations stays in step with them."""

import pytest

from cube_tui.model.episode import Episode, Pending, Status
from cube_tui.model.measure import Measure, ScoringKey
from cube_tui.model.row import Row
from cube_tui.scoring.rows import score_row
from cube_tui.scoring.rules import NO_RUBRIC


def test_a_row_takes_every_field_that_it_shares_with_its_episode():
    examples = {
        str: "text",
        bool: True,
        float: 2.5,
        float | None: 2.5,
        int | None: 3,
        Pending | None: Pending("a()", 1),
    }
    decided_by_scoring = ("status", "reason", "off_scale_status")
    shared = {
        name: examples[kind]
        for name, kind in Row.__annotations__.items()
        if Episode.__annotations__.get(name) == kind and name not in decided_by_scoring
    }
    assert {"id", "tokens", "earlier_cost"} <= shared.keys()
    row = score_row(Episode(status=Status.INCOMPLETE, **shared), NO_RUBRIC)
    assert {name: getattr(row, name) for name in shared} == shared


@pytest.mark.parametrize(
    ("key", "text"),
    [
        (ScoringKey(), ""),
        (ScoringKey(scorer="abc 0"), "\nabc 0"),
        (ScoringKey(layouts="1f"), "\nlayouts 1f"),
        (ScoringKey(Measure("f1", "lower", 0.5), "abc 0", "1f"), '["f1","lower",0.5]\nabc 0\nlayouts 1f'),
    ],
)
def test_a_scoring_key_keeps_the_text_that_hosts_exchange(key, text):
    assert key.encode() == text
    assert ScoringKey.decode(text) == key
