"""No input takes the rest down, or hides a failure."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import psutil
import pytest

import recordings as make
from recordings import write
from tables import PLUGIN, episode, install_format, table
from terminal import CUBE_TUI
from waiting import until
from watching import Watch

FAILING_XML = (
    '<testsuites><testsuite name="p"><testcase name="t"><failure message="no"/></testcase></testsuite></testsuites>'
)


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """Installs the tests' format, with this code after it."""

    def install(code=""):
        install_format(tmp_path / "plugins", monkeypatch)
        write(tmp_path / "plugins/table_format.py", PLUGIN + code)

    return install


def test_junit_replaces_only_our_own_export_and_does_not_count_it(cli):
    make.procedure("runs/a.jsonl"), write("runs/theirs.xml", FAILING_XML)
    done = cli("score", "runs", "--fail-under", 0.9, "--junit", "runs/theirs.xml", "--csv", "out.csv", code=2)
    assert Path("runs/theirs.xml").read_text() == FAILING_XML
    assert "runs/theirs.xml" in done.stderr
    assert done.stdout == "" and not Path("out.csv").exists()  # the path is checked before anything is read
    for _ in range(2):
        assert cli("score", "runs", "--json", "--junit", "runs/ours.xml").json["total"]["n"] == 2


@pytest.mark.parametrize(
    "name", [".a.jsonl.Ab3xYz", "a.jsonl~", "a.jsonl.tmp", "a.jsonl.bak", "#a.jsonl#", ".ipynb_checkpoints/a.jsonl"]
)
def test_a_working_copy_is_passed_over_unless_it_is_named(score, name):
    write(f"runs/{name}", make.procedure("runs/a.jsonl").read_text())
    found = score("runs")
    assert (found["total"]["n"], found["passed_over"]) == (1, 1)
    assert score(f"runs/{name}")["total"]["n"] == score("runs")["total"]["n"] == 1


def test_a_backup_with_no_original_still_counts(score):
    make.procedure("runs/a.jsonl"), make.procedure("runs/b.jsonl.bak")
    assert score("runs")["total"]["n"] == 2


@pytest.mark.parametrize("mode", [0o644, 0o311, 0])
def test_a_folder_that_cannot_be_entered_is_an_error(mode):
    # Root reads everything, unless it gives up the capabilities to.
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if as_a_user and not shutil.which("setpriv"):
        pytest.skip("as root, it needs setpriv")
    make.procedure("runs/a.jsonl"), make.procedure("runs/shut/b.jsonl", checks=[False])
    command = [*as_a_user, CUBE_TUI, "score", "runs", "--json"]
    assert json.loads(subprocess.check_output(command))["total"]["n"] == 2
    os.chmod("runs/shut", mode)
    done = subprocess.run(command, capture_output=True)
    os.chmod("runs/shut", 0o755)
    found = json.loads(done.stdout)
    assert (done.returncode, found["total"]["n"]) == (2, 1)
    assert ["Permission denied" in error["message"] for error in found["errors"]] == [True]


def test_a_name_that_is_not_utf_8_is_valid_json_and_can_be_watched(score, work):
    make.procedure(b"runs/caf\xe9.jsonl".decode(errors="surrogateescape"))
    assert score("runs")["runs"][0]["path"].endswith("caf\\xe9.jsonl")
    with Watch(work / "runs") as watching:
        watching.agrees(1)


def test_one_episode_of_a_wrong_type_or_depth_costs_no_other(score, plug_in):
    plug_in()
    deep = json.loads("[" * 600 + "]" * 600)
    table(
        "a.json",
        [episode("good", 1), episode("deep", 1, metrics={"d": deep, "n": float("nan")}), episode("odd", 1, task=7)],
    )
    found = score("a.json", code=2)
    assert [run["id"] for run in found["runs"]] == ["good", "deep"]
    assert "odd: its reader gave a field of the wrong type" in found["errors"][0]["message"]


def test_a_plug_in_may_give_numpy_s_numbers(score, plug_in):
    plug_in(
        "import numpy\n"
        "made = Episode('e', Status.FAILED, reward=numpy.float64(0.5), metrics={'n': numpy.int64(2)})\n"
        "TableReader.read = lambda *_: [made]"
    )
    assert [(run["score"], run["metrics"]) for run in score(table("a.json", []))["runs"]] == [(0.5, {"n": 2})]


def test_the_next_reader_gets_a_file_that_the_first_cannot_read(score, plug_in):
    plug_in()
    looks_like_a_report = {"generated_at": 1, "exit_status": 0, "counts": 0}
    write("a.json", json.dumps({"table": [episode("e", 1)], **looks_like_a_report}))
    assert [run["format"] for run in score("a.json")["runs"]] == ["table"]


DIES = """
import os
plain = TableReader.read
def read(self, source):
    name = os.path.basename(source.path)
    if name == "always.json" or (name == "once.json" and not os.path.exists("died")):
        open("died" if name == "once.json" else os.devnull, "w").close()
        os.kill(os.getpid(), 9)
    return plain(self, source)
TableReader.read = read
"""


def test_a_killed_worker_is_replaced_and_its_files_are_read_again(score, plug_in):
    plug_in(DIES)
    for name in ("always", "once", *map(str, range(320))):
        table(f"runs/{name}.json", [episode(name, 1)])
    found = score("runs", code=2)
    assert found["total"]["n"] == 321
    assert [(os.path.basename(error["path"]), "died twice" in error["message"]) for error in found["errors"]] == [
        ("always.json", True)
    ]


def bytes_read():
    return sum(child.io_counters().read_chars for child in psutil.Process().children(recursive=True))


@pytest.mark.skipif(not hasattr(psutil.Process, "io_counters"), reason="needs the count of bytes read")
def test_an_append_is_read_from_its_offset_and_a_verdict_from_the_start(work):
    *records, final = make.procedure_records(["relief=1"] * 4000)
    path = write("runs/a.jsonl", make.lines(records))
    with Watch(work / "runs") as watching:

        def append(lines, shown):
            with open(path, "a") as file:
                file.write(make.lines(lines))
            until(lambda: shown(watching.rows()[0]))

        append(records[-2:], lambda row: row.steps == 4001)
        before = bytes_read()
        append(records[-2:], lambda row: row.steps == 4002)
        assert bytes_read() - before < path.stat().st_size / 4
        with open(path, "r+b") as file:  # a change in the middle, which an append could hide
            file.seek(file.read().index(b'"value": 1', path.stat().st_size // 3 + 1000))
            file.write(b'"value": 0')
            file.seek(0, os.SEEK_END)
            file.write(make.lines([final]).encode())
        watching.agrees(1)
        assert watching.rows()[0].dangerous
