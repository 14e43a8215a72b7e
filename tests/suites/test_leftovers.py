"""What a crashed cube leaves on its infrastructure. Here a resource is a file in the folder `cloud`."""

from pathlib import Path

import pytest

from post_office import post_cube, stored

INFRA = """
import os, pathlib, threading, uuid
from dataclasses import dataclass
from cube.resource import InfraConfig, ResourceHandle

@dataclass
class Machine(ResourceHandle):
    path: pathlib.Path | None = None
    def close(self): self.path.unlink(missing_ok=True)

class Cloud(InfraConfig):
    region: str
    same_run_id: str = ""
    _client: object = None

    def machines(self): return pathlib.Path(os.environ["CLOUD_FOLDER"], self.region)
    def fingerprint(self): return "files"
    def capabilities(self): return set()
    def provision(self, resource): pass
    def launch(self, resource):
        self._client, run_id = threading.Lock(), self.same_run_id or str(uuid.uuid4())
        (path := self.machines() / f"{run_id}.{uuid.uuid4()}").touch()
        return Machine(run_id=run_id, path=path)
    def list_active(self, run_id=None): return list(self.machines().glob(f"{run_id}.*"))
    def cleanup(self, run_id):
        for path in self.list_active(run_id): path.unlink()
    def cleanup_stale(self, max_age_seconds=None): return []

EAST = Cloud(region="east")
"""
CUBE = """
import os, signal, time
os.environ.update(CLOUD_FOLDER=os.path.abspath("cloud"), CLOUD_NOTE="never-to-be-stored"[::-1])
SETTINGS = {}
def _setup(self):
    from clouds import Cloud
    self._runtime_context["infra"] = self._infra or Cloud(region="east", **SETTINGS)
    self.server = self._runtime_context["infra"].launch(None)
def reset(self):
    self.__dict__["machine"] = self.runtime_context["infra"].launch(None)
    if self.id == "lima": misbehave()
    return Observation.from_text("go"), {}
Office._setup, Office.close = _setup, lambda self: self.server.close()
Letter.reset, Letter.close = reset, lambda self: self.__dict__["machine"].close()
def misbehave(): os.kill(os.getpid(), signal.SIGKILL)
"""
CRASH_TOGETHER = """
import threading
LAUNCHED = threading.Barrier(3)
def reset_together(self):
    self.__dict__["machine"] = self.runtime_context["infra"].launch(None)
    if not os.path.exists("crashed"):
        LAUNCHED.wait()
        open("crashed", "w").close()
        misbehave()
    return Observation.from_text("go"), {}
Letter.reset = reset_together
"""


@pytest.fixture
def run(cli, cube_python):
    """Run the cube beside another run's machine, and return its warnings and the machines that are left."""

    def run(code="", *flags, infra="", exits=1):
        Path("cloud/east").mkdir(parents=True)
        Path("cloud/east/theirs.1").touch()
        Path("clouds.py").write_text(INFRA + infra)
        done = cli("test", post_cube(CUBE + code), "--python", cube_python, "--json", *flags, code=exits)
        warnings = "\n".join(done.json["suites"][0]["warnings"])
        return warnings, sorted(path.stem for path in Path("cloud/east").iterdir())

    return run


@pytest.mark.parametrize("flags", [[], ["--infra", "clouds:EAST"]])
def test_after_a_crash_the_runs_own_resources_are_deleted_and_no_others(run, home, flags):
    warnings, left = run("", "--workers", "1", *flags)
    assert "cleaned up 2 resources that the cube left" in warnings
    assert left == ["theirs"]
    assert b"never-to-be-stored"[::-1] not in stored(home)


@pytest.mark.parametrize(
    ("code", "flags", "exits"),
    [
        (CRASH_TOGETHER, [], 1),
        ("def misbehave(): time.sleep(600)", ["--timeout", "3"], 1),
        ("misbehave = lambda: None\nOffice.close = lambda self: 1 / 0", [], 1),
        ("Office._setup = lambda self: (_setup(self), misbehave())", [], 2),
    ],
    ids=["several in flight", "a stuck task", "close raises", "a crash in set-up"],
)
def test_other_bad_ends_are_cleaned_up_too(run, code, flags, exits):
    assert run(code, *flags, exits=exits)[1] == ["theirs"]


def test_what_a_sound_cube_keeps_running_is_left_alone(run):
    warnings, left = run("misbehave = lambda: None\nOffice.close = lambda self: None", "--no-reset-check", exits=0)
    assert (warnings, len(left)) == ("", 2)


def test_a_run_id_that_another_run_shares_is_not_cleaned_up(run):
    warnings, left = run("SETTINGS['same_run_id'] = 'theirs'", "--task", "lima")
    assert "run_id theirs may still be running: resources that this run did not launch" in warnings
    assert left == ["theirs"] * 3


@pytest.mark.parametrize(
    ("body", "said"), [("1 / 0", "ZeroDivisionError"), ("threading.Event().wait()", "the cleanup did not finish")]
)
def test_a_cleanup_that_fails_names_what_is_left(run, body, said):
    warnings, left = run("", "--task", "lima", "--close-timeout", "4", infra=f"Cloud.cleanup = lambda *_: {body}")
    left.remove("theirs")
    assert [f"run_id {run_id} may still be running: {said}" in warnings for run_id in left] == [True, True]
