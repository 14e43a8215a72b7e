"""What was edited between runs: history, watching, and the spare process."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from cube_tui.cli.parser import parse_arguments
from cube_tui.cli.suite_options import suite_options
from cube_tui.suites.history.runs import by_cube, diff_since_last_pass
from cube_tui.suites.supervision.prewarm import Prewarmer
from cube_tui.suites.supervision.saves import SaveWatch
from post_office import stored
from suite_runs import run_suite
from waiting import until

PRICED = "from mine import pricing\ndef on_reward(): return float(pricing.TEA == 3)"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def test_a_run_knows_its_commit_and_what_changed_since_the_last_pass(cli, cube, home):
    name = cube(PRICED)
    write("mine/pricing.py", "TEA = 3\nAPI_KEY = 'not-for-the-record'\n")
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for words in (["init", "-q"], ["add", "mine"], ["commit", "-qm", "First"]):
        subprocess.run([*git, *words], check=True)
    good = run_suite(name)
    assert (good.commit, good.dirty) == (subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip(), False)
    write("mine/pricing.py", "TEA = 4\nAPI_KEY = 'not-for-the-record'\n")
    bad = run_suite("./mine")
    assert (bad.news, bad.broke, bad.dirty, bad.last_pass) == (
        "broke after pricing.py changed",
        ["bad"],
        True,
        good.folder,
    )
    assert "-TEA = 3\n+TEA = 4\n" in diff_since_last_pass(bad)
    write("mine/pricing.py", "TEA = (\n")
    assert "broke after pricing.py changed\n  --- a/pricing.py" in cli("test", name, code=2).stdout
    write("mine/pricing.py", "TEA = 1 + 2\n")
    mended = run_suite(name)
    assert (mended.fixed, mended.news) == (["bad"], "fixed: bad")
    other = run_suite(cube(name="other"))
    assert by_cube([good, other, mended, bad]) == [[other], [mended, bad, good]]
    assert b"not-for-the-record" not in stored(home)


def test_a_pass_with_no_edit_or_in_less_company_is_no_fix(cube):
    writes = "def on_step(task): pathlib.Path('mine/cache.json').write_text(str(time.time()))\n"
    name = cube(writes + "def on_reward(): return float(os.path.exists('lucky'))")
    run_suite(name)
    write("lucky", "")
    write("mine/unrelated.py", "")
    alone = run_suite(name, tasks=("bad",))
    assert (alone.fixed, alone.news) == ([], "bad passed alone, but failed beside the others")
    os.remove("mine/unrelated.py")
    again = run_suite(name)
    assert (again.fixed, again.unproven) == ([], {"bad": "passed with no edit since it failed"})


def test_a_pass_alone_does_not_hide_the_edit_that_broke_it_nor_does_a_smaller_suite_hide_a_fix(cube):
    run_suite(cube())
    name = cube("SEEN = []\ndef on_any_step(task): SEEN.append(task.name)\ndef on_reward(): return 'ok-1' not in SEEN")
    assert run_suite(name, workers=1).broke == ["bad"]
    assert run_suite(name, tasks=("bad",)).news == "bad passed alone with no edit, but failed beside the others"
    again = run_suite(name, workers=1)
    assert (again.broke, again.news) == ([], "broke after debug.py changed")
    assert run_suite(cube("TASKS = ['bad']")).fixed == ["bad"]


def test_a_pass_on_easier_terms_is_no_fix(cube):
    twice = "SEEN = []\ndef on_reward(): SEEN.append(1); return float(len(SEEN) < 2)\ndef on_step(task): pass\n"
    assert run_suite(cube(twice), tasks=("bad",), repeat=4, workers=1).passed == 1
    once = run_suite(cube(f"{twice}# edited"), tasks=("bad",))
    assert once.news == "bad passed in fewer trials, but failed when repeated"
    assert run_suite(cube(name="other"), max_steps=1).passed == 0
    longer = run_suite(cube("# edited", name="other"))
    assert (longer.fixed, longer.unproven["bad"]) == ([], "passed with more steps or time allowed than when it failed")


def test_a_failure_at_a_lower_limit_names_the_setting(cli, cube):
    run_suite(name := cube("def on_step(task): time.sleep(3600 * os.path.exists('slow'))"))
    said = cli("test", name, "--max-steps", "1", "--timeout", "800", code=1).stdout
    assert "stopped at the limit of 1 step, set by --max-steps" in said
    assert "broke after --max-steps (20 to 1) changed" in said
    write("slow", "")
    assert (
        run_suite(name, tasks=("bad",), max_steps=5, timeout=0.5).news == "broke after --timeout (900 to 0.5) changed"
    )


def test_a_task_that_the_audit_fails_is_not_fixed_and_a_mistyped_one_broke_nothing(cli, cube):
    run_suite(cube("def on_reward(): return 0.0"))
    audited = run_suite(cube("Task.evaluate = lambda self, observation: (1.0, {})"), audit=True)
    assert (audited.passed, audited.news) == (0, "")
    assert "broke" not in cli("test", cube("# edited"), "--task", "z*", code=2).stdout


def test_the_recorded_source_is_bounded(cube):
    name = cube()
    for number in range(40):
        write(f"mine/data/{number}.txt", os.urandom(50_000).hex())
    assert os.path.getsize(f"{run_suite(name).folder}/source.json.gz") < 2**20


@pytest.mark.parametrize("edited", ["../shared/tariffs/rates.py", "../shared/lazy.py", "fixtures/menu.sql"])
def test_watching_follows_editable_packages_and_named_paths(cube, work, monkeypatch, edited):
    for path in (
        "../shared/tariffs/__init__.py",
        "../shared/tariffs/rates.py",
        "../shared/lazy.py",
        "fixtures/menu.sql",
    ):
        write(path, "")
    monkeypatch.setenv("PYTHONPATH", str(work.parent / "shared"))
    args = parse_arguments(["run", "--watch-path", "fixtures"])
    run = run_suite(cube("import tariffs.rates\ndef on_step(task): import lazy"), **suite_options(args)._asdict())
    watch = SaveWatch()
    write("../shared/unrelated.py", "")
    assert (args.watch, watch.saved_since(run)) == (True, False)
    until(lambda: write(edited, "# saved") or watch.saved_since(run))


@pytest.fixture
def prewarmer():
    kept = Prewarmer()
    yield kept
    kept.close()


@pytest.fixture
def library(work):
    """An installed package that notes each import of it."""
    venv.create(".venv")
    path = work / f".venv/lib/python3.{sys.version_info.minor}/site-packages/heavy.py"
    path.write_text("import os\nMODE = os.environ.get('MODE')\nopen('imports.log', 'a').write('x')\n")
    return path


def imports():
    return len(Path("imports.log").read_text())


USES_IT = "import heavy\nfrom mine import pricing\ndef on_reward(): return float(pricing.TEA == 3 and not heavy.MODE)\n"


def test_a_spare_has_the_libraries_loaded_and_runs_the_saved_code(cube, library, prewarmer, processes):
    name = cube(USES_IT)
    write("mine/pricing.py", "TEA = 3")
    run = run_suite(name)
    for number, (tea, exits) in enumerate([(4, 1), (3, 0)], 2):
        prewarmer.prepare(run)
        until(lambda number=number: imports() == number)
        write("mine/pricing.py", f"TEA = {tea}")
        run = run_suite(name, prewarmer)
        assert (run.exit_code, imports()) == (exits, number)
    prewarmer.prepare(run)
    until(lambda: imports() == 4)
    prewarmer.close()
    until(lambda: not processes())


@pytest.mark.parametrize("change", ["library", "shadow", "environment", "killed"])
def test_a_spare_that_could_give_another_verdict_is_not_used(cube, library, prewarmer, processes, change):
    name = cube(USES_IT)
    write("mine/pricing.py", "TEA = 3")
    prewarmer.prepare(run_suite(name))
    until(lambda: imports() == 2)
    if change == "library":
        library.write_text("MODE = 'new'")
    elif change == "shadow":
        write("heavy.py", "MODE = 'mine'")
    elif change == "environment":
        cube(f"os.environ['MODE'] = 'early'\n{USES_IT}")
    else:
        write("mine/pricing.py", "TEA = 4")
        next(one for one in processes() if "child" in one.cmdline()).kill()
    run = run_suite(name, prewarmer)
    assert (run.start_error, run.passed, run.total) == (None, 2, 3)
