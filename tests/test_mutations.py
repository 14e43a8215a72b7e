"""No damage to one recording crashes a command, spoils an export, or costs the file beside it.

CUBE_TUI_TEST_SEEDS=first:end tries other seeds.
"""

import base64
import csv
import io
import json
import os
import shutil
from pathlib import Path
from random import Random

import pytest
from PIL import Image

import recordings as make
from cube_tui.cli.main import main
from junit_schema import valid_cases
from mutations import mutate
from recordings import write

SEEDS = range(*map(int, os.environ.get("CUBE_TUI_TEST_SEEDS", "0:1").split(":")))
MUTANTS = 20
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


def refuse(constant):
    raise AssertionError(f"{constant} is not strict JSON")


@pytest.fixture
def command(capsys, home):
    """Runs in this process, as hundreds of others would be slow."""

    def run(*arguments):
        code = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert "stopped by an unexpected" not in err, f"{arguments}\n{(home / 'crash.log').read_text()[-1500:]}"
        assert code in (0, 2), err
        assert "\x1b" not in out + err
        return json.loads(out, parse_constant=refuse) if "--json" in arguments and out else out

    return run


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", FORMATS)
def test_mutants(command, kind, seed):
    random = Random(f"{kind} {seed}")
    FORMATS[kind](Path("original"))
    originals = command("score", "original", "--json")["runs"]
    assert originals
    for number in range(MUTANTS):
        folder = shutil.copytree("original", Path("runs", f"mutant-{number}"))
        file = random.choice(sorted(path for path in folder.rglob("*.*") if path.is_file()))
        file.write_bytes(mutate(file.name, file.read_bytes(), random))
    make.procedure("runs/good.jsonl", scenario="sound")

    scores = command("score", "runs", "--json", "--detail", "--csv", "out.csv", "--junit", "out.xml")
    assert [(row["status"], row["score"]) for row in scores["runs"] if row["scenario"] == "sound"] == [("passed", 1)]
    assert ("sound", "good") in valid_cases(Path("out.xml").read_bytes())
    with open("out.csv", newline="", encoding="utf-8") as file:
        assert [row["status"] for row in csv.DictReader(file)] == [row["status"] for row in scores["runs"]]
    assert "sound" in command("score", "runs", "--detail")

    reported = []
    for row in {row["path"]: row for row in reversed(scores["runs"] + scores["earlier_attempts"])}.values():
        path, episode = row["path"], f"--episode={row['id']}"
        command("show", path, episode)
        command("show", path, episode, "--step", random.randint(1, row["steps"] or 1))
        reported.append(bool(command("show", path, episode, "--markdown")))
        command("diff", path, originals[0]["path"], episode, f"--episode={originals[0]['id']}")
        command("diff", path, path, episode, "--json")
    assert sum(reported) > len(reported) / 2  # or little but the error messages was tried
