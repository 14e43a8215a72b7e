"""Load rubric files, and say what in them looks like a mistake."""

import difflib
import fnmatch
import glob
import hashlib
import json
import os
import re
from collections.abc import Iterable
from typing import Any, Protocol

from cube_tui.documents import ENDINGS, Document, DocumentError, Place
from cube_tui.scoring.patterns import compile_pattern, is_pattern, looks_like_pattern
from cube_tui.scoring.rules import (
    EMBEDDED,
    Constants,
    Normaliser,
    Rubric,
    RubricBook,
    RuleError,
    compile_truth,
    is_among,
)
from cube_tui.text import suggestion

_SCENARIO_KEYS = {"schema_version", "system", "initial_state", "failures", "expected_ecam", "task_prompt", "success"}
# Double quotes turn these escapes into characters that mean something else to a regex.
_TAKEN_BY_QUOTES = {"\b": "\\b", "\x85": "\\N", "\u2029": "\\P"}
_MAX_SUGGESTIONS = 50  # Each one compares a name with all that are known.


def names_embedded(path: str) -> bool:
    """Return whether the path is the word `embedded`, with no file or folder of that name."""
    return path == EMBEDDED.path and not os.path.lexists(path)


def rubric_files(paths: Iterable[str]) -> list[str]:
    files = []
    for given in paths:
        path = given if names_embedded(given) else os.path.abspath(given)
        found = []
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            names = [name for name in names if name.lower().endswith(ENDINGS) and not name.endswith(".schema.json")]
            found += [os.path.join(folder, name) for name in sorted(names) if not name.startswith((".", "#"))]
        files += found or [path]
    return list({os.path.realpath(file): file for file in files}.values())


def load_rubrics(paths: Iterable[str]) -> tuple[dict[str, Rubric], dict[str, str]]:
    """Return the good rubrics and the errors, each by file."""
    rubrics, errors = {}, {}
    for path in rubric_files(paths):
        try:
            rubrics[path] = load_rubric(path)
        except DocumentError as error:
            errors[path] = error.cause
    return rubrics, errors


def load_rubric(path: str) -> Rubric:
    if names_embedded(path):
        return EMBEDDED
    from cube_tui.scoring.rubric_schema import RubricFile

    if os.path.isdir(path):
        raise DocumentError(path, "the folder holds no YAML, TOML or JSON file")
    document = Document(path)
    if _SCENARIO_KEYS & document.data.keys():
        # A scenario has keys of its own. Those that look like a misspelling of one of ours are still reported.
        ours = list(RubricFile.model_fields)
        document.data = {
            key: value
            for key, value in document.data.items()
            if key not in _SCENARIO_KEYS and difflib.get_close_matches(key, ours, cutoff=0.8)
        }
    parsed = document.validate(RubricFile)
    try:
        return _compile(parsed, path)
    except RuleError as error:
        raise document.error(error.place, str(error)) from None
    except RecursionError:
        raise DocumentError(path, "is nested too deeply") from None
    except ValueError as error:  # Pydantic cannot write out all that it takes in.
        raise DocumentError(path, f"holds a value that cannot be used: {error}") from None


def _compile(parsed: Any, path: str) -> Rubric:
    truth = None
    commands = None if parsed.commands is None else tuple(parsed.commands)
    if parsed.ground_truth is not None:
        written = parsed.ground_truth.model_dump(exclude_unset=True)
        if not any(value is not None for key, value in written.items() if key != "source"):
            raise RuleError(("ground_truth",), "is empty: give it rules, or leave it out to keep the recording's own")
        truth = compile_truth({key: value for key, value in written.items() if value is not None})
        _check_patterns({**written, "source": None}, ("ground_truth",))
        if commands is not None:
            for tool in sorted(truth.tools):
                if not is_among(tool, commands):
                    raise RuleError(("commands",), f"leaves out {tool}, which has a rule{suggestion(tool, commands)}")
    weights = parsed.scoring.weights.model_dump()
    weight = round(sum(weights.values()), 12)
    if not weight:
        raise RuleError(("scoring", "weights"), "are all zero")
    meaning = parsed.model_dump(exclude={"title", "description", "schema_url"})
    return Rubric(
        id=str(parsed.id),
        path=path,
        fingerprint=hashlib.sha256(json.dumps(meaning, sort_keys=True).encode()).hexdigest()[:12],
        truth=truth,
        commands=commands,
        strict=parsed.strict,
        constants=Constants(
            **{name: value / weight for name, value in weights.items()},
            **parsed.scoring.model_dump(exclude={"weights"}),
        ),
        normalisers={
            name: Normaliser(rule.trim, rule.case, (rule.prefix,) if isinstance(rule.prefix, str) else (*rule.prefix,))
            for name, rule in parsed.normalise.items()
        },
    )


