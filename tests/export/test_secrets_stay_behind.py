"""Every command whose output may be passed on, on recordings that are full of secrets."""

import json
from pathlib import Path

import pytest

from cube_tui import api

MARK = "QzxWv"  # Every secret holds these letters, and nothing else does.
KEY = "sk-" + f"proj-{MARK}-" + f"{MARK}9" * 6
IN_ENVIRONMENT = f"{MARK}-horse-4242-staple"
ERRORS = [
    f"AuthenticationError: bad key {KEY}",
    f"{'x ' * 185}postgres://me:{MARK * 12}@db",  # The reason is cut in the middle of the password.
    f"{'y ' * 50}postgres://me:{MARK * 12}@db",  # And here the cause is.
    f"Cookie: a=b; c={MARK}_[*]",
    f"refused {IN_ENVIRONMENT}",
    f"{'z ' * 193}{IN_ENVIRONMENT}",
]
COMMANDS = [
    ["score", "b"],
    ["score", "b", "--detail", "--by", "azure_key", "--by", "cause", "--column", "azure_key"],
    ["score", "b", "--json", "--detail", "--by", "azure_key", "--by", "cause"],
    ["score", "b", "--csv", "-"],
    ["score", "b", "--junit", "-"],
    ["compare", "a", "b", "--by", "azure_key"],
    ["compare", "a", "b", "--markdown", "--by", "azure_key"],
    ["compare", "a", "b", "--json", "--by", "azure_key"],
    ["compare", "a", "b", "--across", "azure_key"],
    ["report", "a", "b", "--by", "azure_key", "--output", "-"],
    ["status", "b", "--json"],
    ["tools", "b"],
    ["agree", "b", "--json"],
    ["draft", "b", "--episode", "t7"],
    ["show", "b", "--episode", "t0", "--markdown"],
]


@pytest.fixture(autouse=True)
def runs(monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", IN_ENVIRONMENT)
    arguments = json.dumps({"user": "me", "password": MARK * 2})
    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": arguments}} for name in ("login", KEY)
    ]
    for side, errors in (("a", []), ("b", ERRORS)):
        records = [
            {
                "task_id": f"t{number}",
                "model": f"https://me:{MARK}@llm/v1",
                "azure_key": f"{MARK}{side}{MARK}",
                "sort_key": "created_at",
                "messages": [
                    {"role": "user", "content": "go"},
                    {"role": "assistant", "tool_calls": calls[: 1 if number == 7 else 2]},
                ],
                **({"error": errors[number]} if number < len(errors) else {"reward": 1}),
            }
            for number in range(9)
        ]
        Path(side).mkdir()
        Path(side, "r.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_no_secret_is_printed_unless_that_is_asked_for(cli, command):
    if command[0] == "agree":
        cli("tag", "b", "--episode", "t8", "--verdict", "fail", "--note", f"it used {KEY}")
    done = cli(*command)
    assert [line for line in (done.stdout + done.stderr).splitlines() if MARK in line] == []
    assert MARK in cli(*command, "--no-redact").stdout


def test_a_complaint_is_redacted(cli):
    Path("judge.py").write_text(f"def score(episode): raise ValueError('bad key {KEY}')\n")
    done = cli("score", "a", "--scorer", "judge.py:score", code=2)
    assert "bad key [redacted]" in done.stderr and MARK not in done.stdout + done.stderr


def test_what_is_needed_to_read_a_result_stays(cli):
    first = cli("score", "b", "--json").json["runs"][0]
    assert (first["id"], first["reason"]) == ("t0", "AuthenticationError: bad key [redacted]")
    assert first["metadata"] == {"azure_key": "[redacted]", "sort_key": "created_at"}


def test_a_draft_without_a_secret_still_passes_its_episode(cli):
    cli("draft", "b", "--episode", "t7", "--output", "rubric.yaml")
    assert "password of login" in Path("rubric.yaml").read_text()
    [run] = cli("score", "b", "--where", "task=t7", "--rubric", "rubric.yaml", "--json").json["runs"]
    assert run["coverage"] == 1


def test_the_users_own_view_is_whole(cli):
    assert KEY in cli("show", "b", "--episode", "t0").stdout
    assert KEY in cli("grep", KEY, "b", "--json").stdout
    assert KEY in api.table("b")[0]["reason"]
