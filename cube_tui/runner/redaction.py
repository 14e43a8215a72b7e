"""Takes secrets out of text: by the name that they go under, by their shape, and by values that are known."""

import functools
import itertools
import os
import re
import types
from collections.abc import Iterator
from typing import Any

REDACTED = "[redacted]"
_NAME = (
    r"(?:(?:api|private|access|signing|ssh|licen[cs]e|encryption|master|openai|anthropic)[_-]?key|secret"
    r"|pass(?:word|wd|phrase)|token(?!s|i[sz]|_count|_limit)|credential|authoriz|cookie|(?<![a-z])(?:auth|pwd|creds)(?![a-z])"
    r"|(?:db|pg|sql|user|admin|root|smtp|mail|ftp|ssh|redis|proxy)[_-]?pass(?![a-z]))"
)
_QUOTED = r"""(?:"[^"\n]*"|'[^'\n]*')"""
_PRIVATE_KEY = r"(?s)()-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)"
_LINE = r'[^\n]*= """[^"]*"""[^\n]*|[^\n]+'  # with the rest of a string that it assigns
_SHAPES = {  # each with what a text must hold, in lower case, for it to be tried
    r"()\b(?:sk|pk|rk)[-_][\w-]{16,}": ("sk-", "sk_", "pk-", "pk_", "rk-", "rk_"),
    r"()\b(?:gh[pousr]_|github_pat_|glpat-)[\w-]{10,}": ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "_pat_", "glpat-"),
    r"()\b(?:hf_|xox[abprs]-|AIza|npm_|pypi-)[\w-]{10,}": ("hf_", "xox", "aiza", "npm_", "pypi-"),
    r"()\b(?:AKIA|ASIA)[A-Z0-9]{16}": ("akia", "asia"),
    r"()(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*": ("eyj",),
    r"(\b(?i:bearer |basic (?-i:(?![A-Z]?[a-z]+\b))))[\w.~+/=-]{8,}": ("bearer ", "basic "),
    r"(://[^\s/:@]{0,200}:)[^\s/@]{1,500}(?=@)": ("://",),
}
_AFTER_A_FLAG = rf"""(?i)(["']--[\w-]{{0,40}}{_NAME}["'], ?){_QUOTED}"""  # in a list of arguments
_IN_TEXT = (
    rf"""(?i)({_NAME}[\w-]{{0,40}}\\?["']?\s{{0,4}}[:=]\s{{0,4}})(?:{_QUOTED}|[^\s,;&)}}]+)""",
    rf"(?i)(--[\w-]{{0,40}}{_NAME} )\S+",
    _AFTER_A_FLAG,
)
# In code only a literal can be a secret: `token = fetch()` stays readable.
_IN_CODE = (
    rf"""(?im)^( *[\w.]{{1,60}}, [\w., ]{{0,80}}{_NAME}[\w., ]{{0,80}} = )["'].*""",
    rf"""(?i)({_NAME}[\w-]{{0,40}}(?:["']\]?)?(?:: ?[\w\[\]| .]{{1,40}})? {{0,4}}(?:[=!]=|[:=])"""
    r"""[ (]{0,4}(?:\w+\((?!["'][A-Z_]+["']))?[rb]?)"""  # not the name in getenv("TOKEN")
    rf"""(?:\"\"\"[^"]*\"\"\"|{_QUOTED})""",
    rf"""(?i)((?:get|getenv|setdefault)\(["'][\w-]{{0,40}}{_NAME}[\w-]{{0,40}}["'], ?){_QUOTED}""",
    rf"""(?i)({_NAME}(?:[_-][\w-]{{0,40}}|ation|s)?["'], {{0,4}}[rbf]?){_QUOTED}(?=,? ?[)\]])""",  # in a pair
    rf"(?i)({_NAME}(?:: ?int)? ?= ?)\d{{4,}}\b",
    _AFTER_A_FLAG,
)
_ASSIGNED = rf"""(?i){_NAME}[\w-]{{0,40}}(?:["'] ?:\s*|(?:["']\])?(?:: ?[\w\[\]| .]{{1,40}})? {{0,4}}=(?!=))"""
_TOKEN = rf"""(?s)\"\"\".*?\"\"\"|\'\'\'.*?\'\'\'|{_QUOTED}|#[^\n]*|\\\n|[][(){{}},;\n]"""
_LONGEST_EXPRESSION = 4000
_IN_A_STRING = rf"""(?i)({_NAME}=)[^\s"'&;,{{%$\[][^\s"'&;,]*"""  # a URL or a connection string, but no placeholder
_CLUES = ("key", "secret", "pass", "token", "cred", "auth", "cookie", "pwd", *itertools.chain(*_SHAPES.values()))
_SHORTEST_VALUE = 6  # a shorter one would also match innocent text
_MOST_VALUES = 200
_MOST_DEPTH = 60
_MOST_CALLERS = 10  # enough to get from a log handler to the code that logs
_WORDS = r"[a-z]{1,14}(?:[-_](?:[a-z]{1,14}|\d{1,4}))*\.?"  # as in hf_hub_download
_IMAGE = r"(?:data:[\w/+;.-]{1,60},)?[A-Za-z0-9+/]{1000}"
_of_the_environment: list[str] = []
_known: list[str] = []  # the longest first; replaced whole, as threads share it


