"""Read a file as a layout describes it."""

import itertools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from cube_tui.formats.chat.messages import tokens_in
from cube_tui.formats.chat.summaries import parse_if_raw
from cube_tui.formats.chat_logs.conversations import Conversation, ConversationReader
from cube_tui.formats.chat_logs.outcomes import identify_trial, missing_reward, set_error
from cube_tui.formats.chat_logs.result_summaries import EpisodeReading, read_summary
from cube_tui.formats.io.decoding import Corrupt, UnknownFormat, parse_json, stem
from cube_tui.formats.io.layout import METADATA, METRICS, ROOT, Layout
from cube_tui.formats.io.records import Record, fields_beside, with_key
from cube_tui.formats.io.shape import SAMPLE_SIZE, Shape, shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mappings, reward_from, round_to_full_reward, sum_known, to_int, to_str
from cube_tui.formats.record_reader import FileState, ListedEpisode, NotAnEpisode
from cube_tui.model.episode import Episode, finite, status_by_reward
from cube_tui.text import literal, suggestion

ABSENT: Any = object()
_IDENTIFYING_FIELDS = ("messages", "reward", "task")
_ESSENTIAL_FIELDS = (*_IDENTIFYING_FIELDS, "reward_max")
_OPTIONAL_FIELDS = ("error", "reason")
_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "correct", "resolved", "success", "true"), True),
    **dict.fromkeys(("fail", "failed", "incorrect", "unresolved", "failure", "false"), False),
}


def verdict_in(value: Any) -> Any:
    """Return a word for a pass or a failure as a boolean, and anything else as it is."""
    return _VERDICTS.get(value.strip().lower(), value) if isinstance(value, str) else value


def value_at(value: Any, path: str, below_null: Any = None) -> Any:
    """Return the value at a dotted path, or `ABSENT`. A path that leads through a null gives `below_null`.

    A number picks an item of a list, and a key may itself hold dots.
    """
    key, _, rest = path.partition(".")
    if isinstance(value, dict):
        if path in value:
            return value[path]
        while True:
            found = value_at(value[key], rest, below_null) if key in value else ABSENT
            if found is not ABSENT or "." not in rest:
                return found
            next_key, _, rest = rest.partition(".")
            key = f"{key}.{next_key}"
    value = parse_if_raw(value)
    if isinstance(value, list) and key.removeprefix("-").isdecimal() and -len(value) <= int(key) < len(value):
        return value_at(value[int(key)], rest, below_null) if rest else value[int(key)]
    return below_null if value is None else ABSENT


def records_in(holder: Any) -> list[dict[str, Any]]:
    """Return the first records of a list or a mapping."""
    if isinstance(holder, dict):
        holder = [with_key(*member) for member in itertools.islice(holder.items(), SAMPLE_SIZE)]
    return mappings(holder)[:SAMPLE_SIZE]


class _FileContext(NamedTuple):
    name: str  # This names the file's one episode, and is empty if the file is a list of episodes.
    root: Any  # Paths that start with `$.` are looked up here. It is None if each record is its own root.


