"""A mean over tasks, or a mean of their differences, with what can be said of it."""

from msgspec import Struct

from cube_tui.scoring.distributions import t_95, t_tails

BETTER, WORSE, UNCLEAR = "B is better", "B is worse", "no clear difference"
OVERCONFIDENT = "The interval has no width only because these few tasks all changed alike."
_FEWEST_ALIKE = 6  # tasks that must all move one way before a sign test would call it at 95%


class Estimate(Struct, array_like=True, frozen=True):
    tasks: int = 0
    mean: float | None = None
    se: float | None = None  # None below two tasks

    @property
    def interval(self) -> tuple[float, float] | None:
        """95%, by Student's t."""
        if self.mean is None or self.se is None:
            return None
        margin = t_95(self.tasks - 1) * self.se
        return self.mean - margin, self.mean + margin

    def score_interval(self, is_a_share: bool) -> tuple[float, float] | None:
        """Cut off where a score cannot go."""
        interval = self.interval
        return (max(0.0, interval[0]), min(1.0, interval[1])) if interval and is_a_share else interval

    @property
    def p(self) -> float | None:
        """Two-sided, against a mean of 0. There is none if every value is 0."""
        if self.mean is None or self.se is None or not (self.se or self.mean):
            return None
        return t_tails(self.mean / self.se, self.tasks - 1) if self.se else 0.0

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of 0."""
        low, high = self.interval or (0, 0)
        return (low > 0) - (high < 0)

    @property
    def verdict(self) -> str:
        """Of a difference, B minus A."""
        return (UNCLEAR, BETTER, WORSE)[self.sign]

    @property
    def is_overconfident(self) -> bool:
        """A few tasks that happen to change alike give an interval of no width."""
        return self.se == 0 and bool(self.mean) and self.tasks < _FEWEST_ALIKE
