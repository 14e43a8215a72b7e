"""This module writes estimates in figures, and draws their intervals on a shared scale."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from cube_tui.compare.differences import Difference
from cube_tui.render.columns import Drawing
from cube_tui.render.lines import Span
from cube_tui.scoring.estimates import Estimate
from cube_tui.text import NOTHING

_MAX_DIGITS = 6


def _side_of_zero(estimate: Estimate) -> int:
    """Return 1 or -1 if the whole interval lies on that side of 0, and otherwise 0."""
    low, high = estimate.interval or (0, 0)
    if low > 0:
        return 1
    return -1 if high < 0 else 0


def digits_of(estimate: Estimate, fewest: int = 2) -> int:
    """Return enough digits to show how wide the interval is and, for a difference, on which side of 0 it ends."""
    low, high = estimate.interval or (0, 0)
    sizes = [(high - low) / 2 or abs(estimate.mean or 0)]
    if isinstance(estimate, Difference) and _side_of_zero(estimate):
        sizes.append(2 * min(abs(low), abs(high)))
    return min(_MAX_DIGITS, max([fewest, *(-math.floor(math.log10(size)) for size in sizes if size)]))


def signed(value: float | None, digits: int = 2) -> str:
    if value is None:
        return NOTHING
    return f"{value:+.{digits}f}".replace("-", "−") if value else f"{0:.{digits}f}"


def role_of(difference: Difference) -> str:
    if not difference.sign:
        return ""
    return {1: "good", -1: "bad", 0: "info"}[difference.gain]


def difference_span(difference: Difference, fewest_digits: int = 2) -> Span:
    return signed(difference.mean, digits_of(difference, fewest_digits)), role_of(difference)


def interval_text(estimate: Estimate, fewest_digits: int = 2) -> str:
    return " to ".join(signed(end, digits_of(estimate, fewest_digits)) for end in estimate.interval or ())


def mean_interval_text(mean: Estimate) -> str:
    return " to ".join(signed(end, digits_of(mean)).lstrip("+") for end in mean.interval or ())


def p_text(p: float | None) -> str:
    if p is None:
        return ""
    if p < 0.001:
        return "p < 0.001"
    return f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


class Scale(NamedTuple):
    low: float
    high: float
    has_axis: bool  # A line is drawn at 0.

    @classmethod
    def around_zero(cls, estimates: Iterable[Estimate]) -> "Scale":
        """Return a scale for differences.

        The wide interval of two tasks may run off its end, rather than squeeze all the others.
        """
        known = [
            (abs(one.mean), max(map(abs, one.interval or (one.mean,)))) for one in estimates if one.mean is not None
        ]
        means, ends = (sorted(sizes) for sizes in zip((0, 0), *known, strict=True))
        usual = ends[len(ends) // 2]
        limit = max(1, 2 * means[-1], 2 * usual) if means[-1] > 1 else max(1, 2 * means[-1])
        reach = min(ends[-1], limit) or 1
        return cls(-reach, reach, True)

    @classmethod
    def of_scores(cls, estimates: Iterable[Estimate]) -> "Scale":
        means = [one.mean for one in estimates if one.mean is not None]
        return cls(min([0, *means]), max([1, *means]), False)

    def draw(self, estimate: Estimate, width: int, role: str = "") -> list[Span]:
        """Draw an estimate. `width` is odd, so that 0 has a cell. Only an interval that holds 0 touches the axis."""
        cells: list[Span] = [(" " if self.has_axis else "·", "rule")] * width
        if estimate.mean is not None:
            low, high = estimate.interval or (estimate.mean, estimate.mean)
            side = _side_of_zero(estimate)
            first, middle, last = (self._cell(value, width, side) for value in (low, estimate.mean, high))
            cells[first : last + 1] = [("─", role)] * (last + 1 - first)
            if self.has_axis and low < self.low:
                cells[first] = "←", role
            if self.has_axis and high > self.high:
                cells[last] = "→", role
        if self.has_axis:
            cells[width // 2] = "│", "muted"
        if estimate.mean is not None:
            cells[middle] = "●", role
        return cells

    def _cell(self, value: float, width: int, sign: int) -> int:
        cell = round((value - self.low) / (self.high - self.low) * (width - 1))
        first, last = 0, width - 1
        if self.has_axis and sign > 0:
            first = width // 2 + 1
        elif self.has_axis and sign < 0:
            last = width // 2 - 1
        return max(first, min(cell, last))


@dataclass
class Interval(Drawing):
    """This cell draws an estimate and its interval on a scale."""

    estimate: Estimate
    scale: Scale
    role: str

    def spans(self, width: int) -> list[Span]:
        return self.scale.draw(self.estimate, width, self.role)
