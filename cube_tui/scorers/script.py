"""Call a user's scorer. The user's own Python may run this as a script, so it uses only what Python 3.7 has."""

from __future__ import annotations

import sys

if __name__ == "__main__":
    _FOLDER = __file__.rpartition("/")[0]
    sys.path.insert(0, _FOLDER)
    from script_inputs import InputTracker  # type: ignore[import-not-found]

    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]  # Our modules must not hide the user's.
else:
    from cube_tui.scorers.script_inputs import InputTracker

import enum
import functools
import json
import numbers
import os
import pickle
import reprlib
import types
from collections.abc import Callable, Coroutine, Mapping
from typing import Any

# These fields of an episode may change when its folder is moved or copied. A kept score depends on those it read.
LOCATION_FIELDS = ("path", "run", "scenario", "identity", "attempted_at", "notes")
_SHOW_EVERY_FIELD = ("__dict__", "__reduce__", "__reduce_ex__", "__copy__", "__replace__", "__rich_repr__")
_fields_read: set[str] = set()
_MAX_REASON_LENGTH = 2000
_STATUSES = (
    "passed failed error provider_error incomplete interrupted invalid blocked unverifiable skipped unscored "
    "scored excluded"
)


class _StringEnum(str, enum.Enum):  # noqa: UP042
    def __str__(self) -> str:
        return str(self.value)


Status: Any = _StringEnum("Status", {name.upper(): name for name in _STATUSES.split()})  # type: ignore[call-overload]


class Failure(types.SimpleNamespace):
    def __str__(self) -> str:
        return ": ".join(part for part in (self.type, self.message) if part)


class Step(types.SimpleNamespace):
    pass


class Episode(types.SimpleNamespace):
    """This class stands in for cube-tui's own Episode where that is not installed."""

    @property
    def calls(self) -> list[Step]:
        return [step for step in self.steps if step.kind == "call"]


def _records(values: list[dict[str, Any]]) -> list[types.SimpleNamespace]:
    return [types.SimpleNamespace(**value) for value in values]


def _failure(fields: dict[str, Any] | None) -> Failure | None:
    return None if fields is None else Failure(**{**fields, "frames": tuple(_records(fields["frames"]))})


@functools.lru_cache(maxsize=None)  # noqa: UP033
def _tracking_class(kind: Any) -> Any:
    """Return a subclass of an episode's class that notes which of its location fields are read."""

    def get_attribute(self: Any, name: str) -> Any:
        if name in LOCATION_FIELDS:
            _fields_read.add(name)
        elif name in _SHOW_EVERY_FIELD:
            _fields_read.update(LOCATION_FIELDS)
        return object.__getattribute__(self, name)

    def as_text(self: Any) -> str:
        _fields_read.update(LOCATION_FIELDS)
        return str(kind.__repr__(self))

    def pickled(self: Any, protocol: int) -> Any:
        _, *rest = kind.__reduce__(self)
        return (kind, *rest)

    members = {"__getattribute__": get_attribute, "__repr__": as_text, "__reduce_ex__": pickled}
    return type(kind)(kind.__name__, (kind,), members)


def _rebuild_episode(sent: Any) -> Any:
    if isinstance(sent, dict):
        return _episode(sent)
    kind: Any = type(sent)
    return _tracking_class(kind)(**{name: getattr(sent, name) for name in sent.__struct_fields__})


def _episode(fields: dict[str, Any]) -> Any:
    episode = _tracking_class(Episode)(**fields)
    episode.status = Status(episode.status)
    episode.error = _failure(episode.error)
    episode.steps = [Step(**step) for step in episode.steps]
    episode.checks = _records(episode.checks)
    for step in episode.steps:
        step.error = _failure(step.error)
        step.media = tuple(_records(step.media))
    return episode


