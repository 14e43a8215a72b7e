"""A red suite names its cause: the tool error, what evaluate() said, the variables, the output."""

import json
import os
import subprocess
import types
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cube_tui import testing
from cube_tui.formats.journal.reader import read_run
from cube_tui.model.episode import Failure, Step
from cube_tui.runner.previews import preview
from cube_tui.runner.redaction import redact, redact_code, without_keys
from cube_tui.scoring.diagnosis import origin
from cube_tui.scoring.outcomes import outcome_changes
from cube_tui.suites.history.runs import recorded_runs
from junit_schema import valid_cases
from post_office import by_id, line_of, post_cube, stored

FAILS = "def fail(kind): return SimpleNamespace(error_type=kind, exception_str='no ink', stack_trace='')\n"
ERRING = f"""{FAILS}
ERRORS, SCRIPT = {{}}, []
whole_step = Task.step
def step(self, action):
    output = whole_step(self, action)
    output.error = fail(ERRORS[self.steps]) if self.steps in ERRORS else None
    return output
Task.step = step
TASKS, STEPS = ['bad'], 4
def on_agent(): return SimpleNamespace(name='tick', arguments={{'by': next(SCRIPT)}})
"""


@pytest.fixture
def post(cli, cube_python):
    return lambda code, *options, exits=1: cli("test", post_cube(code), "--python", cube_python, *options, code=exits)


def test_a_tool_error_is_blamed_once_with_its_line_and_variables(post, score):
    text = post("ZONES.update(lima='Far', pune='FAR')", "--junit", "out.xml").stdout
    assert "KeyError in step 2: 'Far'; then the scripted agent ran out of actions" in text
    assert text.count("Traceback") == 1
    assert "StopIteration" not in text
    assert "RATES = {'near': 2, 'far': 9}" in text
    error = ElementTree.parse("out.xml").find(".//testcase[@name='pune']/error")
    assert error.get("message").startswith("KeyError")
    assert "zone = 'FAR'" in error.text
    pune = next(one for one in read_run(recorded_runs()[0])[1] if one.id == "pune")
    assert origin(pune.error) == (str(Path("post/debug.py").resolve()), line_of("RATES[zone]"), "rate")
    assert [group["n"] for group in score(recorded_runs()[0], "--where", "keyerror", "--by", "cause")["groups"]] == [2]


def test_json_has_the_frames_of_an_async_tool_and_no_locals_drops_the_variables(post):
    code = "script = lambda city: [('track', {'city': 'atlantis'})]"
    oslo = by_id(post(code, "--json", "--task", "oslo").json["suites"][0])["oslo"]
    assert oslo["error"] == "KeyError: 'atlantis'"
    assert [(frame["function"], frame["locals"].get("city")) for frame in oslo["frames"]] == [
        ("track", "'atlantis'"),
        ("rate", "'atlantis'"),
    ]
    frames = post(code, "--json", "--no-locals").json["suites"][0]["episodes"][0]["frames"]
    assert [(frame["locals"], frame["globals"], bool(frame["source"])) for frame in frames] == [({}, {}, True)] * 2


@pytest.mark.parametrize(
    ("errors", "script", "more", "reason"),
    [
        ({1: "A", 2: "B"}, [1, 2], "", "A in step 1: no ink; then the scripted agent ran out"),
        ({1: "Probe", 3: "B"}, [1, 2, 3], "", "B in step 3"),
        ({1: "A"}, [1, 2, 3, 4], "def on_reward(): return 0", "A in step 1: no ink; then wrong reward: 0.0"),
        ({1: "Retried"}, [1, 1, 3, 4], "def on_reward(): return 0", "wrong reward"),
        ({1: "Retried"}, [1, 1], "", "StopIteration in the agent at step 3"),
        ({1: "A"}, [1, 2], "def on_step(task): boom()", "RuntimeError in step 2"),
        ({2: "A"}, list(range(20)), "def on_done(): return False", "A in step 2: no ink; then never done"),
    ],
)
def test_the_command_and_the_assertion_blame_the_same_error(cli, cube, errors, script, more, reason):
    name = cube(f"{ERRING}ERRORS, SCRIPT = {errors}, iter({script})\n{more}")
    assert cli("test", name, "--json", code=1).json["suites"][0]["episodes"][0]["reason"].startswith(reason)
    module = types.ModuleType(name)
    exec(Path("mine/debug.py").read_text(), vars(module))
    with pytest.raises(AssertionError) as raised:
        testing.assert_debug_tasks_reward_one(module)
    assert str(raised.value).startswith(f"[bad] {reason.split(' in ')[0]}")


