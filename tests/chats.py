"""One small conversation, in each dialect."""

import json


def openai(question="Where is order 7?", answer="It has shipped."):
    call = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": question},
        {"role": "assistant", "content": None, "reasoning_content": "Look it up.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "shipped é"},
        {"role": "assistant", "content": answer},
    ]


def responses(question="Where is order 7?", answer="It has shipped."):
    return [
        {"role": "developer", "content": "Be brief."},
        {"type": "message", "role": "user", "content": [{"type": "input_text", "text": question}]},
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Look it up."}]},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "find", "arguments": '{"order": 7}'},
        {"type": "function_call_output", "id": "other", "call_id": "c", "output": "shipped é"},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]},
    ]


def anthropic(question="Where is order 7?", answer="It has shipped."):
    call = {"type": "tool_use", "id": "c", "name": "find", "input": {"order": 7}}
    result = {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "shipped é"}]}
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": question},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Look it up.", "signature": "s"}, call]},
        {"role": "user", "content": [result]},
        {"role": "assistant", "content": [{"type": "text", "text": answer}]},
    ]


DIALECTS = {"openai": openai, "responses": responses, "anthropic": anthropic}


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def episode(number, reward=1.0, **more):
    return {"task_id": f"t{number}", "model": "m", "messages": openai(f"Order {number}?"), "reward": reward, **more}


def report(dialect=anthropic):
    """A harness's own, which the layout in `stored/v1` reads."""
    results = [
        {"case": {"name": name, "topic": "orders"}, "trace": {"turns": dialect(), "in": 10, "out": 2}, "marks": marks}
        for name, marks in (("a", {"got": 4, "of": 4}), ("b", {"got": 1, "of": 4}), ("c", None))
    ]
    return {"outcomes": results, "setup": {"llm": "m"}}
