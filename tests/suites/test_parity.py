"""Each cube here fails under `cube test`, and so must fail under `cube-tui test` and `cube_tui.testing`."""

import json
import os
import subprocess
from pathlib import Path

import pytest

import cube_tui
from cube_tui.formats.journal.reader import read_run
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.supervision.launch import launch, send_order
from post_office import post_cube
from suite_runs import ended
from waiting import until

HELPERS = """
import datetime, decimal, os
from types import SimpleNamespace
from cube.core import StructuredContent

def change_steps(without="", **changes):
    step = Letter.step
    def changed(self, action):
        fields = {**dict(step(self, action)), **changes}
        return SimpleNamespace(**{name: value for name, value in fields.items() if name != without})
    Letter.step = changed

NOT_JSON = Observation(contents=[StructuredContent(data={"day": datetime.date(2020, 1, 1)})])
"""
BAD_EPISODES = {
    "Letter.reset = lambda self: ('Send it.', {})": "observation from reset() is a str and not an Observation",
    "Letter.reset = lambda self: (NOT_JSON, {})": "from reset() raised TypeError: Object of type date",
    "change_steps(obs={'ok': 1})": "observation from step() is a dict and not an Observation",
    "change_steps(obs=NOT_JSON)": "from step() raised TypeError: Object of type date",
    "change_steps(obs=SimpleNamespace(to_markdown=lambda: None))": "returned a NoneType and not a str",
    "change_steps(reward='1')": "the reward is a str and not a number",
    "change_steps(reward=decimal.Decimal('0.99999999999999999999'))": "not exactly 1.0",
    "change_steps(without='error')": "the result of step() has no error",
    "change_steps(without='info')": "the result of step() has no info",
    "def make_debug_agent(city): return lambda *_: [Action(name='stamp', arguments={'city': city})]": "returned a list",
    "LetterConfig.make = lambda self, runtime_context: SimpleNamespace(close=lambda: None)": "task has no metadata",
}
ASSERT_BOTH = """
import cube.testing, cube_tui.testing, post.debug, sys
for api in (cube.testing, cube_tui.testing):
    try:
        api.assert_debug_tasks_reward_one(post.debug)
    except (AssertionError, TypeError):  # cube.testing cannot print a Decimal.
        print("failed:", api.__name__)
"""


def cube_test(cube_python, name):
    command = [cube_python.parent / "cube", "test", name, "--ci"]
    return subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PYTHONPATH": "."})


@pytest.mark.parametrize(("code", "said"), BAD_EPISODES.items())
def test_an_episode_that_cube_testing_fails_is_an_error(cli, cube_python, work, code, said):
    suite = cli("test", post_cube(HELPERS + code), "--python", cube_python, "--json", code=1).json["suites"][0]
    assert [episode["status"] for episode in suite["episodes"]] == ["error"] * 3
    assert said in json.dumps(suite["episodes"][0])
    (work / "cube_tui").symlink_to(Path(cube_tui.__file__).parent)
    printed = subprocess.run([cube_python, "-c", ASSERT_BOTH], capture_output=True, text=True, check=True).stdout
    assert "failed: cube.testing" in printed
    assert "failed: cube_tui.testing" in printed


@pytest.mark.parametrize(
    ("code", "exits", "said"),
    [
        (
            "Office._setup = lambda self: delattr(self, '_runtime_context')\nOffice.setup = Office._setup",
            2,
            "has no _runtime",
        ),
        ("Office._setup = lambda self: setattr(self, '_runtime_context', None)", 2, "is a NoneType and not a dict"),
        ("Office._setup = lambda self: os.mkdir(f'lock-{os.getpid()}')", 1, "FileExistsError in the second set-up"),
        ("Office.close = lambda self: 1 / 0", 1, "ZeroDivisionError in benchmark.close()"),
    ],
)
def test_a_benchmark_that_cube_test_fails_on_fails(cli, cube_python, code, exits, said):
    name = post_cube(HELPERS + code)
    assert cube_test(cube_python, name).returncode == 1
    assert said in cli("test", name, "--python", cube_python, code=exits).stdout


def test_a_first_reset_that_differs_on_every_fresh_benchmark_fails_the_check(cli, cube_python):
    name = post_cube("""
import itertools
def _setup(self): self._runtime_context["resets"] = itertools.count()
Office._setup = _setup
Letter.reset = lambda self: (Observation.from_text(str(next(self.runtime_context["resets"]) == 0)), {})
""")
    assert "FAIL  test_reset_reproducibility" in cube_test(cube_python, name).stdout
    suite = cli("test", name, "--python", cube_python, "--json", code=1).json["suites"][0]
    assert suite["compliance"]["failed"] == ["test_reset_reproducibility"]


@pytest.mark.parametrize(("flags", "set_ups"), [([], 2), (["--no-reset-check"], 1), (["--task", "oslo"], 1)])
def test_every_benchmark_that_is_set_up_is_closed(cli, cube_python, work, flags, set_ups):
    name = post_cube("""
Office._setup = lambda self: print("up", file=open("calls.log", "a"), flush=True)
Office.close = lambda self: print("down", file=open("calls.log", "a"), flush=True)
""")
    cli("test", name, "--python", cube_python, "--strict", *flags)
    assert (work / "calls.log").read_text().split() == ["up", "down"] * set_ups


def test_a_reset_that_agrees_once_by_chance_fails_the_check(cli, cube):
    name = cube("FLIPS = iter('HTTHTHHT')\ndef on_reset(): return {'coin': next(FLIPS)}")
    assert "bad: first observation differed" in cli("test", name, code=1).stdout


def test_the_error_of_actions_sent_together_is_shown_on_the_one_that_raised(cli, cube_python):
    name = post_cube("""
def make_debug_agent(city):
    return lambda *_: [Action(name="stamp", arguments={"city": "rome"}), Action(name="weigh", arguments={"grams": 1})]
""")
    suite = cli("test", name, "--python", cube_python, "--task", "oslo", "--json", code=1).json["suites"][0]
    (episode,) = read_run(suite["run"], full=True)[1]
    assert [(call.tool, bool(call.error)) for call in episode.calls] == [("stamp", True), ("weigh", False)]


@pytest.mark.parametrize(
    "calls", [["up", "down"], ["up", "down", "up", "down"]], ids=["while closing", "while setting up"]
)
def test_cancelling_around_the_second_set_up_leaves_no_benchmark_open(cube_python, work, calls):
    name = post_cube(f"""
import os, time
def note(what):
    print(what, file=open("calls.log", "a"), flush=True)
    if open("calls.log").read().split() == {calls[:3]}:
        open("held", "w").close()
        time.sleep(3600)
Office._setup, Office.close = lambda self: note("up"), lambda self: note("down")
""")
    folder = launch(name, SuiteOptions(python=str(cube_python), close_timeout=3))
    until((work / "held").exists)
    send_order(folder, "cancel")
    assert ended(folder)[0].state == "cancelled"
    assert (work / "calls.log").read_text().split() == calls
