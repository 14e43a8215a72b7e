"""A measure says which recorded number is the score, which way is better, and what it takes to pass."""

import functools
import re
from typing import Literal

from msgspec import Struct, json

Direction = Literal["", "higher", "lower"]
_BEFORE_LAYOUTS = "\nlayouts "
# These names are those of times and prices, as in `latency_p95`, `wall_time` and `costUsd`.
_AMOUNT = (
    r"(?:.*_)?(?:latency|duration|elapsed|runtime|ttft|cost|price|seconds|secs?|ms|usd|dollars"
    r"|(?:wall|cpu|run|total|working|response|execution|inference|generation)_time|time_s)"
    r"(?:_(?:s|p\d+|mean|avg|median|max|total))?|time"
)


class Measure(Struct, frozen=True, array_like=True):
    """A measure chooses the score. The default is the recorded reward, of which more is better."""

    metric: str = ""  # This recorded metric takes the reward's place.
    direction: Direction = ""  # This is the better way, if the user has said.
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

    @property
    def is_an_amount(self) -> bool:
        """Tell whether the metric is named as a time or a price is. Half a second is not half marks."""
        return _names_an_amount(self.metric)

    def better(self, scores_are_shares: bool) -> Direction:
        """Return the way in which a score is better, or "" if that cannot be told.

        More reward is better, and so is more of a metric that lies in 0 to 1. Any other metric may be a cost.
        """
        if self.direction:
            return self.direction
        return "higher" if not self.metric or (scores_are_shares and not self.is_an_amount) else ""


class ScoringKey(Struct, frozen=True, array_like=True):
    """A scoring key names what every row depends on. Rubrics are not in it, as each affects only the rows it claims."""

    measure: Measure = Measure()
    scorer: str = ""  # This identifies the scorer's source, and is empty if there is no scorer.
    layouts: str = ""  # This is a digest of the layouts, which decide which files are recordings at all.

    def encode(self) -> str:
        """Return the text that is stored and sent to hosts. It has a line for each part, and is empty by default."""
        measure = "" if self.measure == Measure() else json.encode(self.measure).decode()
        text = f"{measure}\n{self.scorer}".rstrip("\n")
        return text + _BEFORE_LAYOUTS + self.layouts if self.layouts else text

    @classmethod
    def decode(cls, text: str) -> "ScoringKey":
        rest, _, layouts = text.partition(_BEFORE_LAYOUTS)
        measure, _, scorer = rest.partition("\n")
        return cls(json.decode(measure, type=Measure) if measure else Measure(), scorer, layouts)


@functools.cache
def _names_an_amount(name: str) -> bool:
    return bool(re.fullmatch(_AMOUNT, re.sub(r"\W|(?<=[a-z])(?=[A-Z])", "_", name).lower()))
