"""When each episode ended, which a cheap listing must know too."""

import json
from pathlib import Path

import pytest

import recordings as make
from cube_tui.formats import registry
from cube_tui.formats.io.source import Source
from inspect_logs import log, sample

ENDED, AS_TEXT = 1772359200.0, "2026-03-01T11:00:00+01:00"
STORED = Path(__file__).parents[1] / "stored/v1"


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


def test_a_copy_of_a_finished_run_ended_when_the_run_did(cli):
    log("logs/a.eval", [sample("a", completed_at=AS_TEXT)], stats={"completed_at": "2026-03-01T10:00:05+00:00"})
    make.harbor_trial("job", "a", finished_at=AS_TEXT)
    make.write("job/result.json", {"finished_at": "2026-03-01T10:00:05+00:00", "n_total_trials": 1, "stats": {}})
    make.harness_episode("experiment", "a", ended_at=ENDED)
    make.harness_driver("experiment", status="COMPLETED", ended_at=ENDED + 5)
    make.write("suite/journal.jsonl", journal := next(STORED.glob("*/journal.jsonl")).read_text())
    runs = cli("status", "logs", "job", "experiment", "suite", "--json").json["runs"]
    assert sorted(run["updated"] for run in runs) == sorted(
        [*[ENDED + 5] * 3, json.loads(journal.splitlines()[-1])["t"]]
    )
