"""Guess a layout from a file's first records."""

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
_MAX_KEYS = 200  # This many keys of one object are looked at.
_MAX_METADATA = 8
_MAX_NAME_LENGTH = 80
_SCALES = (5, 10, 100)
_PLAIN_SCALAR = re.compile(r"[A-Za-z_$][\w.$-]*")
_UNUSABLE_KEY = re.compile(r"^$|[\[\]*]|^[\s.]|^\$(?!key$)|[\s.]$|\.\.")
ValuesByPath = dict[str, list[Any]]  # This has the values found at each path, except for nulls.


def _is_name(value: Any) -> bool:
    return (isinstance(value, str) and len(value) <= _MAX_NAME_LENGTH and "\n" not in value) or type(value) is int


def _is_number(value: Any) -> bool:
    return finite(value) is not None


def _is_reward(value: Any) -> bool:
    return isinstance(verdict_in(value), int | float)


def _is_verdict(value: Any) -> bool:
    return isinstance(verdict_in(value), bool)


_VERDICTS = r"(is_?)?(resolved|passed|solved|correct) pass|verdict"
_SUCCESS = r"(is_?)?success(ful)?"  # Such a field may only say that nothing crashed.


# Each field has a test of its values and the ways in which its path may end, the likeliest first.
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
    """Return the YAML of a layout that seems to fit the file."""
    shape = shape_of(source)
    if shape is None:
        raise Corrupt("holds no JSON objects, so a layout cannot read it")
    under, records = _episodes_in(shape)
    columns = _columns(records)
    root_columns = {ROOT + path: values for path, values in _columns([shape.root]).items()} if under else {}
    fields: dict[str, Any] = {"episodes": under, "messages": _message_paths(columns)}
    for name, (fits, endings) in _GUESSES.items():
        shared = _best_path(root_columns, fits, endings) if name in ("model", "agent") else ""
        fields[name] = _best_path(columns, fits, endings) or shared
    if not fields["task"] and KEY in columns:
        fields["task"] = KEY
    if not fields["reward"]:
        fields["reward_max"] = ""
    score = fields["reward"]
    if verdict := _overruling_verdict(score, fields["reward_max"], columns, records):
        fields["reward"] = verdict
        fields["reward_max"] = ""
    fields["tokens"] = _token_paths(columns)
    if not (fields["messages"] or fields["reward"]):
        raise Corrupt(
            f"has neither chat messages nor a reward that could be found among {', '.join(list(columns)[:12])}"
        )
    taken = {path for paths in fields.values() for path in (paths if isinstance(paths, list) else [paths])}
    sections = {"metadata": _metadata(columns, taken, len(records)), "metrics": {}}
    if verdict:
        sections["metrics"][score.rpartition(".")[2]] = score
    return _as_yaml(source.path, fields, sections, columns)


def _highest(values: list[Any]) -> float:
    return max(finite(value) or 0 for value in values)


def _overruling_verdict(reward: str, reward_max: str, columns: ValuesByPath, records: list[dict[str, Any]]) -> str:
    """Return the path of the harness's own pass or fail, if going by the reward would tell another story."""
    verdict = _best_path(columns, _is_verdict, _VERDICTS)
    path = verdict or _best_path(columns, _is_verdict, _SUCCESS)
    if not (reward and path) or path == reward:
        return ""
    for record in records:
        passed = verdict_in(value_at(record, path))
        number = finite(value_at(record, reward))
        full = finite(value_at(record, reward_max)) if reward_max else 1
        is_decisive = passed is False or (passed is True and verdict)
        if is_decisive and number is not None and full and passed != (number >= full):
            return path
    return verdict if not reward_max and _highest(columns[reward]) > 1 else ""


def _paths(value: dict[str, Any], prefix: str = "", levels: int = _LEVELS) -> Iterator[tuple[str, Any]]:
    for key, inner in list(value.items())[:_MAX_KEYS]:
        if inner is not None and not _UNUSABLE_KEY.search(key):
            yield prefix + key, inner
            if isinstance(inner, dict) and levels:
                yield from _paths(inner, f"{prefix}{key}.", levels - 1)


def _columns(records: list[dict[str, Any]]) -> ValuesByPath:
    columns: ValuesByPath = {}
    for record in records:
        for path, value in _paths(record):
            columns.setdefault(path, []).append(value)
    return columns


def _are_messages(value: Any) -> bool:
    return isinstance(value, list) and 2 * sum(map(is_message, value)) > len(value)


