"""pdb, `why`, `replay` and the console."""

import itertools
import random
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from cube_tui.formats.journal.reader import read_run
from cube_tui.model.episode import Step
from cube_tui.render.marks import state_span
from cube_tui.render.suite import verdict_span
from cube_tui.scoring.card import ScoreCard
from cube_tui.scoring.diagnosis import culprit
from cube_tui.suites.history.runs import recorded_runs
from cube_tui.suites.investigation import console
from cube_tui.suites.investigation.commands import pdb_command, start_replay, start_why
from cube_tui.suites.investigation.why import Diagnoser
from cube_tui.suites.options import SuiteOptions
from cube_tui.suites.supervision.launch import launch, send_order
from post_office import by_id, post_cube, stored
from suite_runs import ended, run_suite
from terminal import CUBE_TUI, Terminal
from waiting import until


@pytest.mark.parametrize("stop", ["breakpoint()", "import pdb; pdb.set_trace()"])
def test_without_pdb_a_breakpoint_gives_advice(cli, cube, stop):
    done = cli("test", cube(f"def on_step(task):\n    {stop}\n    return None"), "--json", code=1)
    assert "cube-tui test mine.debug --task bad --pdb" in by_id(done.json["suites"][0])["bad"]["reason"]
    assert "BdbQuit" not in done.stdout


def test_pdb_stops_at_a_breakpoint_and_where_it_was_raised_with_timeouts_off(cube, work):
    run = run_suite(cube("def on_step(task):\n    ink = 6 * 7\n    breakpoint()\n    json.loads('{')\nimport json"))
    command = pdb_command(run, "bad")
    with Terminal([*command.arguments, "--timeout=0.001"], size=(200, 100), cwd=command.cwd) as terminal:
        terminal.wait_for(r"breakpoint\(\)[\s\S]*\(Pdb\)")
        terminal.type("p ink + 1\rc\r")
        terminal.wait_for(r"\n43\n[\s\S]*JSONDecodeError[\s\S]*on_step\(\)[\s\S]*\(Pdb\)")
        terminal.type("p ink + 2\rc\r")
        assert terminal.wait_for_exit() == 1
        assert "\n44\n" in terminal.text
    debugged, [episode], _ = read_run(recorded_runs()[0])
    assert (debugged.kind, debugged.state, episode.error.type) == ("pdb", "finished", "JSONDecodeError")


@pytest.mark.parametrize("key", ["q\r", "ctrl+c"])
def test_leaving_pdb_cancels_the_run_and_closes_the_benchmark(cube, work, key):
    with Terminal([CUBE_TUI, "test", cube("def on_step(task): breakpoint(); pass"), "--pdb"]) as terminal:
        terminal.wait_for(r"\(Pdb\)")
        terminal.type(key)
        assert terminal.wait_for_exit() == 1
    run, episodes, _ = read_run(recorded_runs()[0])
    assert (run.state, [one.status for one in episodes]) == ("cancelled", ["passed", "interrupted", "interrupted"])
    assert (work / "calls.log").read_text().endswith("benchmark close\n")


def test_pdb_stops_once_for_an_exception_that_step_swallows(cube_python):
    command = [CUBE_TUI, "test", post_cube("ZONES['lima'] = 'moon'"), "--python", cube_python, "--pdb"]
    done = subprocess.run(command, input="p zone * 2\nc\np 'again'\n", capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("(Pdb)"), "'moonmoon'" in done.stdout) == (1, 2, True)


def diagnosis(passes, others=("a", "b")):
    """`passes` is given the tasks that ran earlier in the process, and whether others run beside it."""

    def run(way):
        before = way.others if way.name == "after" else ()
        return [passes([*before, *["t"] * time], way.name == "beside") for time in range(way.times)]

    return Diagnoser("t", others, 5, run).conclude()


MANY = tuple(f"n{number}" for number in range(40))
FIRST = itertools.count()


@pytest.mark.parametrize(
    ("passes", "others", "kind", "after"),
    [
        (lambda before, beside: True, ("a", "b"), "passes", []),
        (lambda before, beside: False, (), "always_fails", []),
        (lambda before, beside: "b" not in before and not beside, ("a", "b"), "shared_state", ["b"]),
        (lambda before, beside: "a" in before, ("a", "b"), "shared_state", ["a"]),
        (lambda before, beside: before.count("t") < 3, (), "shared_state", ["t"]),
        (lambda before, beside: not {"a", "b"} <= set(before), ("a", "b"), "shared_state", ["a", "b"]),
        (lambda before, beside: "n27" not in before, MANY, "shared_state", ["n27"]),
        (lambda before, beside: not next(FIRST), ("a",), "shared_state", ["t"]),
        (lambda before, beside: not beside, ("a", "b"), "concurrency", []),
    ],
)
def test_why_tells_the_causes_apart(passes, others, kind, after):
    found = diagnosis(passes, others)
    assert (found["kind"], found["after"]) == (kind, after)


