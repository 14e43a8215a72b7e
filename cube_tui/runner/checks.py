"""These compliance checks need the cube's own objects. Each returns what is wrong, or an empty string."""

import contextlib
import copy
import itertools
import sys
import threading
from collections.abc import Iterator
from typing import Any

from .values import safe_text

RESETS_DIFFER = "first observation differed between two resets"
_MAX_DIFFERENCES = 40


class _Absent:
    def __repr__(self) -> str:
        return "<absent>"


ABSENT = _Absent()


def check_action_set(action_set: Any) -> str:
    if not isinstance(action_set, list) or not action_set:
        return "action_set is empty or not a list"
    schema = getattr(sys.modules.get("cube.core"), "ActionSchema", None)
    for index, action in enumerate(action_set):
        if schema is not None and not isinstance(action, schema):
            return f"action_set[{index}] is not an ActionSchema"
        if not (getattr(action, "name", None) and getattr(action, "description", None)):
            return f"action_set[{index}] has no name or no description"
    return ""


def check_metadata(config: Any) -> str:
    metadata = getattr(config, "benchmark_metadata", None)
    if metadata is None:
        return "no benchmark_metadata"
    empty = [name for name in ("name", "version") if not str(getattr(metadata, name, None) or "").strip()]
    return f"benchmark_metadata has no {' and no '.join(empty)}" if empty else ""


def differences(first: Any, second: Any) -> Iterator[tuple[str, Any, Any]]:
    """Yield the leaves that differ, each with its key path. This does not recurse, so no value is too deep."""
    levels = [iter([("", first, second)])]
    within: dict[tuple[int, int], None] = {}  # The open containers are tracked, as one may hold itself.
    while levels:
        for path, one, other in levels[-1]:
            children = _children(path, one, other)
            if children is None:
                if not _same(one, other):
                    yield path, one, other
            elif (id(one), id(other)) not in within:
                within[id(one), id(other)] = None
                levels.append(children)
                break
        else:
            levels.pop()
            if within:
                within.popitem()


def _children(path: str, first: Any, second: Any) -> Iterator[tuple[str, Any, Any]] | None:
    if isinstance(first, dict) and isinstance(second, dict):
        prefix = f"{path}." if path else ""
        return ((f"{prefix}{key}", first.get(key, ABSENT), second.get(key, ABSENT)) for key in {**first, **second})
    if isinstance(first, list | tuple) and isinstance(second, list | tuple):
        pairs = itertools.zip_longest(first, second, fillvalue=ABSENT)
        return ((f"{path}[{index}]", one, other) for index, (one, other) in enumerate(pairs))
    return None


def differ(first: Any, second: Any) -> bool:
    return any(differences(first, second))


def _same(first: Any, second: Any) -> bool:
    if hasattr(first, "tolist") and hasattr(second, "tolist"):  # On arrays, == would compare element by element.
        return repr(first.tolist()) == repr(second.tolist())
    if isinstance(first, bool) != isinstance(second, bool):
        return False
    return bool(first == second or (first != first and second != second))


def _excerpts(first: Any, second: Any) -> list[str]:
    """Return both values as text, cut to the stretch where they start to differ."""
    texts = [safe_text(first), safe_text(second)]
    parted = next((index for index, (a, b) in enumerate(zip(*texts, strict=False)) if a != b), min(map(len, texts)))
    start = parted - 30 if parted > 60 else 0
    return [("…" if start else "") + text[start : start + 120] + ("…" if text[start + 120 :] else "") for text in texts]


def snapshot(observation: Any) -> Any:
    """Return the observation as data that compares by value, and that later steps cannot change."""
    if hasattr(observation, "model_dump"):
        return observation.model_dump()
    if not any("__eq__" in vars(kind) for kind in type(observation).__mro__[:-1]):
        observation = getattr(observation, "__dict__", observation)
    return copy.deepcopy(observation)


def first_observations(task_config: Any, context: Any, times: int, together: bool) -> list[Any]:
    """Make and reset the task that many times, and return the observations or raise what the task raises."""
    outcomes: list[Any] = [None] * times

    def observe(slot: int) -> None:
        try:
            task = task_config.make(runtime_context=context)
            try:
                outcomes[slot] = snapshot(task.reset()[0])
            finally:
                with contextlib.suppress(Exception):  # Closing has a check of its own.
                    task.close()
        except BaseException as error:
            outcomes[slot] = error

    # Each has its own thread, since sync Playwright allows only one instance a thread.
    threads = [threading.Thread(target=observe, args=(slot,), daemon=True) for slot in range(times)]
    for thread in threads:
        thread.start()
        if not together:
            thread.join()
    for thread in threads:
        thread.join()
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes


def reset_diff(one: Any, other: Any) -> str:
    """Describe the keys at which two first observations differ."""
    found = list(differences(one, other))
    lines = [
        "{}\n  first:  {}\n  second: {}".format(path or "observation", *_excerpts(first, second))
        for path, first, second in found[:_MAX_DIFFERENCES]
    ]
    if len(found) > _MAX_DIFFERENCES:
        lines.append(f"and {len(found) - _MAX_DIFFERENCES} more keys")
    return "\n".join(lines)


class ContextGuard:
    """A guard notices when tasks write to the runtime context that they share."""

    def __init__(self, context: Any) -> None:
        self._context = context
        self._before = self._outline(context)

    def warning(self) -> str:
        keys = [path for path, _, _ in differences(self._before, self._outline(self._context))]
        return f"the shared runtime context changed at {', '.join(keys[:8])}; tasks must only read it" if keys else ""

    def _outline(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, dict) and depth < 8:
            return {key: self._outline(item, depth + 1) for key, item in list(value.items())}
        if isinstance(value, list | tuple) and depth < 8:
            return [self._outline(item, depth + 1) for item in list(value)]
        if isinstance(value, set):
            return frozenset(value)
        return value if isinstance(value, str | bytes | int | float | None) else id(value)
