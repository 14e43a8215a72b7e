import shutil

import inspect_logs as inspect
from results import write_rewards


def test_a_copy_on_a_host_counts_once_and_the_one_here_is_kept(boxes, score):
    samples = [inspect.sample(1), inspect.sample(2, "I")]
    inspect.log("runs/log.eval", samples)
    write_rewards("runs/r.jsonl", [1, 1, 0])
    (boxes.far / "runs").mkdir()
    shutil.copy("runs/r.jsonl", boxes.far / "runs")
    inspect.log(str(boxes.far / "runs" / "converted.json"), samples)
    found = score("runs", "gpu1:runs")
    assert [episode["host"] for episode in found["runs"]] == [None] * 5
