"""The filter language: words and `field:value` terms, all of which must hold. `!` negates a term."""

import fnmatch
import operator
import re
import time
from collections.abc import Callable

from cube_tui.model.episode import Status
from cube_tui.model.row import UNREADABLE, Row
from cube_tui.scoring.card import LETTERS
from cube_tui.text import suggestion

Test = Callable[[Row], bool]
_TERM = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_FIELD = re.compile(r"([a-z_]+)(<=|>=|!=|[:<>=])(.*)", re.DOTALL)
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
_NUMBERS = {
    name: name
    for name in ("score", "change", "coverage", "order", "end_state", "safety", "extraneous", "steps", "tokens", "cost")
} | {"time": "seconds"}
_TEXTS = ("id", "scenario", "task", "model", "format", "run", "path", "reason", "cause")
_STATES = (*(status.value for status in Status), "queued", "running", "paused", "stale", UNREADABLE)
_CLASSES = {"required": "m", **{kind.value: letter for kind, letter in LETTERS.items()}}
_FLAGS: dict[str, Test] = {
    "moved": lambda row: row.before is not None,
    "dangerous": lambda row: row.dangerous,
    "failing": lambda row: row.failing,
}
_LABELS = ("flaky", "fixed", "broke", "overridden", "warning", "attempt", "limit", "resumes", "regressions")
_FIELDS = (*_NUMBERS, *_TEXTS, "status", "class", "tool", "mode", "is")


class QueryError(ValueError):
    pass


class Query:
    def __init__(self, text: str = "") -> None:
        self.text = text.strip()
        self.needs_calls = False
        self.tests = [self._term(term) for term in _TERM.findall(text) if term != "!"]

    def _term(self, term: str) -> Test:
        if term.startswith("!"):
            test = self._term(term[1:])
            return lambda row: not test(row)
        found = _FIELD.fullmatch(term)
        if not found:
            word = term.replace('"', "").lower()
            return lambda row: word in row.scenario or word in _searched(row)
        name, sign, value = found[1], found[2], found[3].replace('"', "").lower()
        if name not in _FIELDS:
            raise QueryError(f"no field {name}{suggestion(name, _FIELDS) or '; put text in quotes to search for it'}")
        if name in _NUMBERS:
            return _number_test(_NUMBERS[name], sign, value)
        if sign not in ":=":
            raise QueryError(f"{name} is not a number: write {name}:VALUE, or !{name}:VALUE")
        tests = [self._field(name, sign == "=", one) for one in value.split(",")]
        return tests[0] if len(tests) == 1 else lambda row: any(test(row) for test in tests)

    def _field(self, name: str, exact: bool, value: str) -> Test:
        if name == "status":
            value, now = _one_of(name, value, _STATES), time.time
            if value in list(Status):
                return lambda row: row.status == value and row.format != UNREADABLE
            return lambda row: row.state(now()) == value
        if name == "class":
            value = _one_of(name, value, (*_CLASSES, "missed"))
            return (
                (lambda row: row.findings[:1] == "m")
                if value == "missed"
                else lambda row: _CLASSES[value] in row.classes
            )
        if name == "is":
            value = _one_of(name, value, (*_FLAGS, *_LABELS))
            return _FLAGS.get(value) or (lambda row: value in (row.labels or ()))
        if name == "mode":
            return lambda row: (row.labels or {}).get("mode") == value
        if name == "tool":
            self.needs_calls = True
        read = operator.attrgetter("tools" if name == "tool" else name)
        if exact or "*" in value:
            whole = re.compile(
                fnmatch.translate(value) if "*" in value else re.escape(value) + r"\Z", re.IGNORECASE
            ).match
            return lambda row: any(map(whole, (read(row) or "").split("\n")))
        return lambda row: value in (read(row) or "").lower()


def _searched(row: Row) -> str:
    return "".join((row.scenario, "/", row.id, " ", row.model, " ", row.status, " ", row.reason)).lower()


def _one_of(name: str, value: str, known: tuple[str, ...]) -> str:
    """The known word that the value is, or is the only start of."""
    starts = [word for word in known if word.startswith(value)]
    if value in known or len(starts) == 1:
        return value if value in known else starts[0]
    raise QueryError(f"no {name}:{value}{suggestion(value, known) or '; one of ' + ', '.join(known)}")


def _number_test(attribute: str, sign: str, value: str) -> Test:
    try:
        number = float(value)
    except ValueError:
        raise QueryError(f"{attribute} needs a number, as in {attribute}<0.5") from None
    read, compare = operator.attrgetter(attribute), _COMPARE.get(sign, operator.eq)
    return lambda row: (found := read(row)) is not None and compare(found, number)
