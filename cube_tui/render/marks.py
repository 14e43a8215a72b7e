"""The symbols and short phrases that every screen shares. A colour never stands alone."""

import os
import time
from collections.abc import Collection

from cube_tui.model.episode import FAILING, Status
from cube_tui.model.row import Row
from cube_tui.model.totals import Totals
from cube_tui.protocol.answers import CountedOnce
from cube_tui.render.lines import Span, width_of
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
    """By the minute, so that an idle screen stays still."""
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
        if repeat := (row.labels or {}).get("repeat"):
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
    if share is None:
        return NOTHING
    return f"{min(max(share, 0.01), 0.99):.0%}" if 0.005 < share < 1 else "<1%" if 0 < share < 1 else f"{share:.0%}"


def leading_mean(totals: Totals) -> float | None:
    """Where tasks repeat, each task weighs the same."""
    return totals.task_mean if totals.tasks_repeat else totals.mean


def mean_text(totals: Totals) -> str:
    if totals.tasks_repeat:
        return f"mean {score_text(totals.task_mean)} of {totals.n_tasks:,} tasks"
    return f"mean {score_text(totals.mean)} of {totals.n_scored:,}" if totals.n_scored else "no mean"


def left_out_text(totals: Totals) -> str:
    return ", ".join(f"{number:,} {in_words(why)}" for why, number in totals.left_out.items())


def totals_spans(totals: Totals, width: int = 1000, unreadable: int = 0) -> list[Span]:
    """In words where they fit, and lumped together where they do not."""
    counts = {**{status.value: number for status, number in totals.statuses.items()}, "unreadable": unreadable}
    counts = {word: number for word, number in counts.items() if number}
    first, last = (count(totals.n, "episode"), "strong"), (mean_text(totals), "strong")
    if short := totals.partial:
        ended = totals.n - totals.count(Status.INCOMPLETE, Status.INTERRUPTED)
        runs = "partial" if short.planned is None else f"a run is at {short}"
        others = f"{first[0]} ({runs if short.runs == 1 else f'{short.runs:,} partial runs'})"
        text = f"{short} episodes" if short.done == ended and short.planned is not None else others
        first = text, "warning strong"
    for worded in (counts.keys(), {"passed", "failed", "error", "unreadable"}, {"unreadable"}):
        parts = [(f"{number:,} {in_words(word)}", STATES[word][1]) for word, number in counts.items() if word in worded]
        if worded == {"unreadable"}:
            failing = totals.count(*FAILING)
            parts[:0] = [
                (f"{totals.count(Status.PASSED):,} passed", "good"),
                (f"{failing:,} failing" if failing else "", "bad"),
            ]
        elif other := sum(number for word, number in counts.items() if word not in worded):
            parts.append((f"{other:,} other", "muted"))
        spans = joined([first, *parts, last])
        if width_of(spans) <= width:
            return spans
    return joined([first, *parts[1:], last])  # what passed is the least news
