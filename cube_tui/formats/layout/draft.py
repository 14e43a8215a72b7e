"""Guesses a layout from a file's first records."""

import json
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

from cube_tui.formats.chat.messages import is_message, is_reply, tokens_in
from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.io.decoding import Corrupt, stem
from cube_tui.formats.io.layout import ROOT
from cube_tui.formats.io.records import KEY
from cube_tui.formats.io.shape import SAMPLE_SIZE, Shape, shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mappings
from cube_tui.formats.layout.reader import records_in, value_at, verdict_in
from cube_tui.model.episode import finite

_LEVELS = 5
_MOST_KEYS = 200  # of one object
_MOST_METADATA = 8
_SHORT = 80
_SCALES = (5, 10, 100)
_PLAIN = re.compile(r"[A-Za-z_$][\w.$-]*")
_UNUSABLE_KEY = re.compile(r"^$|[\[\]*]|^[\s.]|^\$(?!key$)|[\s.]$|\.\.")
Columns = dict[str, list[Any]]  # by path, the values that are not null


def _is_name(value: Any) -> bool:
    return (isinstance(value, str) and len(value) <= _SHORT and "\n" not in value) or type(value) is int


def _is_number(value: Any) -> bool:
    return finite(value) is not None


def _is_reward(value: Any) -> bool:
    return isinstance(verdict_in(value), int | float)


def _is_verdict(value: Any) -> bool:
    return isinstance(verdict_in(value), bool)


_VERDICTS = r"(is_?)?(resolved|passed|solved|correct) pass|verdict"
_SUCCESS = r"(is_?)?success(ful)?"  # may only say that nothing crashed


# For each field: what its values are, and how its path may end, the likeliest first.
_GUESSES: dict[str, tuple[Callable[[Any], bool], str]] = {
    "task": (_is_name, r"(task|instance|problem|example|case|sample|question)[._]?(id|name) task|case|problem id name"),
    "trial": (lambda value: type(value) is int, r"trial|epoch attempt|repeat|rollout(_index)?"),
    "model": (lambda value: isinstance(value, str), r"model model[._]?(name|id) llm"),
    "agent": (lambda value: isinstance(value, str), r"agent agent[._]?name scaffold"),
    "reward": (_is_reward, rf"reward score {_VERDICTS} {_SUCCESS} points|grade"),
    "reward_max": (_is_number, r"max[._]?(score|reward|points)|(score|reward|points)[._]?(max|possible) max|out_of"),
    "cost": (_is_number, r"(total_)?cost(_usd)?"),
    "seconds": (_is_number, r"seconds|(duration|elapsed|time|latency)_s(ec|econds)?"),
    "error": (lambda value: isinstance(value, str | dict), r"error exception"),
}


def draft_layout(source: Source) -> str:
    """As YAML."""
    shape = shape_of(source)
    if shape is None:
        raise Corrupt("holds no JSON objects, so a layout cannot read it")
    under, records = _episodes_in(shape)
    columns = _columns(records)
    of_root = {ROOT + path: values for path, values in _columns([shape.root]).items()} if under else {}
    fields: dict[str, Any] = {"episodes": under, "messages": _message_paths(columns)}
    for name, (fits, endings) in _GUESSES.items():
        shared = _best(of_root, fits, endings) if name in ("model", "agent") else ""
        fields[name] = _best(columns, fits, endings) or shared
    fields["task"] = fields["task"] or (KEY if KEY in columns else "")
    fields["reward_max"] = fields["reward"] and fields["reward_max"]
    score = fields["reward"]
    if verdict := _overruling(score, fields["reward_max"], columns, records):
        fields["reward"], fields["reward_max"] = verdict, ""
    fields["tokens"] = _token_paths(columns)
    if not (fields["messages"] or fields["reward"]):
        raise Corrupt(
            f"has neither chat messages nor a reward that could be found among {', '.join(list(columns)[:12])}"
        )
    taken = {path for paths in fields.values() for path in (paths if isinstance(paths, list) else [paths])}
    named = {"metadata": _metadata(columns, taken, len(records)), "metrics": {}}
    if verdict:
        named["metrics"][score.rpartition(".")[2]] = score
    return _as_yaml(source.path, fields, named, columns)


def _highest(values: list[Any]) -> float:
    return max(finite(value) or 0 for value in values)


def _overruling(reward: str, most: str, columns: Columns, records: list[dict[str, Any]]) -> str:
    """The path of the harness's own pass or fail, if going by the number would tell another story."""
    verdict = _best(columns, _is_verdict, _VERDICTS)
    path = verdict or _best(columns, _is_verdict, _SUCCESS)
    if not (reward and path) or path == reward:
        return ""
    for record in records:
        passed, number = verdict_in(value_at(record, path)), finite(value_at(record, reward))
        full = finite(value_at(record, most)) if most else 1
        is_telling = passed is False or (passed is True and verdict)
        if is_telling and number is not None and full and passed != (number >= full):
            return path
    return verdict if not most and _highest(columns[reward]) > 1 else ""


