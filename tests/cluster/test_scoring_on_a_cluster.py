import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from recordings import FULL, TRUTH, brief, harness_episode, inspect_eval, inspect_sample, procedure, write
from terminal import CUBE_TUI, Terminal
from waiting import until

LAYOUT = "version: 1\nname: mine\nfiles: 'own-*.json'\nepisodes: results\ntask: task\nreward: reward\n"
SCORER = """
import os, pathlib

def grade(episode):
    pathlib.Path(f"scored-on-{os.environ.get('WORKER')}").touch()
    if episode.id == "run-3":
        raise ValueError("not this one")
    return {"score": len(episode.calls) / 10, "bonus": float(open("bonus.txt").read())}
"""
HELD = """
import os, pathlib, time

def grade(episode):
    pathlib.Path(os.environ.get("WORKER", "here")).touch()
    while not os.path.exists("go"):
        time.sleep(0.01)
    return len(episode.calls) / 10
"""
HELD_FLAGS = ["data", "--scorer", "held.py:grade", "--scorer-timeout", "600"]
# Dask's worker process then sees less of the disk than we do, as on a machine with another mount.
BLIND = """
import os, posix
def blind(path, **options):
    return posix.lstat(str(path).replace("hidden", "nowhere").replace("swapped", "run-0"), **options)
os.lstat = blind
"""


def some_runs(folder, number):
    for run in range(number):
        procedure(f"{folder}/run-{run}.jsonl", FULL[: 1 + run % 4], name=f"run-{run}", model=f"m{run % 2}")


@pytest.fixture
def mixed():
    some_runs("data", 12)
    harness_episode(Path("data/harness"), "click-button")
    write("data/log.eval", inspect_eval([inspect_sample("a"), inspect_sample("b", "I")]))
    write("data/own-1.json", {"results": [{"task": "t", "reward": 0.5}]})
    write("data/notes.txt", "no recording")
    os.utime(write("data/corrupt.eval", b"PK\x03\x04 and no more"), (0, 0))
    write("rubric.json", {"id": "leak", "ground_truth": TRUTH, "scoring": {"extraneous_cost": 0.3}})
    write("layout.yaml", LAYOUT)
    write("scorer.py", SCORER)
    write("broken.py", f"import not_installed\n{SCORER}")
    write("bonus.txt", "2")


@pytest.mark.usefixtures("mixed")
@pytest.mark.parametrize(
    "flags",
    [
        "--rubric rubric.json --layout layout.yaml --json --detail",
        "--scorer scorer.py:grade --json",
        "--scorer broken.py:grade --by model",
    ],
)
def test_the_output_is_that_of_a_local_run(cli, pair, flags):
    def output(*more):
        done = cli("score", "data", *flags.split(), "--csv", "out.csv", "--junit", "out.xml", *more, code=2)
        return done.stdout, done.stderr, Path("out.csv").read_bytes(), Path("out.xml").read_bytes()

    there = output("--cluster", pair.address)
    assert not Path("scored-on-None").exists()
    assert Path("scored-on-w1").exists() == Path("scored-on-w2").exists() == ("scorer.py" in flags)
    assert there == output("--no-cache")
    assert b"run-11" in there[2] and "corrupt.eval" in there[1]


def test_a_terminal_is_shown_the_progress(pair):
    some_runs("data", 6)
    write("held.py", HELD)
    with Terminal([CUBE_TUI, "score", *HELD_FLAGS, "--cluster", pair.address]) as terminal:
        terminal.wait_for("scoring 0 of 6")
        Path("go").touch()
        terminal.wait_for("6 episodes")


def test_a_worker_that_lacks_the_scorers_import_is_named(score, pair):
    some_runs("data", 12)
    write(pair.site("w1") / "only_on_w1.py", "")
    write("scorer.py", "import only_on_w1\ndef grade(episode): return 1")
    (error,) = score("data", "--scorer", "scorer.py:grade", "--cluster", pair.address, code=2)["errors"]
    assert error["message"].startswith("on worker w2: ") and "only_on_w1" in error["message"]


def test_what_a_worker_cannot_see_is_an_error(cli, score, own_cluster, work):
    cluster = own_cluster()
    cluster.add("blind", flags=["--preload", BLIND])
    some_runs("data", 2)
    some_runs("hidden", 2)
    procedure("data/hidden.jsonl")
    procedure("data/swapped.jsonl")
    found = score("data", "--cluster", cluster.address, code=2)
    assert brief(found, "path", "message", under="errors") == [
        (f"{work}/data/hidden.jsonl", "worker blind cannot see it"),
        (f"{work}/data/swapped.jsonl", "worker blind sees something else there"),
    ]
    assert found["total"]["n_scored"] == 2
    assert score("data")["total"]["n_scored"] == 4  # the errors were not stored
    assert "worker blind cannot see it" in cli("score", "hidden", "--cluster", cluster.address, code=2).stderr
    cluster.add("sighted")
    found = score("hidden", "--cluster", cluster.address, code=2)
    assert brief(found, "path", "message", under="errors") == [(f"{work}/hidden", "worker blind cannot see it")]
    assert found["total"]["n_scored"] == 2


@contextlib.contextmanager
def held_scoring(cluster):
    some_runs("data", 8)
    write("held.py", HELD)
    command = [CUBE_TUI, "score", "--json", "--detail", *HELD_FLAGS, "--cluster", cluster.address]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            until(Path("w1").exists)
            yield process
        finally:
            process.kill()


def test_a_worker_killed_while_it_scores_changes_nothing(score, own_cluster):
    cluster = own_cluster()
    cluster.add("w1", "w2")
    with held_scoring(cluster) as process:
        cluster.kill("w1")
        Path("go").touch()
        found = json.loads(process.communicate()[0])
    assert (process.returncode, found) == (0, score(*HELD_FLAGS))


def test_a_lost_scheduler_gives_no_figure(own_cluster):
    cluster = own_cluster()
    cluster.add("w1")
    with held_scoring(cluster) as process:
        cluster.kill("scheduler")
        said = process.communicate()
    assert process.returncode == 2
    assert said == ("", f"cube-tui: the connection to the Dask scheduler at {cluster.address} was lost\n")


def test_the_scorers_stop_when_the_command_is_killed(pair):
    with held_scoring(pair) as process:
        worker = psutil.Process(pair.processes["w1"].pid)
        started = worker.children(recursive=True)
        process.kill()
    assert started
    until(lambda: not worker.children() and all(map(has_ended, started)))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_the_client_reaches_for_nothing_but_the_scheduler(pair):
    some_runs("data", 1)
    code = f"""
import sys
def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.bind") and isinstance(arguments[1], tuple):
        print(event, *arguments[1][:2], file=sys.stderr)
        assert arguments[1][0] == "127.0.0.1"  # stops it before anything is sent
sys.addaudithook(watch)
from cube_tui.cli.main import main
sys.exit(main(["score", "data", "--cluster", {pair.address!r}]))
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert set(done.stderr.splitlines()) == {f"socket.connect 127.0.0.1 {pair.address.rpartition(':')[2]}"}
