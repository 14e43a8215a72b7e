"""A real eval, read while it runs. `run_inspect_eval.py` says where it stops."""

import shutil
import subprocess
from pathlib import Path

import pytest

from cube_tui import api
from cube_tui.formats import registry
from cube_tui.formats.io.source import Source
from recordings import brief
from waiting import until

pytestmark = pytest.mark.timeout(600)
HALFWAY = {"4@1": "shell(command=wait)", "5@1": "model halting/model"}


@pytest.fixture
def run_eval(tools_python, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    script, started = shutil.copy(Path(__file__).with_name("run_inspect_eval.py"), "."), []

    def run(kind):
        started.append(process := subprocess.Popen([tools_python, script, "logs", kind]))
        while waits() != HALFWAY:  # its imports alone can outlast `until`
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.1)
        return process

    yield run
    for process in started:
        process.kill()
        process.wait()


def episodes():
    try:
        return {
            episode.id: episode
            for path in sorted(Path.cwd().glob("logs/2*"))
            for episode in registry.read_episodes(Source(str(path), full=True))
        }
    except (api.Corrupt, OSError):  # in the middle of a write
        return {}


def waits():
    return {name: episode.pending.label for name, episode in episodes().items() if episode.pending}


def counts(cli):
    return brief(cli("status", "--json", "logs").json, "state", "done", "running", "passed", "n")


def told(episode):
    steps = [(step.role, step.sub_agent, step.tool, step.args) for step in episode.steps]
    return episode.status, episode.answer, episode.tokens, episode.ended_at, episode.identity, steps


@pytest.mark.parametrize("kind", ["json", "shared"])
def test_what_the_buffer_tells_is_what_the_log_will(run_eval, cli, kind, tmp_path, monkeypatch):
    process = run_eval(kind)
    if kind == "shared":  # as from another machine
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "elsewhere"))
        until(lambda: waits() == HALFWAY)
    assert counts(cli) == [("running", 3, 2, 2, 5)]
    early = episodes()
    assert [(call.tool, call.sub_agent) for call in early["4@1"].calls] == [("helper", ""), ("shell", "helper")]
    Path("go").touch()
    while process.poll() is None:
        episodes()  # a reader that never lets up must not hurt it
    assert (process.returncode, counts(cli)) == (0, [("finished", 5, 0, 4, 5)])
    assert told(early["3@1"]) == told(episodes()["3@1"])
    assert not list(tmp_path.glob("data/**/*.db*"))


def test_a_killed_eval_keeps_what_it_finished_and_its_retry_takes_over(run_eval, cli):
    process = run_eval("eval")
    process.kill()
    process.wait()
    until(lambda: counts(cli) == [("interrupted", 3, 0, 2, 5)])
    retry = run_eval("retry")
    assert counts(cli) == [("running", 3, 2, 2, 5)]
    Path("go").touch()
    assert (retry.wait(), counts(cli)) == (0, [("finished", 5, 0, 4, 5)])
