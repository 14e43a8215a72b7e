"""OpenHands: a list of events, a conversation that the SDK has saved, and an evaluation's `output.jsonl`."""

import contextlib
import os
import re
from dataclasses import dataclass
from typing import Any

from cube_tui.formats.common.request_logs import identity_of
from cube_tui.formats.common.run_settings import shown_settings
from cube_tui.formats.io.decoding import Corrupt
from cube_tui.formats.io.listings import matching
from cube_tui.formats.io.record_lines import LineParser, partial_parser
from cube_tui.formats.io.records import Record, records
from cube_tui.formats.io.shape import Shape, shape_of
from cube_tui.formats.io.source import Source
from cube_tui.formats.io.values import mapping, mappings, plain_fields, to_str
from cube_tui.formats.reader import ShapeReader
from cube_tui.formats.record_reader import RecordReader
from cube_tui.formats.swe.evaluation_files import EVALUATED_LINES
from cube_tui.formats.swe.join import Joined, is_evaluated, join, run_record, take_verdict
from cube_tui.formats.swe.openhands_events import Timeline, failure_from, is_event
from cube_tui.formats.swe.openhands_usage import Spender, add_usage
from cube_tui.formats.swe.run_folders import OUTPUT, instance_named_by
from cube_tui.formats.swe.trajectory import (
    Parsed,
    TrajectoryReader,
    begin_episode,
    show_patch,
    stop_at_limit,
    stop_with_error,
)
from cube_tui.formats.swe.verdicts import verdict_in
from cube_tui.model.episode import STAND_IN, Episode, Failure, Status, finite

NAME = "openhands"
_FINAL = 1e6  # as `attempted_at`, of a line in output.jsonl
_CRASHED = _FINAL - 1  # and in output_errors.jsonl
_LIMIT = re.compile(
    r"(?P<max_iterations>maximum iteration|MaxIterationsReached)|(?P<max_budget>maximum budget|MaxBudgetReached)"
    r"|(?P<loop_detection>stuck in a loop|got stuck)"
)
_EARLIER = re.compile(r"output(?:\.critic_attempt_(\d{1,4})|_errors)\.jsonl(\.gz)?")
_UNFINISHED = ("idle", "running", "paused", "waiting_for_confirmation")
_ACP = "acp-managed"  # the name under which the SDK counts for an agent that it drives over ACP
_WITH_A_MODEL = r"output(\.critic_attempt_1)?\.jsonl(\.gz)?"


def _stop(episode: Episode, error: Failure | None) -> None:
    if error and (limit := _LIMIT.search(str(error))):
        stop_at_limit(episode, to_str(limit.lastgroup))
    elif error:
        stop_with_error(episode, error)


def _add_events(episode: Episode, events: Any, metrics: dict[str, Any], state: dict[str, Any]) -> Timeline:
    timeline = Timeline(episode, metrics)
    timeline.add_all(events, state)
    episode.model = episode.model or timeline.model
    episode.metadata |= plain_fields({"agent_version": timeline.version or None})
    return timeline


class EventsReader(TrajectoryReader):
    name = NAME

    def claims(self, path: str, shape: Shape) -> bool:
        return shape.form != "object" and any(map(is_event, shape.values[:2]))

    def parse(self, source: Source) -> Parsed:
        episode = self.begin(source.path, instance_named_by(source.path))
        events = [record.value for record in records(source)]
        timeline = _add_events(episode, events, {}, {})
        add_usage(episode, [], events)
        if source.errors:
            episode.calls_gap = episode.answer_gap = source.errors[0]
        _stop(episode, timeline.error)
        return Parsed(episode)


