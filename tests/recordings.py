"""Builds small recordings in each format."""

import io
import json
import struct
import time
import zipfile
import zlib
from pathlib import Path

import msgspec

from cube_tui.zstd import compress

TRUTH = {
    "procedure": [
        {
            "block": "isolate",
            "ordered": True,
            "actions": [
                {"control": "inlet", "value": 0, "rationale": "stop the flow"},
                {"control": "pump", "value": 0},
            ],
        },
        {"block": "restore", "actions": [{"control": "spare", "value": 1}, {"control": "bypass", "value": 1}]},
    ],
    "optional_actions": [{"control": "lamp", "value": 1}],
    "forbidden_actions": [
        {"control": "relief", "value": 0, "severity": "dangerous", "rationale": "the tank can burst"},
        {"control": "alarm", "value": 0, "severity": "anti_procedure"},
    ],
}
FULL = ["inlet=0", "pump=0", "spare=1", "bypass=1"]


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def brief(found, *keys, under="runs"):
    """Those fields of each entry in a command's JSON."""
    return [tuple(entry[key] for key in keys) for entry in found[under]]


def procedure_records(
    calls=FULL,
    *,
    name="run",
    model="m1",
    scenario="leak",
    truth=TRUTH,
    checks=(True, True),
    reason="agent_done",
    result="ok",
):
    """A call is `control=value`, or a tool's name; `!` in front makes it fail."""
    about = {"id": scenario, "task_prompt": "Stop the leak.", "ground_truth": truth}
    records = [
        {
            "type": "meta",
            "run_id": name,
            "scenario": about,
            "adapter": {"model": model},
            "tool_surface": ["set_control", "look"],
        }
    ]
    for turn, call in enumerate(calls, 1):
        control, _, value = call.lstrip("!").partition("=")
        tool, args = ("set_control", {"control": control, "value": json.loads(value)}) if value else (control, {})
        records.append(
            {
                "type": "assistant",
                "step": turn,
                "text": f"thinking {turn}",
                "provider_raw": {"usage": {"input_tokens": 7, "output_tokens": 3}},
            }
        )
        records.append(
            {
                "type": "tool_call",
                "step": turn,
                "call_index": 0,
                "name": tool,
                "args": args,
                "result": "refused: E_BUSY" if call[0] == "!" else result,
                "is_error": call[0] == "!",
                "wall_ms": turn,
            }
        )
    if reason:
        states = [{"var": f"gauge{index}", "value": 0, "passed": passed} for index, passed in enumerate(checks)]
        records.append(
            {
                "type": "final",
                "reason": reason,
                "success_eval": {"final_state": states, "ecam_clear_of": None, "all_passed": all(checks)},
            }
        )
    return records


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def procedure(path, calls=FULL, **options):
    return write(path, lines(procedure_records(calls, **{"name": Path(path).stem, **options})))


def packed(record):
    return compress(msgspec.msgpack.encode(record))


def harness_event(folder, number, kind, output):
    return write(
        f"{folder}/events/{number:03}_{kind}.msgpack.zst",
        packed({"output": output, "start_time": 5.0, "end_time": 5.25}),
    )


def harness_call(folder, number, tool, arguments=None, contents=None):
    action, observation = (
        {"name": tool, "arguments": arguments or {}},
        {"contents": contents or [{"data": f"saw {number}"}]},
    )
    return harness_event(
        folder, number, "tool_call", {"parent_event_id": "reset", "action": action, "obs": observation}
    )


def harness_episode(root, task, status="COMPLETED", reward=1.0, calls=("click",), **fields):
    folder = Path(root) / "episodes" / f"{task}_ep0"
    write(folder / "episode_config.json", {"agent_config": {"_type": "agents.Scripted"}, "task_config": {}})
    reward = reward if status == "COMPLETED" else None
    write(
        folder / "status.json",
        {"status": status, "task_id": task, "episode_id": 0, "reward": reward, "started_at": time.time(), **fields},
    )
    for number, tool in enumerate(["_reset", *calls] if status != "QUEUED" else []):
        harness_call(folder, number, tool, {"n": number})
    return folder


def harness_driver(root, **fields):
    now = time.time()
    write(
        f"{root}/experiment_status.json",
        {
            "status": "RUNNING",
            "mode": "ray",
            "pid": 1,
            "host": "elsewhere",
            "started_at": now - 9,
            "last_heartbeat_at": now,
            **fields,
        },
    )


