"""Which rows a filter's term, or an exact match, holds for."""

import contextlib
import fnmatch
import json
import operator
import re
from collections.abc import Callable, Hashable
from functools import partial, reduce
from typing import Any

import numpy as np

from cube_tui.model.episode import FAILING, Status
from cube_tui.model.fields import META, METRIC, QueryError, UnknownField, field_named
from cube_tui.model.filters import ACTIVITIES, ORDERING, Term, ambiguous_number, as_number, one_of
from cube_tui.model.row import UNREADABLE
from cube_tui.model.run import split_key
from cube_tui.query.oddities import at_a_limit, mixed
from cube_tui.query.runs import RunList
from cube_tui.query.scope import Scope
from cube_tui.query.transcript_filter import TranscriptFilter
from cube_tui.scoring.card import LETTERS
from cube_tui.search.terms import CALLS, HAS_NO_CALL, LOOP_CALLS, LOOPS, ODDITIES, SearchTerm
from cube_tui.store.arrays import Mask
from cube_tui.store.columns import Texts
from cube_tui.store.values import IS_DANGEROUS, column_text, column_values
from cube_tui.text import as_text

_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
_CLASS_LETTERS = {"required": "m", **{kind.value: letter for kind, letter in LETTERS.items()}}
_ALSO_SEARCHED = ("model", "status", "reason")
_FLAGS = ("moved", "dangerous", "failing", "superseded", *ODDITIES)
_USUAL_LABELS = ("flaky", "fixed", "broke", "overridden", "warning", "attempt", "resumes", "regressions")


def _either(masks: list[Mask]) -> Mask:
    return reduce(np.logical_or, masks)


def _items(text: str) -> list[str]:
    """A value with its lines, or with its items if it is a list."""
    if text[:1] + text[-1:] == "[]":
        with contextlib.suppress(ValueError, RecursionError):
            return [text, *map(as_text, json.loads(text))]
    return [text, *text.split("\n")] if "\n" in text else [text]


def _text_test(value: str, whole: bool) -> Callable[[str], bool]:
    if "*" in value:
        fits = re.compile(fnmatch.translate(value), re.IGNORECASE).match
        return lambda text: any(map(fits, _items(text)))
    return (lambda text: value in _items(text.lower())) if whole else lambda text: value in text.lower()


def may_hold_for_run(term: Term, key: str, name: str) -> bool:
    path, model, agent = split_key(key)
    texts = {"run": (name, path), "model": (model,), "agent": (agent,)}.get(term.field)
    if texts is None:
        return True
    return any(_text_test(value, term.sign == "=")(text) for value in term.values for text in texts) != term.negated


