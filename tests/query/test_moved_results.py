"""Results count as before once people have moved, renamed, saved again or exported them."""

import bz2
import gzip
import json
import os
import shutil
from pathlib import Path

import pytest

import recordings as make
import swe_files
from recordings import write
from results import statuses, write_rewards
from swe_files import A, B, C


@pytest.mark.parametrize("with_trajectories", [False, True])
def test_reports_that_were_moved_beside_their_summary_count_once(score, with_trajectories):
    for run, run_id in (("all/one", "try.1"), ("all/two", "try.2")):
        if with_trajectories:
            swe_files.mini_run(run)
        _, reports = swe_files.harness(run, run_id, empty=(C,) if run_id == "try.1" else ())
        shutil.move(reports.parent, run)
    assert sorted(statuses(score("all/one"))) == ["failed", "failed", "passed"]
    assert sorted(statuses(score("all/two"))) == ["failed", "passed"]


def test_a_report_left_from_an_earlier_run_does_not_pass_an_empty_patch(score):
    swe_files.harness("home", "again", resolved=(A, C))
    swe_files.harness("home", "again", resolved=(A,), empty=(C,))
    found = score("home")
    assert {one["task"]: one["status"] for one in found["runs"]} == {A: "passed", B: "failed", C: "failed"}
    assert found["warnings"] == []


@pytest.mark.parametrize("name", ["trial-result.json", "result.json.gz"])
def test_a_harbor_trial_whose_result_was_renamed_has_its_verdict(score, name):
    make.harbor_trial("job", "a")
    [result] = Path("job").glob("*/result.json")
    data = result.read_bytes()
    write(result.with_name("config.json"), {"trial_name": json.loads(data)["trial_name"]})
    write(result.with_name("grader-results.json"), {"passed": 3})
    result.unlink()
    assert statuses(score("job")) == ["incomplete"]
    result.with_name(name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    assert statuses(score("job")) == ["passed"]


def test_records_that_ended_well_are_episodes_like_those_with_an_error(score):
    write("run/a.json", {"instance_id": "a", "exit_status": "OSError", "error": "no such file"})
    write("run/b.json", {"instance_id": "b", "exit_status": "Submitted", "error": None})
    assert sorted(statuses(score("run"))) == ["error", "unscored"]


@pytest.mark.parametrize("count", [3, 3000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_copy_that_was_saved_on_windows_counts_once(score, encoding, count):
    original = write_rewards("runs/r.jsonl", [1] * count)
    Path("runs/saved.jsonl").write_text(original.read_text(), encoding, newline="\r\n")
    assert score("runs")["total"]["n"] == count


def test_results_in_another_compression_are_not_passed_over(cli):
    original = write_rewards("runs/r.jsonl", [1])
    Path("runs/more.jsonl.bz2").write_bytes(bz2.compress(original.read_bytes()))
    assert "more.jsonl.bz2: is compressed as .bz2" in cli("score", "runs", code=2).stderr


def test_an_export_gives_way_to_its_recordings_until_they_are_overwritten(score, cli):
    write_rewards("runs/r.jsonl", [1, 0, 1])
    os.mkdir("ci")
    cli("score", "runs", "--junit", "ci/out.xml")
    found = score("runs", "ci")
    assert found["total"]["n"] == 3
    assert [(Path(one["path"]).name, one["episodes"]) for one in found["counted_once"]] == [("out.xml", 3)]
    assert len(cli("status", "runs", "ci", "--json").json["runs"]) == 1
    assert score("ci")["total"]["n"] == 3
    later = os.path.getmtime("ci/out.xml") + 1
    os.utime(write_rewards("runs/r.jsonl", [0, 0]), (later, later))
    assert score("runs", "ci")["total"]["n"] == 5


def test_a_harbor_job_that_was_gzipped_file_by_file_keeps_its_trials_whole(score):
    make.harbor_trial("jobs/plain", "a", trajectory=make.atif([("ls", {})]))
    shutil.copytree("jobs/plain", "jobs/packed")
    for path in list(Path("jobs/packed").rglob("*.json")):
        path.with_suffix(".json.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    for folder in ("jobs/packed", "jobs"):
        assert make.brief(score(folder), "status", "steps") == [("passed", 1)]


def test_a_summary_that_was_moved_to_its_trajectories_counts_once(score):
    swe_files.mini_run("home/first")
    summary, _ = swe_files.harness("home", "try", patches=swe_files.patch())
    shutil.move(summary, "home/first")
    assert sorted(statuses(score("home"))) == ["failed", "passed"]


def test_a_gzipped_episode_of_cube_harness_is_not_taken_for_a_chat_log(cli):
    folder = Path("experiment/episodes/a_ep0")
    folder.mkdir(parents=True)
    for name in ("status", "episode_config"):
        (folder / f"{name}.json.gz").write_bytes(gzip.compress(b'{"task_id": "a", "episode_id": 0, "reward": 1}'))
    assert "`gunzip -r` undoes that" in cli("score", "experiment", code=2).stderr
