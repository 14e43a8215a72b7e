"""Files in the shapes that the coding agents and SWE-bench's harness write."""

import json
from pathlib import Path

from record_checks import command
from recordings import write

A, B, C = "acme__anvil-1", "acme__anvil-2", "acme__anvil-3"
MODEL = "lab/model-4.1"
SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"
USAGE = {"prompt_tokens": 90, "completion_tokens": 10}


def score(*arguments, code=0):
    return command("score", "--json", "--detail", *arguments, codes=(code,))


def patch(line="fixed", name="anvil.py"):
    return f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-broken\n+{line}\n"


def tool_call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def mini(instance=A, commands=("ls", "!pytest"), submission=None, status="Submitted", model=MODEL, **info):
    """Version 2. A command that starts with ! exits with 1."""
    submission = patch() if submission is None else submission
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Fix the anvil. é"}]
    for number, line in enumerate([*commands, *[SUBMIT] * (status == "Submitted")]):
        time, arguments = 1000.0 + 10 * number, {"command": line.lstrip("!")}
        extra = {"actions": [arguments], "response": {"usage": USAGE}, "cost": 0.25, "timestamp": time}
        calls = [tool_call("call", "bash", arguments)]
        messages.append({"role": "assistant", "content": f"Step {number}", "tool_calls": calls, "extra": extra})
        if line != SUBMIT:
            extra = {"returncode": int(line.startswith("!")), "timestamp": time + 2, "exception_info": ""}
            messages.append({"role": "tool", "tool_call_id": "call", "content": f"out {number}", "extra": extra})
    if status:
        messages.append({"role": "exit", "content": submission, "extra": {"exit_status": status}})
    info = {
        "model_stats": {"instance_cost": 0.75, "api_calls": len(commands) + 1},
        "config": {"agent": {"step_limit": 9}, "model": {"model_name": model, "model_kwargs": {"api_key": "hush"}}},
        "mini_version": "2.4.6",
        "exit_status": status,
        "submission": submission if status == "Submitted" else "",
        **info,
    }
    return {"info": info, "messages": messages, "trajectory_format": "mini-swe-agent-1.1", "instance_id": instance}


def mini_run(folder, instances=(A, B), **options):
    return [write(Path(folder, one, f"{one}.traj.json"), mini(one, **options)) for one in instances]


