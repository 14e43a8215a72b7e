"""No damage to one recording crashes a command, spoils an export, or costs the file beside it.

CUBE_TUI_TEST_SEEDS=first:end tries other seeds.
"""

import base64
import io
import shutil
from pathlib import Path

import pytest
from PIL import Image

import recordings as make
from record_checks import SEEDS, check_mutants
from recordings import write

TRAJECTORY = make.atif([("find", {"what": "x"}), ("look", {})], [("find", {"what": ["y"]})])
SAMPLES = [make.inspect_sample("a", "I", metadata={"level": 1}), make.inspect_sample("b", error={"message": "no"})]


def harness(folder):
    picture = io.BytesIO()
    Image.new("RGB", (4, 4)).save(picture, "PNG")
    contents = [{"data": "data:image/png;base64," + base64.b64encode(picture.getvalue()).decode()}, {"data": {"n": 1}}]
    make.harness_call(make.harness_episode(folder, "t", reward=0.0), 2, "look", {"at": [1]}, contents)
    make.harness_driver(folder, status="COMPLETED")


def capability(folder):
    calls = [(1, "find", {"what": "x"}, None), (2, "look", {}, "E_BUSY")]
    write(folder / "report.json", make.capability_report(make.capability_row("c", "failed", calls)))


FORMATS = {
    "procedure": lambda folder: make.procedure(folder / "a.jsonl", ["pump=0", "!inlet=0", "relief=0"], checks=[False]),
    "cube-harness": harness,
    "inspect-json": lambda folder: write(folder / "log.json", make.inspect_log(SAMPLES)),
    "inspect-eval": lambda folder: write(folder / "log.eval", make.inspect_eval(SAMPLES)),
    "atif": lambda folder: write(folder / "trajectory.json", TRAJECTORY),
    "harbor": lambda folder: make.harbor_trial(folder, "t", 0.0, TRAJECTORY),
    "capability": capability,
    "junit": lambda folder: write(folder / "results.xml", make.JUNIT),
    "loopsmith": lambda folder: write(folder / "run.log", make.loop_log(["lint"], [])),
    "journal": lambda folder: shutil.copytree(Path(__file__).parent / "stored" / "v1" / "run", folder / "run"),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", FORMATS)
def test_mutants(kind, seed):
    check_mutants(FORMATS[kind], f"{kind} {seed}")
