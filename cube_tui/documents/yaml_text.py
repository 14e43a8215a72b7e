"""Parse YAML within limits, and refuse the spaces that look like blanks but that YAML reads as text."""

import re
import unicodedata
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import NodeEvent
from ruamel.yaml.parser import Parser

from cube_tui.documents.limits import MAX_EXPANDED_CHARACTERS, MAX_EXPANDED_VALUES, MAX_VALUES
from cube_tui.documents.yaml_mistakes import PROSE_KEYS, first_mistake, rule_values

_ODD = "[\u00a0\u2000-\u200b\u202f\u205f\u2060\u3000]"
_ODD_SPACE = re.compile(_ODD)
_AS_INDENT = re.compile(rf"\n[ \t]*+{_ODD}")
_AS_BLANK = re.compile(rf"(?:^[-?]?|[: \n]){_ODD}|{_ODD}(?:$|#|\r?\n)")


class YamlError(Exception):
    """The message is the cause, and `line` is 0 where no line is known."""

    def __init__(self, cause: str, line: int = 0) -> None:
        super().__init__(cause)
        self.line = line


class YamlSyntaxError(YamlError):
    """The message is the parser's own, which may not name what the writer did wrong."""


class _CountingParser(Parser):
    nodes = 0

    def get_event(self) -> Any:
        event = super().get_event()
        if isinstance(event, NodeEvent):
            self.nodes += 1
        if self.nodes > 2 * MAX_VALUES:  # Each value can have a key.
            raise YamlError(f"holds over {MAX_VALUES:,} values")
        return event


def _parser() -> YAML:
    parser = YAML(typ="safe", pure=True)
    parser.Parser = _CountingParser
    return parser


def compose(text: str) -> Any:
    """Return the tree of nodes, which know their lines. An alias is the node that it names, not a copy."""
    return _parser().compose(text)


def load(text: str) -> Any:
    parser = _parser()
    try:
        root = parser.compose(text)
        if root is None:
            return None
        sizes: dict[Any, tuple[int, int]] = {}
        _measure(root, sizes)
        if _ODD_SPACE.search(text):
            _check_spaces(text, [root, *sizes])
        if mistake := first_mistake(root):
            raise YamlError(*mistake)
        for node in rule_values(root):
            if node.tag == "tag:yaml.org,2002:timestamp":  # Recordings hold times as text, so it stays as typed.
                node.tag = "tag:yaml.org,2002:str"
        return parser.constructor.construct_document(root)
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        start = getattr(error, "context_mark", None)
        cause = getattr(error, "problem", None) or str(error)
        if mark and start and start.line != mark.line:
            cause += f" ({getattr(error, 'context', '')} from line {start.line + 1})"
        if not mark:
            raise YamlError(cause) from None
        raise _space_to_blame(text, mark.index) or YamlSyntaxError(cause, mark.line + 1) from None


def _measure(node: Any, sizes: dict[Any, tuple[int, int]]) -> tuple[int, int]:
    """Count the values and characters that a node stands for, with its aliases and merge keys written out."""
    if node.id == "scalar":
        return 1, len(node.value)
    if node not in sizes:
        values, characters = 1, 0
        children = node.value if node.id == "sequence" else [part for pair in node.value for part in pair]
        for child in children:
            more_values, more_characters = _measure(child, sizes)
            values += more_values
            characters += more_characters
        if values > MAX_EXPANDED_VALUES or characters > MAX_EXPANDED_CHARACTERS:
            too_many = values > MAX_EXPANDED_VALUES
            limit = f"{MAX_VALUES:,} values" if too_many else f"{MAX_EXPANDED_CHARACTERS >> 20} MiB"
            raise YamlError(f"holds over {limit} once its aliases are written out", node.start_mark.line + 1)
        sizes[node] = values, characters
    return sizes[node]


def _check_spaces(text: str, nodes: list[Any]) -> None:
    """Refuse an odd space that stands for a blank. It is allowed in quotes, in a block of text, and between words."""
    checks = []
    for node in nodes:
        if node.id == "mapping":
            for key, value in node.value:
                prose = key.id == "scalar" and key.value in PROSE_KEYS
                checks += [(key, _ODD_SPACE), (value, _AS_INDENT if prose else _AS_BLANK)]
        else:
            checks += [(item, _AS_BLANK) for item in (node.value if node.id == "sequence" else [node])]
    places = []
    for node, pattern in checks:
        if node.id == "scalar" and not node.style:
            start = node.start_mark.index
            if found := pattern.search(text[start : node.end_mark.index]):
                places.append(start + found.start())
    if places and (space := _ODD_SPACE.search(text, min(places))):
        raise _space_error(space)


def _space_to_blame(text: str, index: int) -> YamlError | None:
    """Return an error for the odd space that caused the syntax error at `index`, if plain spaces would mend it."""
    end = text.find("\n", index)
    spaces = list(_ODD_SPACE.finditer(text, 0, len(text) if end < 0 else end))
    if not spaces:
        return None
    try:
        compose(text)
        return None  # The syntax is not at fault.
    except YAMLError:
        pass
    try:
        compose(_ODD_SPACE.sub(" ", text))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        if mark is None or mark.index <= index:
            return None
    line_start = text.rfind("\n", 0, spaces[-1].start()) + 1
    return _space_error(_ODD_SPACE.search(text, line_start) or spaces[-1])


def _space_error(space: re.Match[str]) -> YamlError:
    text = space.string
    index = space.start()
    name = "non-breaking space" if space[0] in "\u00a0\u2007\u202f" else unicodedata.name(space[0]).lower()
    line = text.count("\n", 0, index) + 1
    column = index - text.rfind("\n", 0, index)
    return YamlError(
        f"the {name} (U+{ord(space[0]):04X}) at column {column} is text to YAML, not a blank; "
        "type a plain space, or put the text in quotes",
        line,
    )