class Filtering:
    def __init__(self, scope: Scope, runs: RunList, depth: TranscriptFilter) -> None:
        self._scope, self._frame, self._runs, self.depth = scope, scope.frame, runs, depth

    def _texts(self, name: str, key: Hashable, test: Callable[[Texts], Mask]) -> Mask:
        """A segment never changes, so it keeps the outcome."""
        return self._frame.gather(lambda segment: segment.rows.keep((name, key), lambda: test(segment.texts(name))))

    def _text(self, name: str, value: str, whole: bool = False) -> Mask:
        def test(texts: Texts) -> Mask:
            if "*" in value:
                return texts.where(_text_test(value, whole))
            found = texts.containing(value)
            return texts.where(_text_test(value, whole)) if whole and found.any() else found

        return self._texts(name, (value, whole), test)

    def _containing(self, name: str, part: str) -> Mask:
        return self._texts(name, part, lambda texts: texts.containing(part))

    def _having_line(self, name: str, line: str) -> Mask:
        return self._texts(name, ("line", line), lambda texts: texts.where(lambda text: line in text.split("\n")))

    def term(self, term: Term, name: str) -> Mask:
        """`name` is the full name of the term's field."""
        if name.startswith((META, METRIC)):
            self._check_comma(term, name)
        if term.sign == "!=":
            equal = _either([self._value(name, "=", value) for value in term.values])
            found = ~equal & (~np.isnan(self._frame.floats(name)) if name == "change" else self._frame.present(name))
        else:
            found = _either([self._value(name, term.sign, value) for value in term.values])
        return ~found if term.negated else found

    def _check_comma(self, term: Term, name: str) -> None:
        """`seed=0,7` asks for either seed. `temperature=0,7` may not, as that field holds fractions."""
        if len(term.values) == 2 and all(value.lstrip("-").isdecimal() for value in term.values):
            numbers, (first, second) = self._frame.floats(name), term.values
            as_thousands = len(second) == 3 and second.isdecimal() and (numbers == float(first + second)).any()
            if as_thousands or (numbers % 1 > 0).any():
                raise ambiguous_number(term.field, term.sign, ",".join(term.values))

    def _value(self, name: str, sign: str, value: str) -> Mask:
        special = {
            "": self._word,
            "status": self._status,
            "class": self._class,
            "episode": self._episode,
            "is": self._is,
            "text": self._transcript,
        }
        if name in special:
            return special[name](value)
        if name in ("verdict", "note", "tag", "agreement"):  # the user's own
            return self._annotation(name, sign, value)
        if name == "run":
            return self._run(_text_test(value, sign == "="))
        kind, number = field_named(name).kind, as_number(value)
        if kind in ("text", "lines") or number is None:
            found = self._text(name, value, sign == "=" or name == "mode")
            return found & self._frame.present(name) if kind == "any" and "*" in value else found
        numbers = self._frame.floats(name)
        fits: Mask = _COMPARE.get(sign, operator.eq)(numbers, number)
        if kind == "any" and sign not in ORDERING and self._frame.has_texts(name):
            if name.startswith(META):  # the text "1.10" is not "1.1"
                fits &= self._frame.equals(name, "")
            fits |= self._text(name, value, whole=True) | (self._text(name, value, sign == "=") & np.isnan(numbers))
        return fits

    def _annotation(self, name: str, sign: str, value: str) -> Mask:
        """With no value, or `*`, any will do. A tag is matched whole."""
        if value in ("", "*") or (name, value) == ("verdict", "none"):
            found: Mask = self._frame.present(name) != (value == "none")
            return found
        return self._text(name, value, whole=sign == "=" or name == "tag")

    def _transcript(self, text: str) -> Mask:
        return self._holding(SearchTerm("text", text)) if text else np.ones(self._frame.size, np.bool_)

    def _holding(self, search_term: SearchTerm) -> Mask:
        return self.depth.look(search_term).counts > 0

    def oddity(self, word: str) -> Mask:
        frame = self._frame
        if word == "limit":
            return at_a_limit(frame)
        if word == "mixed":
            return mixed(self._scope)
        steps = frame.floats("steps")
        if word == "loop":
            return self._marked(LOOPS, ~(steps < LOOP_CALLS))
        passed = frame.has_status(Status.PASSED)
        found: Mask = passed & ((steps == 0) | self._marked(HAS_NO_CALL, passed & np.isnan(steps)))
        return found

    def calling(self) -> Mask:
        """The episodes that are known to make a call."""
        steps = self._frame.floats("steps")
        look = self.depth.look(CALLS, np.zeros(len(steps), np.bool_))
        found: Mask = (steps > 0) | (look.known & (look.counts & ~LOOPS == 0))
        return found

    def _marked(self, mark: int, among: Mask) -> Mask:
        among &= self._frame.readable
        found: Mask = among & (self.depth.look(CALLS, among).counts & mark != 0)
        return found

    def _word(self, word: str) -> Mask:
        return _either([self._episode(word), *(self._containing(name, word) for name in _ALSO_SEARCHED)])

    def _episode(self, word: str) -> Mask:
        found = [self._containing(name, word) for name in ("scenario", "id")]
        for slash in re.finditer("/", word):  # a list shows an episode as `scenario/id`
            head, tail = word[: slash.start()], word[slash.end() :]
            ends = self._texts("scenario", ("end", head), partial(Texts.where, test=partial(_ends_with, head)))
            if ends.any():
                starts = self._texts("id", ("start", tail), partial(Texts.where, test=partial(_starts_with, tail)))
                found.append(ends & starts)
        return _either(found)

    def _status(self, value: str) -> Mask:
        frame = self._frame
        if value in ACTIVITIES:
            return frame.activity(value)
        return ~frame.readable if value == UNREADABLE else frame.has_status(Status(value)) & frame.readable

    def _class(self, value: str) -> Mask:
        if value == "missed":
            return self._texts("#findings", "missed", lambda texts: texts.where(lambda text: text[:1] == "m"))
        return self._containing("#classes", _CLASS_LETTERS[value])

    def _is(self, value: str) -> Mask:
        frame = self._frame
        labels = {
            label for one in frame.segments for text in one.texts("#labels").values() for label in text.split("\n")
        }
        try:
            value = one_of("is", value, (*_FLAGS, *_USUAL_LABELS, *sorted(labels - {"", *_USUAL_LABELS})))
        except QueryError as error:
            raise UnknownField(str(error)) from None
        if value in ODDITIES:
            return self.oddity(value)
        flags: dict[str, Callable[[], Mask]] = {
            "moved": lambda: frame.before("moved", False),
            "dangerous": lambda: frame.flags & IS_DANGEROUS != 0,
            "failing": lambda: frame.has_status(*FAILING),
            "superseded": lambda: self._scope.superseded,
        }
        return flags[value]() if value in flags else self._having_line("#labels", value)

    def _run(self, test: Callable[[str], bool]) -> Mask:
        """By its name or by its path."""
        (codes, keys), names = self._frame.runs, self._runs.names
        found: Mask = np.array([test(names.get(key, "")) or test(split_key(key)[0]) for key in keys], np.bool_)[codes]
        return found

    def match(self, name: str, values: tuple[Any, ...]) -> Mask:
        return _either([np.zeros(self._frame.size, np.bool_), *(self._exactly(name, value) for value in values)])

    def _exactly(self, name: str, value: Any) -> Mask:
        frame = self._frame
        if name.startswith(("#text ", "#regex ")):
            return self._holding(
                SearchTerm("regex" if name.startswith("#regex") else "text", value, name.split(" ")[1])
            )
        if name == "#is":
            return self._is(value)
        if name == "#tool":  # among others
            return self._having_line("tool", column_text(value))
        if name == "finding":
            return self._having_line("#findings", column_text(value))
        if name == "run_key":
            return frame.equals("#run", column_text(value))
        if name == "run":
            keys = tuple(key for key, known in self._runs.names.items() if known == value)
            return self.match("run_key", keys)
        kind = field_named(name).kind
        text, number = (
            column_values(name, value) if kind == "any" and value is not None else (column_text(value), value)
        )
        if kind in ("text", "lines") or (kind == "any" and text):
            return frame.equals(name, text)
        numbers = frame.floats(name)
        same: Mask = np.isnan(numbers) if number is None else numbers == number
        return same & frame.equals(name, "") if kind == "any" else same


def _ends_with(end: str, text: str) -> bool:
    return text.lower().endswith(end)


def _starts_with(start: str, text: str) -> bool:
    return text.lower().startswith(start)
