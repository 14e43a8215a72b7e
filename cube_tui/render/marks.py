"""Every screen shares these symbols and short phrases. Each colour comes with a symbol, and never stands alone."""

import os
import time
from collections.abc import Collection

from cube_tui.model.episode import Status
from cube_tui.model.row import Row
from cube_tui.model.totals import Totals
from cube_tui.protocol.answers import CountedOnce
from cube_tui.render.lines import Span
from cube_tui.scoring.card import CallClass
from cube_tui.text import NOTHING, count, score_text

STATES = {
    "passed": ("✓", "good"),
    "failed": ("✗", "bad"),
    "error": ("!", "warning"),
    "provider_error": ("!", "warning"),
    "unreadable": ("!", "warning"),
    "incomplete": ("●", "accent"),
    "running": ("●", "accent"),
    "queued": ("○", "muted"),
    "paused": ("‖", "info"),
    "stale": ("?", "warning"),
    "stuck": ("?", "warning"),
    "interrupted": ("■", "warning"),
    "cancelled": ("■", "warning"),
    "invalid": ("∅", "info"),
    "blocked": ("⊘", "warning"),
    "unverifiable": ("?", "warning"),
    "skipped": ("–", "muted"),
    "unscored": ("·", "muted"),
    "scored": ("#", ""),
    "excluded": ("–", "muted"),
}
CLASSES = {
    CallClass.REQUIRED: ("✓", "good", "matched required"),
    CallClass.OPTIONAL: ("+", "info", "optional"),
    CallClass.FORBIDDEN: ("✗", "bad", "forbidden"),
    CallClass.EXTRANEOUS: ("~", "warning", "extraneous"),
    CallClass.READ: ("·", "muted", "read"),
    CallClass.FAILED: ("!", "bad", "failed call"),
    CallClass.OFF_SURFACE: ("?", "warning", "off-surface"),
}
SEPARATOR: Span = (" · ", "muted")


def state_span(state: str, word: str = "") -> Span:
    symbol, role = STATES[state]
    return f"{symbol} {word or in_words(state)}", role


def in_words(identifier: str) -> str:
    return identifier.replace("_", " ")


def age(seconds: float) -> str:
    """Write an age by the minute, so that an idle screen stays still."""
    minutes = int(max(0, seconds) // 60)
    if minutes < 120:
        return f"{minutes}m" if minutes else "<1m"
    return f"{minutes // 60}h" if minutes < 48 * 60 else f"{minutes // 1440}d"


def ago(when: float) -> str:
    seconds = time.time() - when
    return "just now" if seconds < 60 else f"{age(seconds)} ago"


def joined(parts: list[Span]) -> list[Span]:
    return [span for part in parts if part[0] for span in (SEPARATOR, part)][1:]


def episode_name(row: Row) -> str:
    if row.format in ("capability", "junit") and row.scenario:
        repeat = (row.labels or {}).get("repeat")
        if repeat:
            return f"{row.scenario}#{repeat}"
        if row.format == "capability":
            return row.scenario
        test, bracket, parameters = row.id.partition("[")
        return test.rpartition("::")[2] + bracket + parameters
    return row.id if row.scenario.rpartition("/")[2] in row.id else f"{row.scenario}/{row.id}"


def label_text(row: Row, leave_out: Collection[str] = ()) -> str:
    labels = (row.labels or {}).items()
    return ", ".join(
        value if name == "mode" else f"{name} {value}".strip()
        for name, value in labels
        if name != "repeat" and name not in leave_out
    )


def short_path(path: str) -> str:
    for base, sign in ((os.getcwd(), ""), (os.path.expanduser("~"), "~/")):
        if base != "/" and path.startswith(base + "/"):
            return sign + path[len(base) + 1 :]
    return path


def counted_once_text(repeat: CountedOnce) -> str:
    other = "the same place" if repeat.counted_in == repeat.path else short_path(repeat.counted_in)
    return f"{short_path(repeat.path)}: {count(repeat.episodes, 'episode')}, {repeat.why} {other}"


def clock_time(when: float) -> str:
    today = time.localtime(when)[:3] == time.localtime()[:3]
    return time.strftime("%H:%M:%S" if today else "%b %d %H:%M", time.localtime(when))


def percent(share: float | None) -> str:
    """Write a share as a percentage. Rounding never makes it 0% or 100%."""
    if share is None:
        return NOTHING
    if 0 < share <= 0.005:
        return "<1%"
    if 0 < share < 1:
        share = min(max(share, 0.01), 0.99)
    return f"{share:.0%}"


def leading_mean(totals: Totals) -> float | None:
    """Return the mean that is shown first. Where tasks repeat, each task weighs the same."""
    return totals.task_mean if totals.tasks_repeat else totals.mean


def mean_text(totals: Totals) -> str:
    if totals.tasks_repeat:
        return f"mean {score_text(totals.task_mean)} of {totals.n_tasks:,} tasks"
    return f"mean {score_text(totals.mean)} of {totals.n_scored:,}" if totals.n_scored else "no mean"


def left_out_text(totals: Totals) -> str:
    return ", ".join(f"{number:,} {in_words(why)}" for why, number in totals.left_out.items())


def _episodes_span(totals: Totals) -> Span:
    """Return the number of episodes, with a warning if their runs are short of their plans."""
    episodes = count(totals.n, "episode")
    shortfall = totals.partial
    if shortfall is None:
        return episodes, "strong"
    ended = totals.n - totals.count(Status.INCOMPLETE, Status.INTERRUPTED)
    if shortfall.planned is not None and shortfall.done == ended:
        return f"{shortfall} episodes", "warning strong"
    if shortfall.runs != 1:
        note = f"{shortfall.runs:,} partial runs"
    else:
        note = "partial" if shortfall.planned is None else f"a run is at {shortfall}"
    return f"{episodes} ({note})", "warning strong"


def totals_spans(totals: Totals) -> list[Span]:
    """Return the number of episodes, the count of each status, and the mean."""
    counts = [
        (f"{number:,} {in_words(status.value)}", STATES[status.value][1])
        for status, number in totals.statuses.items()
        if number
    ]
    return joined([_episodes_span(totals), *counts, (mean_text(totals), "strong")])
