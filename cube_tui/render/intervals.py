"""Estimates in figures, and their intervals drawn on a shared scale."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from cube_tui.compare.differences import Difference
from cube_tui.render.lines import Span
from cube_tui.scoring.estimates import Estimate
from cube_tui.text import NOTHING

_MOST_DIGITS = 6


def _side_of_zero(estimate: Estimate) -> int:
    """Return 1 or -1 if the whole interval lies on that side of 0, and otherwise 0."""
    low, high = estimate.interval or (0, 0)
    return (low > 0) - (high < 0)


def digits_of(estimate: Estimate, fewest: int = 2) -> int:
    """Enough to show how wide its interval is, and on which side of 0 that of a difference ends."""
    low, high = estimate.interval or (0, 0)
    sizes = [(high - low) / 2 or abs(estimate.mean or 0)]
    if isinstance(estimate, Difference) and _side_of_zero(estimate):
        sizes.append(2 * min(abs(low), abs(high)))
    return min(_MOST_DIGITS, max([fewest, *(-math.floor(math.log10(size)) for size in sizes if size)]))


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
    return "" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}" if p < 0.1 else f"p = {p:.2f}"


class Scale(NamedTuple):
    low: float
    high: float
    has_axis: bool  # a line at 0

    @classmethod
    def around_zero(cls, estimates: Iterable[Estimate]) -> "Scale":
        """The wide interval of two tasks may run off its end, rather than squeeze all the others."""
        known = [
            (abs(one.mean), max(map(abs, one.interval or (one.mean,)))) for one in estimates if one.mean is not None
        ]
        means, ends = (sorted(sizes) for sizes in zip((0, 0), *known, strict=True))
        usual = ends[len(ends) // 2]
        reach = min(ends[-1], max(1, 2 * means[-1], 2 * usual * (means[-1] > 1))) or 1
        return cls(-reach, reach, True)

    @classmethod
    def of_scores(cls, estimates: Iterable[Estimate]) -> "Scale":
        means = [one.mean for one in estimates if one.mean is not None]
        return cls(min([0, *means]), max([1, *means]), False)

    def draw(self, estimate: Estimate, width: int, role: str = "") -> list[Span]:
        """`width` is odd, so that 0 has a cell. Only an interval that holds 0 touches the axis."""
        cells: list[Span] = [(" " if self.has_axis else "·", "rule")] * width
        if estimate.mean is not None:
            low, high = estimate.interval or (estimate.mean, estimate.mean)
            side = _side_of_zero(estimate)
            first, middle, last = (self._cell(value, width, side) for value in (low, estimate.mean, high))
            cells[first : last + 1] = [("─", role)] * (last + 1 - first)
            cells[first] = ("←", role) if low < self.low and self.has_axis else cells[first]
            cells[last] = ("→", role) if high > self.high and self.has_axis else cells[last]
        if self.has_axis:
            cells[width // 2] = "│", "muted"
        if estimate.mean is not None:
            cells[middle] = "●", role
        return cells

    def _cell(self, value: float, width: int, sign: int) -> int:
        cell = round((value - self.low) / (self.high - self.low) * (width - 1))
        sign *= self.has_axis
        return max(width // 2 + 1 if sign > 0 else 0, min(cell, width // 2 - 1 if sign < 0 else width - 1))
