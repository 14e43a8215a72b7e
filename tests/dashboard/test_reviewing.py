"""Verdicts, tags and notes by key, and the screen that checks the scorer against them."""

import os
import re

import recordings as make
from annotating import FILE, annotate, verdicts
from recordings import brief, write

WITH_FILE = ("--annotations", FILE)


def test_a_key_gives_a_verdict_and_goes_on_and_another_undoes_it(dashboard, runs):
    with dashboard("watch", runs, *WITH_FILE) as app:
        app.lists("cdba")
        app.press("Vbpp")  # typed ahead
        app.matches(r"(?s)✗ c +0.00  fail .*✗ d +\S+  pass ≠.*✓ b +\S+  pass ")
        app.is_on(" a ")
        assert verdicts(runs) == {"c": "fail", "d": "pass", "b": "pass"}
        app.press("uu")
        app.sees("leak/d · No verdict, tag or note · undone")
        app.is_on(" d ")
        app.press("k", ":verdict_none", "enter")
        app.until(lambda: app.listed == list("cdba") and not re.search("0.00  fail|› ", app.text))
        app.until(lambda: verdicts(runs) == {})


def test_a_list_of_what_is_left_empties_from_an_open_episode(dashboard, runs, score):
    with dashboard("watch", runs, *WITH_FILE) as app:
        app.lists("cdba")
        app.press("/", "verdict:none", "enter", "enter")
        app.sees("› leak/c")
        app.press("#", "unsafe, [b]x[/b]", "tab", '"', "opened [red]the relief", "tab")
        app.sees('#[b]x[/b] #unsafe  "opened [red]the relief"', "› leak/c")
        app.press("Vb")
        app.sees("› leak/d")
        app.press('"', "later", "enter")
        app.sees("› leak/b")
        app.press("pp")
        app.sees("the last in the list", "Your verdict: pass")
        app.press("escape")
        app.lists("d")
    assert brief(score(runs, *WITH_FILE), "verdict", "note", "tags") == [
        ("pass", None, []),
        ("pass", None, []),
        ("fail", "opened [red]the relief", ["[b]x[/b]", "unsafe"]),
        (None, "later", []),
    ]


def test_what_is_not_saved_is_said_and_the_cursor_stays(dashboard, runs):
    os.mkdir(FILE)
    with dashboard("watch", runs, *WITH_FILE) as app:
        app.lists("cdba")
        app.press("Vb")
        app.sees("Not saved: cannot write")
        app.is_on(" c ")


def test_agreement_follows_other_writers_and_the_rubric_and_opens_a_disagreement(dashboard, runs):
    rubric = {"id": "leak", "ground_truth": make.TRUTH}
    write("rubric.yaml", rubric)
    with dashboard("watch", runs, "--rubric", "rubric.yaml", *WITH_FILE) as app:
        app.lists("cdba")
        app.press(":agreement", "enter")
        app.sees("None of 4 episodes has a verdict", "p passes it")
        for name, verdict in {"a": "pass", "b": "pass", "c": "pass", "d": "fail"}.items():
            annotate(runs, name, verdict=verdict)
        app.sees("Agreement 75% (3 of 4)   Cohen's kappa 0.50", "1 disagreement")
        app.matches(r"Scorer fails +1 +1")
        app.press("enter")
        app.sees("› leak/c", "Your verdict: pass")
        app.press("escape")
        app.until(lambda: "1 disagreement" in app.text and "still checking" not in app.text)
        write("rubric.yaml", {**rubric, "ground_truth": {**make.TRUTH, "forbidden_actions": []}})
        app.sees("Agreement 100% (4 of 4)   Cohen's kappa 1.00   ↑ was 75% and 0.50", "agrees with every verdict")
        app.click("         3")
        app.sees("true pass")
        app.lists("abc")


def test_agreement_follows_the_scorer_as_it_is_saved(dashboard, runs):
    for name, verdict in {"a": "pass", "b": "pass", "c": "fail", "d": "fail"}.items():
        annotate(runs, name, verdict=verdict)
    write("s.py", "def judge(episode): return 1")
    with dashboard("watch", runs, "--scorer", "s.py:judge", *WITH_FILE) as app:
        app.sees("4 scored")
        app.press(":agreement", "enter")
        app.until(lambda: "Agreement 75% (3 of 4)" in app.text and "still checking" not in app.text)
        write("s.py", "def judge(episode): return episode.id < 'c'")
        app.sees("Agreement 100% (4 of 4)   Cohen's kappa 1.00   ↑ was 75% and 0.50")


def test_with_room_a_disagreement_is_shown_under_the_list(dashboard, runs):
    annotate(runs, "c", verdict="pass")
    with dashboard("watch", runs, *WITH_FILE, size=(160, 45)) as app:
        app.sees("4 scored")
        app.press(":agreement", "enter")
        app.sees("1 disagreement", "[Steps]", "ScoreCard")
        app.press("tab", "right")
        app.sees("[Errors]")
        annotate(runs, "c", verdict="fail")
        app.sees("agrees with every verdict")
        app.loses("ScoreCard")


def test_disagreements_in_several_runs_name_them_on_a_small_screen(dashboard):
    for run in ("baseline/results", "finetuned/results"):
        said = [{"role": "user", "content": "Go."}, {"role": "assistant", "content": run}]
        line = {"task_id": "a-long-task-name", "reward": 1, "messages": said}
        write(f"runs/{run}.jsonl", make.lines([line, {**line, "task_id": "b", "reward": None, "error": "died"}]))
    annotate("runs", verdict="fail")
    with dashboard("watch", "runs", *WITH_FILE) as app:
        app.sees("baseline/results", "finetuned/results")
        app.press("2", ":agreement", "enter")
        app.sees("2 disagreements", "baseline/results", "finetuned/results", "2 errors.")
