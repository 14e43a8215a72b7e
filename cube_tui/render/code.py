"""This module highlights source code and diffs. Green and red are kept for what was added and removed."""

import difflib
import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cube_tui.render.lines import Line, Span, line, text_lines

if TYPE_CHECKING:
    from pygments.lexer import Lexer

# A lexer can take quadratic time, and so can difflib.
_MAX_HIGHLIGHTED_CHARACTERS = 8000
_MAX_COMPARED_LINES = 1500
_DIFF_START = re.compile(r"\s*(diff --git |\*\*\* Begin Patch|--- \S.*\n\+\+\+ \S)")
_LANGUAGES = {"py": "python", "sh": "bash", "js": "javascript", "ts": "typescript", "rs": "rust", "yml": "yaml"}
_ROLES = {
    "Comment": "muted",
    "Keyword": "info",
    "Number": "info",
    "Function": "accent",
    "Class": "accent",
    "Builtin": "accent",
    "Tag": "accent",
    "Decorator": "accent",
}


@functools.lru_cache(32)
def _lexer(language: str) -> "Lexer | None":
    from pygments.lexers import get_all_lexers, get_lexer_by_name

    known = any(language in aliases for _, aliases, *_ in get_all_lexers(plugins=False))
    return get_lexer_by_name(language, stripnl=False) if known else None


def code_lines(code: str, language: str) -> Iterator[Line]:
    """Yield the code's lines, highlighted. `language` is a language's name or a file's ending."""
    language = language.strip().partition(" ")[0].lower()
    if language in ("diff", "patch") or is_diff(code):
        yield from diff_lines(code)
        return
    lexer = (
        _lexer(_LANGUAGES.get(language, language)) if language and len(code) <= _MAX_HIGHLIGHTED_CHARACTERS else None
    )
    if lexer is None:
        yield from text_lines(code)
        return
    spans: list[Span] = []
    for kind, text in lexer.get_tokens(code.rstrip("\n")):
        role = next((_ROLES[part] for part in kind if part in _ROLES), "")
        *whole, rest = text.split("\n")
        for part in whole:
            yield Line([*spans, (part, role)])
            spans = []
        spans.append((rest, role))
    if any(text for text, _ in spans):
        yield Line(spans)


def is_diff(text: str) -> bool:
    return bool(_DIFF_START.match(text[:1000]))


def diff_lines(diff: str) -> Iterator[Line]:
    for diff_line in text_lines(diff.lstrip("\n")):
        text = diff_line.spans[0][0]
        is_header = text.startswith(("+++ ", "--- ", "@@", "diff ", "index ", "*** "))
        yield line((text, "accent" if is_header else {"+": "good", "-": "bad"}.get(text[:1], "muted")))


def edit_lines(old: str, new: str) -> Iterator[Line]:
    before, after = (text.removesuffix("\n").split("\n") if text else [] for text in (old, new))
    changes = (
        difflib.SequenceMatcher(None, before, after).get_opcodes()
        if len(before) + len(after) <= _MAX_COMPARED_LINES
        else [("replace", 0, len(before), 0, len(after))]
    )
    for kind, start, end, new_start, new_end in changes:
        if kind == "equal":
            yield from (line((f"  {text}", "muted")) for text in before[start:end])
        else:
            yield from (line((f"- {text}", "bad")) for text in before[start:end])
            yield from (line((f"+ {text}", "good")) for text in after[new_start:new_end])