def _holds_records(value: Any) -> bool:
    """Return whether the value is a list of records, or a mapping whose values are objects that are alike."""
    if not isinstance(value, dict):
        return bool(mappings(value)) and not _are_messages(value)
    inner = list(value.values())[:SAMPLE_SIZE]
    return len(mappings(inner)) == len(inner) > 1 and all(one.keys() & inner[0].keys() for one in inner)


def _episodes_in(shape: Shape) -> tuple[str, list[dict[str, Any]]]:
    """Return the path of the list of episodes, which is empty for the file's own records, and its first records.

    Records that have conversations win. Failing that, the longest list with verdicts does.
    """
    best = "", shape.records
    best_rank = (bool(_message_paths(_columns(shape.records))), False, 0, 1)
    for path, value in _paths(shape.root):
        if not _holds_records(value):
            continue
        records = records_in(value)
        columns = _columns(records)
        has_messages = bool(_message_paths(columns))
        reward = _best_path(columns, *_GUESSES["reward"])
        verdict = _best_path(columns, _is_verdict, f"{_VERDICTS} {_SUCCESS}")
        grades = [grade for grade in (reward, verdict) if grade]
        rank = (has_messages, True, len(grades), len(value))  # An inner list wins over the object around it.
        if (has_messages or grades) and rank > best_rank:
            best = path, records
            best_rank = rank
    return best


def _message_paths(columns: ValuesByPath) -> list[str]:
    """Return the path of the longest conversation. If that starts with a reply, its prompt's path comes first."""
    longest = {}
    for path, values in columns.items():
        if conversations := list(filter(_are_messages, values)):
            longest[path] = max(conversations, key=len)
    if not longest:
        return []
    best = max(longest, key=lambda path: (any(map(is_reply, longest[path])), len(longest[path])))
    prompts = [path for path in longest if not any(map(is_reply, longest[path]))]
    return [*prompts[:1], best] if is_reply(longest[best][0]) else [best]


def _best_path(columns: ValuesByPath, fits: Callable[[Any], bool], endings: str) -> str:
    """Return the shallowest path with the likeliest ending whose values all fit, or "" if there is none."""
    for ending in endings.split():
        pattern = re.compile(rf"(^|\.)({ending})$", re.IGNORECASE)
        if found := [path for path, values in columns.items() if pattern.search(path) and all(map(fits, values))]:
            return min(found, key=lambda path: path.count("."))
    return ""


def _token_paths(columns: ValuesByPath) -> list[str]:
    if total := _best_path(columns, _is_number, r"total_tokens|tokens"):
        return [total]
    if usage := _best_path(columns, lambda value: tokens_in(value) is not None, "usage"):
        return [usage]
    halves = [
        _best_path(columns, _is_number, rf"(total_)?({side})_tokens") for side in ("input|prompt", "output|completion")
    ]
    return halves if all(halves) else []


def _metadata(columns: ValuesByPath, taken: set[str], records: int) -> dict[str, str]:
    """Return the names and paths of short texts that some episodes share, and so can be grouped by."""
    found: dict[str, str] = {}
    for path, values in columns.items():
        name = path.rpartition(".")[2]
        is_label = all(isinstance(value, str) and value and _is_name(value) for value in values)
        is_shared = is_label and len(values) == records and (len(set(values)) < records or records < 4)
        if is_shared and path not in taken and path.count(".") < 2 and shown_settings({path: 0}):
            found.setdefault(name, path)
    return dict(list(found.items())[:_MAX_METADATA])


def _scalar(text: str) -> str:
    is_plain = _PLAIN_SCALAR.fullmatch(text) and text.lower() not in ("null", "true", "false", "yes", "no", "on", "off")
    return text if is_plain else json.dumps(text)


def _as_yaml(path: str, fields: dict[str, Any], sections: dict[str, dict[str, str]], columns: ValuesByPath) -> str:
    name = re.sub(r"[\[\]*?]", "?", os.path.basename(path))
    pattern = re.sub(r"\d[\d_:T-]*\d|\d", "*", name)  # Dates and counts differ from one run to the next.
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
            highest = _highest(columns[paths[0]])
            if not fields["reward_max"] and highest > 1:
                scale = next((top for top in _SCALES if highest <= top), highest)
                lines.append(f"reward_max: {scale}  # a guess at full marks: the first episodes go up to {highest:g}")
    for section, names in sections.items():
        if names:
            lines += [f"{section}:", *(f"  {_scalar(key)}: {_scalar(where)}" for key, where in names.items())]
    return "\n".join(lines) + "\n"
