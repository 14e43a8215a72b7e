"""This module shows a tool call as a person would read it: its main argument first, and an edit as a diff."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from cube_tui.render.code import code_lines, diff_lines, edit_lines, is_diff
from cube_tui.render.lines import Line, Span, fit, line
from cube_tui.text import call_text, count, literal, shorten

_COMMANDS = ("cmd", "command", "keystrokes", "code", "script", "query", "url")
_PATHS = ("path", "file_path", "filePath", "file", "filename", "target_file")
_OLD_AND_NEW = (
    ("old_str", "new_str"),
    ("old_string", "new_string"),
    ("old_text", "new_text"),
    ("oldText", "newText"),
    ("oldString", "newString"),
    ("search", "replace"),
)
_WRITTEN = ("file_text", "content", "contents", "insert_text", "new_str")
_MAX_PATH_LENGTH, _MAX_BRIEF_LENGTH = 36, 300
_PARSE_UP_TO = 20_000


def _text_under(args: dict[str, Any], names: tuple[str, ...]) -> str:
    return next((name for name in names if isinstance(args.get(name), str)), "")


def _edits(args: dict[str, Any]) -> tuple[list[tuple[str, str]], tuple[str, ...]]:
    """Return each text with what replaces it, and the names of the arguments that held them."""
    for old, new in _OLD_AND_NEW:
        if isinstance(args.get(old), str) and isinstance(args.get(new) or "", str):
            return [(args[old], args.get(new) or "")], (old, new)
    several = args.get("edits")
    if isinstance(several, list):
        found = [_edits({**edit, "edits": None})[0] if isinstance(edit, dict) else [] for edit in several]
        if found and all(found):
            return [edit for edits in found for edit in edits], ("edits",)
    written = _text_under(args, _WRITTEN)
    if written and _text_under(args, _PATHS):
        return [("", args[written])], (written,)
    return [], ()


class CallView:
    def __init__(self, tool: str, args: dict[str, Any]) -> None:
        self._tool, self._args = tool, args
        self._edits, self._in_edits = _edits(args)
        self._path = _text_under(args, _PATHS)
        self._command = "" if self._path else _text_under(args, _COMMANDS)
        self._patch = next((name for name, value in args.items() if isinstance(value, str) and is_diff(value)), "")

    def headline(self, role: str) -> list[Span]:
        lead, args = self._path or self._command, self._args
        if not (lead or self._edits or self._patch):
            return [(self._tool, f"{role} strong"), (call_text("", args), role)]
        text = args.get(lead, "").strip()[:_MAX_BRIEF_LENGTH]
        if self._path and len(text) > _MAX_PATH_LENGTH:
            text = "…" + args[lead].strip()[1 - _MAX_PATH_LENGTH :]
        first, more, _ = text.partition("\n")
        below = (lead, self._patch, *self._in_edits)
        rest = ", ".join(f"{name}={literal(value)}" for name, value in args.items() if name not in below)
        main_argument = f" {first}{' …' if more else ''}" if first else ""
        return [
            (self._tool, f"{role} strong"),
            (main_argument, role),
            (f"  {shorten(rest, _MAX_BRIEF_LENGTH)}" if rest else "", "muted"),
        ]

    @property
    def has_body(self) -> bool:
        return bool(self._edits or self._patch or "\n" in self._args.get(self._command, "").strip())

    def body(self) -> Iterator[Line]:
        """Yield what does not fit the headline and is worth reading unasked: an edit, or a script."""
        if self._edits:
            for number, (old, new) in enumerate(self._edits):
                if number:
                    yield line(("  …", "muted"))
                yield from edit_lines(old, new)
        elif self._patch:
            yield from diff_lines(self._args[self._patch])
        elif self.has_body:
            language = "sql" if self._command == "query" else "bash"
            if "python" in self._tool.lower() or self._command == "code":
                language = "python"
            yield from code_lines(self._args[self._command].strip("\n"), language)

    @property
    def other_arguments(self) -> dict[str, Any]:
        """Return the arguments that the body does not show."""
        if not self.has_body:
            return dict(self._args)
        shown = self._in_edits or (self._patch or self._command,)
        return {name: value for name, value in self._args.items() if name not in shown}


def result_summary(result: Any, width: int) -> list[Span]:
    """Sum up a result in one line, which says so if there is more."""
    if isinstance(result, str) and len(result) < _PARSE_UP_TO and result.lstrip()[:1] == "{":
        try:
            result = json.loads(result)
        except (ValueError, RecursionError):
            result = str(result)
    if not isinstance(result, str):
        return [(shorten(_brief(result), width), "muted")]
    first = result[:4000].strip().partition("\n")[0][:_MAX_BRIEF_LENGTH].rstrip()
    more = result.count("\n", 0, len(result) - 1)
    size = ""
    if more:
        size = f"  {count(more + 1, 'line')}"
    elif len(result) > 400:
        size = f"  {len(result):,} characters"
    return [(fit(first or "(empty)", max(1, width - len(size))).rstrip(), "muted"), (size, "accent")]


def _brief(value: Any, depth: int = 0) -> str:
    if isinstance(value, dict | list) and value:
        opening, closing = "{}" if isinstance(value, dict) else "[]"
        if depth > 1:
            return f"{opening}…{closing}"
        if isinstance(value, dict):
            parts = [f"{key} {_brief(item, depth + 1)}" for key, item in islice(value.items(), 12)]
        else:
            parts = [_brief(item, depth + 1) for item in value[:12]]
        text = ", ".join(parts) + (", …" if len(value) > 12 else "")
        return text if isinstance(value, dict) and not depth else opening + text + closing
    return literal(value, _MAX_BRIEF_LENGTH)