class SavedConversationReader(ShapeReader):
    """`base_state.json`, with a file for each event in `events` beside it."""

    name = NAME

    def claims(self, path: str, shape: Shape) -> bool:
        root = shape.root
        return "llm" in mapping(root, "agent") and ("execution_status" in root or "agent_status" in root)

    def read(self, source: Source) -> list[Episode]:
        state, folder = source.json(), os.path.dirname(source.path)
        episode = begin_episode(NAME, to_str(state.get("id")) or os.path.basename(folder), os.path.dirname(folder))
        agent = mapping(state, "agent")
        episode.model = to_str(agent.get("acp_model") or mapping(agent, "llm").get("model"))
        names = [name for name in source.names(f"{folder}/events") if re.fullmatch(r"event-\d+-.*\.json", name)]
        paths = [f"{folder}/events/{name}" for name in sorted(names, key=lambda name: int(name.split("-")[1]))]
        of_acp = (_ACP, mapping(agent, "llm").get("usage_id")) if agent.get("kind") == "ACPAgent" else (_ACP,)
        by_client = mapping(state, "stats", "usage_to_metrics")
        spenders = [Spender(mapping(metrics), client in of_acp) for client, metrics in by_client.items()]
        usages = [usage for spender in spenders for usage in mappings(spender.metrics.get("token_usages"))]
        timeline = _add_events(episode, [source.json(path) for path in paths], {"token_usages": usages}, state)
        source.parts += paths
        if not paths:
            episode.calls_gap = episode.answer_gap = "its events are not beside it"
        add_usage(episode, spenders, [])
        status = episode.source_status = to_str(state.get("execution_status") or state.get("agent_status"))
        if status in _UNFINISHED:
            episode.status, episode.reason, episode.ended_at = Status.INCOMPLETE, "it has not ended", None
        else:
            ended_on = {"error": Failure("Error"), "stuck": Failure("Error", "stuck in a loop")}
            _stop(episode, timeline.error or ended_on.get(status))
        return [episode]


@dataclass
class Output:
    """What the lines of one file share."""

    run: str
    attempt: float | None  # orders the files of one folder; None for a file that is a run of its own
    model: str
    agent: str
    evaluated: bool = False  # there are reports to look into


def _model(line: dict[str, Any]) -> str:
    metadata = mapping(line, "metadata")
    llm = mapping(metadata, "llm_config") or mapping(metadata, "llm")
    return to_str(llm.get("model") or metadata.get("model_name"))


def _agent(line: dict[str, Any]) -> str:
    metadata = mapping(line, "metadata")
    kind = to_str(metadata.get("agent_class") or metadata.get("agent_type"))
    return NAME if kind in ("", "CodeActAgent", "default") else f"{NAME}({kind})"


def _about_the_run(source: Source) -> dict[str, Any]:
    """Return `metadata.json` in the shape of a line. Lines of the SDK's benchmarks do not repeat it."""
    with contextlib.suppress(Corrupt, OSError):  # it is reported where it is read itself
        return {"metadata": source.optional_json(os.path.join(os.path.dirname(source.path), "metadata.json"))}
    return {}


def _like_the_others(source: Source) -> tuple[str, str]:
    """Return the model and the agent of the run's other files. The line of an instance that crashed names neither."""
    folder = os.path.dirname(source.path)
    for name in matching(source.stamps, folder, _WITH_A_MODEL):
        with contextlib.suppress(Corrupt, OSError):
            other, _ = output_of(Source(os.path.join(folder, name)))
            if other.model:
                return other.model, other.agent
            source.stat(os.path.join(folder, name))  # its next line may tell
    return "", NAME


def output_of(source: Source) -> tuple[Output, dict[str, Any]]:
    """Also the first line that names a model: the line of an instance that crashed may not."""
    folder, name = os.path.split(source.path)
    shape = shape_of(source)
    lines = shape.records if shape else []
    attempt = None
    if re.fullmatch(OUTPUT, name):
        attempt = _FINAL
    elif name.startswith(EVALUATED_LINES):
        attempt = STAND_IN
    elif earlier := _EARLIER.fullmatch(name):
        attempt = float(earlier[1] or _CRASHED)
    first = next(filter(_model, lines), {})
    if not first and attempt is not None:
        first = _about_the_run(source)
    paid = (cost.get("model") for line in lines for cost in mappings(mapping(line, "metrics").get("costs")))
    model, agent = _model(first) or to_str(next(paid, None)), _agent(first)
    if not model and attempt is not None and not re.fullmatch(_WITH_A_MODEL, name):
        model, agent = _like_the_others(source)
    return Output(source.path if attempt is None else folder, attempt, model, agent), first


