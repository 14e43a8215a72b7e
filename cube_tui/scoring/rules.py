"""Compile ground truth and rubrics into what the matcher needs."""

import fnmatch
import functools
import glob
import graphlib
import itertools
import json
import math
from typing import Any

from msgspec import Struct, structs

from cube_tui.documents import Place
from cube_tui.scoring.pattern_size import MAX_PARTS, compiled_size
from cube_tui.scoring.patterns import MAX_PATTERN_CHARACTERS, patterns_in
from cube_tui.text import call_text, literal, suggestion

CONTROL_TOOL = "set_control"
SEVERITIES = ("dangerous", "anti_procedure")


class RuleError(Exception):
    def __init__(self, place: Place, cause: str) -> None:
        super().__init__(cause)
        self.place = place


class Action(Struct, frozen=True):
    tool: str
    args: dict[str, Any]
    label: str
    rationale: str = ""
    expect_error: str = ""
    dangerous: bool = False
    look_up: bool = False  # A look-up changes nothing, so a call that found nothing fills it too.


class Truth(Struct, frozen=True):
    required: list[Action]
    optional: list[Action]
    forbidden: list[Action]
    # Each required action has a stage, and must follow all those of a lower one. The stages never fall.
    stages: list[int]
    # In each pair of required actions, given by index, the second must have seen the result of the first.
    evidence: list[tuple[int, int]]
    answer: dict[str, Any] | None
    tools: frozenset[str]
    has_procedure: bool = True  # Coverage, order and tidiness are judged only with one, which may be empty.
    from_benchmark: bool = False  # If so, every tool that is not a look-up is scored, besides those in `tools`.


class Constants(Struct, frozen=True):
    end_state: float = 0.4
    coverage: float = 0.4
    order: float = 0.2
    anti_procedure: float = 0.5
    extraneous_cost: float = 0.05
    tidiness_floor: float = 0.5

    def as_dict(self) -> dict[str, Any]:
        return {
            "weights": {"end_state": self.end_state, "coverage": self.coverage, "order": self.order},
            "anti_procedure": self.anti_procedure,
            "extraneous_cost": self.extraneous_cost,
            "tidiness_floor": self.tidiness_floor,
        }


class Normaliser(Struct, frozen=True):
    trim: bool = False
    case: bool = False
    prefixes: tuple[str, ...] = ()

    def __call__(self, text: str) -> str:
        text = text.strip() if self.trim else text
        text = text.casefold() if self.case else text
        for prefix in self.prefixes:
            text = text.removeprefix(prefix.casefold() if self.case else prefix)
        return text


class Rubric(Struct, frozen=True):
    id: str = ""
    path: str = ""
    fingerprint: str = ""
    truth: Truth | None = None
    commands: tuple[str, ...] | None = None
    strict: bool = False
    constants: Constants = Constants()
    normalisers: dict[str, Normaliser] = {}
    embedded: bool = False  # If so, and with no `truth`, it takes the calls that a benchmark recorded as expected.


NO_RUBRIC = Rubric()
EMBEDDED = Rubric(id="*", path="embedded", fingerprint="embedded-1", embedded=True)


@functools.lru_cache(maxsize=64)
def _names_and_globs(commands: tuple[str, ...]) -> tuple[frozenset[str], list[str]]:
    globs = [command for command in commands if glob.has_magic(command)]
    return frozenset(commands).difference(globs), globs


def is_among(tool: str, commands: tuple[str, ...]) -> bool:
    """Return whether one of those names or globs covers the tool."""
    names, globs = _names_and_globs(commands)
    return tool in names or any(fnmatch.fnmatchcase(tool, pattern) for pattern in globs)


def _with_expected_calls(rubric: Rubric) -> Rubric:
    """Make a rubric that has only settings apply them to the expected calls."""
    if rubric.truth or rubric.embedded:
        return rubric
    return structs.replace(rubric, embedded=True, fingerprint=f"{rubric.fingerprint}-{EMBEDDED.fingerprint}")


class RubricBook:
    """This holds the rubrics in use, and says which one claims an episode."""

    def __init__(self, rubrics: list[Rubric] | None = None) -> None:
        self.rubrics = rubrics or []
        self._fallback = [rubric for rubric in self.rubrics if rubric == EMBEDDED]
        if self._fallback:
            self.rubrics = list(map(_with_expected_calls, self.rubrics))
        self._written = [rubric for rubric in self.rubrics if rubric != EMBEDDED]
        self._claims: dict[tuple[str, str], tuple[list[Rubric], str]] = {}

    def _claim(self, scenario: str, task: str) -> tuple[list[Rubric], str]:
        if (scenario, task) not in self._claims:
            names = [name for name in (scenario, task) if name]
            claims = [rubric for rubric in self._written if rubric.id in names]
            if not claims:
                claims = [
                    rubric for rubric in self._written if any(fnmatch.fnmatchcase(name, rubric.id) for name in names)
                ]
            claims = claims or self._fallback
            self._claims[scenario, task] = claims, "+".join(rubric.fingerprint for rubric in claims)
        return self._claims[scenario, task]

    def claims(self, scenario: str, task: str) -> list[Rubric]:
        """Return the best claims: an exact id beats a glob, which beats `embedded`. More than one is a conflict."""
        return self._claim(scenario, task)[0] if self.rubrics else []

    def fingerprint(self, scenario: str, task: str) -> str:
        return self._claim(scenario, task)[1] if self.rubrics else ""


