"""Inspect AI logs, `.eval` and `.json`. An episode is one sample in one epoch."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from cube_tui.formats.decoding import (
    Corrupt,
    UnknownFormat,
    arguments_from,
    label,
    mapping,
    mappings,
    parse_json,
    sum_known,
    whole,
)
from cube_tui.formats.inspect_archive import Archive, may_be, split_json_log
from cube_tui.formats.observations import media_from_uri
from cube_tui.formats.reader import Reader
from cube_tui.formats.source import Source
from cube_tui.model.episode import Episode, Failure, Media, Status, Step, finite, status_by_reward
from cube_tui.text import literal

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_EXCEPTION_REPR = re.compile(r"""([A-Za-z_][\w.]*)\((["']?)(.*)\2\)""", re.DOTALL)
_JSON_KEYS = (re.compile(rb'"eval"\s*:\s*\{'), re.compile(rb'"task"\s*:\s*"'))


class InspectReader(Reader):
    name = "inspect"

    def recognises(self, path: str, head: bytes) -> bool:
        if head.startswith(b"PK"):
            members = (b"_journal/start.json", b"header.json")
            return path.endswith(".eval") or head[30:].startswith(members) or members[0] in head
        return head.lstrip().startswith(b"{") and b'"eval"' in head and all(key.search(head) for key in _JSON_KEYS)

    def read(self, source: Source) -> Iterator[Episode]:
        with source.open() as file:
            if file.read(2) == b"PK":
                yield from _read_archive(source, Archive(file))
                return
        header, samples = split_json_log(source.text())
        if "task" not in mapping(header, "eval"):
            raise UnknownFormat
        for position, sample in enumerate(samples, 1):
            if isinstance(sample, memoryview):
                if source.only and not may_be(sample, source.only):
                    continue
                sample = parse_json(bytes(sample))
            yield _episode(header, _checked(sample, f"sample {position}"), whole_sample=True)
        _note_ending(source, header, len(samples))


def _checked(sample: Any, place: str) -> dict[str, Any]:
    if not isinstance(sample, dict) or sample.get("id") is None:
        raise Corrupt(f"{place}: has no id")
    return sample


def _read_archive(source: Source, archive: Archive) -> Iterator[Episode]:
    header = mapping(archive.json("header.json" if "header.json" in archive.names else "_journal/start.json"))
    flushes = [name for name in archive.names if re.fullmatch(r"_journal/summaries/\d+\.json", name)]
    flushes.sort(key=lambda name: (len(name), name))
    summaries: dict[str, dict[str, Any] | None] = {}
    for name in ["summaries.json"] if "summaries.json" in archive.names else flushes:
        for row in mappings(archive.json(name)):
            summaries[f"samples/{_checked(row, name)['id']}_epoch_{row.get('epoch', 1)}.json"] = row
    members = {name for name in archive.names if name.startswith("samples/") and name.endswith(".json")}
    summaries.update(dict.fromkeys(sorted(members - summaries.keys())))
    for member, summary in summaries.items():
        listed = None if summary is None else _episode(header, summary, whole_sample=False)
        if listed and (not source.full or source.only not in (None, listed.id)):
            yield listed
        elif listed and member not in members:
            listed.steps_loaded = True
            listed.calls_gap = listed.answer_gap = "the log keeps only a summary of this sample"
            yield listed
        else:
            try:
                yield _episode(header, _checked(archive.json(member), member), whole_sample=True)
            except Corrupt as error:
                source.errors.append(str(error))
                yield from filter(None, [listed])
    _note_ending(source, header, len(summaries))


def _note_ending(source: Source, header: dict[str, Any], recorded: int) -> None:
    status, about = header.get("status") or "started", mapping(header, "eval")
    if status == "success":
        return
    ids = mapping(about, "dataset").get("sample_ids")
    planned = len(ids) * (whole(mapping(about, "config").get("epochs")) or 1) if isinstance(ids, list) else 0
    ending = "has no end: it is running or was killed" if status == "started" else f"ended as {status}"
    cause = label(mapping(header, "error").get("message"))[:200]
    source.notes.append(
        f"the run {ending}{f' ({cause})' if cause else ''}; "
        f"{recorded}{f' of {planned}' if planned else ''} episodes are recorded"
    )


def _number(value: Any) -> float | None:
    """Inspect's own reading of a score, except that what it cannot read is None and not 0."""
    if isinstance(value, dict):
        return _number(next(iter(value.values()), None))
    if isinstance(value, str):
        with contextlib.suppress(ValueError):
            return finite(float(value))
        return _GRADES.get(value, _WORDS.get(value.lower()))
    return float(value) if isinstance(value, bool) else finite(value)


def _episode(header: dict[str, Any], sample: dict[str, Any], whole_sample: bool) -> Episode:
    about, epoch = mapping(header, "eval"), label(sample.get("epoch", 1))
    values = {name: mapping(score).get("value") for name, score in mapping(sample, "scores").items()}
    # The first scorer is the task's, even where this sample lacks its value.
    declared = [label(scorer.get("name")) for scorer in mappings(about.get("scorers"))]
    first = next(iter(values), "")
    if declared and first in declared[1:] and first != declared[0]:
        first = declared[0]
    reward = _number(values.get(first))
    usages = [mapping(usage) for usage in mapping(sample, "model_usage").values()]
    episode = Episode(
        id=f"{sample['id']}@{epoch}",
        status=status_by_reward(reward),
        scenario=label(about.get("task")),
        task=label(sample["id"]),
        model=label(about.get("model")),
        source_status="completed",
        reward=reward,
        steps_loaded=whole_sample,
        seconds=finite(sample.get("total_time")),
        tokens=whole(sum_known(*(usage.get("total_tokens") for usage in usages))),
        cost=sum_known(*(usage.get("total_cost") for usage in usages)),
        metrics=values,
    )
    if first in values and episode.status is not Status.PASSED:
        episode.reason = f"{first} gave {literal(values[first])}" + (", which is no number" if reward is None else "")
    if limit := sample.get("limit"):
        kind = episode.labels["limit"] = label(mapping(limit).get("type") or limit)
        episode.source_status = "limit"
        episode.reason = episode.reason and f"hit the {kind} limit; {episode.reason}"
    if error := sample.get("error"):
        _apply_error(episode, error)
    elif sample.get("completed") is False and not values:
        episode.status, episode.source_status = Status.INCOMPLETE, "started"
    if whole_sample:
        _add_steps(episode, sample)
    return episode


def _apply_error(episode: Episode, error: Any) -> None:
    message = label(mapping(error).get("message") or error)
    found = _EXCEPTION_REPR.fullmatch(message)
    episode.source_status, episode.reason = "error", ""
    if message.startswith("CancelledError"):
        episode.status, episode.reason = Status.INTERRUPTED, "cancelled before it finished"
        return
    episode.status = Status.ERROR
    episode.error = Failure(found[1], found[3]) if found else Failure("", message)
    episode.error.traceback = label(mapping(error).get("traceback"))


def _resolve(value: Any, attachments: dict[str, Any]) -> Any:
    if isinstance(value, str):
        return attachments.get(value[13:], value) if value.startswith("attachment://") else value
    if isinstance(value, list):
        return [_resolve(item, attachments) for item in value]
    return {key: _resolve(item, attachments) for key, item in value.items()} if isinstance(value, dict) else value


def _content(content: Any) -> tuple[str, str, tuple[Media, ...]]:
    if not isinstance(content, list):
        return label(content), "", ()
    parts = mappings(content)
    text, reasoning = ("\n".join(label(part[key]) for part in parts if part.get(key)) for key in ("text", "reasoning"))
    kinds = [(label(part.get("type")), part) for part in parts]
    media = [media_from_uri(kind, "", part.get(kind)) for kind, part in kinds if kind in ("image", "audio", "video")]
    return text, reasoning, tuple(media)


def _tool_error(error: Any) -> Failure | None:
    return Failure(label(error.get("type")), label(error.get("message"))) if isinstance(error, dict) else None


def _add_steps(episode: Episode, sample: dict[str, Any]) -> None:
    attachments, steps = mapping(sample, "attachments"), episode.steps
    events = mappings(sample.get("events"))
    tool_events = {label(event.get("id")): event for event in events if event.get("event") == "tool"}
    model_events = {
        mapping(choice, "message").get("id"): event
        for event in events
        if event.get("event") == "model"
        for choice in mappings(mapping(event, "output").get("choices"))[:1]
    }
    calls: dict[str, Step] = {}
    turn = 0
    for message in _resolve(mappings(sample.get("messages")), attachments):
        role = label(message.get("role"))
        text, reasoning, media = _content(message.get("content"))
        if role == "tool" and (call := calls.get(label(message.get("tool_call_id")))):
            call.result, call.media, call.error = text, media, _tool_error(message.get("error"))
            call.raw = [call.raw, message]
        elif role == "assistant":
            turn += 1
            made = []
            for request in mappings(message.get("tool_calls")):
                event = tool_events.get(label(request.get("id")), {})
                step = Step(label(request.get("function")), arguments_from(request.get("arguments")), turn, raw=message)
                step.seconds, step.error = finite(event.get("working_time")), _tool_error(event.get("error"))
                calls[label(request.get("id"))] = step
                made.append(step)
            made = made or [Step("model", turn=turn, kind="message", media=media, raw=message)]
            event = model_events.get(message.get("id") or "", {})
            made[0].text, made[0].reasoning, made[0].model_seconds = text, reasoning, finite(event.get("working_time"))
            made[0].tokens = whole(mapping(event, "output", "usage").get("total_tokens"))
            steps += made
            episode.answer = text
        else:
            step = Step(role, kind="message" if turn else "start", result=text, media=media, raw=message)
            step.error = _tool_error(message.get("error"))
            steps.append(step)
    episode.answer = label(_resolve(mapping(sample, "output").get("completion"), attachments)) or episode.answer
    episode.call_count = len(episode.calls)
    if not tool_events.keys() <= calls.keys():
        episode.calls_gap = "some tool calls are not among the sample's messages (a sub-agent, or a trimmed history)"
        episode.notes.append(episode.calls_gap)
    if episode.error:
        steps.append(Step("raised", kind="end", error=episode.error))
    elif sample.get("scores"):
        outcome = {"target": sample.get("target"), "scores": sample["scores"]}
        steps.append(Step("score", kind="end", reward=episode.reward, result=outcome, raw=outcome))
