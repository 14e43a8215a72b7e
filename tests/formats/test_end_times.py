"""When each episode ended, which a cheap listing must know too."""

import pytest

import recordings as make
from cube_tui.formats import registry
from cube_tui.formats.source import Source
from inspect_logs import log, sample

ENDED, AS_TEXT = 1772359200.0, "2026-03-01T11:00:00+01:00"


@pytest.mark.parametrize("full", [False, True])
def test_every_reader_whose_format_records_it_gives_it(full):
    paths = [
        log("a.eval", [sample("a", completed_at=AS_TEXT)]),
        log("a.json", [sample("a", completed_at=AS_TEXT)]),
        make.harbor_trial("job", "a", finished_at=AS_TEXT),
        make.harness_episode("experiment", "a", ended_at=ENDED),
    ]
    episodes = [one for path in paths for one in registry.read_episodes(Source(str(path.resolve()), full=full))]
    assert [episode.ended_at for episode in episodes] == [ENDED] * 4
