"""Watching, filtering and rescoring, driven by keys."""

import os
import re

import pytest

import recordings as make
from recordings import write
from waiting import until

RUBRIC = {"id": "leak", "ground_truth": make.TRUTH}


@pytest.fixture
def runs():
    make.procedure("runs/a.jsonl")
    make.procedure("runs/b.jsonl", make.FULL[:3], model="m2")
    make.procedure("runs/c.jsonl", ["look", "relief=0", "!x=1", *make.FULL])
    make.procedure("runs/d.jsonl", [*make.FULL, "lamp=1"], checks=[True, False], model="m2")
    return "runs"


def listed(app):
    return re.findall(r"^[▸ ][◆ ]leak/(\w+) +[✓✗●]", app.text, re.MULTILINE)


async def test_a_changed_file_shows_its_difference_and_a_corrupt_one_its_line(dashboard, runs):
    async with dashboard(runs) as app:
        make.procedure("runs/a.jsonl", make.FULL[3:])
        await app.sees("0.55  -0.45", "0 rose · 1 fell")
        make.procedure("runs/e.jsonl", make.FULL[:2], reason=None)
        await app.until(lambda: re.search(r"leak/e +● running +– +0.50", app.text))
        write("runs/z.jsonl", make.lines(make.procedure_records()[:2]) + "oops\n")
        await app.sees("1 unreadable")
        await app.press("G")
        await app.sees("line 3: not valid JSON")


async def test_the_cursor_stays_on_its_episode_and_freezing_holds_the_view(dashboard, runs, score):
    async with dashboard(runs) as app:
        await app.press("o")
        await app.type("score")
        assert listed(app) == ["c", "d", "b", "a"]
        await app.press("j", "j", "p")
        make.procedure("runs/b.jsonl", []), make.procedure("runs/0.jsonl")
        until(lambda: score(runs)["total"]["n"] == 5)  # which takes longer than the dashboard would
        await app.settled()
        assert listed(app) == ["c", "d", "b", "a"]
        await app.press("p")
        await app.until(lambda: listed(app) == ["c", "b", "d", "0", "a"])
        assert "leak/b" in app.cursor_line
        await app.press("O")
        assert listed(app)[0] == "a"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("status:failed", "cd"),
        ("!status:fail model:m2", "b"),
        ("score<0.85 score>0", "d"),
        ("class:forbidden,optional", "cd"),
        ("class:missed", "b"),
        ("tool:look", "c"),
        ('"tank can"', "c"),
        ("id=a", "a"),
    ],
)
async def test_filters(dashboard, runs, query, expected):
    async with dashboard(runs) as app:
        await app.press("/")
        await app.type(query)
        assert listed(app) == list(expected)
        await app.press("escape")
        assert listed(app) == list("abcd")


async def test_a_misspelt_filter_says_so_and_a_tool_filter_reads_lazy_formats(dashboard):
    make.harness_episode("exp", "kicker", calls=["kick"]), make.harness_episode("exp", "other")
    async with dashboard("exp") as app:
        await app.press("/")
        await app.type("toll:kick")
        await app.sees("did you mean tool?")
        await app.press("/", "ctrl+u")
        await app.type("tool:kick")
        await app.sees("1 episode", "kicker")


async def test_saving_a_rubric_moves_the_scores_and_says_why(dashboard, runs):
    rubric = write("rubric.json", RUBRIC)
    stricter = {**make.TRUTH, "forbidden_actions": [{"control": "lamp", "value": 1, "severity": "anti_procedure"}]}
    async with dashboard(runs, rubric=rubric) as app:
        write("rubric.tmp", {**RUBRIC, "ground_truth": stricter}).replace(rubric)
        await app.sees("1 rose · 1 fell · 1 changed status · mean 0.68 → 0.81", "+0.95", "-0.40")
        await app.press("v")
        assert listed(app) == ["c", "d"]
        await app.press("j", "s")
        await app.sees("was 0.80 -0.40", "was 1.00 -0.50", "set_control(lamp=1)  was optional")
        await app.press("escape")

        write(rubric, '{"id": "leak",\n "scorring": {}}')
        await app.sees("scores are stale: rubric.json: line 2", "did you mean", "0.40?")

        write(rubric, {**RUBRIC, "ground_truth": stricter, "scoring": {"anti_procedure": 1}})
        await app.sees("1 rose · 0 fell", "+0.40")
        assert "stale" not in app.text


