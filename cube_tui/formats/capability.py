"""Read capability reports, which have one row a test, with a trace of its tool calls if one was kept."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from cube_tui.formats.io.decoding import Corrupt, UnknownFormat
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import arguments_from, mapping, mappings, plain_fields, to_int, to_str
from cube_tui.formats.reader import Reader
from cube_tui.model.episode import Episode, Failure, Status, Step, finite
from cube_tui.model.run import RunRecord
from cube_tui.text import as_text, literal

_STATUSES = ("passed", "failed", "unverifiable", "skipped", "blocked", "provider_error", "interrupted")
_METADATA = ("thinking_enabled", "failure_kind", "limits", "config_sha256")
_METRICS = ("provider_calls", "optional_call_count")
_INTERRUPTED = 2  # This is pytest's exit status for a run that was interrupted.


class CapabilityReader(Reader):
    name = "capability"
    version = 2

    def recognises(self, path: str, head: bytes) -> bool:
        keys = (b'"generated_at"', b'"exit_status"', b'"counts"')
        return head.lstrip().startswith(b"{") and all(key in head for key in keys)

    def read(self, source: Source) -> Iterator[Episode]:
        report = source.json()
        if "exit_status" not in report:
            raise UnknownFormat
        rows = report.get("results")
        if not isinstance(rows, list):
            raise Corrupt("results must be a list")
        # A row that was blocked or crashed names no model, but shares its configuration with rows that do.
        models = {to_str(row.get("config_sha256")): to_str(row["model"]) for row in mappings(rows) if row.get("model")}
        episodes = []
        for index, row in enumerate(rows):
            if error := _row_error(mapping(row)):
                source.errors.append(f"results[{index}].{error}")
            else:
                episodes.append(_episode(row, models))
        _tell_tests_apart(episodes)
        stopped = report["exit_status"] == _INTERRUPTED
        source.runs.append(RunRecord(path=source.path, state="interrupted" if stopped else "finished"))
        # The counts are of the whole report, which holds a run for each model.
        listed = Counter(episode.source_status for episode in episodes)
        declared = {name: number for name, number in mapping(report, "counts").items() if name in _STATUSES}
        wrong = [
            f"{name}: {literal(number)} declared, {listed[name]} listed"
            for name, number in declared.items()
            if number != listed[name]
        ]
        if wrong:
            source.notes.append(f"the report's counts and its rows differ: {'; '.join(wrong)}")
        yield from episodes


def _row_error(row: dict[str, Any]) -> str:
    if row.get("status") not in _STATUSES:
        return f"status: {literal(row.get('status'))} is not one of {', '.join(_STATUSES)}"
    for key in ("failures", "messages"):
        if not isinstance(row.get(key), list | None):
            return f"{key}: must be a list"
    return ""


def _tell_tests_apart(episodes: list[Episode]) -> None:
    """Give variants to the tests that put one case to one model, so that they are not trials of one task."""
    functions = defaultdict(set)
    for episode in episodes:
        functions[episode.model, episode.scenario].add(episode.id.partition("[")[0])
    for episode in episodes:
        if len(functions[episode.model, episode.scenario]) > 1:
            episode.variant = episode.id.partition("[")[0]


def _model(row: dict[str, Any], mode: str, models: dict[str, str]) -> str:
    """Return the row's model. A scripted pass says nothing about a model, so it is kept apart from any model's."""
    model = to_str(row.get("model"))
    if mode == "offline":
        return "scripted (offline)"
    if mode == "live":
        return f"{model} (live)".strip()
    if mode == "provider" and not model:
        return models.get(to_str(row.get("config_sha256")), "")
    return model


def _episode(row: dict[str, Any], models: dict[str, str]) -> Episode:
    mode = to_str(row.get("mode"))
    test = to_str(row.get("test"))
    milliseconds = finite(row.get("duration_ms"))
    repeat = to_int(row.get("repeat")) or 0
    failures = [to_str(failure) for failure in row.get("failures") or ()]
    episode = Episode(
        id=test,
        status=Status(row["status"]),
        scenario=to_str(row.get("case")) or test.rpartition("[")[2].removesuffix("]"),
        model=_model(row, mode, models),
        source_status=row["status"],
        call_count=to_int(row.get("call_count")),
        seconds=None if milliseconds is None else milliseconds / 1000,
        reason="; ".join(failures) or to_str(row.get("failure_reason") or row.get("reason") or row.get("failure_kind")),
        labels={"mode": mode},
        metrics=plain_fields({key: row.get(key) for key in _METRICS}),
        notes=failures if len(failures) > 1 else [],
        trial=repeat if 0 < repeat < 2**31 else None,
        metadata=plain_fields({key: row.get(key) for key in _METADATA}),
    )
    if row.get("repeat"):
        episode.labels["repeat"] = to_str(row["repeat"])
    if trace := mapping(row, "trace"):
        _add_trace(episode, trace)
    else:
        episode.calls_gap = episode.answer_gap = "the report keeps no trace for this row"
        if isinstance(row.get("answer"), dict):
            episode.answer = as_text(row["answer"])
            episode.answer_gap = ""
        texts = map(as_text, row.get("messages") or ())
        episode.steps = [Step("message", kind="message", text=text, role="agent") for text in texts]
    episode.steps.append(
        Step("answer", kind="end", text=episode.answer, result=failures or None, raw=row, role="grader")
    )
    return episode


def _add_trace(episode: Episode, trace: dict[str, Any]) -> None:
    seen: dict[str, dict[str, Any]] = {}
    for observation in mappings(trace.get("observations")):  # Each is repeated in every later round.
        seen.setdefault(to_str(observation.get("call_id")), observation)
    for call in mappings(trace.get("calls")):
        observation = seen.get(to_str(call.get("id")), {})
        step = Step(to_str(call.get("name")), arguments_from(call.get("arguments")), to_int(call.get("round")) or 0)
        step.role = "agent"
        step.seen_in_turn = finite(observation.get("round")) or math.inf
        step.result = observation.get("status")
        step.raw = [call, observation]
        if observation.get("status") not in ("success", None):
            step.error = Failure(to_str(observation.get("code") or observation["status"]))
        if step.args.keys() == {"preview", "truncated"}:
            episode.calls_gap = "the arguments of a call are truncated in the trace"
        if not observation and trace.get("observations_truncated"):
            episode.calls_gap = "the trace's observations are truncated"
        episode.steps.append(step)
    if trace.get("calls_truncated") or (episode.call_count or 0) > len(episode.steps):
        episode.calls_gap = "the trace's calls are truncated"
    episode.answer = to_str(trace.get("final_text"))
    episode.answer_gap = "the final text is truncated in the trace" if trace.get("final_text_truncated") else ""
