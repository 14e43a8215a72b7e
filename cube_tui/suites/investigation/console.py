"""Parse and complete the calls that are typed into the console of a paused episode.

Nothing is ever evaluated. The argument `tools` is always the episode's `pending.tools`.
"""

import ast
import json
import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from cube_tui.model.episode import Step
from cube_tui.runner.rejection import schema_violation, schemas
from cube_tui.suites.supervision.launch import send_order
from cube_tui.text import shorten

_MAX_CHARACTERS = 20_000
_WORDS = {"true": True, "false": False, "null": None}
_STRING = re.compile(r"""("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')""")
_CALL = re.compile(r"\s*([^\s(]+)\s*(?:\((.*))?", re.DOTALL)


class ConsoleError(ValueError):
    """What was typed is wrong, and the message says how."""


class ConsoleCall(NamedTuple):
    name: str
    arguments: dict[str, Any]


def _properties(name: str, tools: Any) -> dict[str, Any]:
    schema = schemas(tools).get(name)
    found = schema.get("properties") if isinstance(schema, dict) else None
    return {key: one if isinstance(one, dict) else {} for key, one in found.items()} if isinstance(found, dict) else {}


def _value(node: ast.expr | None) -> Any:
    """Return the value of a literal that JSON can carry. A bare word is text, as the timeline shows it."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str | int | float | None):
        return node.value
    if isinstance(node, ast.Name):
        return _WORDS.get(node.id, node.id)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
        number = _value(node.operand)
        if type(number) in (int, float):
            return -number
    if isinstance(node, ast.List | ast.Tuple):
        return [_value(item) for item in node.elts]
    if isinstance(node, ast.Dict):
        keys = [_value(key) for key in node.keys]
        if all(isinstance(key, str) for key in keys):
            return dict(zip(keys, map(_value, node.values), strict=True))
    written = shorten(ast.unparse(node), 40) if node else "**"
    raise ConsoleError(f"{written} is not a plain value; nothing is evaluated here")


def parse_call(text: str, tools: Any = None) -> ConsoleCall:
    """Parse `scan(item="tea")`, `scan("tea")`, `pay` or a line of `action_lines`, or raise ConsoleError."""
    found = _CALL.fullmatch(text.strip().removesuffix(",")) if len(text) <= _MAX_CHARACTERS else None
    if not found:
        raise ConsoleError('write a call, as in scan(item="tea")')
    name = found[1]  # The name is split off first, since a tool's name need not be valid in Python.
    try:
        node = ast.parse(f"call({')' if found[2] is None else found[2]}", mode="eval").body
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
            raise ConsoleError("write one call and nothing else")
        positional = [_value(one) for one in node.args]
        named = [(one.arg or _value(None), _value(one.value)) for one in node.keywords]
    except SyntaxError as error:
        raise ConsoleError(error.msg) from None
    except (MemoryError, RecursionError):
        raise ConsoleError("it is nested too deeply") from None
    order = list(_properties(name, tools))
    if len(positional) > len(order):
        raise ConsoleError(f"{name} takes {', '.join(order)}" if order else f"name each argument, as in {name}(x=1)")
    arguments = dict([*zip(order, positional, strict=False), *named])
    if len(arguments) < len(positional) + len(named):
        raise ConsoleError("an argument is given twice")
    call = ConsoleCall(name, arguments)
    if name == "Action" and isinstance(arguments.get("name"), str) and isinstance(arguments.get("arguments", {}), dict):
        call = ConsoleCall(arguments["name"], arguments.get("arguments", {}))
    offered = schemas(tools)
    if offered and (why := schema_violation(*call, offered)):
        raise ConsoleError(why)
    return call


def completions(text: str, tools: Any) -> list[str]:
    """Return whole lines that continue the text with a tool's name, an argument's name, or one of its few values."""
    name, opened, inside = text.partition("(")
    if not opened:
        names = sorted(tool for tool in schemas(tools) if tool.startswith(name.strip()))
        return [f"{tool}({'' if _properties(tool, tools) else ')'}" for tool in names]
    properties = _properties(name.strip(), tools)
    bare = _STRING.sub(lambda found: "_" * len(found[0]), inside)
    if sum(map(bare.count, "([{")) != sum(map(bare.count, ")]}")):
        return []
    typed = inside[bare.rfind(",") + 1 :].lstrip()
    key, equals, start = typed.partition("=")
    if not equals:
        given = re.findall(r"(\w+)\s*=", bare)
        return [f"{text}{one[len(key) :]}=" for one in properties if one.startswith(key) and one not in given]
    schema = properties.get(key.strip(), {})
    choices = schema.get("enum") or ([True, False] if schema.get("type") == "boolean" else [])
    begun = start.lstrip(" \"'")
    values = [_as_python(one) for one in choices if str(one).startswith(begun)] if isinstance(choices, list) else []
    return [text[: len(text) - len(start)] + value for value in values]


def signature(text: str, tools: Any) -> str:
    """Return the signature of the tool that the text begins with, as in `scan(item: string, count?: integer)`."""
    name = text.partition("(")[0].strip()
    offered = schemas(tools)
    if name not in offered:
        return ""
    required = offered[name].get("required") or () if isinstance(offered[name], dict) else ()
    parts = []
    for key, schema in _properties(name, tools).items():
        part = key if key in required else f"{key}?"
        parts.append(f"{part}: {schema['type']}" if schema.get("type") else part)
    return f"{name}({', '.join(parts)})"


def probe(folder: str, episode: str, call: ConsoleCall) -> None:
    """Send the call as an extra step. The episode then waits again, with the agent's action still to come."""
    send_order(folder, "probe", episode=episode, name=call.name, arguments=call.arguments)


def _as_python(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_python(key)}: {_as_python(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_python, value))}]"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
    return f'float("{value}")' if isinstance(value, float) and not math.isfinite(value) else repr(value)


def action_lines(steps: Iterable[Step]) -> str:
    """Return the calls as lines for a list in debug.py, without those that were rejected."""
    calls = (step for step in steps if step.kind == "call" and not step.rejected)
    return "".join(f"Action(name={_as_python(call.tool)}, arguments={_as_python(call.args)}),\n" for call in calls)


class History:
    """The history holds what was typed before, for the up and down keys."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._position = 0
        self._draft = ""

    def add(self, text: str) -> None:
        self._lines = [*(line for line in self._lines if line != text), text]
        self._position = len(self._lines)

    def move(self, by: int, text: str) -> str:
        """Return the line to show in place of `text`, where -1 is the one before. The unsent draft comes last."""
        if self._position == len(self._lines):
            self._draft = text
        self._position = min(max(self._position + by, 0), len(self._lines))
        return [*self._lines, self._draft][self._position]
