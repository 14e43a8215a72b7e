"""Reads a file as a layout says."""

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
from cube_tui.formats.io.records import Record, beside, with_key
from cube_tui.formats.io.shape import SAMPLE_SIZE, Shape, shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mappings, reward_from, round_to_full_reward, sum_known, to_int, to_str
from cube_tui.formats.record_reader import FileState, ListedEpisode, NotAnEpisode
from cube_tui.model.episode import Episode, finite, status_by_reward
from cube_tui.text import literal, suggestion

ABSENT: Any = object()
_TELLING = ("messages", "reward", "task")
_ESSENTIAL = (*_TELLING, "reward_max")
_OFTEN_ABSENT = ("error", "reason")
_VERDICTS = {
    **dict.fromkeys(("pass", "passed", "correct", "resolved", "success", "true"), True),
    **dict.fromkeys(("fail", "failed", "incorrect", "unresolved", "failure", "false"), False),
}


def verdict_in(value: Any) -> Any:
    """A word for a pass or a failure as a boolean, and anything else as it is."""
    return _VERDICTS.get(value.strip().lower(), value) if isinstance(value, str) else value


def value_at(value: Any, path: str, below_null: Any = None) -> Any:
    """A number picks from a list, and a key may itself hold dots."""
    key, _, rest = path.partition(".")
    if isinstance(value, dict):
        if path in value:
            return value[path]
        found = value_at(value[key], rest, below_null) if key in value else ABSENT
        while found is ABSENT and "." in rest:
            more, _, rest = rest.partition(".")
            found = value_at(value[key], rest, below_null) if (key := f"{key}.{more}") in value else ABSENT
        return found
    value = parse_if_raw(value)
    if isinstance(value, list) and key.removeprefix("-").isdecimal() and -len(value) <= int(key) < len(value):
        return value_at(value[int(key)], rest, below_null) if rest else value[int(key)]
    return below_null if value is None else ABSENT


def records_in(holder: Any) -> list[dict[str, Any]]:
    """The first of a list's, or of a mapping's."""
    if isinstance(holder, dict):
        holder = [with_key(*member) for member in itertools.islice(holder.items(), SAMPLE_SIZE)]
    return mappings(holder)[:SAMPLE_SIZE]


class _File(NamedTuple):
    name: str  # of its one episode, if it is no list of them
    root: Any  # None where each record is its own root


