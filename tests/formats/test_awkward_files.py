import gzip
import json
import os
import random
import shutil
from collections import defaultdict

import pytest

import recordings as make
from cube_tui import api
from cube_tui.formats.io import decoding
from recordings import brief, write

SAMPLES = [make.inspect_sample("é"), make.inspect_sample("b", "I")]
TEXTS = {
    "run.jsonl": make.lines(make.procedure_records([*make.FULL[:3], "alarm=0", "relief=0"], result="一\u2028二")),
    "log.json": json.dumps(make.inspect_log(SAMPLES), indent=1, ensure_ascii=False),
    "trajectory.json": json.dumps(make.atif([("ls", {"dir": "é"})]), indent=1, ensure_ascii=False),
    "report.json": json.dumps(
        make.capability_report(make.capability_row("a"), make.capability_row("b", "failed")), indent=1
    ),
    "junit.xml": make.JUNIT,
    "loop.log": make.loop_log(["lint"], []),
}
FILES = {
    **{name: text.encode() for name, text in TEXTS.items()},
    "a.eval": make.inspect_eval(SAMPLES),
    "z.eval": make.inspect_eval(SAMPLES, zstd=True),
}
FILES["run.jsonl.gz"] = gzip.compress(FILES["run.jsonl"])
WAYS = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: text.encode("utf-16-be"),
    "blank lines": lambda text: ("\n" + text.replace("\n", "\n \n")).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


def verdicts(found):
    """By top folder. Copies of an episode are listed as earlier attempts, and are taken too."""
    by_folder = defaultdict(set)
    for run in found["runs"] + found["earlier_attempts"]:
        if run["status"] != "incomplete":
            folder = os.path.relpath(run["path"]).split(os.sep)[0]
            by_folder[folder].add((run["id"], run["status"], run["score"], run["steps"]))
    return by_folder


def complaint(path):
    with pytest.raises(api.ScoringError) as raised:
        api.read(path)
    return str(raised.value)


@pytest.mark.parametrize("name", TEXTS)
def test_files_as_people_save_them(score, name):
    for way, save in {"plain": str.encode, **WAYS}.items():
        write(f"{way}/a/{name}", save(TEXTS[name]))
    found = verdicts(score("."))
    assert found["plain"]
    assert found == dict.fromkeys(["plain", *WAYS], found["plain"])


@pytest.mark.parametrize("name", FILES)
def test_a_file_cut_at_any_byte_is_never_corrupt_and_never_has_another_verdict(score, name):
    for size in range(len(FILES[name]) + 1):
        write(f"{size}/a/{name}", FILES[name][:size])
    found = score(".", code=None)
    assert [error for error in found["errors"] if "no longer being written" not in error["message"]] == []
    by_size = verdicts(found)
    whole = by_size[str(len(FILES[name]))]
    assert whole
    assert {size: kept for size, kept in by_size.items() if kept != whole} == {}


@pytest.mark.parametrize(
    "part",
    ["status.json", "episode_config.json", "events/001_tool_call.msgpack.zst", "result.json", "agent/trajectory.json"],
)
def test_a_part_of_a_folder_cut_at_any_byte_never_gives_another_verdict(score, part):
    folder = make.harness_episode("exp", "a", reward=0.5)
    folder = folder if (folder / part).exists() else make.harbor_trial("job", "a", 0.5, make.atif([("ls", {})]))
    data = (folder / part).read_bytes()
    for size in range(len(data) + 1):
        write(shutil.copytree(folder, f"cut/{size}/{folder.name}") + f"/{part}", data[:size])
    outcomes = set(brief(score("cut", code=None), "status", "score"))
    assert outcomes - {("incomplete", None)} == {("failed", 0.5)}


def _mutate(value, rng):
    """Replaces one value, somewhere inside, with one of another type."""
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = _mutate(value[key], rng)
        return value
    return rng.choice([None, True, -1, 10**30, float("nan"), "\ud800\x1b[2J", [], [1], {}, {"a": None}])


@pytest.mark.parametrize("name", ["run.jsonl", "log.json", "trajectory.json", "report.json"])
def test_values_of_the_wrong_type_give_an_error_or_a_sane_row(name, score):
    rng = random.Random(name)
    for number in range(150):
        if name.endswith("l"):
            records = [json.loads(line) for line in TEXTS[name].split("\n")[:-1]]
            write(
                f"{number}/{name}", make.lines([_mutate(one, rng) if rng.random() < 0.15 else one for one in records])
            )
        else:
            write(f"{number}/{name}", json.dumps(_mutate(json.loads(TEXTS[name]), rng)))
    found = score(".", code=None)
    assert found["runs"]
    assert all(run["score"] is None or run["coverage"] is None or 0 <= run["score"] <= 1 for run in found["runs"])
    assert score(".", code=None) == found


def test_special_files_never_hang_a_scan(score, cli, work):
    make.procedure("good.jsonl")
    os.mkfifo("pipe.jsonl")
    os.symlink("self", "self"), os.symlink(".", "here"), os.symlink("..", "up"), os.symlink("/dev/zero", "zero.jsonl")
    os.symlink("good.jsonl", "alias.jsonl")
    (make.harness_episode("exp", "a") / "status.json").unlink()
    os.mkfifo("exp/episodes/a_ep0/status.json")
    found = score(".", "good.jsonl", code=2)
    assert [run["id"] for run in found["runs"]] == ["good"]
    assert [error["message"] for error in found["errors"]] == ["status.json: is not a regular file"]
    assert found["passed_over"] == 5
    assert "not a regular file" in cli("score", "pipe.jsonl", code=2).stderr


def test_an_unreadable_folder_is_an_error(score, work, cli):
    make.procedure("good.jsonl"), make.procedure("locked/hidden.jsonl")
    os.chmod("locked", 0)

    def as_anyone():  # root reads everything unless it gives that right up
        import ctypes

        for capability in (1, 2):
            ctypes.CDLL(None).prctl(24, capability, 0, 0, 0)

    done = cli("score", ".", code=2, preexec_fn=as_anyone if os.geteuid() == 0 else None)
    os.chmod("locked", 0o700)
    assert "locked: Permission denied" in done.stderr
    assert "leak/good" in done.stdout


def test_limits(monkeypatch):
    with open(write("huge.jsonl", TEXTS["run.jsonl"] * 200), "ab") as file:
        file.truncate(decoding.MAX_BYTES + 1)
    assert complaint("huge.jsonl").endswith("the file is over the limit of 1,024 MiB")
    deep = TEXTS["run.jsonl"].replace('"call_index": 0', '"call_index": ' + "[" * 200_000 + "]" * 200_000, 1)
    assert complaint(write("deep.jsonl", deep)).endswith("line 3: the JSON is nested too deeply")
    monkeypatch.setattr(decoding, "MAX_LINE_BYTES", 2**20)
    assert "line 13 is over the limit of 1 MiB" in complaint(write("long.jsonl", TEXTS["run.jsonl"] + "x" * 2**21))
    monkeypatch.setattr(decoding, "MAX_BYTES", 2**20)
    assert "decompressed size" in complaint(write("bomb.gz", gzip.compress(FILES["run.jsonl"] + b"\n" * 2**25)))


def test_another_encoding_is_named_as_the_cause():
    assert "is not valid UTF-8" in complaint(write("log.json", TEXTS["log.json"].encode("cp1252")))


def test_a_file_name_that_is_not_utf8(score):
    make.procedure(os.fsdecode(b"caf\xe9.jsonl"), name="x")
    assert score(".")["total"]["mean"] == score(".")["total"]["mean"] == 1