TRACKS_FIRST = """
def script(city): return [('track', {'city': 'no' + city}), ('weigh', {'grams': 1}), ('stamp', {'city': city})]
"""
WRONG = "wrong reward: 0.0, expected 1.0 (paid 2, due 3)"


def test_an_error_that_a_passing_episode_also_met_is_not_blamed(post, cube_python):
    oslo = by_id(post(f"{TRACKS_FIRST}POSTAGE['oslo'] = 3", "--json", "--workers", "1").json["suites"][0])["oslo"]
    assert (oslo["reason"], oslo["warnings"]) == (WRONG, ["step 1: the tool failed with KeyError: 'nooslo'"])
    check = "import cube_tui.testing as t, post.debug as m; t.assert_debug_tasks_reward_one(m)"
    environment = {**os.environ, "PYTHONPATH": str(Path(testing.__file__).parents[1])}
    done = subprocess.run([cube_python, "-c", check], env=environment, capture_output=True, text=True)
    assert f"AssertionError: [oslo] {WRONG}" in done.stderr
    # The same line, reached by another tool, is not excused.
    oslo = by_id(post(f"{TRACKS_FIRST}del ZONES['oslo']", "--json").json["suites"][0])["oslo"]
    assert oslo["reason"].startswith("KeyError in step 3: 'oslo'")


def test_an_error_that_the_task_met_when_it_last_passed_is_not_blamed(post):
    post(TRACKS_FIRST, "--task", "oslo", exits=0)
    [oslo] = post(f"POSTAGE['oslo'] = 3{TRACKS_FIRST}", "--json", "--task", "oslo").json["suites"][0]["episodes"]
    assert oslo["reason"] == WRONG


def test_a_wrong_reward_has_what_evaluate_said_and_is_one_cause(post, score):
    suite = post("POSTAGE.update(lima=7, pune=8)", "--json").json["suites"][0]
    lima, pune = by_id(suite)["lima"], by_id(suite)["pune"]
    assert lima["reason"] == "wrong reward: 0.0, expected 1.0 (paid 9, due 7)"
    assert (lima["info"], lima["cause"]) == ({"paid": 9, "due": 7}, pune["cause"])
    assert [one["id"] for one in score(suite["run"], "--where", '"due 8"')["runs"]] == ["pune"]


def test_two_calls_differ_by_any_part_of_their_outcome():
    old = Step("pay", result="paid", reward=1.0, done=True, info={"got": 45})
    new = Step("pay", result="paid", reward=0.0, done=False, info={"got": 50}, error=Failure("OSError", "full"))
    assert list(map(str, outcome_changes(old, new))) == [
        'error none → "OSError: full"',
        "reward 1.0 → 0.0",
        "done true → false",
        "info.got 45 → 50",
    ]
    assert outcome_changes(new, new) == []


SECRETS = """
import os
DB_PASSWORD = "plain" + "words"
class Evil:
    def __init__(self): self.size, self.api_key = 3, "attribute-" + "value"
    def __repr__(self): os._exit(9)
    __getattr__ = __len__ = __iter__ = __eq__ = __repr__
def rate(city):
    password = "hunter-two"
    header, copy, evil = "sk-" + "a1b2" * 6, DB_PASSWORD, Evil()
    settings = {"url": "https://me:" + "in-url" + "@host", "nested": [{"Token": 1234 * 5678}]}
    borrowed, huge = "is " + os.environ["SHOP_KEY"], ["x" * 10**6] * 10**5
    print("sending", header, password)
    db_pass, creds, command = "short" + "name", ("me", "in-" + "pair"), ["db", "--password", "after-flag"]
    key = "9f2c7Qd41e" + "Xb08a5Lm63"
    dsn = "host=db token=x password=in-string"
    raise ValueError(f"refused {password}")
"""


