"""Show a variable's value in one short line. None of the cube's code runs, since a `__repr__` may hang or leak."""

import collections
import enum
import itertools
import types
from collections.abc import Iterable
from typing import Any

from .redaction import REDACTED, learn, redact
from .redaction.secret_names import is_secret, is_secret_name

_MAX_CHARACTERS = 240
_MAX_ITEMS = 12
_MAX_DEPTH = 3
_MAX_SEARCHED = 2000  # More characters of a string are searched than shown, so that a cut never hides a secret's shape.
_TRUSTED_MODULES = ("datetime", "decimal", "fractions", "pathlib", "pathlib._local", "uuid", "re", "ipaddress")
_BRACKETS: dict[Any, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", collections.deque: "[]"}
DEFINITIONS = (type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)


def preview(name: str, value: Any) -> str:
    try:
        text = _named(name, value, 0)
    except Exception:  # Another thread changed the value meanwhile, or it is a number too long to print.
        text = f"<{_type_name(value)}>"
    return text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 1] + "…"


def _type_name(value: Any) -> str:
    return str(vars(type)["__name__"].__get__(type(value)))


def _holds_a_secret(name: str, value: Any) -> bool:
    if type(value) is str and is_secret(name, value[:_MAX_SEARCHED]):
        return True
    return is_secret_name(name) and value is not None and type(value) is not bool


def _named(name: Any, value: Any, depth: int) -> str:
    if type(name) is bytes:
        name = name.decode("latin-1")
    if type(name) is str and _holds_a_secret(name[:200], value):
        learn(value)
        return REDACTED
    return _text(value, depth)


def _joined(parts: Iterable[str], length: int) -> str:
    shown: list[str] = []
    for part in itertools.islice(parts, _MAX_ITEMS):
        shown.append(part)
        if sum(map(len, shown)) > _MAX_CHARACTERS:
            break
    return ", ".join([*shown, f"… {length - len(shown):,} more"] if length > len(shown) else shown)


def _text(value: Any, depth: int) -> str:
    kind = type(value)  # isinstance() would ask the value for its `__class__`.
    if value is None or any(kind is plain for plain in (bool, int, float, complex, range)):
        return repr(value)
    if issubclass(kind, enum.Enum):
        return f"{_type_name(value)}.{_attributes(value).get('_name_')}"
    if issubclass(kind, str):
        return repr(redact(str.__getitem__(value, slice(_MAX_SEARCHED))))
    if kind is bytes or kind is bytearray:
        return redact(repr(bytes(value[:_MAX_SEARCHED])))
    for number in (int, float):
        if issubclass(kind, number):
            return str(number.__repr__(value))
    if kind.__module__ in _TRUSTED_MODULES:
        return redact(repr(value)[:_MAX_SEARCHED])
    if kind.__module__ == "numpy" and hasattr(value, "dtype"):
        small = value.size <= _MAX_ITEMS and value.dtype.kind in "biufc"
        return str(value.tolist()) if small else f"<array of {value.dtype}, shape {value.shape}>"
    if issubclass(kind, DEFINITIONS):
        return f"<{_type_name(value)}>"
    return _text_of_parts(value, depth + 1) if depth < _MAX_DEPTH else f"<{_type_name(value)}>"


def _text_of_parts(value: Any, depth: int) -> str:
    kind = type(value)
    if issubclass(kind, dict):
        entries = (f"{_text(key, depth)}: {_named(key, item, depth)}" for key, item in dict.items(value))
        return "{" + _joined(entries, dict.__len__(value)) + "}"
    for base, brackets in _BRACKETS.items():
        if issubclass(kind, base):
            items = list(itertools.islice(base.__iter__(value), _MAX_ITEMS))
            length = base.__len__(value)
            if base is tuple:  # The items may be the fields of a named tuple, or a pair such as a header.
                names: Any = vars(kind).get("_fields") or (("", items[0]) if length == 2 else ())
                texts = (
                    _named(name, item, depth)
                    for name, item in zip([*names, *itertools.repeat("", len(items))], items, strict=False)
                )
            else:
                texts = (_named(_flag(before), item, depth) for before, item in itertools.pairwise(["", *items]))
            if not length and brackets == "{}":
                return "set()"
            return brackets[0] + _joined(texts, length) + brackets[1]
    if issubclass(kind, BaseException):
        return _type_name(value) + _text(vars(BaseException)["args"].__get__(value), depth)
    if kind.__module__ == "os":  # The environment is never recorded.
        return f"<{_type_name(value)}>"
    attributes = {name: item for name, item in _attributes(value).items() if not name.startswith("__")}
    fields = (f"{name}={_named(name, item, depth)}" for name, item in attributes.items())
    return f"{_type_name(value)}({_joined(fields, len(attributes))})" if attributes else f"<{_type_name(value)}>"


def _flag(value: Any) -> str:
    """Return the value if it is a flag. In a list of arguments, `--password` names what follows it."""
    return value if type(value) is str and value.startswith("--") and "=" not in value else ""


def _attributes(value: Any) -> dict[str, Any]:
    """Return the value's `__dict__` and slots, through the interpreter's own descriptors, so that no property runs."""
    found: dict[str, Any] = {}
    for kind in type(value).__mro__:
        for name, member in list(vars(kind).items()):
            slot = type(member) is types.MemberDescriptorType
            if slot or (name == "__dict__" and type(member) is types.GetSetDescriptorType):
                try:
                    held = member.__get__(value)
                except AttributeError:
                    continue
                whole = name in ("__dict__", "__pydantic_private__") and type(held) is dict
                found.update(held if whole else {name: held})
    return found
