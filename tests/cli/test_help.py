"""The help and the completion are made from the table of commands."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from cube_tui.cli.command_table import COMMANDS
from cube_tui.cli.parser import parse_arguments
from terminal import CUBE_TUI

LIST_IMPORTED_COMMANDS = """
import atexit, sys
from cube_tui.cli.main import main
atexit.register(lambda: print(*(name for name in sys.modules if ".cli.commands." in name), file=sys.stderr))
main()
"""


def test_the_help_fits_one_screen_and_lists_every_command(cli):
    lines = cli("--help").stdout.splitlines()
    assert len(lines) <= 42
    assert max(map(len, lines)) < 80
    assert [line.split()[0] for line in lines if line.startswith("  ")] == list(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_describes_itself_and_every_argument(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    with pytest.raises(SystemExit) as stopped:
        parse_arguments([command, "--help"])
    usage, description, *sections = capsys.readouterr().out.split("\n\n")
    assert stopped.value.code == 0
    assert usage.startswith(f"usage: cube-tui {command} [options]")
    assert "\n" not in usage
    assert description.endswith(".")
    for section in sections:
        for entry in re.split(r"\n  (?=\S)", section)[1:]:
            assert re.search(r"\S\s{2,}\S", entry), f"{entry} has no help"


@pytest.mark.parametrize(
    ("arguments", "imported"),
    [(["--help"], []), (["runs"], ["runs"]), (["--theme", "dark", "list", "runs"], ["list"])],
)
def test_only_the_chosen_command_is_imported(arguments, imported):
    done = subprocess.run([sys.executable, "-c", LIST_IMPORTED_COMMANDS, *arguments], capture_output=True, text=True)
    assert re.findall(r"cli\.commands\.(\w+)", done.stderr) == imported


def test_dashboard_options_stand_alone_or_before_a_command():
    alone = parse_arguments(["--theme", "light", "--rubric", "r.yaml", "--workers", "2"])
    assert (alone.command, alone.theme, alone.rubric, alone.workers) == (None, "light", ["r.yaml"], 2)
    before = parse_arguments(["--theme", "light", "--no-redact", "watch", "runs"])
    assert (before.command, before.theme, before.no_redact, before.paths) == ("watch", "light", True, ["runs"])


def test_the_manual_s_completion_lines_work_in_an_empty_home(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text("utf-8")
    [lines] = re.findall(r"```\w*\n(cube-tui completion bash.*?)```", page, re.DOTALL)
    environment = {"HOME": str(tmp_path), "PATH": f"{Path(CUBE_TUI).parent}:/usr/bin:/bin"}
    subprocess.run(["bash", "-ec", lines], env=environment, check=True)
    new_shell = ["bash", "-c", "source ~/.bashrc; complete -p cube-tui"]
    assert "_shtab_cube_tui" in subprocess.check_output(new_shell, env=environment, text=True)
