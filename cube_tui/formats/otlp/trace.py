"""One trace as an episode."""

from cube_tui.formats.chat.steps import raised_step
from cube_tui.formats.common.provider_errors import error_status
from cube_tui.formats.io.values import sum_known, to_int
from cube_tui.formats.otlp.spans import Span
from cube_tui.formats.otlp.timeline import Timeline
from cube_tui.formats.otlp.tree import Node, nodes_of, split_off_judges
from cube_tui.model.episode import Episode, Status


def episode_of(trace: str, all_spans: dict[str, Span], may_grow: bool, with_steps: bool) -> Episode:
    spans, judges = split_off_judges(all_spans)
    nodes, judging = nodes_of(spans), nodes_of(judges) if judges else []
    own = [node.span for node in nodes if node.owner is None]
    tops = [span for span in (spans or judges).values() if span.parent not in all_spans]
    tops.sort(key=lambda span: span.start or 0)
    service = next((span.service for span in own if not span.service.startswith("unknown_service")), "")
    starts = [span.start for span in spans.values() if span.start]
    ends = [span.end for span in spans.values() if span.end]
    requests = [node for node in nodes if node.span.model and not node.repeats]
    lead = next((node for node in requests if node.owner is None), requests[0] if requests else None)
    agent = lead
    while agent is not None and (agent.span.kind != "agent" or agent.owner):
        agent = agent.above
    name = agent.span.name if agent else next((span.name for span in own if span.kind == "agent"), "")
    episode = Episode(
        trace,
        Status.UNSCORED,
        scenario=service or name or next((span.name for span in tops if span.entry), "") or "trace",
        task=trace,  # nothing says that two traces are trials of one task
        model=lead.span.model if lead else "",
        agent=name,
        tokens=to_int(sum_known(*[node.span.tokens for node in nodes])),
        cost=sum_known(*[node.span.cost for node in nodes]),
        seconds=round(max(0, max(ends) - min(starts)), 6) if starts and ends else None,
        metadata={name: value for span in reversed(own) if span.metadata for name, value in span.metadata.items()},
        metrics={name: value for span in all_spans.values() if span.metrics for name, value in span.metrics.items()},
        steps_loaded=with_steps,
        earlier_cost=sum_known(*[node.span.cost for node in judging]),
    )
    if with_steps:
        Timeline(episode).add_all(nodes, judging)
    # A span is written when it ends, so the one that encloses the others comes last.
    if may_grow and not any(span.entry or span.kind == "agent" for span in tops):
        episode.status = Status.INCOMPLETE
        return episode
    if not nodes:
        episode.excluded = "the trace has only an evaluator's or a guardrail's calls"
    episode.ended_at = max(ends, default=None)
    _judge_end(episode, nodes, tops)
    return episode


def _judge_end(episode: Episode, nodes: list[Node], tops: list[Span]) -> None:
    """It is an error if its outermost span failed, or if the last thing in it is a request that did."""
    outermost = [node.span for node in nodes if node.span.kind == "agent" and node.above is None][-1:]
    outermost += [span for span in tops if span.entry][-1:]
    last = next((node for node in reversed(nodes) if node.span.kind != "agent"), None)
    refused = last.span.error if last and last.span.kind == "model" and last.owner is None else None
    if error := next((span.error for span in outermost if span.error), refused):
        # A framework wraps the client's exception in its own, but the request's span shows where it arose.
        from_provider = refused is not None and refused.message in error.message
        episode.error, episode.status = error, Status.PROVIDER_ERROR if from_provider else error_status(error)
        if episode.steps_loaded:
            episode.steps.append(raised_step(error))
