"""ATIF trajectories. They hold no verdict: that is in a Harbor trial's result, where there is one."""

import base64
import os
import re
from collections.abc import Iterator
from typing import Any

from cube_tui.formats.decoding import (
    Corrupt,
    UnknownFormat,
    arguments_from,
    elapsed,
    label,
    mapping,
    mappings,
    sum_known,
    whole,
)
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode, Media, Status, Step, finite

_SCHEMA = re.compile(rb'"schema_version"\s*:\s*"ATIF-v')


class AtifReader(Reader):
    name = "atif"

    def recognises(self, path: str, head: bytes) -> bool:
        if not head.lstrip().startswith(b"{"):
            return False
        return bool(_SCHEMA.search(head)) or all(key in head for key in (b'"agent"', b'"steps"', b'"step_id"'))

    def read(self, source: Source) -> Iterator[Episode]:
        folder, name = os.path.split(source.path)
        stem = name.removesuffix(".gz").removesuffix(".json")
        # A session id is not unique, so the file's place names the episode.
        name = os.path.basename(folder.removesuffix("/agent")) if stem == "trajectory" else stem
        episode = Episode(name, Status.UNSCORED, scenario=name, run=folder, reason="a trajectory records no verdict")
        add_trajectory(source, source.path, episode)
        yield episode


def add_trajectory(source: Source, path: str, episode: Episode) -> None:
    """Appends a trajectory and its continuations to the episode."""
    visited: list[str] = []
    records: list[dict[str, Any]] = []
    following: str | None = path
    while following:
        if following in visited:
            raise Corrupt("continued_trajectory_ref leads round in a circle")
        document = source.json(following)
        if following == source.path and not label(document.get("schema_version")).startswith("ATIF-v"):
            raise UnknownFormat
        with source.within(following):
            if not isinstance(document.get("steps"), list) or mappings(document["steps"]) != document["steps"]:
                raise Corrupt("steps must be a list of objects")
        records += [record for record in document["steps"] if not (visited and record.get("is_copied_context"))]
        visited.append(following)
        agent = mapping(document, "agent")
        episode.model = episode.model or label(agent.get("model_name") or agent.get("name"))
        if document.get("session_id"):
            episode.metrics.setdefault("session_id", document["session_id"])
        reference = document.get("continued_trajectory_ref")
        following = source.reference(os.path.dirname(path), reference)
        if reference and not following:
            episode.calls_gap = episode.answer_gap = f"its continuation {reference} is absent, or outside its folder"
            episode.notes.append(episode.calls_gap)
            source.notes.append(episode.calls_gap)
    source.parts += visited[1:]
    first = len(episode.steps)
    for record, previous in zip(records, [{}, *records], strict=False):
        turn = episode.steps[-1].turn + 1 if episode.steps else 1
        steps = _steps(source, os.path.dirname(path), record, turn)
        steps[0].seconds = elapsed(previous.get("timestamp"), record.get("timestamp"))
        episode.steps += steps
        if record.get("source") == "agent":
            episode.answer = steps[0].text
    added = episode.steps[first:]
    episode.call_count = len(episode.calls)
    episode.tokens = whole(sum_known(episode.tokens, *(step.tokens for step in added)))
    episode.cost = sum_known(episode.cost, *(step.cost for step in added))
    episode.seconds = sum_known(episode.seconds, *(step.seconds for step in added))
    if not episode.call_count and any(step.result is not None for step in added if step.tool == "agent"):
        episode.calls_gap = "the agent acted through plain text, so no tool calls are kept"


def _content(source: Source, folder: str, content: Any) -> tuple[str, tuple[Media, ...]]:
    if not isinstance(content, list):
        return label(content), ()
    media = []
    for part in mappings(content):
        if part.get("type") != "text":
            name = mapping(part, "source").get("path")
            path = source.reference(folder, name) if source.only and part.get("type") == "image" else None
            media.append(
                Media(label(part.get("type")), label(name), base64.b64encode(source.raw(path)).decode() if path else "")
            )
    return "\n".join(label(part["text"]) for part in mappings(content) if part.get("text")), tuple(media)


def _steps(source: Source, folder: str, record: dict[str, Any], turn: int) -> list[Step]:
    requests = mappings(record.get("tool_calls"))
    steps = [Step(label(call.get("function_name")), arguments_from(call.get("arguments")), turn) for call in requests]
    by_id = {label(call.get("tool_call_id")): step for call, step in zip(requests, steps, strict=True)}
    steps = steps or [Step(label(record.get("source")), turn=turn, kind="message")]
    first, metrics = steps[0], mapping(record, "metrics")
    first.text, first.media = _content(source, folder, record.get("message"))
    first.reasoning, first.cost = label(record.get("reasoning_content")), finite(metrics.get("cost_usd"))
    first.tokens = whole(sum_known(metrics.get("prompt_tokens"), metrics.get("completion_tokens")))
    for result in mappings(mapping(record, "observation").get("results")):
        step = by_id.get(label(result.get("source_call_id")), steps[-1])
        text, media = _content(source, folder, result.get("content"))
        step.media += media
        if result.get("content") is not None:
            step.result = text if step.result is None else f"{step.result}\n{text}"
        if subagents := mappings(result.get("subagent_trajectory_ref")):
            step.note = "sub-agents: " + ", ".join(label(agent.get("trajectory_path")) for agent in subagents)
    for step in steps:
        step.raw = record
    return steps
