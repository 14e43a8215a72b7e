"""This module extends Wilson's 95% interval from passes and failures to any scores from 0 to 1."""

import math

_Z_95 = 1.959963984540054
_CHANCE_OF_A_MISS = 0.035  # This is half of the 7% that an interval may miss at its very worst rate.


def wilson_interval(mean: float, variance: float, tasks: float) -> tuple[float, float]:
    """Return the interval for the mean of that many tasks. The variance is their mean squared deviation.

    An interval that trusts the variance of a few tasks is far too narrow when they happen to score alike. This one asks
    how much the scores would vary if the true mean lay at its end, because of tasks not yet seen that score 0 or 1.
    """
    mean = min(1.0, max(0.0, mean))
    greatest_variance = mean * (1 - mean)
    coarseness = 0.0
    if greatest_variance:
        seen = min(1.0, variance / greatest_variance)
        coarseness = seen + (1 - seen) / tasks**2  # Two or three tasks say almost nothing about the variance.
    return round(_lower_end(mean, coarseness, tasks), 12), round(1 - _lower_end(1 - mean, coarseness, tasks), 12)


def _lower_end(mean: float, coarseness: float, tasks: float) -> float:
    """Return the interval's lower end. The coarseness is 1 for a mix of zeros and ones, and 0 for scores all alike."""
    # With no continuity correction, 1 pass in 20 would rule out a rate of 0.8%, which gives a pass one time in seven.
    start = max(0.0, mean - coarseness * 0.5 / tasks)
    weight = _Z_95**2 / (tasks + _Z_95**2)
    shift = weight * (start - coarseness * (1 - start)) / 2
    margin = shift + math.sqrt(shift**2 + weight * coarseness * start * (1 - start))
    # With under about ten tasks, the exact chance of having missed every task that scores 0 reaches further.
    return max(0.0, min(start - margin, mean * math.pow(_CHANCE_OF_A_MISS, 1 / tasks)))