class OutputReader(RecordReader):
    name = NAME
    step_only_keys = frozenset({"instruction", "instance"})

    def claims(self, path: str, shape: Shape) -> bool:
        if shape.has("instance_id", "test_result", "history"):
            return True
        histories = (line["history"] for line in shape.records if "instance_id" in line and line.get("history"))
        return any(isinstance(history, list) and is_event(history[0]) for history in histories)

    def line_parser(self, source: Source) -> LineParser | None:
        return None if source.full else partial_parser(self.step_only_keys, ("history",))

    def read_context(self, source: Source) -> Output:
        output, first = output_of(source)
        metadata = mapping(first, "metadata")
        llm = mapping(metadata, "llm_config") or mapping(metadata, "llm")
        settings = {key: metadata.get(key) for key in ("dataset", "max_iterations")}
        settings |= {key: llm.get(key) for key in ("temperature", "top_p", "reasoning_effort")}
        run_record(source, output.run).settings = shown_settings(settings)
        output.evaluated = output.attempt in (_FINAL, _CRASHED) and is_evaluated(source, output.run)
        return output

    def episode(self, record: Record, source: Source, context: Output) -> Episode:
        line = record.value
        if not isinstance(line.get("instance_id"), str | int):
            raise Corrupt("instance_id is missing")
        episode = begin_episode(NAME, str(line["instance_id"]), context.run)
        episode.model, episode.agent = _model(line) or context.model, _agent(line) if _model(line) else context.agent
        episode.identity, episode.attempted_at = identity_of(context.run, episode.task), context.attempt or 0.0
        metrics, result = mapping(line, "metrics"), mapping(line, "test_result")
        episode.steps_loaded = source.full
        if source.full:
            model, version = episode.model, dict(episode.metadata)
            _add_events(episode, line.get("history") or [], metrics, {})
            episode.model, episode.metadata = model, version  # as in a listing
            if not line.get("history"):
                episode.calls_gap = episode.answer_gap = "its line has no history"
        add_usage(episode, [Spender(metrics, episode.agent.startswith(f"{NAME}(acp-"))], line.get("history"))
        episode.ended_at = episode.ended_at or finite((mappings(metrics.get("costs")) or [{}])[-1].get("timestamp"))
        episode.metrics = {
            key: value for key, value in result.items() if finite(value) is not None or isinstance(value, bool)
        }
        patch = result.get("git_patch", line.get("git_patch"))
        patch = patch if isinstance(patch, str) else None
        show_patch(episode, patch)
        _stop(episode, failure_from(to_str(line["error"])) if line.get("error") else None)
        joined = join(source, episode, patch) if context.evaluated else Joined()
        if context.attempt == _CRASHED and (joined.verdict is None or joined.verdict.is_tested):
            joined = Joined()  # what was tested is the patch of another attempt
        take_verdict(source, episode, _with_own_report(joined, mapping(line, "report") or mapping(result, "report")))
        return episode


def _with_own_report(joined: Joined, report: dict[str, Any]) -> Joined:
    """OpenHands' scripts copy the verdict into the line."""
    if "resolved" not in report:
        return joined
    own = verdict_in(report)
    if joined.verdict is None:
        return Joined(own, doubt=joined.doubt)
    if joined.verdict.status is not own.status:
        return Joined(doubt=f"its line says {own.word}, and {joined.found[0].path} says {joined.verdict.word}")
    return joined
