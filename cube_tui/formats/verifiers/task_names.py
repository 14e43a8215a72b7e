"""Name the tasks in `traces.jsonl`. verifiers tells tasks apart by their keys, and a name is only a label."""

import contextlib
from collections.abc import Iterator
from typing import Any

from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.record_lines import LineFile, partial_parser
from cube_tui.formats.io.records import Record, RecordErrors, records
from cube_tui.formats.io.shape import shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mapping, mappings, task_id, to_str
from cube_tui.formats.verifiers.rollouts import short_hash

_without_messages = partial_parser(("nodes", "calls"), ("traces.nodes", "traces.calls"))


def task_in(line: dict[str, Any]) -> dict[str, Any]:
    return mapping(line, "task") or mapping(next(iter(mappings(line.get("traces"))), None), "task")


def label_of(task: dict[str, Any]) -> str:
    """Return what the task's episodes are called. Other tasks may have the same label."""
    data = mapping(task, "data")
    return next(filter(None, (task_id(data.get(key)) for key in ("id", "name", "idx"))), "") or short_hash(data)


def name_of(task: dict[str, Any]) -> str:
    """Return a task's label, or its key if it has no id or name and its author chose the key.

    A task's position in the set may change from run to run. A key that differs from the hash was chosen to be stable.
    """
    chosen_key = task_id(task.get("key")) if task.get("hash") not in (None, task.get("key")) else ""
    is_labelled = any(task_id(mapping(task, "data").get(key)) for key in ("id", "name"))
    return chosen_key if chosen_key and not is_labelled else label_of(task)


def key_of(task: dict[str, Any]) -> str:
    """Return what tells a task from the others. Versions that record no key use its position in the set."""
    return to_str(task.get("key") or task.get("hash")) or task_id(mapping(task, "data").get("idx"))


def environment_in(line: dict[str, Any]) -> str:
    return to_str(line["env"] if isinstance(line.get("env"), str) else mapping(line, "env").get("id"))


class TaskNames:
    """This adds a hash of its key to the name of each task that shares its name with another in the file."""

    def __init__(self) -> None:
        self._keys: dict[tuple[str, str], set[str]] = {}
        self._has_looked_ahead = False
        self.is_outdated = False  # A later line shares a name that was already given out without a hash.

    def look_ahead(self, path: str) -> None:
        """Learn all of the file's tasks, so that no name depends on which rollout ended first."""
        with contextlib.suppress(Corrupt):  # The error is reported when the episodes are read.
            for record in _lines_in(Source(path)):
                line = mapping(record.value)
                if task := task_in(line):
                    self.distinct_name(environment_in(line), name_of(task), key_of(task))
        self._has_looked_ahead = True

    def distinct_name(self, environment: str, name: str, key: str) -> str:
        keys = self._keys.setdefault((environment, name), set())
        if self._has_looked_ahead and len(keys) == 1 and key not in keys:
            self.is_outdated = True
        keys.add(key)
        return f"{name}-{short_hash(key)}" if len(keys) > 1 else name


def _lines_in(source: Source) -> Iterator[Record]:
    shape = shape_of(source)
    if shape is None or shape.form != "lines":
        yield from records(source)
        return
    with source.open() as file:
        yield from LineFile(source, file).records(RecordErrors(), _without_messages)
