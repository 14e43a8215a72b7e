"""A time with no zone is local time, both as a moment and as one end of a duration."""

import json
import time

import pytest

from cube_tui import api
from recordings import write


@pytest.fixture
def in_paris(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("start", "end"),
    [
        ("2025-03-30T01:59:30", "2025-03-30T03:00:30"),  # The clocks go forward between these.
        ("2025-01-01T12:00:00Z", "2025-01-01T13:01:00"),
        ("2025-01-01T12:00:00", "2025-01-01T12:01:00"),
    ],
)
def test_a_minute_lasts_sixty_seconds(in_paris, start, end):
    steps = [
        {"step_id": 1, "source": "user", "message": "Go.", "timestamp": start},
        {"step_id": 2, "source": "agent", "message": "Done.", "timestamp": end},
    ]
    path = write("run.json", json.dumps({"schema_version": "ATIF-v1.4", "agent": {"name": "a"}, "steps": steps}))
    assert api.read(path)[0].seconds == 60