def test_no_secret_is_stored_and_no_repr_is_run(post, home, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "from-the-environment")
    done = post(SECRETS, "--json", "--junit", "out.xml")
    variables = done.json["suites"][0]["episodes"][0]["frames"][-1]["locals"]
    assert (variables["city"], variables["evil"]) == ("'oslo'", "Evil(size=3, api_key=[redacted])")
    assert max(map(len, variables.values())) <= 240
    everything = stored(home) + done.stdout.encode() + Path("out.xml").read_bytes()
    secrets = [
        "hunter-two",
        "a1b2a1b2",
        "plainwords",
        "me:in-url",
        "7006652",
        "from-the-environment",
        "attribute-value",
        "shortname",
        "in-pair",
        "after-flag",
        "in-string",
        "9f2c7Qd41eXb08a5Lm63",
    ]
    assert [secret for secret in secrets if secret.encode() in everything] == []


def test_a_preview_is_short_whatever_the_value():
    loop = []
    loop.append(loop)
    values = [loop, 10**9999, ("Authorization", "abc"), set(), types.SimpleNamespace(n=Path("a")), b"\xff"]
    assert [preview("x", value) for value in values] == [
        "[[[<list>]]]",
        "<int>",
        "('Authorization', [redacted])",
        "set()",
        "SimpleNamespace(n=PosixPath('a'))",
        "b'\\xff'",
    ]


def test_redaction_leaves_what_is_no_secret():
    code = "token = fetch(tokens, author='me')\nkey = os.environ['API_KEY']\nsecret = os.getenv('SECRET')"
    code += "\nlogin('me', password=given, url=f'/?token={token}', first_pass='kept')"
    assert redact_code(code) == code
    assert redact_code("api_key: str = 'abc'; os.getenv('TOKEN', 'abc')").count("abc") == 0
    assert "ABC" not in redact_code("login(password='ABC')\nuser, password = 'me', 'ABC'\ntoken = Secret('ABC-1')")
    key = "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----"
    assert (
        redact_code(f'pem = """{key}"""\nsecret = """\nabc"""\nx')
        == 'pem = """[redacted]\n\n"""\nsecret = [redacted]\n\nx'
    )
    assert redact("Basic arithmetic, Basic dXNlcjpwdw==") == "Basic arithmetic, Basic [redacted]"
    assert redact("max_tokens=5 password: abc") == "max_tokens=5 password: [redacted]"


@pytest.mark.parametrize(
    "code",
    [
        'form = [("password", "ABC")]',
        'request.add_header("Authorization", "ABC")',
        "get(url, auth=('me', 'ABC'))",
        'password = (\n    "ABC"\n    "ABC"\n)',
        'token = os.getenv("TOKEN") or "ABC"',
        'secret = "ABC" if live else f"ABC{n}"',
        'CREDENTIALS = {\n    "me": "ABC",\n    "you": ["ABC"],\n}',
        "{'api_key':\n    'x' + 'ABC'}",
        "password = 987654",
    ],
)
def test_a_literal_secret_leaves_the_source_wherever_it_stands(code):
    stored = redact_code(f"{code}\nprint('kept')")
    assert ("ABC" in stored, "987654" in stored, stored.count("\n")) == (False, False, code.count("\n") + 1)
    assert stored.endswith("print('kept')")


def test_a_tasks_own_data_is_no_key():
    image = "A" * 1000 + "/AIza" + "b1" * 20
    data = {"password": "of-the-task", "said": ["hf_hub_download(pk_customer_orders_id), Bearer certificates", image]}
    assert without_keys(data) == data
    assert without_keys(["db://me:secret@host", "Bearer abcd1234"]) == ["db://me:[redacted]@host", "Bearer [redacted]"]


def test_a_rejected_call_is_a_warning_that_reaches_junit_and_fails_strict(post, score):
    code = "script = lambda city: [('weigh', {'gram' if city == 'lima' else 'grams': 1}), ('stamp', {'city': city})]"
    said = "step 1: the call was rejected: weigh has no argument gram (did you mean grams?)"
    suite = post(code, "--json", "--junit", "out.xml", exits=0).json["suites"][0]
    assert suite["warnings"] == [f"lima: {said}"]
    assert suite["tools"] == {"never_called": ["track"]}
    assert valid_cases(Path("out.xml").read_text())["post.debug", "lima"].findtext("system-out") == f"warning: {said}"
    assert [bool(call.rejected) for one in read_run(suite["run"])[1] for call in one.calls].count(True) == 1
    suite = post(code, "--json", "--strict").json["suites"][0]
    assert [one["status"] for one in suite["episodes"]] == ["passed", "failed", "passed"]
    assert score(suite["run"], "--fail-under", "0.9", code=1)["total"]["pass_rate"] == pytest.approx(2 / 3)