@functools.cache
def _compiled(*patterns: str) -> list[re.Pattern[str]]:
    return [re.compile(pattern) for pattern in patterns]


@functools.lru_cache(4096)
def is_secret_name(name: str) -> bool:
    return _has_a_clue(name) and bool(re.search(_NAME, name, re.IGNORECASE))


def _has_a_clue(text: str) -> bool:
    """Far quicker than the patterns, which most runs then never compile."""
    return any(map(text.lower().__contains__, _CLUES))


def learn(value: object) -> None:
    """From now on this value is redacted wherever it turns up."""
    global _known
    if type(value) is str and _SHORTEST_VALUE <= len(value) <= 4096 and value not in _known:
        _known = sorted([value, *_known[: _MOST_VALUES - 1]], key=len, reverse=True)


def learn_environment() -> None:
    global _of_the_environment
    named = [value for name, value in list(os.environ.items()) if name.endswith("_KEY") or is_secret_name(name)]
    values = [value for value in named if len(value) >= 8 and not os.path.exists(value)]  # PWD, or a key's file
    _of_the_environment = sorted(values, key=len, reverse=True)
    for value in values:
        learn(value)


def without_known(text: str) -> str:
    for value in _known:
        text = text.replace(value, REDACTED)
    return text


def without_variables(text: str, frame: types.FrameType | None) -> str:
    """Without the values of the variables with a secret's name that this frame and its nearest callers use."""
    for _ in range(_MOST_CALLERS if len(text) >= _SHORTEST_VALUE else 0):
        if frame is None:
            break
        for name in _secret_names(frame.f_code):
            value = frame.f_locals.get(name, frame.f_globals.get(name))
            if type(value) is str and len(value) >= _SHORTEST_VALUE:
                text = text.replace(value, REDACTED)
        frame = frame.f_back
    return text


@functools.lru_cache(1024)
def _secret_names(code: types.CodeType) -> list[str]:
    return list(filter(is_secret_name, (*code.co_varnames, *code.co_cellvars, *code.co_freevars, *code.co_names)))


def _cut(found: re.Match[str]) -> str:
    """The line breaks are kept, so that line numbers hold."""
    return found[1] + REDACTED + "\n" * found[0][len(found[1]) :].count("\n")


def _redact(text: str, patterns: tuple[str, ...]) -> str:
    def redact_line(found: re.Match[str]) -> str:
        line = found[0]
        for pattern in _compiled(*_SHAPES, *patterns) if _has_a_clue(line) else ():
            line = pattern.sub(_cut, line)
        return line

    text = without_known(text)
    if "PRIVATE KEY" in text:
        text = re.sub(_PRIVATE_KEY, _cut, text)
    return re.sub(_LINE, redact_line, text) if _has_a_clue(text) else text


