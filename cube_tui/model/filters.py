"""The filter language: words and `field:value` terms, all of which must hold. `!` negates a term."""

import contextlib
import re

from msgspec import Struct, structs

from cube_tui.model.episode import Status
from cube_tui.model.fields import ALIASES, FIELDS, NOT_FIELDS, QueryError
from cube_tui.model.row import UNREADABLE
from cube_tui.text import suggestion

ORDERING = ("<", "<=", ">", ">=")
ACTIVITIES = ("queued", "running", "paused", "stale")
_STATES = (*(status.value for status in Status), *ACTIVITIES, UNREADABLE)
_CLASSES = (
    "required",
    "matched_required",
    "optional",
    "forbidden",
    "extraneous",
    "missed",
    "read",
    "failed",
    "off_surface",
)
_TERM = re.compile(r'(?:[^\s"]|"[^"]*"?)+')
_FIELD = re.compile(r'((?:[^:<>=!"]|"[^"]*")+)(<=|>=|!=|==|[:<>=])(.*)', re.DOTALL)
_SURELY_A_NAME = re.compile(r'(?![\d.-])([\w.-]|"[^"]*")+')


class Term(Struct, frozen=True):
    field: str  # empty for a word that is searched for
    sign: str
    values: tuple[str, ...]  # in lower case; one of them must fit
    negated: bool
    or_word: str = ""  # what to search for instead, if there is no such field


def parse_filter(text: str) -> list[Term]:
    """Raises QueryError for what is wrong whatever the episodes hold."""
    return [_term(term) for term in _TERM.findall(text) if term.strip("!")]


def _term(written: str) -> Term:
    term = written.lstrip("!")
    negated = (len(written) - len(term)) % 2 == 1
    found, word = _FIELD.fullmatch(term), term.replace('"', "").lower()
    if found and _SURELY_A_NAME.fullmatch(found[1]):
        return _field_term(found, negated)
    with contextlib.suppress(QueryError):
        if found:
            return structs.replace(_field_term(found, negated), or_word=word)
    return Term("", ":", (word,), negated)


def _field_term(found: re.Match[str], negated: bool) -> Term:
    name, sign = found[1].replace('"', ""), found[2].replace("==", "=")
    name = ALIASES.get(name, name)
    values = _alternatives(found[3].lower())
    kind = FIELDS[name].kind if name in FIELDS else "text" if name in NOT_FIELDS else "any"
    if name == "dangerous":
        values = [{"true": "1", "false": "0"}.get(value, value) for value in values]
    if kind == "number" or (kind == "any" and sign in ORDERING):
        if any(as_number(value) is None for value in values):
            raise QueryError(f"{name} needs a number, as in {name}<0.5")
    elif kind != "any" and sign == "!=":
        sign, negated = "=", not negated
    elif kind != "any" and sign not in (":", "="):
        raise QueryError(f"{name} is not a number: write {name}:VALUE, or !{name}:VALUE")
    if name in ("status", "class"):
        values = [one_of(name, value, _STATES if name == "status" else _CLASSES) for value in values]
    return Term(name, sign, tuple(values), negated)


def _alternatives(text: str) -> list[str]:
    """Split at commas, but not at those in quotes."""
    values = [""]
    for number, part in enumerate(text.split('"')):
        first, *rest = [part] if number % 2 else part.split(",")
        values[-1] += first
        values += rest
    return [value for value in values if value] or [""]


def as_number(value: str) -> float | None:
    try:
        number = float(value)
    except ValueError:
        return None
    return number if number == number else None


def one_of(name: str, value: str, known: tuple[str, ...]) -> str:
    """The known word that the value is, or is the only start of."""
    starts = [word for word in known if word.startswith(value)]
    if value in known or len(starts) == 1:
        return value if value in known else starts[0]
    raise QueryError(f"no {name}:{value}{suggestion(value, known) or '; one of ' + ', '.join(known)}")
