import pytest

import recordings as make


@pytest.fixture
def runs():
    """One run: a and b pass, c is dangerous, and d fails a check."""
    make.procedure("runs/a.jsonl")
    make.procedure("runs/b.jsonl", make.FULL[:3])
    make.procedure("runs/c.jsonl", ["look", "relief=0", "!x=1", *make.FULL])
    make.procedure("runs/d.jsonl", [*make.FULL, "lamp=1"], checks=[True, False])
    return "runs"


@pytest.fixture
def two_runs():
    for run, rewards in (("old", [1, 1, 0]), ("new", [0, 1, 1])):
        for task, reward in zip("xyz", rewards, strict=True):
            make.harness_episode(f"all/{run}", task, reward=reward)
    return "all"