@pytest.mark.parametrize("rate", [0.3, 0.5, 0.7])
def test_why_seldom_takes_chance_for_a_pattern(rate):
    dice = random.Random(1)
    kinds = Counter(diagnosis(lambda *_: dice.random() > rate)["kind"] for _ in range(1000))
    assert kinds["flaky"] >= 985, kinds


def test_why_finds_the_task_that_leaks(cli, cube):
    code = "SEEN = []\ndef on_any_step(task): SEEN.append(task.name)\ndef on_reward(): return float('ok-2' not in SEEN)"
    answer = cli("why", cube(code), "--task", "b*", "--json", code=1).json
    assert (answer["task_id"], answer["diagnosis"], answer["after"]) == ("bad", "shared_state", ["ok-2"])
    counts = {one["label"]: (one["passed"], one["failed"]) for one in answer["evidence"]}
    assert (counts["alone"][1], counts["after ok-1"], counts["after ok-2"][0]) == (0, (1, 0), 0)
    assert sum(one["runs"] for one in answer["evidence"]) == len(answer["episodes"])


def test_why_finds_a_race_between_quick_episodes(cube):
    code = "def on_reset(): NOW[0] = 'bad'\nNOW = ['']\ndef on_reward(): return float(NOW[0] == 'bad')\n"
    code += "def on_any_step(task):\n    if task.name != 'bad': NOW[0] = task.name"
    run, _ = ended(start_why(run_suite(cube(code)), "bad"))
    assert (run.kind, run.diagnosis.kind, run.exit_code, run.flaky) == ("why", "concurrency", 1, [])


def test_why_exits_0_only_if_the_task_always_passes(cli, cube):
    name = cube("TASKS = ['bad']")
    assert "bad passed all 4 runs" in cli("why", name, "--task", "bad", "--repeat", "2").stdout
    assert "--task" in cli("why", name, code=2).stderr
    assert cli("why", name, "--task", "bda", "--json", code=2).json["diagnosis"] is None
    assert len(recorded_runs()) == 1


def test_replay_sends_the_recorded_actions_and_finds_the_first_difference(cli, cube_python):
    recorded = run_suite(post_cube(), python=str(cube_python))
    post_cube("script = None\nRATES['far'] = 8")
    answer = cli("replay", recorded.folder, "--json", code=1).json
    assert {one["task_id"]: one["first_difference"] for one in answer["episodes"]} == {
        "oslo": None,
        "lima": 2,
        "pune": 2,
    }
    assert answer["episodes"][1]["changes"] == ["reward 1.0 → 0.0", "info.paid 9 → 8"]


@pytest.mark.parametrize(
    ("today", "step", "said"),
    [
        ("def on_reset(): return {'count': 5}", 0, "result.count 0 → 5"),
        ("def on_make_task(): boom()", 0, "it broke"),
        ("def on_observe(task): return {'count': 1, 'did': 'tick'}", 2, "result.count 2 → 1"),
        ("def on_done(): return True", 1, "done false → true"),
        ("def on_step(task): os._exit(3)", 2, "exited with code 3"),
        ("def on_close(n): boom()", 2, "close now fails with RuntimeError"),
        ("TASKS.remove('bad')", 0, "no longer has the task"),
    ],
)
def test_a_replay_opens_on_its_first_difference(cube, today, step, said):
    recorded = run_suite(cube())
    cube(today)
    run, episodes = ended(start_replay(recorded))
    assert (list(run.differences), run.differences["bad"].step, run.exit_code) == (["bad"], step, 1)
    opened = episodes[1].steps[culprit(episodes[1], ScoreCard(episodes[1].status))]
    assert said in opened.note


def test_a_failure_that_recurs_is_no_difference_and_a_foreign_journal_chooses_no_interpreter(cli, cube):
    cube("def on_step(task): boom()\ndef on_observe(task): return 'x' * 9000")
    journal = Path(shutil.copytree(run_suite("mine.debug").folder, "from-ci"), "journal.jsonl")
    journal.write_text(journal.read_text().replace("/bin/python", "/bin/absent"))
    assert "SAME in 3 episodes" in cli("replay", journal).stdout
    assert "not a recorded run" in cli("replay", "mine", code=2).stderr
    cube()
    stored = cli("replay", Path(__file__).parents[1] / "stored/v1/run", "--json", code=1).json
    assert [one["first_difference"] for one in stored["episodes"]][::2] == [None, None]


WITH_KEYS = """
KEY = "sk-" + "a1b2" * 6
def on_reset(): return {"hint": "use " + KEY}
def on_agent(): return SimpleNamespace(name="tick", arguments={"with": KEY, "as": os.environ["SHOP_KEY"], "by": 1})
whole = Task.step
def step(self, action):
    assert self.name != "bad" or action.arguments["with"] == KEY
    return whole(self, action)
Task.step = step
"""