def inspect_sample(name, value="C", epoch=1, answer="done", **fields):
    messages = [
        {"role": "user", "content": "attachment://abc"},
        {
            "role": "assistant",
            "content": [{"type": "reasoning", "reasoning": "hmm"}],
            "tool_calls": [{"id": "c", "function": "find", "arguments": {"what": name}}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "found it"},
        {"role": "assistant", "content": answer},
    ]
    scores = {} if value is None else {"first": {"value": value}, "second": {"value": 0.25}}
    return {
        "id": name,
        "epoch": epoch,
        "messages": messages,
        "scores": scores,
        "attachments": {"abc": "Find it."},
        **fields,
    }


def inspect_log(samples, status="success"):
    return {"version": 2, "status": status, "eval": {"task": "search", "model": "m1"}, "samples": samples}


def inspect_eval(samples, status="success", zstd=False):
    header = inspect_log(None, status)
    members = {"_journal/start.json": {"eval": header["eval"]}}
    members |= {f"samples/{one['id']}_epoch_{one['epoch']}.json": one for one in samples}
    summaries = [{key: value for key, value in one.items() if key != "messages"} for one in samples]
    members |= (
        {"summaries.json": summaries, "header.json": header}
        if status != "started"
        else {"_journal/summaries/1.json": summaries}
    )
    members = {name: json.dumps(value).encode() for name, value in members.items()}
    if zstd:
        return _zstd_zip(members)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def _zstd_zip(members):
    """Method 93, two frames a member. zipfile cannot write it before Python 3.14."""
    body = directory = b""
    for name, data in members.items():
        compressed = compress(data[:9]) + compress(data[9:])
        fields = struct.pack(
            "<HHHHHIIIHH", 63, 0x800, 93, 0, 33, zlib.crc32(data), len(compressed), len(data), len(name.encode()), 0
        )
        directory += (
            b"PK\1\2" + struct.pack("<H", 63) + fields + struct.pack("<HHHII", 0, 0, 0, 0, len(body)) + name.encode()
        )
        body += b"PK\3\4" + fields + name.encode() + compressed
    return (
        body
        + directory
        + b"PK\5\6"
        + struct.pack("<HHHHIIH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    )


def atif(*turns, answer="done", **fields):
    """A turn is a list of (tool, arguments)."""
    steps = [{"step_id": 1, "source": "user", "message": "Go."}]
    for turn in turns:
        calls = [
            {"tool_call_id": f"c{n}", "function_name": tool, "arguments": args} for n, (tool, args) in enumerate(turn)
        ]
        results = [{"source_call_id": call["tool_call_id"], "content": "fine"} for call in calls]
        steps.append(
            {
                "step_id": len(steps) + 1,
                "source": "agent",
                "message": "",
                "tool_calls": calls,
                "observation": {"results": results},
            }
        )
    steps.append({"step_id": len(steps) + 1, "source": "agent", "message": answer})
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "bot", "model_name": "m1"}, "steps": steps, **fields}


def harbor_trial(job, task, reward=1.0, trajectory=None, finished=True, **fields):
    folder = Path(job) / f"{task}__x1"
    write(folder / "config.json", {"trial_name": folder.name, "task": {"path": f"tasks/{task}"}})
    if trajectory:
        write(folder / "agent" / "trajectory.json", trajectory)
    if finished:
        verdict = None if reward is None else {"rewards": {"reward": reward}}
        write(
            folder / "result.json", {"trial_name": folder.name, "task_name": task, "verifier_result": verdict, **fields}
        )
    return folder


def capability_row(case, status="passed", calls=(), final="{}", mode="provider", **trace):
    """A call is (round, tool, arguments, error code or None)."""
    made = [
        {"round": turn, "id": str(n), "name": tool, "arguments": args} for n, (turn, tool, args, _) in enumerate(calls)
    ]
    seen = [
        {"round": turn + 1, "call_id": str(n), "status": "error" if code else "success", "code": code}
        for n, (turn, _, _, code) in enumerate(calls)
    ]
    trace = {"calls": made, "observations": seen, "final_text": final, **trace}
    return {
        "test": f"t.py::test[{case}-{status}-{mode}]",
        "case": case,
        "mode": mode,
        "status": status,
        "model": "m1",
        "trace": trace,
    }


def capability_report(*rows):
    return {"generated_at": "2026-01-01T00:00:00", "exit_status": 0, "counts": {}, "results": list(rows)}


def loop_log(*iterations, ending="RunFinished  all met"):
    """An iteration is the list of its failing targets, out of `lint` and `docs`."""
    entries = [(0, "RunStarted  1 nodes")]
    for number, failing in enumerate(iterations, 1):
        entries.append((number, f"IterationStarted  iteration {number}"))
        for target in ("lint", "docs"):
            fails = f"GateEvaluated  {target}: 1 blocking check(s) failed: {target}-ok"
            entries.append(
                (number, fails if target in failing else f"GoalSatisfied  {target}: all 1 blocking checks passed")
            )
        entries.append((number, f"GateEvaluated  1 node(s) ran (0 failed); {2 - len(failing)}/2 target(s) satisfied."))
    entries += [(len(iterations), line) for line in ending.splitlines()]
    return "".join(
        f"2026-01-01T00:00:{second % 60:02}Z  it {number:3}  {rest}\n" for second, (number, rest) in enumerate(entries)
    )


JUNIT = """<?xml version="1.0" encoding="utf-8"?>
<testsuites><testsuite name="s">
<testcase classname="a" name="good" time="0.5"/>
<testcase classname="a" name="bad"><failure message="1 != 2">a.py:7: in bad</failure></testcase>
<testcase classname="a" name="broken"><error message="no fixture"/></testcase>
<testcase classname="a" name="off"><skipped message="not today"/></testcase>
<testcase classname="a" name="disabled" status="notrun"/>
<testcase time="0"/>
</testsuite></testsuites>
"""
