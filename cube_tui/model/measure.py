"""Which recorded number is the score, which way is better, and what it takes to pass."""

from typing import Literal

from msgspec import Struct

Direction = Literal["", "higher", "lower"]


class Measure(Struct, frozen=True, array_like=True):
    """The default is the recorded reward, of which more is better."""

    metric: str = ""  # a recorded metric that takes the reward's place
    direction: Direction = ""  # the better way, if the user has said
    pass_at: float | None = None

    @classmethod
    def from_options(cls, metric: str, pass_at: float | None) -> "Measure":
        """Read `--metric NAME`, `NAME:lower` or `NAME:higher`. Any other colon is part of the name."""
        name, _, suffix = metric.rpartition(":")
        if name and suffix.lower() == "lower":
            return cls(name, "lower", pass_at)
        if name and suffix.lower() == "higher":
            return cls(name, "higher", pass_at)
        return cls(metric, "", pass_at)

    def better(self, scores_are_shares: bool) -> Direction:
        """Return the way in which a score is better, or "" if that cannot be told.

        More reward is better, and so is more of a metric that lies in 0 to 1. Any other metric may be a cost.
        """
        if self.direction:
            return self.direction
        return "higher" if scores_are_shares or not self.metric else ""
