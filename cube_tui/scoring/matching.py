"""Whether a recorded value is the one that a rule asks for."""

import itertools
import json
import re
from typing import Any

from cube_tui.model.episode import Check, Failure, ScoringError
from cube_tui.scoring.patterns import is_pattern, search
from cube_tui.scoring.rules import Normaliser
from cube_tui.text import literal

_FENCE = re.compile(r"```[\w-]*[ \t]*\r?\n(.*)```", re.DOTALL)
_PLAIN = frozenset({str, int, float, bool})


def _search(pattern: Any, value: Any, normalise: Normaliser | None) -> bool:
    try:  # An argv list must not slip past a rule that was written for a command line.
        text = " ".join(
            part if isinstance(part, str) else json.dumps(part, ensure_ascii=False, default=str)
            for part in (value if isinstance(value, list) else [value])
        )
    except (RecursionError, TypeError, ValueError):
        raise ScoringError(f"a value is too deep or too large for the regex {literal(pattern)} to search") from None
    return search(pattern, normalise(text) if normalise else text, bool(normalise and normalise.case))


def matches(wanted: Any, actual: Any, normalisers: dict[str, Normaliser], name: str = "") -> bool:
    """Mappings match as a subset and numbers by value. `true` is not 1, and `"12"` is not 12."""
    pending = [(wanted, actual, name)]  # no recursion, so no depth is too great
    while pending:
        wanted, actual, name = pending.pop()
        if is_pattern(wanted):
            if not _search(wanted["regex"], actual, normalisers.get(name)):
                return False
        elif isinstance(wanted, dict):
            if not isinstance(actual, dict):
                return False
            for key in reversed(wanted):
                if key not in actual:
                    return False
                one, other = wanted[key], actual[key]
                if not (type(one) is type(other) and type(one) in _PLAIN and one == other):
                    pending.append((one, other, key))
        elif isinstance(wanted, list):
            if not isinstance(actual, list) or len(wanted) != len(actual):
                return False
            pending += zip(reversed(wanted), reversed(actual), itertools.repeat(name))
        elif name in normalisers and isinstance(wanted, str) and isinstance(actual, str):
            if normalisers[name](wanted) != normalisers[name](actual):
                return False
        elif wanted != actual or isinstance(wanted, bool) != isinstance(actual, bool):
            return False
    return True


def canonical(value: Any) -> str:
    """The same text for values that differ only in the order of keys, or as 1.0 does from 1."""
    parts, pending = [], [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            keys = sorted(value, key=str)
            parts.append(f"{{{list(map(str, keys))}")
            pending += [value[key] for key in keys]
        elif isinstance(value, list | tuple):
            parts.append(f"[{len(value)}")
            pending += value
        else:
            parts.append(repr(int(value) if isinstance(value, float) and value.is_integer() else value))
    return " ".join(parts)


def failed_with(error: Failure, code: str) -> bool:
    """Formats with no error codes keep only a message, so a whole word of it counts too."""
    return error.type == code or re.search(rf"(?<![\w-]){re.escape(code)}(?![\w-])", error.message) is not None


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


def parse_answer(message: str) -> dict[str, Any] | None:
    """The final message as a JSON object, bare or in one complete fence."""
    message = message.strip()
    fenced = _FENCE.fullmatch(message)
    try:
        answer = json.loads(fenced[1] if fenced else message, object_pairs_hook=_unambiguous)
    except (ValueError, RecursionError):
        return None
    return answer if isinstance(answer, dict) else None


def check_answer(wanted: dict[str, Any], message: str, normalisers: dict[str, Normaliser]) -> list[Check]:
    answer = parse_answer(message)
    checks = []
    for key, value in wanted.items():
        name = f"answer {key} = {literal(value)}"
        if answer is None:
            checks.append(Check(name, False, "the final message is not a JSON object"))
        elif key not in answer:
            checks.append(Check(name, False, "missing"))
        else:
            checks.append(Check(name, matches(value, answer[key], normalisers, key), f"got {literal(answer[key])}"))
    return checks