def swe_agent(actions=("open anvil.py", "submit"), status="submitted", submission=None, calls=None):
    """`calls` gives the function that was called, by action."""
    submission = patch() if submission is None else submission
    steps, history = [], [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Fix the anvil."}]
    for number, action in enumerate(actions):
        seen, said = (
            submission if action == "submit" else f"out {number}",
            {"action": action, "thought": f"Step {number}"},
        )
        steps.append({**said, "observation": seen, "response": said["thought"], "execution_time": 0.5})
        if calls is None or action in calls:
            made = [tool_call("call", *calls[action])] if calls else None
            history += [
                {"role": "assistant", "content": "", **said, "tool_calls": made},
                {"role": "user", "content": seen},
            ]
    stats = {"instance_cost": 0.5, "tokens_sent": 900, "tokens_received": 100, "api_calls": len(actions)}
    return {
        "trajectory": steps,
        "history": history,
        "info": {"exit_status": status, "submission": submission, "model_stats": stats},
        "replay_config": json.dumps({"agent": {"model": {"name": MODEL, "temperature": 0.5}}}),
        "environment": "main",
    }


def report(resolved, still=("test_drop",), now=()):
    tests = {
        "FAIL_TO_PASS": {"success": ["test_lift"], "failure": [] if resolved else list(still)},
        "PASS_TO_PASS": {"success": ["test_weigh"], "failure": [] if resolved else list(now)},
    }
    return {"patch_exists": True, "patch_successfully_applied": True, "resolved": resolved, "tests_status": tests}


def summary(resolved=(A,), unresolved=(B,), empty=(), errors=(), total=None):
    submitted = sorted([*resolved, *unresolved, *empty, *errors])
    lists = {
        "submitted": submitted,
        "resolved": resolved,
        "unresolved": unresolved,
        "empty_patch": empty,
        "error": errors,
    }
    counts = {f"{name}_instances": len(ids) for name, ids in lists.items()}
    return {
        "total_instances": total or len(submitted),
        **counts,
        **{f"{name}_ids": list(ids) for name, ids in lists.items()},
    }


def harness(home, run_id, resolved=(A,), unresolved=(B,), model=MODEL, patches=None, **more):
    """What `run_evaluation` leaves in the folder that it ran in. Returns the summary and the folder of reports."""
    name = model.replace("/", "__")
    logs = Path(home, "logs/run_evaluation", run_id, name)
    for instance in (*resolved, *unresolved):
        write(logs / instance / "report.json", {instance: report(instance in resolved)})
        if patches:
            write(logs / instance / "patch.diff", patches)
    return write(Path(home, f"{name}.{run_id}.json"), summary(resolved, unresolved, **more)), logs


def events(*turns):
    """OpenHands up to 0.62. A turn is a response's calls, each a name, arguments and an exit code."""
    made = []

    def add(source, **fields):
        made.append(
            {"id": len(made), "timestamp": f"2025-01-01T00:00:{len(made):02}+00:00", "source": source, **fields}
        )

    add("agent", action="system", args={"content": "Be brief."})
    add("user", action="message", args={"content": "Fix the anvil. é"})
    add("user", action="recall", args={"query": "anvil"})
    for turn, calls in enumerate(turns or [[("execute_bash", {"command": "ls"}, 0)]], 1):
        message = {"tool_calls": [tool_call(f"call{number}", *call[:2]) for number, call in enumerate(calls)]}
        response = {"id": "same", "model": "model-4.1", "choices": [{"message": message}], "usage": USAGE}
        for number, (name, _, code) in enumerate(calls):
            metadata = {"function_name": name, "tool_call_id": f"call{number}", "model_response": response}
            spent = {"accumulated_cost": 0.25 * turn}
            add("agent", action="run", args={"thought": "Hm."}, tool_call_metadata=metadata, llm_metrics=spent)
            seen = {"content": f"out {turn}", "extras": {"metadata": {"exit_code": code}}}
            add("agent", observation="run", cause=len(made) - 1, tool_call_metadata=metadata, **seen)
    return made


def output_line(instance=A, **fields):
    return {
        "instance_id": instance,
        "test_result": {"git_patch": patch()},
        "metadata": {
            "agent_class": "CodeActAgent",
            "llm_config": {"model": MODEL, "api_key": "hush"},
            "max_iterations": 9,
        },
        "history": events(),
        "metrics": {"accumulated_cost": 0.5, "accumulated_token_usage": USAGE},
        "error": None,
        **fields,
    }


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def sdk_events():
    """OpenHands since version 1."""

    def event(kind, source, second, **fields):
        return {
            "kind": kind,
            "id": f"id{second}",
            "timestamp": f"2026-01-01T00:00:{second:02}",
            "source": source,
            **fields,
        }

    def action(second, call_id, command):
        call = {"id": call_id, "name": "terminal", "arguments": json.dumps({"command": command})}
        return event(
            "ActionEvent",
            "agent",
            second,
            tool_call=call,
            tool_call_id=call_id,
            llm_response_id="r",
            reasoning_content="Hm.",
        )

    text = [{"type": "text", "text": "words"}]
    return [
        event("MessageEvent", "user", 0, llm_message={"role": "user", "content": text}),
        action(1, "a", "ls"),
        action(2, "b", "make"),
        event("AgentErrorEvent", "agent", 3, tool_call_id="b", error="no"),
        event("ObservationEvent", "environment", 5, tool_call_id="a", observation={"content": text, "exit_code": 0}),
        event("MessageEvent", "agent", 6, llm_message={"role": "assistant", "content": text}),
    ]
