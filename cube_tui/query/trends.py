"""This module charts how a selection's episodes have ended over time, and how their scores are spread."""

import itertools
import time
from collections.abc import Iterator

import numpy as np

from cube_tui.model.episode import ERRORS, Status
from cube_tui.model.row import lean
from cube_tui.protocol.answers import Bucket, Trends
from cube_tui.query.runs import UNENDED
from cube_tui.query.selection import Selection
from cube_tui.query.totals import in_the_mean
from cube_tui.store.arrays import Array, Mask, sum_by_group

_MINUTE, _HOUR, _DAY = 60, 3600, 86_400
_SPREAD_PARTS = 10
_MAX_BUCKETS = 1000
_LEAST_DATED = 0.9  # If a smaller share of the episodes has an end time, a chart over time would mislead.
_AT_ONCE_SECONDS = 2.0


def fill_trends(trends: Trends, selection: Selection, buckets: int) -> None:
    frame = selection.frame
    ended = selection.counted & ~frame.has_status(*UNENDED)
    trends.size = int(np.count_nonzero(ended))
    if frame.has_numbers("cost"):
        trends.n_costed = int(np.count_nonzero(selection.counted & ~np.isnan(frame.costs)))
    if not trends.size:
        return
    _fill_buckets(trends, selection, ended, max(1, min(buckets, _MAX_BUCKETS)))
    counts, scores = in_the_mean(frame.statuses[ended], frame.scores[ended], selection.include_errors)
    if counts.any():
        trends.spread, trends.score_range = _spread(scores[counts])
    seconds = np.where(ended, np.nan_to_num(frame.floats("seconds"), copy=False), 0)
    if seconds.max() > 0:
        trends.slowest = lean(selection.fetch(np.array([seconds.argmax()]))[0])


def _spread(scores: Array) -> tuple[list[int], tuple[float, float]]:
    """Return a histogram of the scores, and the range that it covers."""
    low, high = min(0.0, float(scores.min())), max(1.0, float(scores.max()))
    # The 1e-9 puts 0.7 into the eighth part despite rounding.
    parts = ((scores - low) * (_SPREAD_PARTS / (high - low)) + 1e-9).astype(np.intp)
    return sum_by_group(np.minimum(parts, _SPREAD_PARTS - 1), _SPREAD_PARTS).tolist(), (low, high)


def _fill_buckets(trends: Trends, selection: Selection, rows: Mask, most: int) -> None:
    """Divide the rows into at most `most` buckets by time, or in the order of their paths if they lack times."""
    frame = selection.frame
    times = frame.floats("ended")
    dated = rows & (times > 0)
    is_dated = np.count_nonzero(dated) >= _LEAST_DATED * trends.size
    period = _period(selection, dated, times[dated]) if is_dated else None
    if period:
        start, end = period
        width = next(width for width in _round_widths() if end // width - start // width < most)
        # Edges lie on multiples of the width, so that an episode stays in its bucket as time passes.
        rows = dated
        size = int(end // width - start // width) + 1
        numbers = (np.floor(times[dated] / width) - start // width).astype(np.intp).clip(0, size - 1)
        trends.bucket_seconds = float(width)
        trends.first_bucket = start // width * width
        trends.undated = trends.size - len(numbers)
    else:
        size = min(most, trends.size)
        by_row = np.zeros(frame.size, np.int32)
        in_order = selection.order("path", descending=False).sort(np.flatnonzero(rows))
        by_row[in_order] = np.arange(trends.size) * size // trends.size
        numbers = by_row[rows]
    passed, errors = frame.has_status(Status.PASSED)[rows], frame.has_status(*ERRORS)[rows]
    counts = (sum_by_group(some, size).tolist() for some in (numbers, numbers[passed], numbers[errors]))
    trends.buckets = list(map(Bucket, *counts))


def _period(selection: Selection, rows: Mask, times: Array) -> tuple[float, float] | None:
    """Return when the rows' runs began and ended, or None if all ended at once, as copied files seem to."""
    codes, keys = selection.frame.runs
    progress = selection.runs.progress
    runs = [progress[number] for number in np.flatnonzero(sum_by_group(codes[rows], len(keys))).tolist()]
    recorded_starts = [run.plan.record.started for run in runs]
    starts = [started for started in recorded_starts if started and 0 < started < np.inf]
    start, end = min([float(times.min()), *starts]), float(times.max())
    if any(run.state == "running" for run in runs):
        return start, max(end, time.time())
    return (start, end) if end - float(times.min()) >= _AT_ONCE_SECONDS else None


def _round_widths() -> Iterator[int]:
    yield from (unit * number for unit in (1, _MINUTE) for number in (1, 2, 5, 10, 15, 30))
    yield from (_HOUR * number for number in (1, 2, 3, 6, 12, 24, 48))
    yield from (7 * _DAY * 2**power for power in itertools.count())
