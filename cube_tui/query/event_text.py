"""Puts events into words."""

from cube_tui.model.episode import ERRORS, FAILING, Status
from cube_tui.model.row import Row
from cube_tui.model.run import QUIET_SECONDS, RunState
from cube_tui.model.suite import SuiteRun
from cube_tui.model.totals import Movement
from cube_tui.protocol.answers import Event
from cube_tui.query.runs import RunProgress
from cube_tui.text import count, score_text, shorten

_LONGEST_TEXT = 200


def _one_line(text: str) -> str:
    return shorten(" ".join(text.split()), _LONGEST_TEXT)


def failure_event(row: Row, when: float) -> Event:
    reason = row.reason
    # A tool's own name for an outcome often stands first in a reason, or for one.
    for name in (row.status.value, row.source_status):
        if name and reason.partition(":")[0] == name:
            reason = name.replace("_", " ") + reason[len(name) :]
    return Event(
        number=0,
        time=when,
        kind="failure",
        text=_one_line(reason) or row.status.value.replace("_", " "),
        run_key=row.run_key,
        run_name=row.run_name,
        row=row.key,
        name=row.id,
        status=row.status,
    )


def start_text(run: RunProgress, before: RunState | None) -> str:
    if before:
        return "writing again" if before == "silent" else "started again"
    if planned := _planned(run):
        return f"started: {count(planned, 'episode')} planned"
    return "started" if run.state == "running" else "its first results arrived"


def _planned(run: RunProgress) -> int | None:
    return run.plan.record.planned if len(run.plan.runs) == 1 else None


def ending(run: RunProgress, suite: SuiteRun | None, when: float) -> Event:
    """For a run that has ended, was interrupted or has gone silent."""
    event = Event(number=0, time=when, kind="ended", text="", run_key=run.key)
    planned, passed = _planned(run), run.count(Status.PASSED)
    progress = f"{run.done:,} of {planned:,} done" if planned else f"{run.done:,} done"
    if run.state == "silent":
        event.kind, event.text = "silent", f"nothing written for {QUIET_SECONDS / 60:.0f}m, with {progress}"
    elif run.state == "interrupted":
        event.kind, event.text = "interrupted", f"interrupted with {progress}, {passed:,} passed"
    else:
        unscored = run.count(Status.UNSCORED)
        parts = [f"{passed:,} of {run.done:,} passed"] if run.count(Status.PASSED, *FAILING) else []
        parts += [f"{scored:,} scored"] if (scored := run.count(Status.SCORED)) else []
        parts += [] if run.done else ["no episode ran"]
        parts += [f"{unscored:,} unscored"] if unscored else []
        parts += [count(errors, "error")] if (errors := run.count(*ERRORS)) else []
        parts += [progress if planned else "some are unfinished"] if run.plan.partial else []
        parts += [f"{name} failed" for name in suite.other_failed_checks] if suite else []
        parts += map(str, suite.faults[:1]) if suite else []
        event.text = _one_line(f"ended: {', '.join(parts)}")
        if run.count(*FAILING) or (suite and suite.exit_code and not suite.lacks_only_verdicts):
            event.status = Status.FAILED
        elif 0 < passed == run.done and not run.plan.partial:
            event.status = Status.PASSED
    if suite and suite.start_error:
        event.text, event.status = _one_line(f"could not start: {suite.start_error}"), Status.FAILED
    return event


def rescoring_text(what: str, moved: Movement | None, mean: float | None, runs: int, pinned: bool) -> str:
    since = " since the baseline" if pinned else ""
    if moved is None:
        return f"{what} saved: no score changed{since}"
    verdicts = (
        (moved.now_pass, "now passes", "now pass"),
        (moved.no_longer_pass, "no longer passes", "no longer pass"),
    )
    parts = [f"{number:,} {one if number == 1 else many}" for number, one, many in verdicts if number]
    parts = parts or [f"{number:,} {verb}" for number, verb in ((moved.rose, "rose"), (moved.fell, "fell")) if number]
    if mean != moved.mean_before:
        parts.append(f"mean {score_text(moved.mean_before)} → {score_text(mean)}")
    text = ", ".join(parts) or (
        f"{moved.changed_status:,} changed status" if moved.changed_status else "no score changed"
    )
    return f"{what} saved: {text}{f' over {runs:,} runs' if runs > 1 else ''}{since}"