async def test_a_pinned_baseline_outlasts_saves(dashboard, runs):
    rubric = write("rubric.json", RUBRIC)
    async with dashboard(f"{runs}/b.jsonl", rubric=rubric) as app:
        await app.press("b")
        for weight, change in ((1, "-0.15"), (0.8, "-0.10")):
            write(rubric, {**RUBRIC, "scoring": {"weights": {"coverage": weight, "end_state": 1 - weight, "order": 0}}})
            await app.sees("since the pin", change)


async def test_a_newer_save_of_a_scorer_supersedes_a_pass_that_hangs(dashboard, runs, work):
    write("mine.py", "def judge(episode): return 0.5")
    async with dashboard(runs, scorer="mine.py:judge") as app:
        await app.sees("mean 0.50")
        write("mine.py", "import time\nopen('started', 'w')\ntime.sleep(3600)\njudge = None")
        await app.until((work / "started").exists)
        write("mine.py", "def judge(episode): return 0.25")
        await app.sees("mean 0.50 → 0.25")
        write("mine.py", "def judge(:")
        await app.sees("mine.py: line 1: SyntaxError", "0.25?")


async def test_a_draft_is_saved_outside_the_watched_folder_and_takes_effect(dashboard, runs, work):
    async with dashboard(runs) as app:
        await app.press("j", "m")
        await app.sees("save as: leak.rubric.yaml")
        await app.press("ctrl+u")
        await app.type("runs/mine.yaml")
        assert "in a watched folder" in app.text
        await app.press("m")
        await app.sees("save as")
        await app.press("enter")
        await app.sees("+0.10")
    assert sorted(os.listdir(runs)) == [f"{name}.jsonl" for name in "abcd"]
    assert (work / "leak.rubric.yaml").exists()


async def test_totals_open_their_episodes(dashboard, runs):
    async with dashboard(runs) as app:
        await app.press("a")
        await app.sees("mean 0.50 of 2", "1 of 2 passed (95% Wilson interval 9–91%)", "pass@2 100%", "pass^2   0%")
        for keys, expected in ((["2", "l"], "bd"), (["3"], "b"), (["3", "j"], "c"), (["4"], "d")):
            await app.press(*keys, "enter")
            assert listed(app) == list(expected)
            await app.press("escape")
        await app.press("escape", "W", "c")
        await app.sees("save as")
        await app.press("enter")
        await app.sees("Saved scores.csv")


async def test_causes_fold_ids_and_two_runs_show_their_regressions(dashboard):
    for run, rewards in (("old", [1, 1, 0]), ("new", [0, 1, 1])):
        for task, reward in zip("xyz", rewards, strict=True):
            make.harness_episode(f"all/{run}", task, reward=reward)
    for task, message in (("p", "vm 3f9a2c77d1 gone after 12 s"), ("q", "vm 88ab01cc2e gone after 7.5 s")):
        make.harness_episode("all/new", task, "FAILED", error_type="OSError", error_message=message)
    async with dashboard("all") as app:
        await app.press("c")
        assert re.search(r"2 +50% +OSError: vm N gone after N s", app.text)
        await app.press("5", "j", "space", "k", "d")
        assert "1 regressed, 1 improved, of 5 tasks" in app.text
        assert re.match(r"▸ x .* -1.00 +regressed", app.cursor_line)


async def test_an_empty_view_says_where_it_looked(dashboard):
    write("runs/notes.txt", "hello")
    async with dashboard("runs", "absent") as app:
        await app.sees("No episode in runs.", "absent, which does not exist yet", "Passed over 1 file")
        await app.press("!")
        assert "runs/notes.txt  no known format" in app.text


async def test_the_mouse_selects_and_opens(dashboard, runs):
    from textual import events

    async with dashboard(runs) as app:
        for wanted in ("▸ leak/c", "step 2 of 7"):
            app.app.post_message(events.MouseDown(None, 9, 5, 0, 0, 1, False, False, False))
            await app.sees(wanted)


async def test_totals_of_a_filtered_list_name_the_filter(dashboard, runs):
    async with dashboard(runs) as app:
        await app.press("f", "a")
        await app.sees("Only what the filter lists: failures", "2 episodes")
        await app.press("enter")
        await app.sees("failures · 1 episode")
        await app.press("W")
        await app.sees("Export 1 filtered episode")