def test_an_unknown_tool_and_a_missing_argument_are_rejected_calls(post):
    code = "script = lambda city: [('stmap', {}) if city == 'oslo' else ('stamp', {})]"
    episodes = by_id(post(code, "--json").json["suites"][0])
    said = "rejected call in step 1: the task has no tool stmap (did you mean stamp?); then step() raised ValueError"
    assert episodes["oslo"]["reason"].startswith(said)
    assert episodes["lima"]["reason"].startswith("rejected call in step 1: stamp needs the argument city; then")


@pytest.mark.parametrize(
    "code", [f"{FAILS}def on_step(task): return fail('OSError')", "def on_step(task): task.context['shared']['n'] = 1"]
)
def test_other_warnings_reach_junit_and_fail_strict(cli, cube, code):
    cli("test", cube(code), "--junit", "out.xml")
    cases = valid_cases(Path("out.xml").read_text()).values()
    assert sum(case.findtext("system-out", "").startswith("warning: ") for case in cases) == 1
    assert "warning" in cli("test", cube(code), "--strict", code=1).stdout


def test_prints_and_logs_belong_to_their_episode_and_step(cli, cube):
    code = """
import logging
barrier = threading.Barrier(3)
def on_any_step(task):
    if not os.path.exists('crashed'): barrier.wait()
    print(task.name, task.steps)
    logging.getLogger(__name__).info('noted %s', task.name)
def on_reset(): print('resetting', file=sys.stderr); return {}
def on_close(n): print('x' * 10**5, '\\nclosed', n)
"""
    episodes = by_id(cli("test", cube(code), "--json").json["suites"][0])
    assert [(one["step"], one["text"]) for one in episodes["ok-2"]["output"]] == [
        (step, f"ok-2 {step}\nINFO mine.debug: noted ok-2\n") for step in (1, 2)
    ]
    first, *_, last = episodes["bad"]["output"]
    assert (first["phase"], first["text"], last["phase"]) == ("reset", "resetting\n", "close")
    assert last["text"].endswith("closed 2\n")
    assert len(last["text"]) < 7000


def test_a_hang_shows_its_variables(cli, cube):
    name = cube("def on_step(task):\n    port = 80 + 1\n    time.sleep(3600)")
    [bad] = cli("test", name, "--task", "bad", "--timeout", "1", "--json", code=1).json["suites"][0]["episodes"]
    assert (bad["frames"][-1]["function"], bad["frames"][-1]["locals"]["port"]) == ("on_step", "81")


def test_an_error_that_a_task_leaves_on_its_observation_is_a_tool_error(cli, cube):
    name = cube(f"{FAILS}def on_observe(task): return SimpleNamespace(error=fail('OSError'))")
    assert "the tool failed with OSError" in cli("test", name).stdout


def test_what_was_printed_before_a_crash_is_kept(cli, cube):
    name = cube("def on_step(task): print('about to'); ctypes.string_at(0)")
    assert "step 2: about to" in cli("test", name, "--task", "bad", code=1).stdout


@pytest.mark.parametrize("broken", ["x = 1\ndef f(:\n", "x = 1\nimport absent_package\n", "x = 1\nx.nothing\n"])
def test_a_module_that_cannot_be_imported_gives_its_file_and_line(cli, cube, work, broken):
    name = cube("from mine import prices")
    (work / "mine/prices.py").write_text(broken)
    [failure] = cli("test", name, "--json", code=2).json["suites"][0]["failures"]
    assert (failure["file"], failure["line"]) == (str(work / "mine/prices.py"), 2)


def test_a_failed_set_up_shows_the_end_of_its_output(cli, cube):
    name = cube("def on_install(): subprocess.run('seq 500; echo no such image >&2; false', shell=True, check=True)")
    text = cli("test", name, code=2).stdout
    assert "    500\n    no such image\n" in text
    assert "    400\n" not in text
    assert "no such image" in json.dumps(cli("test", name, "--json", code=2).json["suites"][0]["failures"][0]["output"])


def test_a_journal_of_version_2_still_opens():
    run, episodes, _ = read_run(str(Path(__file__).parents[1] / "stored/v2/run"), full=True)
    assert (run.exit_code, run.never_called) == (1, ["tock"])
    assert [episode.status for episode in episodes] == ["passed", "error", "passed"]
    assert episodes[1].error.frames[-1].locals["ink"] == "{'black': 0}"
    assert episodes[1].calls[1].output == "inking\n"
