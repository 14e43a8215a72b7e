"""Measure the listing of one large JSON Lines file, in each format that has such files apart from chat logs."""

import json
import os
import shutil
import sys
from collections.abc import Callable
from typing import Any

from benchmark_logs import JSON_LOOP, Logs, chat_line, peak_of_children, until_listed, watching_folder_of
from measuring import report, seconds
from terminal import CUBE_TUI

Messages = list[dict[str, Any]]
# Each line has these placeholders filled in.
_NUMBER = "<number>"
_TRACE = "<trace>"
_VARIANTS = 50
_START = 1_700_000_000 * 10**9


def tau_record(messages: Messages) -> dict[str, Any]:
    task = {"user_id": "u", "instruction": "do it", "actions": [{"name": "tool_1", "kwargs": {"a": 1}}], "outputs": []}
    info = {"task": task, "source": "user", "user_cost": 0.01, "reward_info": {"reward": 1.0, "info": {"r_actions": 1}}}
    return {"task_id": _NUMBER, "trial": 0, "reward": 1.0, "traj": messages, "info": info}


def verifiers_record(messages: Messages) -> dict[str, Any]:
    figures = {"reward": 0.5, "generation_ms": 4, "scoring_ms": 1, "total_ms": 9, "right": 1.0, "tidy": 0.2}
    return {"example_id": _NUMBER, "prompt": messages[:2], "completion": messages[2:], "task": "default", **figures}


def _pairs(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    def typed(value: Any) -> dict[str, str]:
        kind = "intValue" if isinstance(value, int) else "stringValue"
        return {kind: value if isinstance(value, str) else json.dumps(value)}

    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def _span(number: int, start: int, end: int, attributes: dict[str, Any]) -> dict[str, Any]:
    return {
        "traceId": _TRACE,
        "spanId": f"5ba7{number:012x}",
        "parentSpanId": f"5ba7{0:012x}" if number else "",
        "name": attributes["operation.name"],
        "kind": 1,
        "startTimeUnixNano": str(_START + start * 10**9),
        "endTimeUnixNano": str(_START + end * 10**9),
        "attributes": _pairs({f"gen_ai.{name}": value for name, value in attributes.items()}),
        "status": {},
    }


def otlp_record(messages: Messages) -> dict[str, Any]:
    """Return a trace of an agent, its three requests, which each repeat the conversation, and their three calls."""
    spans = []
    prompt = [{"role": "user", "parts": [{"type": "text", "content": messages[1]["content"]}]}]
    for turn in range(1, 4):
        reply, result = messages[2 * turn : 2 * turn + 2]
        call = {"id": result["tool_call_id"], **reply["tool_calls"][0]["function"]}
        parts = [{"type": "text", "content": reply["content"]}, {"type": "tool_call", **call}]
        output = [{"role": "assistant", "parts": parts}]
        request = {"operation.name": "chat", "request.model": "m", "usage.input_tokens": 900, "usage.output_tokens": 40}
        spans.append(
            _span(turn, 2 * turn, 2 * turn + 1, request | {"input.messages": prompt, "output.messages": output})
        )
        run = {"operation.name": "execute_tool", "tool.name": call["name"], "tool.call.id": call["id"]}
        run |= {"tool.call.arguments": call["arguments"], "tool.call.result": result["content"]}
        spans.append(_span(3 + turn, 2 * turn + 1, 2 * turn + 2, run))
        answer = {"type": "tool_call_response", "id": call["id"], "response": result["content"]}
        prompt = [*prompt, *output, {"role": "tool", "parts": [answer]}]
    spans.append(_span(0, 0, 9, {"operation.name": "invoke_agent", "agent.name": "clerk"}))
    resource = {"attributes": _pairs({"service.name": "shop"})}
    return {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}


RECORDS = {"tau-bench": tau_record, "verifiers": verifiers_record, "OTLP": otlp_record}


def write_log(path: str, record: Callable[[Messages], dict[str, Any]], episodes: int) -> None:
    variants = [json.dumps(record(json.loads(chat_line(number))["messages"])) + "\n" for number in range(_VARIANTS)]
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w", encoding="ascii") as file:
        for number in range(episodes):
            line = variants[number % _VARIANTS]
            file.write(line.replace(f'"{_NUMBER}"', str(number)).replace(_TRACE, f"7ace{number:028x}"))


class Formats(Logs):
    def formats_listed(self) -> None:
        for name, record in RECORDS.items():
            path = os.path.join(self.scratch, f"{name}-{self.lines}", "log.jsonl")
            try:
                write_log(path, record, self.lines)
                self._format_listed(name, path)
            finally:
                shutil.rmtree(os.path.dirname(path), ignore_errors=True)

    def _format_listed(self, name: str, path: str) -> None:
        what = f"{self.lines:,} episodes in {os.path.getsize(path) / 1e6:,.0f} MB of {name}"
        loop = seconds(sys.executable, "-c", JSON_LOOP, path)
        self.delete_index()
        with peak_of_children() as headless:
            listed = seconds(CUBE_TUI, "status", "--json", path)
        loop = (loop + seconds(sys.executable, "-c", JSON_LOOP, path)) / 2
        measured = f"{listed:.1f} s against {loop:.1f} s: {listed / loop:.2f}x"
        report(f"Cold `status`, {what}", "≤ a `json.loads` loop", measured, listed <= loop)
        self.delete_index()
        with peak_of_children() as watched, watching_folder_of(path) as client:
            assert until_listed(client, self.lines).rows[0].format == name.lower()
        measured = f"at most {headless[0]:.0f} MB in `status`, and {watched[0]:.0f} MB in the dashboard's service"
        report(f"Memory, {what}", "< 500 MB", measured, max(*headless, *watched) < 500)
