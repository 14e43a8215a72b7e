"""A screen says nothing that does not hold for what it shows."""

import json
import os

import recordings as make
from recordings import write


def looping_chat():
    messages = [{"role": "user", "content": "Find it."}]
    for number in range(3):
        call = {"id": f"c{number}", "type": "function", "function": {"name": "look", "arguments": "{}"}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": "nothing"})
    return json.dumps({"messages": messages})


def test_episodes_that_nothing_graded_are_not_said_to_fail(dashboard):
    write("a/chat.json", looping_chat())
    write("b/other.json", looping_chat().replace("Find it", "Seek it"))
    for path in ("a/chat.json", "b/other.json"):
        os.utime(path, (1e9, 1e9))  # The overview looks for loops only in files that have been quiet.
    with dashboard("watch", "a", "b") as app:
        app.sees("repeats a call in a loop", "What is odd")
        assert "Why it fails" not in app.text
        app.press("2", "=", "run", "enter")
        app.sees("Episodes by", "▾")
        app.until(lambda: any("▾" in line and "unscored" in line for line in app.text.splitlines()))


def test_a_leaderboard_of_one_run_does_not_explain_a_column_that_it_lacks(dashboard):
    make.harness_episode("exp", "a")
    with dashboard("watch", "exp") as app:
        app.sees("1 passed")
        app.press("3")
        app.sees("It takes two runs", "over 1 task")
        assert "BEHIND" not in app.text


def test_an_episode_that_has_yet_to_start_is_not_said_to_be_loading(dashboard, cube):
    with dashboard("run", cube()) as app:
        app.sees("passed 3/3", "r run")
        cube("wait_for('go')")
        app.press(":step_task", "enter")
        app.sees("This episode has not started yet.")
        write("go", "")
        app.sees("the agent is about to send")
        app.press("c")
        app.sees("Passed")
