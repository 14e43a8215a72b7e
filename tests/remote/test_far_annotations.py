"""Annotations stay on this machine, and follow an episode between it and a host."""

import shutil

import recordings as make
from recordings import brief


def test_a_verdict_follows_a_copy_from_a_host_and_not_a_rerun_there(boxes, cli, score):
    make.procedure(boxes.far / "runs/a.jsonl", result="one")
    cli("tag", "gpu1:runs", "--verdict", "fail", "--note", "private words")
    shutil.copytree(boxes.far / "runs", "copy")
    for path in ("gpu1:runs", "copy"):
        assert brief(score(path), "verdict", "note") == [("fail", "private words")]
    make.procedure(boxes.far / "runs/a.jsonl", result="two")
    assert brief(score("gpu1:runs"), "verdict", "note") == [(None, None)]