def _check_patterns(value: Any, place: Place) -> None:
    if is_pattern(value):
        if isinstance(value["regex"], list | dict):
            raise RuleError((*place, "regex"), "is not a valid pattern: put one that starts with [ or { in quotes")
        if slashed := re.fullmatch(r"/([^/]+)/(?:i|g|gi|ig)", str(value["regex"])):
            advice = f"write {slashed[1]}, or (?i){slashed[1]} to ignore case; for a real slash, write [/]"
            raise RuleError((*place, "regex"), f"the slashes and flags would be matched as text; {advice}")
        for character, escape in _TAKEN_BY_QUOTES.items():
            if character in str(value["regex"]):
                advice = f"write \\{escape}, or put the pattern in single quotes in YAML or TOML"
                raise RuleError((*place, "regex"), f"in double quotes, {escape} is a control character; {advice}")
        try:
            compile_pattern(value["regex"])
        except Exception as error:
            raise RuleError((*place, "regex"), f"is not a valid pattern: {error}") from None
    elif isinstance(value, dict) and place[-1] != "args" and (near := looks_like_pattern(value)):
        raise RuleError(place, f"{near} would be matched as plain data; a pattern is {{regex: PATTERN}} alone")
    elif isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, item in items:
            _check_patterns(item, (*place, key))


class RowUsage(Protocol):
    """The warnings need only these fields of a row."""

    @property
    def scenario(self) -> str: ...
    @property
    def task(self) -> str: ...
    @property
    def tools(self) -> str | None: ...
    @property
    def arguments(self) -> str: ...


def rubric_warnings(book: RubricBook, rows: Iterable[RowUsage]) -> list[str]:
    if not book.rubrics:
        return []
    rows = list(rows)
    seen = {(row.scenario, row.task, row.tools or "") for row in rows}
    used = {pair for pairs in {row.arguments for row in rows} for pair in pairs.split("\n")}
    claimed = {rubric.path for scenario, task, _ in seen for rubric in book.claims(scenario, task)}
    names = {name for scenario, task, _ in seen for name in (scenario, task) if name}
    called = {tool for _, _, tools in seen for tool in tools.split("\n") if tool}
    warnings: list[str] = []

    def nearest(name: str, known: Iterable[str]) -> str:
        return suggestion(name, known) if len(warnings) < _MAX_SUGGESTIONS else ""

    for rubric in book.rubrics:
        if rubric == EMBEDDED:
            continue
        if rubric.path not in claimed:
            outranked = any(fnmatch.fnmatchcase(name, rubric.id) for name in names)
            why = ": a rubric with an exact id wins each" if outranked else nearest(rubric.id, names)
            warnings.append(f"{rubric.path}: id {rubric.id} matches no episode{why}")
            continue
        for tool in sorted({*(rubric.truth.tools if rubric.truth else ()), *(rubric.commands or ())}):
            if tool not in called and not (glob.has_magic(tool) and fnmatch.filter(called, tool)):
                warnings.append(f"{rubric.path}: no episode calls {tool}{nearest(tool, called)}")
        truth = rubric.truth
        actions = (*truth.required, *truth.optional, *truth.forbidden) if truth else ()
        for tool, name in sorted({(action.tool, name) for action in actions for name in action.args}):
            if tool in called and f"{tool} {name}" not in used:
                known = (pair.removeprefix(f"{tool} ") for pair in used if pair.startswith(f"{tool} "))
                warnings.append(f"{rubric.path}: no call to {tool} has the argument {name}{nearest(name, known)}")
    return warnings