def test_a_key_in_an_action_is_not_stored_and_yet_is_replayed(cube, home, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "from-the-environment")
    recorded = run_suite(cube(WITH_KEYS))
    run, episodes = ended(start_replay(recorded))
    assert (recorded.passed, run.passed, run.differences) == (3, 3, {})
    assert episodes[1].calls[0].args == {"with": "[redacted]", "as": "[redacted]", "by": 1}
    assert [secret for secret in (b"a1b2a1b2", b"from-the-environment") if secret in stored(home)] == []
    cube(WITH_KEYS.replace('"by": 1', '"by": 2'))
    assert "step 1 held a secret" in ended(start_replay(recorded))[0].differences["bad"].changes[0]


def test_an_edited_action_keeps_its_key_and_its_run_is_not_red(cube, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "from-the-environment")
    folder = launch(cube(WITH_KEYS), SuiteOptions(paused=True, tasks=("bad",)))
    until(lambda: any(one.activity == "paused" for one in read_run(folder)[1]))
    [proposal] = read_run(folder)[1][0].pending.proposal
    send_order(folder, "override", episode="bad", name="tick", arguments=proposal["arguments"] | {"by": 2})
    send_order(folder, "continue", episode="bad")
    run, [episode] = ended(folder)
    assert [(call.args["by"], call.error) for call in episode.calls] == [(2, None), (1, None)]
    assert (run.exit_code, verdict_span(run)) == (1, state_span("unscored", "1 of 1 with no verdict"))


TOOLS = [
    {"name": "pay", "parameters": {"properties": {}}},
    {
        "name": "scan",
        "parameters": {
            "properties": {"item": {"type": "string", "enum": ["tea", "jam"]}, "count": {"type": "integer"}},
            "required": ["item"],
        },
    },
]


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ('scan(item="tea")', {"item": "tea"}),
        (" scan(tea, -2) ", {"item": "tea", "count": -2}),
        ("scan(item={'a': [true, None]})", {"item": {"a": [True, None]}}),
        ('Action(name="scan", arguments={"item": "jam"}),', {"item": "jam"}),
    ],
)
def test_the_console_parses_a_call(text, arguments):
    assert console.parse_call(text, TOOLS) == ("scan", arguments)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("scan(item=open('made', 'w'))", "nothing is evaluated"),
        ("scan(**{'item': 1})", "nothing is evaluated"),
        ("scan(item=1)(2)", "one call"),
        ("scan(item=1", "never closed"),
        ("scan(itme=1)", "did you mean item"),
        ("scna(item=1)", "did you mean scan"),
        ("scan", "needs the argument item"),
        ("scan(1, item=2)", "twice"),
        ("scan(1, 2, 3)", "takes item, count"),
        ("scan(" + "[" * 5000, "nested"),
        ("scan('\0')", "null"),
        ("", "write a call"),
    ],
)
def test_the_console_says_what_is_wrong(text, said):
    with pytest.raises(console.ConsoleError, match=said):
        console.parse_call(text, TOOLS)
    assert not Path("made").exists()


def test_the_console_completes_remembers_and_writes_actions():
    assert console.completions("", TOOLS) == ["pay()", "scan("]
    assert console.completions('scan(item="a, c", ', TOOLS) == ['scan(item="a, c", count=']
    assert console.completions('scan(item="t', TOOLS) == ['scan(item="tea"']
    assert console.signature("scan(it", TOOLS) == "scan(item: string, count?: integer)"
    history = console.History()
    for text in ("one", "two", "one"):
        history.add(text)
    assert [history.move(by, "new") for by in (-1, -1, -1, 1, 1)] == ["one", "two", "two", "one", "new"]
    calls = [Step("scan", {"item": 'a"\n', "count": [True, None]}), Step("scna", rejected="no"), Step("pay")]
    written = eval(f"[{console.action_lines(calls)}]", {"Action": lambda name, arguments: (name, arguments)})
    assert written == [("scan", calls[0].args), ("pay", {})]


def test_a_probe_does_not_use_up_the_agents_action_or_its_steps(cube):
    code = (
        "whole = Task.step\ndef step(self, action):\n    self.steps -= action.name == 'tock' and not action.arguments\n"
    )
    code += "    return boom() if action.arguments.get('hard') else whole(self, action)\nTask.step = step"
    folder = launch(cube(code), SuiteOptions(paused=True, tasks=("bad",), max_steps=2))
    until(lambda: any(one.activity == "paused" for one in read_run(folder)[1]))
    for text in ("tock()", "tock(hard=true)"):
        console.probe(folder, "bad", console.parse_call(text, read_run(folder)[1][0].pending.tools))
    until(lambda: len((one := read_run(folder)[1][0]).calls) == 2 and one.activity == "paused")
    send_order(folder, "continue", episode="bad")
    _, [episode] = ended(folder)
    assert [(call.tool, bool(call.error), call.done) for call in episode.calls] == [
        ("tock", False, False),
        ("tock", True, False),
        ("tick", False, False),
        ("tick", False, True),
    ]
    assert episode.status == "unscored"