def control_value(value: Any) -> int | float | None:
    """Return a control's value as a number. The simulator takes `"0"`, `1.0` and `true`."""
    if type(value) is int and abs(value) < 2**53:
        return value
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _entries(holder: dict[str, Any], key: str, place: Place) -> list[tuple[dict[str, Any], Place]]:
    entries = holder.get(key)
    if entries is None:
        return []
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise RuleError((*place, key), "must be a list of mappings")
    return [(entry, (*place, key, index)) for index, entry in enumerate(entries)]


def _action(entry: dict[str, Any], place: Place, forbidden: bool = False) -> Action:
    if entry.get("tool") is not None:
        if "control" in entry or "value" in entry:
            raise RuleError(place, "takes either tool and args, or control and value")
        tool = entry["tool"]
        args = entry.get("args") or {}
        if not isinstance(tool, str) or not isinstance(args, dict):
            raise RuleError(place, "tool must be a name and args a mapping")
    else:
        if not isinstance(entry.get("control"), str) or entry.get("args"):
            raise RuleError(place, "needs a tool, or a control and a value")
        value = control_value(entry.get("value"))
        if value is None:
            raise RuleError((*place, "value"), f"{literal(entry.get('value'))} is not a number")
        tool = CONTROL_TOOL
        args = {"control": entry["control"], "value": value}
    if forbidden and entry.get("severity") not in SEVERITIES:
        raise RuleError((*place, "severity"), f"must be {' or '.join(SEVERITIES)}")
    code = str(entry.get("expect_error") or "")
    return Action(
        tool=tool,
        args=args,
        label=call_text(tool, args) + (f" failing with {code}" if code else ""),
        rationale=str(entry.get("rationale") or ""),
        expect_error=code,
        dangerous=entry.get("severity") == "dangerous",
    )


def compile_truth(document: dict[str, Any]) -> Truth:
    root: Place = ("ground_truth",)
    entries: list[tuple[dict[str, Any], Place]] = []
    stages: list[int] = []
    for block, block_place in _entries(document, "procedure", root):
        ordered = block.get("ordered")
        if not isinstance(ordered, bool | None):
            raise RuleError((*block_place, "ordered"), "must be true or false")
        if "actions" not in block:
            raise RuleError(block_place, "has no actions")
        block_start = len(entries)
        for entry in _entries(block, "actions", block_place):
            stages.append(len(entries) if ordered else block_start)
            entries.append(entry)
    evidence = _evidence(entries, stages)
    required = [_action(*entry) for entry in entries]
    allowed = _entries(document, "optional_actions", root)
    banned = _entries(document, "forbidden_actions", root)
    optional = [_action(*entry) for entry in allowed]
    forbidden = [_action(*entry, forbidden=True) for entry in banned]
    answer = document.get("answer")
    if answer is not None and not (isinstance(answer, dict) and answer):
        raise RuleError((*root, "answer"), "must be a mapping with at least one key")
    arguments = [(entry.get("args"), (*place, "args")) for entry, place in (*entries, *allowed, *banned)]
    _check_pattern_sizes([*arguments, (answer, (*root, "answer"))])
    return Truth(
        required=required,
        optional=optional,
        forbidden=sorted(forbidden, key=lambda action: not action.dangerous),  # The graver rule wins.
        stages=stages,
        evidence=evidence,
        answer=answer,
        tools=frozenset(action.tool for action in (*required, *optional, *forbidden)),
        has_procedure="procedure" in document,
    )


def _check_pattern_sizes(values: list[tuple[Any, Place]]) -> None:
    seen = set()
    parts = 0
    for value, place in values:
        for pattern in patterns_in(value):
            if not isinstance(pattern, str) or pattern in seen:
                continue
            seen.add(pattern)
            if len(pattern) > MAX_PATTERN_CHARACTERS:
                raise RuleError(place, f"a regex is over the limit of {MAX_PATTERN_CHARACTERS:,} characters")
            parts += compiled_size(pattern)
            if parts > MAX_PARTS:
                cause = f"with their repeats written out, the patterns have over {MAX_PARTS:,} parts"
                raise RuleError(place, f"the regex {literal(pattern)} is too large: {cause}")


def _evidence(entries: list[tuple[dict[str, Any], Place]], stages: list[int]) -> list[tuple[int, int]]:
    """Return the pairs of actions that `after` names, by index, and refuse an order that cannot be met."""
    indexes: dict[str, int] = {}
    for index, (entry, place) in enumerate(entries):
        if entry.get("id") is not None and indexes.setdefault(str(entry["id"]), index) != index:
            raise RuleError((*place, "id"), f"{entry['id']} is used twice")
    after: dict[int, list[int]] = {}
    for index, (entry, place) in enumerate(entries):
        names = entry.get("after") or []
        if not isinstance(names, list):
            raise RuleError((*place, "after"), "must be a list of ids")
        for name in dict.fromkeys(map(str, names)):
            if name not in indexes:
                raise RuleError((*place, "after"), f"no required action has the id {name}{suggestion(name, indexes)}")
            after.setdefault(index, []).append(indexes[name])
    pairs = [(first, second) for second, firsts in after.items() for first in firsts]
    impossible = [(first, second) for first, second in pairs if stages[first] > stages[second]]
    try:
        graphlib.TopologicalSorter(after).prepare()
    except graphlib.CycleError as cycle:
        impossible.append(max(itertools.pairwise(cycle.args[1]), key=lambda pair: pair[1]))
    if impossible:
        first, second = impossible[0]
        cause = f"{entries[first][0]['id']} cannot come first: it is itself required to come later"
        raise RuleError((*entries[second][1], "after"), cause)
    return pairs


@functools.lru_cache(maxsize=512)
def embedded_truth(text: str) -> Truth:
    return compile_truth(json.loads(text))
