"""Write a first rubric from a good episode."""

import glob
import json
import math
from typing import Any

from cube_tui.model.episode import Episode, ScoringError
from cube_tui.scoring.card import COMMAND_CLASSES, score_episode
from cube_tui.scoring.matching import parse_answer
from cube_tui.scoring.patterns import is_pattern, looks_like_pattern
from cube_tui.text import clean

_MAX_DEPTH = 32


def _is_plain(value: Any, depth: int) -> bool:
    """Return whether a rubric would read this as the value that it is."""
    if isinstance(value, dict | list):
        if depth == _MAX_DEPTH or (isinstance(value, dict) and looks_like_pattern(value)):
            return False
        return all(_is_plain(item, depth + 1) for item in (value.values() if isinstance(value, dict) else value))
    return math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)


def _usable(values: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """Leave out what a rubric would read as something else. Mappings match as a subset, so they can lose keys."""
    kept = {}
    for name, value in values.items():
        if depth and looks_like_pattern([name]):
            continue
        if isinstance(value, dict) and not is_pattern(value) and depth < _MAX_DEPTH:
            kept[name] = _usable(value, depth + 1)
        elif _is_plain(value, min(depth + 1, _MAX_DEPTH)):
            kept[name] = value
    return {} if is_pattern(kept) else kept


def _yaml(value: Any) -> str:
    """Write a value as JSON, which is YAML too and can quote anything. Only what cannot be printed is escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in text)


def draft_rubric(episode: Episode) -> str:
    if episode.calls_gap:
        raise ScoringError(f"{episode.id} cannot serve as an example: {episode.calls_gap}")
    calls = [call for call in episode.calls if call.error is None]
    if classes := score_episode(episode).classes:
        calls = [call for call, kind in zip(episode.calls, classes, strict=True) if kind in COMMAND_CLASSES]
    answer = _usable(parse_answer(episode.answer) or {}, depth=1)
    if not calls and not answer:
        raise ScoringError(f"{episode.id} cannot serve as an example: it has no successful call and no JSON answer")
    lines = [
        f"# Drafted from {clean(episode.id)}. Delete the calls and arguments that do not matter.",
        "version: 1",
        f"id: {_yaml(glob.escape(episode.task or episode.scenario) or '*')}  # a glob covers more tasks",
        f"commands: {_yaml(sorted({glob.escape(call.tool) for call in calls}))}  # calls to other tools are reads",
        "strict: false  # true: passing also takes full coverage and order, and no other command",
        "ground_truth:",
        "  procedure:  # blocks come in sequence; the actions of one block in any order",
    ]
    for index, call in enumerate(calls):
        if not index or call.turn != calls[index - 1].turn:
            lines += [f"    - block: turn-{call.turn}", "      actions:"]
        lines.append(f"        - {{tool: {_yaml(call.tool)}, args: {_yaml(_usable(call.args))}}}")
    lines += [
        "  optional_actions: []",
        '  forbidden_actions: []  # such as {tool: shell, args: {cmd: {regex: "rm -rf"}}, severity: dangerous}',
    ]
    if answer:
        lines.append(f"  answer: {_yaml(answer)}")
    return "\n".join(lines) + "\n"
