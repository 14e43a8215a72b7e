"""The builder that every chat dialect shares."""

from cube_tui.formats.chat.steps import Chat, ToolCall


def results(chat):
    return [(step.tool, step.result) for step in chat.steps]


def test_roles_kinds_and_turns():
    chat = Chat([])
    chat.message("system", "Rules.")
    chat.turn("Looking.", [ToolCall("1", "ls"), ToolCall("2", "pwd", "raw text")], reasoning="Hmm.", tokens=9)
    chat.message("user", "Hurry.")
    chat.turn("Done.")
    assert [(step.role, step.kind, step.turn, step.tokens) for step in chat.steps] == [
        ("system", "start", 0, None),
        ("agent", "call", 1, 9),
        ("agent", "call", 1, None),
        ("user", "message", 1, None),
        ("agent", "message", 2, None),
    ]
    assert (chat.steps[2].args, chat.answer) == ({"arguments": "raw text"}, "Done.")


def test_results_pair_in_order_where_ids_repeat():
    chat = Chat([])
    chat.turn("", [ToolCall("x", "a"), ToolCall("x", "b")])
    chat.turn("", [ToolCall("x", "c")])
    for text in "123":
        chat.result("x", text)
    assert results(chat) == [("a", "1"), ("b", "2"), ("c", "3")]


def test_a_call_that_was_passed_over_takes_no_later_result():
    chat = Chat([])
    chat.turn("", [ToolCall("x", "a")])
    chat.message("user", "Stop.")
    chat.turn("", [ToolCall("x", "b")])
    chat.result("x", "1")
    assert results(chat) == [("a", None), ("user", "Stop."), ("b", "1")]


def test_no_result_is_lost():
    chat = Chat([])
    chat.turn("", [ToolCall("x", "a")])
    for call_id, text in (("x", "1"), ("x", "2"), ("unknown", "3")):
        chat.result(call_id, text)
    assert results(chat) == [("a", "1\n2"), ("tool", "3")]


def test_a_sub_agent_has_its_own_ids_and_answer_on_the_same_timeline():
    chat = Chat([])
    chat.turn("Delegating.", [ToolCall("x", "helper")])
    helper = chat.sub_agent("helper")
    helper.turn("Reading.", [ToolCall("x", "read")])
    helper.result("x", "inner")
    chat.result("x", "outer")
    assert [(step.sub_agent, step.turn, step.result) for step in chat.steps] == [
        ("", 1, "outer"),
        ("helper", 2, "inner"),
    ]
    assert chat.answer == "Delegating."
