"""Values that a reader accepts, however deep, can be shown."""

import pytest

import recordings as make
from recordings import write
from terminal import CUBE_TUI, Terminal

DEPTH = 900


def deep(path, leaf, opening="[", closing="]"):
    """Two calls whose arguments and results differ only at the bottom."""
    records = make.procedure_records(["look", "look"], name=path[0], checks=[False])
    for number, call in enumerate(record for record in records if record["type"] == "tool_call"):
        call["args"], call["result"] = {"deep": f"@{number}"}, f"@{number}"
    text = make.lines(records)
    for number in (0, 1):
        text = text.replace(f'"@{number}"', f'{opening * DEPTH}"{leaf}{number}"{closing * DEPTH}')
    return write(path, text)


@pytest.mark.parametrize("brackets", [("[", "]"), ('{"k":', "}")])
def test_the_commands(cli, brackets):
    a, b = deep("a.jsonl", "left", *brackets), deep("b.jsonl", "right", *brackets)
    assert "arguments" in cli("show", a, "--step", "1").stdout
    assert "# Episode report: failed" in cli("show", a, "--markdown").stdout
    assert cli("diff", a, b).stdout.count("left0 → right0") == 2


def test_the_step_views_and_the_report(work):
    with Terminal([CUBE_TUI, "watch", deep("a.jsonl", "leaf")], size=(140, 40)) as terminal:
        terminal.wait_for("leak/a")
        terminal.type("enter")
        terminal.wait_for("Score so far")
        terminal.type("-", "g", "]", "]", "right")
        terminal.wait_for("leaf0 → leaf1")
        terminal.type("right", "right")
        terminal.wait_for("tool_call")
        terminal.type("w")
        terminal.wait_for("save as")
        terminal.type("enter")
        terminal.wait_for(lambda: list(work.glob("*.md")))
        terminal.type("q")
        assert terminal.wait_for_exit() == 0