def _paths(value: dict[str, Any], prefix: str = "", levels: int = _LEVELS) -> Iterator[tuple[str, Any]]:
    for key, inner in list(value.items())[:_MOST_KEYS]:
        if inner is not None and not _UNUSABLE_KEY.search(key):
            yield prefix + key, inner
            if isinstance(inner, dict) and levels:
                yield from _paths(inner, f"{prefix}{key}.", levels - 1)


def _columns(records: list[dict[str, Any]]) -> Columns:
    columns: Columns = {}
    for record in records:
        for path, value in _paths(record):
            columns.setdefault(path, []).append(value)
    return columns


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and 2 * sum(map(is_message, value)) > len(value)


def _holds_records(value: Any) -> bool:
    """A mapping does if its values are objects that are alike."""
    if not isinstance(value, dict):
        return bool(mappings(value)) and not _are_messages(value)
    inner = list(value.values())[:SAMPLE_SIZE]
    return len(mappings(inner)) == len(inner) > 1 and all(one.keys() & inner[0].keys() for one in inner)


def _episodes_in(shape: Shape) -> tuple[str, list[dict[str, Any]]]:
    """The list whose items have conversations; failing that the object's own, or the longest with verdicts."""
    ranked = [((bool(_message_paths(_columns(shape.records))), False, 0, 1), "", shape.records)]
    for path, value in _paths(shape.root):
        if _holds_records(value):
            columns = _columns(records := records_in(value))
            grades = _best(columns, *_GUESSES["reward"]), _best(columns, _is_verdict, f"{_VERDICTS} {_SUCCESS}")
            rank = bool(_message_paths(columns)), True, sum(map(bool, grades)), len(value)
            ranked += [(rank, path, records)] if rank[0] or rank[2] else []
    return max(ranked, key=lambda one: one[0])[1:]


def _message_paths(columns: Columns) -> list[str]:
    """The longest conversation. If it starts with a reply, its prompt lies elsewhere."""
    lists = {
        path: max(found, key=len) for path, values in columns.items() if (found := list(filter(_are_messages, values)))
    }
    if not lists:
        return []
    best = max(lists, key=lambda path: (any(map(is_reply, lists[path])), len(lists[path])))
    prompts = [path for path in lists if not any(map(is_reply, lists[path]))]
    return [*prompts[:1], best] if is_reply(lists[best][0]) else [best]


def _best(columns: Columns, fits: Callable[[Any], bool], endings: str) -> str:
    for ending in endings.split():
        pattern = re.compile(rf"(^|\.)({ending})$", re.IGNORECASE)
        if found := [path for path, values in columns.items() if pattern.search(path) and all(map(fits, values))]:
            return min(found, key=lambda path: path.count("."))
    return ""


def _token_paths(columns: Columns) -> list[str]:
    if total := _best(columns, _is_number, r"total_tokens|tokens"):
        return [total]
    if usage := _best(columns, lambda value: tokens_in(value) is not None, "usage"):
        return [usage]
    halves = [
        _best(columns, _is_number, rf"(total_)?({side})_tokens") for side in ("input|prompt", "output|completion")
    ]
    return halves if all(halves) else []


def _metadata(columns: Columns, taken: set[str], records: int) -> dict[str, str]:
    """Short texts that some episodes share, and so can group them."""
    found: dict[str, str] = {}
    for path, values in columns.items():
        name = path.rpartition(".")[2]
        is_label = all(isinstance(value, str) and value and _is_name(value) for value in values)
        is_shared = is_label and len(values) == records and (len(set(values)) < records or records < 4)
        if is_shared and path not in taken and path.count(".") < 2 and shown_settings({path: 0}):
            found.setdefault(name, path)
    return dict(list(found.items())[:_MOST_METADATA])


def _scalar(text: str) -> str:
    is_plain = _PLAIN.fullmatch(text) and text.lower() not in ("null", "true", "false", "yes", "no", "on", "off")
    return text if is_plain else json.dumps(text)


def _as_yaml(path: str, fields: dict[str, Any], named: dict[str, dict[str, str]], columns: Columns) -> str:
    name = re.sub(r"[\[\]*?]", "?", os.path.basename(path))
    pattern = re.sub(r"\d[\d_:T-]*\d|\d", "*", name)  # dates and counts differ from one run to the next
    lines = ["version: 1", f"name: {_scalar(re.split(r'[^A-Za-z]+', stem(path))[0] or 'my-harness')}"]
    lines.append(f"files: {json.dumps(name if pattern.startswith('*.') else pattern)}")
    for field, paths in fields.items():
        paths = [paths] if isinstance(paths, str) and paths else paths
        if paths:
            listed = ", ".join(map(_scalar, paths))
            lines.append(f"{field}: {f'[{listed}]' if paths[1:] else listed}")
        elif field in ("task", "model", "messages", "reward"):
            lines.append(f"# {field}: none was found")
        if field == "reward" and paths:
            lines[-1] += "  # 1 or more is a pass"
            if not fields["reward_max"] and (highest := _highest(columns[paths[0]])) > 1:
                scale = next((top for top in _SCALES if highest <= top), highest)
                lines.append(f"reward_max: {scale}  # a guess at full marks: the first episodes go up to {highest:g}")
    for section, names in named.items():
        if names:
            lines += [f"{section}:", *(f"  {_scalar(key)}: {_scalar(where)}" for key, where in names.items())]
    return "\n".join(lines) + "\n"
