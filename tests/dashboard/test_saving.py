"""What the dashboard's exports replace, and what they leave out."""

import json
from pathlib import Path

import pytest

KEY = "sk-" + "Zx9Q" * 8


def export_csv(app, name):
    app.press(":export", "enter")
    app.sees("Export 1 episode")
    app.press("c")
    app.sees("save as")
    app.press("ctrl+u", name, "enter")


@pytest.fixture(autouse=True)
def run():
    talk = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "a"}]
    record = {"task_id": "t0", "messages": talk, "error": f"bad key {KEY}"}
    Path("runs").mkdir()
    Path("runs/r.jsonl").write_text(json.dumps(record) + "\n")


def test_an_export_replaces_only_an_earlier_one_and_holds_no_secret(cli, dashboard):
    Path("labels.csv").write_text("id,mine\n")
    cli("score", "runs", "--csv", "out.csv", "--no-redact")
    with dashboard("watch", "runs") as app:
        app.sees("t0", "bad key sk-Zx9Q")
        export_csv(app, "labels.csv")
        app.sees("labels.csv exists and is not cube-tui's own CSV export")
        app.press("ctrl+u", "out.csv", "enter")
        app.sees("Saved out.csv")
    assert Path("labels.csv").read_text() == "id,mine\n"
    assert "bad key [redacted]" in Path("out.csv").read_text() and KEY not in Path("out.csv").read_text()


def test_no_redact_keeps_the_secrets_in_an_export(dashboard):
    with dashboard("watch", "runs", "--no-redact") as app:
        app.sees("t0")
        export_csv(app, "out.csv")
        app.sees("Saved out.csv")
    assert KEY in Path("out.csv").read_text()
