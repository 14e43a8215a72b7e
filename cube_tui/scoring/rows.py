"""Boils an episode and its ScoreCard down to a row."""

from cube_tui.model.episode import Episode, Status
from cube_tui.model.row import Row
from cube_tui.scoring.card import LETTERS, CallClass, ScoreCard
from cube_tui.scoring.diagnosis import explain
from cube_tui.text import call_text

FINDINGS = {"m": "missed", "f": "forbidden", "x": "extraneous"}
_SPARKLINE_STEPS = 16
_MOST_FINDINGS = 200


def make_row(episode: Episode, card: ScoreCard, position: int = 0, updated: float = 0.0) -> Row:
    calls = episode.calls
    reason, cause = explain(episode, card)
    times = [call.seconds for call in calls[-_SPARKLINE_STEPS:] if call.seconds is not None]
    slowest = max(times, default=0)
    findings = ["m" + action.label for action in card.missed]
    if card.extraneous or CallClass.FORBIDDEN in card.classes:
        for step, (call, kind) in enumerate(zip(calls, card.classes, strict=True), 1):
            if kind is CallClass.FORBIDDEN:
                findings.append("f" + card.rules[step].label)
            elif kind is CallClass.EXTRANEOUS:
                findings.append("x" + call_text(call.tool, call.args))
    return Row(
        path=episode.path,
        id=episode.id,
        status=card.status,
        position=position,
        format=episode.format,
        scenario=episode.scenario,
        model=episode.model,
        task=episode.task,
        run=episode.run,
        source_status=episode.source_status,
        score=card.score,
        coverage=card.coverage,
        order=card.order,
        end_state=card.end_state,
        safety=card.safety,
        extraneous=card.extraneous,
        dangerous=card.dangerous,
        steps=episode.call_count,
        seconds=episode.seconds,
        tokens=episode.tokens,
        cost=episode.cost,
        updated=updated,
        times="".join(["01234567"[max(0, int(7 * time / slowest))] for time in times]) if slowest > 0 else "",
        tools="\n".join(sorted({call.tool for call in calls})) if episode.steps_loaded else None,
        arguments="\n".join(sorted({f"{call.tool} {name}" for call in calls for name in call.args}))
        if card.rubric.truth
        else "",
        classes="".join([LETTERS[kind] for kind in card.classes]),
        findings="\n".join(list(dict.fromkeys(findings))[:_MOST_FINDINGS]),
        reason=reason,
        cause=cause if card.status is not Status.PASSED else "",
        rubric=card.rubric.fingerprint,
        labels=episode.labels or None,
        metrics=episode.metrics or None,
        activity=episode.activity,
        pending=episode.pending,
        agent=episode.agent,
        trial=episode.trial,
        metadata=episode.metadata or None,
        variant=episode.variant,
        identity=episode.identity,
        attempted_at=episode.attempted_at,
    )