class LayoutReader(ConversationReader):
    """One for each read."""

    def __init__(self, layout: Layout, read_neighbour: EpisodeReading) -> None:
        self._read_neighbour = read_neighbour
        self.name, self.records_path, self._layout = layout.name, layout.episodes, layout
        self.message_paths = tuple(path.removeprefix(ROOT) for path in layout.fields.get("messages", ()))
        self._root: Any = None

    def claims(self, path: str, shape: Shape) -> bool:
        """For a layout that names no files: all that tells an episode must be there."""
        self._root = shape.root if self.records_path else None
        telling = [name for name in _TELLING if name in self._layout.fields]
        return any(all(self._has(record, name) for name in telling) for record in self._sample(shape))

    def _sample(self, shape: Shape) -> list[dict[str, Any]]:
        return records_in(value_at(shape.root, self.records_path)) if self.records_path else shape.records

    def read(self, source: Source) -> Iterator[Episode]:
        shape = shape_of(source)
        is_a_list = self.records_path or (shape and shape.form != "object")
        if is_a_list and "messages" not in self._layout.fields:
            return read_summary(source, super().read, self._read_neighbour)
        return super().read(source)

    def read_context(self, source: Source) -> _File:
        shape, name = shape_of(source), os.path.basename(self._layout.path)
        if shape is None:
            raise UnknownFormat(why=f"is not JSON that the layout {name} can read")
        if self.records_path and shape.form != "object":
            raise Corrupt(f"is not one object, so it has no {self.records_path}: leave `episodes` out of {name}")
        if self.records_path and value_at(shape.root, self.records_path) is ABSENT and shape.is_complete:
            raise Corrupt(
                f"has no {self.records_path}, the `episodes` of {name}{_advice([shape.root], self.records_path)}"
            )
        from_root = [path for paths in self._layout.fields.values() for path in paths if path.startswith(ROOT)]
        if self.records_path and from_root:
            self._root = shape.root if shape.is_complete else beside(source, self.records_path)
        return _File(stem(source.path) if shape.form == "object" and not self.records_path else "", self._root)

    def assign_ids(
        self, listed: Iterator[ListedEpisode], source: Source, file_state: FileState
    ) -> Iterator[ListedEpisode]:
        """A path that no record has is a slip, which would otherwise pass for missing values."""
        unseen = file_state.unseen = (
            set(self._layout.fields) - {*_OFTEN_ABSENT} if file_state.unseen is None else file_state.unseen
        )

        def noting(listed: Iterator[ListedEpisode]) -> Iterator[ListedEpisode]:
            for one in listed:
                if unseen and one.record.value is not None:
                    unseen.difference_update([name for name in unseen if self._has(one.record.value, name)])
                yield one

        yield from super().assign_ids(noting(listed), source, file_state)
        sample = self._sample(shape) if (shape := shape_of(source)) else []
        for name in sorted(unseen) if sample else ():
            paths = self._layout.fields[name]
            path = next((one for one in paths for record in sample if self._at(record, one) is ABSENT), None)
            if path and not (file_state.errors.messages and not file_state.names):
                around = [self._root] if path.startswith(ROOT) and self._root else sample
                advice = _advice(around, path.removeprefix(ROOT))
                message = f"no episode has {path}, the `{name}` of {os.path.basename(self._layout.path)}{advice}"
                (source.errors if name in _ESSENTIAL else source.notes).append(message)

    def _at(self, record: dict[str, Any], path: str, below_null: Any = None) -> Any:
        if path.startswith(ROOT):
            return value_at(record if self._root is None else self._root, path.removeprefix(ROOT), below_null)
        return value_at(record, path, below_null)

    def _has(self, record: dict[str, Any], name: str) -> bool:
        return all(self._at(record, path, ABSENT) is not ABSENT for path in self._layout.fields[name])

    def conversation(self, record: dict[str, Any]) -> Conversation:
        paths, parts = self._layout.fields.get("messages", ()), []
        for number, path in enumerate(paths):
            part = self._at(record, path)
            if isinstance(part, str) and len(paths) == 1 and part.startswith("["):  # as a table's export has it
                part = parse_json(part.encode(errors="replace"))
            elif isinstance(part, str) and len(paths) > 1:  # a prompt, or the reply to one
                part = {"role": "assistant" if number == len(paths) - 1 else "user", "content": part}
            if part is not ABSENT and part is not None:
                parts.append([part] if isinstance(part, dict) else part)
        return Conversation(parts)

    def episode(self, record: Record, source: Source, context: _File) -> Episode:
        found: dict[str, Any] = {}
        for name, paths in self._layout.fields.items():
            if name in ("tokens", "cost"):
                values = [self._at(record.value, path) for path in paths]
                found[name] = sum_known(
                    *(tokens_in(one) if name == "tokens" and tokens_in(one) else one for one in values)
                )
            elif name != "messages" and (value := self._at(record.value, paths[0])) is not ABSENT:
                found[name] = parse_if_raw(value)
        if found.keys().isdisjoint(("task", "reward", "id", "error")) and not self.conversation(record.value).parts:
            raise NotAnEpisode("has no task, messages or reward, and is left out")
        get, reward = found.get, round_to_full_reward(self._reward(found))
        episode = Episode(to_str(get("id")), status_by_reward(reward), to_str(get("scenario")) or self.name)
        episode.reward, episode.model, episode.agent = reward, to_str(get("model")), to_str(get("agent"))
        episode.task = to_str(get("task")) or context.name or str(record.number)
        episode.trial, episode.reason = to_int(get("trial")), to_str(get("reason")) if (reward or 0) < 1 else ""
        episode.tokens, episode.cost, episode.seconds = to_int(get("tokens")), get("cost"), finite(get("seconds"))
        for name, value in found.items():
            if name.startswith((METADATA, METRICS)) and value is not None:
                (episode.metadata if name.startswith(METADATA) else episode.metrics)[name.partition(".")[2]] = value
        if context.name:
            episode.run = os.path.dirname(source.path)
        if reward is None and "reward" in self._layout.fields:
            episode.reason = episode.reason or missing_reward(get("reward"))
        set_error(episode, get("error"))
        if get("task") is not None and episode.trial is not None:
            identify_trial(episode, source.path, record.number)
        return episode

    def _reward(self, found: dict[str, Any]) -> float | None:
        fields = self._layout.fields
        reward = reward_from(verdict_in(found["reward"]), fields["reward"][0]) if "reward" in found else None
        if reward is not None and self._layout.scale:
            return finite(reward / self._layout.scale)
        if reward is None or "reward_max" not in fields:
            return reward
        most = finite(found.get("reward_max"))
        if most is None or most <= 0:
            given = literal(found["reward_max"]) if "reward_max" in found else "missing"
            raise Corrupt(f"{fields['reward_max'][0]}: the reward is divided by it, and it is {given}")
        return finite(reward / most)


def _advice(values: list[dict[str, Any]], path: str) -> str:
    """The nearest key, where the path first leads nowhere."""
    for key in path.split("."):
        inner = [value[key] for value in values if key in value]
        if not inner:
            return suggestion(key, {name for value in values for name in value})
        values = mappings(inner)
    return ""
