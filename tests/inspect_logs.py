"""Builds Inspect AI logs, in the shape that inspect-ai 0.3 writes."""

import io
import json

from cube_tui.zstd import zipfile_module
from recordings import write

_SUMMARISED = ("started_at", "completed_at", "id", "epoch", "uuid", "scores", "metadata", "model_usage")


def sample(name, value="C", *, uuid=None, epoch=1, **fields):
    scores = {} if value is None else {"judge": {"value": value}}
    return {"id": name, "epoch": epoch, "uuid": uuid or f"uuid-{name}-{epoch}", "scores": scores, **fields}


def crashed(name, message="RuntimeError('died')", traceback="", value=None, **fields):
    return sample(name, value, error={"message": message, "traceback": traceback}, **fields)


def result(value, scorer="judge", score=None, metric="accuracy", reducer=None, **params):
    metrics = {metric: {"name": metric, "value": value, "params": params}}
    return {"name": score or scorer, "scorer": scorer, "reducer": reducer, "metrics": metrics}


def log(path, samples, status="success", *, results=(), minute=0, plan=(), planned=None, invalidated=False, **about):
    """An `.eval` or a `.json`, by its name. `about` goes into the header's `eval`."""
    ids = list(planned or dict.fromkeys(one.get("id") for one in samples))
    about = {
        "created": f"2026-03-01T10:{minute:02}:00+00:00",
        "task": "shop",
        "task_id": "T1",
        "model": "acme/m1",
        "dataset": {"sample_ids": ids},
        "config": {"epochs": max((one["epoch"] for one in samples), default=1)},
        **about,
    }
    stats = about.pop("stats", {})
    start = {"version": 2, "eval": about, "plan": {"steps": list(plan)}}
    header = {**start, "status": status, "stats": stats, "invalidated": invalidated}
    if results:
        header["results"] = {"total_samples": len(ids) * about["config"]["epochs"], "scores": list(results)}
    if path.endswith(".json"):
        return write(path, json.dumps({**header, "samples": samples}, indent=2))
    summaries = [
        {key: one[key] for key in _SUMMARISED if key in one}
        | {"error": one.get("error", {}).get("message"), "retries": len(one.get("error_retries", ()))}
        | {"limit": one.get("limit", {}).get("type")}
        for one in samples
    ]
    members = {
        "_journal/start.json": start,
        **{f"samples/{one['id']}_epoch_{one['epoch']}.json": one for one in samples},
    }
    if status == "started":
        members["_journal/summaries/1.json"] = summaries
    else:
        members |= {"summaries.json": summaries, "header.json": header}
    zipfile, buffer = zipfile_module(), io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_ZSTANDARD) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return write(path, buffer.getvalue())


def said(role, text, **fields):
    return {"role": role, "content": text, **fields}


def asks(tool, call_id="c", *, text="", id=None, **arguments):
    return said("assistant", text, id=id, tool_calls=[{"id": call_id, "function": tool, "arguments": arguments}])


def answers(text, call_id="c", **fields):
    return said("tool", text, tool_call_id=call_id, **fields)


def model_event(reply, given=(), **fields):
    return {"event": "model", "input": list(given), "output": {"choices": [{"message": reply}]}, **fields}


def tool_event(tool, result="", call_id="c", **fields):
    return {"event": "tool", "id": call_id, "function": tool, "result": result, **fields}


def span(name, kind, parent=None):
    return {"event": "span_begin", "id": name, "name": name, "type": kind, "parent_id": parent}