def redact(text: str) -> str:
    return _redact(text, _IN_TEXT)


def _literals_in_value(code: str, start: int) -> Iterator[tuple[int, int]]:
    """Those of the expression that starts here, but for a mapping's keys and what is passed to a call or an index."""
    in_call: list[bool] = []  # for each open bracket
    for token in _compiled(_TOKEN)[0].finditer(code, start, start + _LONGEST_EXPRESSION):
        first, before = token[0][0], code[token.start() - 1]
        if first in "([{":
            in_call.append(before.isalnum() or before in "_)]")
        elif first in ")]},;\n" and not in_call:
            return
        elif first in ")]}":
            in_call.pop()
        elif first in "\"'" and not any(in_call) and not code.startswith(":", token.end()) and token[0].strip("\"'"):
            yield token.span()


def _is_in_a_string(code: str, place: int) -> bool:
    before = code[max(0, place - _LONGEST_EXPRESSION) : place].rpartition("\n")[2]
    return bool(re.search("[\"']", re.sub(_QUOTED, "", before)))


def _without_assigned_literals(code: str) -> str:
    """Wherever in the value they are: in a tuple, on the next line, or after `or`."""
    kept, end = [], 0
    for name in _compiled(_ASSIGNED)[0].finditer(code) if _has_a_clue(code) else ():
        if name.start() < end or _is_in_a_string(code, name.end()):
            continue
        for start, stop in _literals_in_value(code, name.end()):
            kept += [code[end:start], REDACTED + "\n" * code.count("\n", start, stop)]
            end = stop
    return "".join([*kept, code[end:]])


def redact_code(text: str) -> str:
    text = _without_assigned_literals(_redact(text, _IN_CODE))
    if not _has_a_clue(text):
        return text
    return re.sub(_QUOTED, lambda found: re.sub(_IN_A_STRING, _cut, found[0]) if "=" in found[0] else found[0], text)


def redact_traceback(text: str) -> str:
    """Of any text that may hold one: the lines under a frame are code."""
    if not _has_a_clue(text := _redact(text, ())):
        return text
    parts = re.split(r'(  File "[^\n]*\n(?:    [^\n]*\n)*)', text)
    return "".join(redact_code(part) if index % 2 else redact(part) for index, part in enumerate(parts))


def redact_data(value: Any, depth: int = 0) -> Any:
    """Of what JSON can hold."""
    if isinstance(value, dict | list) and depth > _MOST_DEPTH:
        return "<nested too deeply to show>"
    if isinstance(value, dict):
        return {
            key: REDACTED
            if is_secret_name(str(key)) and not isinstance(item, bool | None)
            else redact_data(item, depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact_data(item, depth + 1) for item in value]
    return redact(value) if isinstance(value, str) else value


def without_keys(value: Any) -> Any:
    """For actions and observations, which rubrics and `replay` need: only what is surely a secret is taken out.

    A task's own `password` is its data. The result does not depend on what has been learnt from an error.
    """
    if isinstance(value, dict):
        return {without_keys(key): without_keys(item) for key, item in value.items()}
    if isinstance(value, list):
        return [without_keys(item) for item in value]
    if not isinstance(value, str) or len(value) < 8 or (len(value) >= 1000 and re.match(_IMAGE, value)):
        return value
    for secret in _of_the_environment:
        value = value.replace(secret, REDACTED)
    if "PRIVATE KEY" in value:
        value = re.sub(_PRIVATE_KEY, _cut, value)
    lower = value.lower()
    for pattern, clues in _SHAPES.items():
        if any(map(lower.__contains__, clues)):
            value = re.sub(pattern, _cut_unless_words, value)
    return value


def _cut_unless_words(found: re.Match[str]) -> str:
    is_words = not found[1].startswith("://") and re.fullmatch(_WORDS, found[0][len(found[1]) :])
    return found[0] if is_words else _cut(found)
