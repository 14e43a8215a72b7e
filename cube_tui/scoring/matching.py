"""Decide whether a recorded value is the one that a rule asks for."""

import itertools
import json
import re
import string
from typing import Any

from cube_tui.model.episode import Check, Failure, ScoringError
from cube_tui.scoring.patterns import is_pattern, replace, search
from cube_tui.scoring.rules import Normaliser
from cube_tui.text import literal

_FENCE = re.compile(r"```[\w-]*[ \t]*\r?\n(.*)```", re.DOTALL)
_PLAIN = frozenset({str, int, float, bool})
_ALPHABETS = (string.ascii_lowercase, string.ascii_uppercase, string.digits)
_NEXT_CHARACTER = str.maketrans("".join(_ALPHABETS), "".join(alphabet[1:] + alphabet[0] for alphabet in _ALPHABETS))


def _searched_text(pattern: Any, value: Any, normalise: Normaliser | None) -> str:
    try:  # An argv list must not slip past a rule that was written for a command line.
        text = " ".join(
            part if isinstance(part, str) else json.dumps(part, ensure_ascii=False, default=str)
            for part in (value if isinstance(value, list) else [value])
        )
    except (RecursionError, TypeError, ValueError):
        raise ScoringError(f"a value is too deep or too large for the regex {literal(pattern)} to search") from None
    return normalise(text) if normalise else text


def _search(pattern: Any, value: Any, normalise: Normaliser | None) -> bool:
    return search(pattern, _searched_text(pattern, value, normalise), bool(normalise and normalise.case))


def matches(wanted: Any, actual: Any, normalisers: dict[str, Normaliser], name: str = "") -> bool:
    """Return whether `actual` is what a rule asks for.

    Mappings match as a subset, and numbers by value. `true` is not 1, and `"12"` is not 12.
    """
    pending = [(wanted, actual, name)]  # With no recursion, no depth is too great.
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


def is_as_exact(rule: Any, other: Any, actual: Any, normalisers: dict[str, Normaliser]) -> bool:
    """Tell whether a rule's arguments pin down all that another's do, for a call that matches both."""
    pending = [(rule, other, actual, "")]
    while pending:
        rule, other, actual, name = pending.pop()
        if is_pattern(rule):
            if rule != other and not (is_pattern(other) and _asks_for(rule, other, actual, normalisers.get(name))):
                return False
        elif is_pattern(other):
            # A plain value is more exact than any pattern. A mapping is not, as it leaves other keys open.
            if isinstance(rule, dict) and not matches(actual, rule, normalisers, name):
                return False
        elif isinstance(other, dict):
            if not other.keys() <= rule.keys():
                return False
            pending += [(rule[key], other[key], actual[key], key) for key in other]
        elif isinstance(other, list):
            pending += zip(rule, other, actual, itertools.repeat(name))
    return True


def _asks_for(pattern: Any, other: Any, value: Any, normalise: Normaliser | None) -> bool:
    """Tell whether one pattern asks for the very text that another finds, as `^DROP TABLE tmp` does for `DROP`.

    It does if it no longer matches once that text is spelt with other letters and digits. `.*` would still match.
    """
    ignore_case = bool(normalise and normalise.case)
    text = _searched_text(other["regex"], value, normalise)
    misspelt = replace(other["regex"], lambda found: found[0].translate(_NEXT_CHARACTER), text, ignore_case)
    return not search(pattern["regex"], misspelt, ignore_case)


def canonical(value: Any) -> str:
    """Return a text that is the same for values that differ only in the order of keys, or as 1.0 does from 1."""
    parts = []
    pending = [value]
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
    """Return whether the error has this code. Some formats keep only a message, so a whole word of that counts too."""
    return error.type == code or re.search(rf"(?<![\w-]){re.escape(code)}(?![\w-])", error.message) is not None


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


def parse_answer(message: str) -> dict[str, Any] | None:
    """Parse the final message as a JSON object, bare or in one complete fence. Return None if it is not one."""
    message = message.strip()
    fenced = _FENCE.fullmatch(message)
    try:
        answer = json.loads(fenced[1] if fenced else message, object_pairs_hook=_refuse_repeated_keys)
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