class LayoutReader(ConversationReader):
    """This reader applies one layout. It keeps the file's root object, so a new one is made for each read."""

    def __init__(self, layout: Layout, read_neighbour: EpisodeReading) -> None:
        self._read_neighbour = read_neighbour
        self.name = layout.name
        self.records_path = layout.episodes
        self._layout = layout
        self.message_paths = tuple(path.removeprefix(ROOT) for path in layout.fields.get("messages", ()))
        self._root: Any = None

    def claims(self, path: str, shape: Shape) -> bool:
        """Return whether one of the first records has all of the layout's messages, reward and task."""
        self._root = shape.root if self.records_path else None
        identifying = [name for name in _IDENTIFYING_FIELDS if name in self._layout.fields]
        return any(all(self._has(record, name) for name in identifying) for record in self._sample(shape))

    def _sample(self, shape: Shape) -> list[dict[str, Any]]:
        return records_in(value_at(shape.root, self.records_path)) if self.records_path else shape.records

    def read(self, source: Source) -> Iterator[Episode]:
        shape = shape_of(source)
        is_a_list = self.records_path or (shape and shape.form != "object")
        if is_a_list and "messages" not in self._layout.fields:
            return read_summary(source, super().read, self._read_neighbour)
        return super().read(source)

    def read_context(self, source: Source) -> _FileContext:
        shape = shape_of(source)
        name = os.path.basename(self._layout.path)
        if shape is None:
            raise UnknownFormat(why=f"is not JSON that the layout {name} can read")
        if self.records_path and shape.form != "object":
            raise Corrupt(f"is not one object, so it has no {self.records_path}: leave `episodes` out of {name}")
        if self.records_path and value_at(shape.root, self.records_path) is ABSENT and shape.is_complete:
            raise Corrupt(
                f"has no {self.records_path}, the `episodes` of {name}{_suggest_key([shape.root], self.records_path)}"
            )
        from_root = [path for paths in self._layout.fields.values() for path in paths if path.startswith(ROOT)]
        if self.records_path and from_root:
            self._root = shape.root if shape.is_complete else fields_beside(source, self.records_path)
        return _FileContext(stem(source.path) if shape.form == "object" and not self.records_path else "", self._root)

    def assign_ids(
        self, listed: Iterator[ListedEpisode], source: Source, file_state: FileState
    ) -> Iterator[ListedEpisode]:
        """Also report each path that no record has. It is a mistake, which would otherwise pass for missing values."""
        if file_state.unseen_fields is None:
            file_state.unseen_fields = set(self._layout.fields).difference(_OPTIONAL_FIELDS)
        unseen = file_state.unseen_fields
        yield from super().assign_ids(self._ticking_off_fields(listed, unseen), source, file_state)
        shape = shape_of(source)
        every_record_failed = file_state.errors.messages and not file_state.id_counts
        if shape and not every_record_failed:
            sample = self._sample(shape)
            for name in sorted(unseen):
                self._report_unseen_field(name, sample, source)

    def _ticking_off_fields(self, listed: Iterator[ListedEpisode], unseen: set[str]) -> Iterator[ListedEpisode]:
        """Pass the episodes on, and remove from `unseen` the fields that their records have."""
        for one in listed:
            if unseen and one.record.value is not None:
                unseen.difference_update([name for name in unseen if self._has(one.record.value, name)])
            yield one

    def _report_unseen_field(self, name: str, sample: list[dict[str, Any]], source: Source) -> None:
        paths = self._layout.fields[name]
        path = next((one for one in paths for record in sample if self._at(record, one) is ABSENT), None)
        if path is None:
            return
        holders = [self._root] if path.startswith(ROOT) and self._root else sample
        advice = _suggest_key(holders, path.removeprefix(ROOT))
        message = f"no episode has {path}, the `{name}` of {os.path.basename(self._layout.path)}{advice}"
        if name in _ESSENTIAL_FIELDS:
            source.errors.append(message)
        else:
            source.notes.append(message)

    def _at(self, record: dict[str, Any], path: str, below_null: Any = None) -> Any:
        if path.startswith(ROOT):
            return value_at(record if self._root is None else self._root, path.removeprefix(ROOT), below_null)
        return value_at(record, path, below_null)

    def _has(self, record: dict[str, Any], name: str) -> bool:
        return all(self._at(record, path, ABSENT) is not ABSENT for path in self._layout.fields[name])

    def conversation(self, record: dict[str, Any]) -> Conversation:
        paths = self._layout.fields.get("messages", ())
        parts = []
        for number, path in enumerate(paths):
            part = self._at(record, path)
            # A table's export holds the list as JSON.
            if isinstance(part, str) and len(paths) == 1 and part.startswith("["):
                part = parse_json(part.encode(errors="replace"))
            elif isinstance(part, str) and len(paths) > 1:  # This is a prompt, or the reply to one.
                part = {"role": "assistant" if number == len(paths) - 1 else "user", "content": part}
            if part is not ABSENT and part is not None:
                parts.append([part] if isinstance(part, dict) else part)
        return Conversation(parts)

    def episode(self, record: Record, source: Source, context: _FileContext) -> Episode:
        found = self._fields_in(record.value)
        if found.keys().isdisjoint(("task", "reward", "id", "error")) and not self.conversation(record.value).parts:
            raise NotAnEpisode("has no task, messages or reward, and is left out")
        reward = round_to_full_reward(self._reward(found))
        episode = Episode(
            id=to_str(found.get("id")),
            status=status_by_reward(reward),
            scenario=to_str(found.get("scenario")) or self.name,
            task=to_str(found.get("task")) or context.name or str(record.number),
            trial=to_int(found.get("trial")),
            model=to_str(found.get("model")),
            agent=to_str(found.get("agent")),
            reward=reward,
            reason=to_str(found.get("reason")) if (reward or 0) < 1 else "",
            tokens=to_int(found.get("tokens")),
            cost=found.get("cost"),
            seconds=finite(found.get("seconds")),
        )
        for name, value in found.items():
            if name.startswith((METADATA, METRICS)) and value is not None:
                section = episode.metadata if name.startswith(METADATA) else episode.metrics
                section[name.partition(".")[2]] = value
        if context.name:
            episode.run = os.path.dirname(source.path)
        if reward is None and "reward" in self._layout.fields:
            episode.reason = episode.reason or missing_reward(found.get("reward"))
        set_error(episode, found.get("error"))
        if found.get("task") is not None and episode.trial is not None:
            identify_trial(episode, source.path, record.number)
        return episode

    def _fields_in(self, record: dict[str, Any]) -> dict[str, Any]:
        """Return the value of each of the layout's fields that the record has, except for the messages."""
        found: dict[str, Any] = {}
        for name, paths in self._layout.fields.items():
            if name in ("tokens", "cost"):
                values = [self._at(record, path) for path in paths]
                if name == "tokens":  # A path may lead to a number or to a provider's usage.
                    values = [tokens_in(value) or value for value in values]
                found[name] = sum_known(*values)
            elif name != "messages":
                value = self._at(record, paths[0])
                if value is not ABSENT:
                    found[name] = parse_if_raw(value)
        return found

    def _reward(self, found: dict[str, Any]) -> float | None:
        fields = self._layout.fields
        reward = reward_from(verdict_in(found["reward"]), fields["reward"][0]) if "reward" in found else None
        if reward is not None and self._layout.scale:
            return finite(reward / self._layout.scale)
        if reward is None or "reward_max" not in fields:
            return reward
        full_marks = finite(found.get("reward_max"))
        if full_marks is None or full_marks <= 0:
            given = literal(found["reward_max"]) if "reward_max" in found else "missing"
            raise Corrupt(f"{fields['reward_max'][0]}: the reward is divided by it, and it is {given}")
        return finite(reward / full_marks)


def _suggest_key(values: list[dict[str, Any]], path: str) -> str:
    """Suggest the nearest key at the point where the path first leads nowhere."""
    for key in path.split("."):
        inner = [value[key] for value in values if key in value]
        if not inner:
            return suggestion(key, {name for value in values for name in value})
        values = mappings(inner)
    return ""