def _parse_result(result: Any) -> dict[str, Any]:
    named = dict(result) if isinstance(result, Mapping) else {"score": result}
    if "score" not in named:
        return {"error": "it returned a mapping with no score"}
    if named["score"] is None:
        return {"error": "it returned None as score, which is not a finite number", "no_score": True}
    named = {name: _as_number(value) for name, value in named.items()}
    # A number under either name is a metric, like any other.
    words = {name: named.pop(name) for name in ("status", "reason") if name in named and not _is_number(named[name])}
    status = words.get("status")
    reason = words.get("reason")
    if not (status is None or (isinstance(status, str) and status in ("passed", "failed"))):
        return {"error": f"it returned {reprlib.repr(status)} as status, which is neither passed nor failed"}
    if not (reason is None or isinstance(reason, str)):
        return {"error": f"it returned {reprlib.repr(reason)} as reason, which is not text"}
    for name, value in named.items():
        if not (_is_number(value) and abs(value) < 1e150):
            return {"error": f"it returned {reprlib.repr(value)} as {name}, which is not a finite number"}
    values = {str(name): float(value) for name, value in named.items()}
    if reason and len(reason) > _MAX_REASON_LENGTH:
        reason = reason[: _MAX_REASON_LENGTH - 1] + "…"
    return {"numbers": values, "status": status or "", "reason": reason or ""}


def _as_number(value: Any) -> Any:
    """Convert NumPy's booleans, tensors of one number and decimals, which Python does not count as numbers."""
    if isinstance(value, (numbers.Real, str, bytes)):
        return value
    try:
        return float(value)
    except (TypeError, ValueError, RuntimeError):
        return value


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real)


def _describe_error(error: BaseException, path: str) -> dict[str, Any]:
    import traceback

    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == path]
    place = f"line {lines[-1]}: " if lines else ""
    return {"error": f"{place}{type(error).__name__}: {error}", "general": isinstance(error, ImportError)}


def _load(path: str, name: str, code: bytes) -> Callable[[Any], Any]:
    sys.dont_write_bytecode = True
    sys.path.append(os.path.dirname(path))
    module = sys.modules["cube_tui_scorer"] = types.ModuleType("cube_tui_scorer")
    module.__file__ = path
    exec(compile(code, path, "exec", dont_inherit=True), module.__dict__)
    if not callable(getattr(module, name)):
        raise TypeError(f"{name} is not a function")
    loops: list[Any] = []

    def call(episode: Any) -> Any:
        result = getattr(module, name)(episode)
        if not isinstance(result, Coroutine):
            return result
        import asyncio

        if not loops:  # All episodes share one event loop, as a client's open connections belong to it.
            loops.append(asyncio.new_event_loop())
        return loops[0].run_until_complete(result)

    return call


def main(descriptor: str) -> None:
    """Read the scorer and then episodes, each as a pickle, and answer each with a line of JSON."""
    del sys.argv[1:]
    os.set_inheritable(int(descriptor), False)
    incoming = os.fdopen(int(descriptor), "rb")
    outgoing = os.fdopen(os.dup(int(descriptor)), "wb")

    def send(answer: dict[str, Any]) -> None:
        outgoing.write(json.dumps(answer).encode() + b"\n")
        outgoing.flush()

    path, name, code = pickle.load(incoming)
    os.dup2(1, 2)  # Only the errors that the interpreter printed as it started are of use.
    inputs = InputTracker(path)
    inputs.watch()
    try:
        function = _load(path, name, code)
    except BaseException as error:
        send(_describe_error(error, path))
        return
    send({})
    while incoming.peek(1):
        with inputs.paused():  # The first episode imports our own classes.
            sent = pickle.load(incoming)
        try:
            episode = _rebuild_episode(sent)
            _fields_read.clear()
            answer = _parse_result(function(episode))
        except BaseException as error:
            answer = _describe_error(error, path)
        if b"msgspec" in code:  # It reads an episode's fields unseen.
            _fields_read.update(LOCATION_FIELDS)
        send({**answer, "looked_at": sorted(_fields_read), "loaded": inputs.report()})


if __name__ == "__main__":
    main(sys.argv[1])
