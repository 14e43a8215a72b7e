"""The order of recorded runs, pruning, and what a run keeps of private files."""

import json
import os
import shutil
import time
from pathlib import Path

from cube_tui.suites.history.runs import diff_since_last_pass, recorded_runs
from post_office import stored
from suite_runs import run_suite


def test_pruning_goes_by_start_time_whatever_the_folders_are_called(cli, cube, home):
    template = Path(run_suite(cube()).folder)
    header, rest = (template / "journal.jsonl").read_text().split("\n", 1)
    for name, days in (("baseline", 30), ("00-last-week", 7), ("zebra", 2)):
        copy = shutil.copytree(template, home / "runs" / name)
        started = time.time() - days * 86400
        (copy / "journal.jsonl").write_text(json.dumps({**json.loads(header), "t": started}) + "\n" + rest)
    listed = [Path(run["run"]).name for run in cli("runs", "--json").json["runs"]]
    assert listed == [template.name, "zebra", "00-last-week", "baseline"]
    assert cli("runs", "--prune", "--older-than", "10", "--json").json["pruned"] == [str(home / "runs/baseline")]
    cli("runs", "--prune", "--keep", "1")
    assert recorded_runs() == [str(template)]


def test_history_goes_on_from_the_last_run_and_not_from_a_renamed_one(cube, home):
    os.rename(run_suite(cube()).folder, home / "runs" / "baseline")
    run_suite(cube("def on_reward(): return 0"))
    assert run_suite(cube("# mended")).fixed == ["bad"]


def test_of_a_file_that_others_cannot_read_only_the_digest_is_stored(cube, home):
    name = cube("from mine import private\ndef on_reward(): return private.grade()")
    private, data = Path("mine/private.py"), Path("mine/customers.json")
    private.write_text("DOOR = 'rhubarb'\ndef grade():\n    return 1.0\n")
    data.write_text('{"name": "gooseberry"}')
    private.chmod(0o600), data.chmod(0o640)
    assert run_suite(name).exit_code == 0
    private.write_text("DOOR = 'rhubarb'\ndef grade():\n    return 1 / 0\n")
    broken = run_suite(name)
    assert broken.news == "broke after private.py changed"
    assert "private.py changed, in what is not kept" in diff_since_last_pass(broken)
    assert b"rhubarb" not in stored(home)
    assert b"gooseberry" not in stored(home)
    assert b"def wait_for" in stored(home)
