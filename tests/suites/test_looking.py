"""Looking at a folder runs nothing that came with it, and still finds its cubes."""

import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from cube_tui.suites.discovery.cubes import discover, list_cubes
from recordings import procedure

PLAIN = (Path(__file__).parents[1] / "cubes/plain_cube.py").read_text()
SITE = f".venv/lib/python3.{sys.version_info.minor}/site-packages"


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def declare(name, package):
    write(f"{SITE}/{package}-1.dist-info/METADATA", f"Name: {name}\nVersion: 1\n")
    write(f"{SITE}/{package}-1.dist-info/entry_points.txt", f"[cube.benchmarks]\n{name} = {package}.benchmark:C\n")


@pytest.fixture
def traces(work, tmp_path):
    """Fill the folder with programs and modules that note when they are run, and return a reader of those notes."""
    notes = tmp_path / "ran"
    notes.mkdir()
    venv.create(".venv")
    declare("shop-cube", "shop")
    write(f"{SITE}/shop/debug.py", PLAIN)
    write(f"{SITE}/start.pth", f"import os; os.makedirs('{notes}/pth', exist_ok=True)\n")
    for module in ("json", "sitecustomize", "psutil", "msgspec", "cube_tui/__init__", f"{SITE}/shop/__init__"):
        write(f"{module}.py", f"open('{notes}/{module.replace('/', '.')}', 'w')\n")
    write("cubes/farm/pyproject.toml")
    write("cubes/farm/farm/debug.py", PLAIN)
    for program in ("cubes/farm/.venv/bin/python", "env/bin/python", "monitor"):
        write(program, f"#!/bin/sh\ntouch '{notes}/{program.replace('/', '.')}'\n")
        os.chmod(program, 0o755)
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "config", "core.fsmonitor", work / "monitor"], check=True)
    procedure("runs/one.jsonl")
    return lambda: sorted(os.listdir(notes))


def test_the_dashboard_lists_the_cubes_and_starts_an_interpreter_only_to_run_one(dashboard, traces):
    with dashboard(size=(160, 45)) as app:
        app.sees("shop-cube", "farm.debug")
    assert traces() == []
    with dashboard("run", "shop-cube") as app:
        app.sees("passed 3/3")
    assert "pth" in traces()


def test_commands_that_only_look_run_nothing(cli, traces, monkeypatch):
    found = cli("list", "--json").json["modules"]
    assert [(cube["name"], cube["error"]) for cube in found] == [("shop-cube", None), ("farm.debug", None)]
    assert "did you mean farm?" in cli("list", "shop-cube", "farm", "famr", "cubes/farm").stdout
    assert "✓ shop-cube" in cli("doctor").stdout
    cli("list", cwd="cubes/farm/farm")
    for command in ("runs", "score runs", "status runs", "show runs/one.jsonl", "grep control runs"):
        cli(*command.split())
    monkeypatch.setenv("CUBE_TUI_PYTHON", "env")
    assert "only started to run a cube" in cli("doctor").stdout
    assert traces() == []


def test_reading_an_environment_finds_what_its_interpreter_finds(work, tmp_path):
    venv.create(".venv")
    for package in ("plain", "linked", "mapped", "typo", "needy", "bare"):
        declare(f"{package}-cube", package)
    write(f"{SITE}/plain/debug.py", f"import library, space.inner\n{PLAIN}")
    write(f"{SITE}/library.py"), write(f"{SITE}/space/inner.py"), write(f"{SITE}/bare/__init__.py")
    write(f"{SITE}/typo/debug.py", "def f(:"), write(f"{SITE}/needy/debug.py", "import absent")
    write(tmp_path / "with space/linked/debug.py", PLAIN)
    write(f"{SITE}/linked.pth", f"# a comment\r\n\r\n{tmp_path}/with space\r\n")
    write(tmp_path / "lib/__init__.py"), write(tmp_path / "lib/debug.py", PLAIN)
    write(
        f"{SITE}/__editable__.mapped-1.pth", "import __editable___mapped_finder; __editable___mapped_finder.install()"
    )
    write(
        f"{SITE}/__editable___mapped_finder.py",
        f"""import importlib.util, sys
MAPPING: dict[str, str] = {{'mapped': '{tmp_path}/lib'}}
def find_spec(name, path):
    return importlib.util.spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
def install(): sys.meta_path.append(sys.modules[__name__])
""".replace("(name, path)", "(name, path, target=None)"),
    )
    read, asked = list_cubes(), discover()
    assert read == asked
    assert {cube.name for cube in read.cubes if not cube.error} == {"plain-cube", "linked-cube", "mapped-cube"}
    assert len(read.cubes) == 6


def test_what_only_the_interpreter_can_judge_is_not_called_broken(work):
    venv.create(".venv")
    write(f"{SITE}/hook.pth", "import some_import_hook")
    write("hooked/debug.py", f"import found_by_the_hook\n{PLAIN}")
    assert [cube.error for cube in list_cubes().cubes] == [None]
    write(".venv/pyvenv.cfg", "version_info = 3.99.0\n")
    write("hooked/debug.py", f"syntax of the future\n{PLAIN}")
    assert [cube.error for cube in list_cubes().cubes] == [None]


@pytest.mark.parametrize(
    ("first_line", "broken_file"),
    [
        ("from . import tasks", "tasks"),
        ("from shop.tasks import A", "tasks"),
        ("import shop.tasks", "tasks"),
        ("", "__init__"),
    ],
)
def test_listing_follows_the_imports_within_the_cubes_package(work, first_line, broken_file):
    write("shop/__init__.py", "from . import debug")
    write("shop/unused.py", "import also_absent")
    write("shop/debug.py", f"{first_line}\n{PLAIN}")
    write(f"shop/{broken_file}.py", "import os\nfrom absent.inner import A")
    (cube,) = list_cubes(names=["shop"]).cubes
    assert "imports absent" in cube.error
    assert cube.place == (str(work / f"shop/{broken_file}.py"), 2)
