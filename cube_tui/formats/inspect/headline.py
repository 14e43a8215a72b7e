"""Find the score that a log leads with, and turn a sample's value for it into a number."""

import fnmatch
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from cube_tui.formats.io.values import mapping, mappings, to_str
from cube_tui.model.episode import finite

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_MEANS = ("accuracy", "mean")
_SPREADS = ("stderr", "std", "var", "bootstrap_stderr", "bootstrap_std")


@dataclass
class Headline:
    """A headline is the one metric of one score that a log leads with."""

    scorer: str = ""
    # This is the scorer's name again, or a key of its values. Before there are results, it may be a glob.
    score: str = ""
    metric: str = ""
    reducer: str = ""
    value: float | None = None
    options: dict[str, Any] = field(default_factory=dict)
    others: frozenset[str] = frozenset()  # These are the log's other scorers.

    @property
    def source(self) -> str:
        """Return the name that this score has among an episode's metrics."""
        return self.scorer if self.score == self.scorer else f"{self.scorer}.{self.score}"

    @property
    def name(self) -> str:
        return f"{self.metric} of {self.source}"

    @property
    def caveat(self) -> str:
        if self.reducer not in ("", "mean"):
            return f"it combines each sample's epochs by {self.reducer}"
        if "to_float" in self.options:
            return "it turns values into numbers by a function that the log does not record"
        return "" if self.metric in _MEANS else f"the metric {self.metric} need not be a mean of the scores"

    def scorer_among(self, scores: dict[str, Any]) -> str:
        """Choose the scorer that counts. A sample that lacks the headline's score does not get another's instead."""
        if self.scorer in scores or self.metric:
            return self.scorer
        return next((name for name in scores if name not in self.others), self.scorer)

    def part_of(self, value: Any) -> Any:
        """Return the value that counts in a mapping of values, or the mapping itself if the log does not say which."""
        if not isinstance(value, dict):
            return value
        if self.score in value:
            return value[self.score]
        if self.score != self.scorer:
            return next((value[key] for key in value if fnmatch.fnmatchcase(key, self.score)), None)
        return next(iter(value.values())) if len(value) == 1 else value.get(self.metric, value)

    def number(self, value: Any) -> tuple[float | None, str]:
        """Return the value as a score, with a remark if it is not plainly that number."""
        if isinstance(value, str) and value in _GRADES:
            return _GRADES[value], ""
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return None, "which is no score"
        if "to_float" in self.options:  # On a scale of 1 to 5, for example, a 1 is no pass.
            return None, "and the log does not record what number its metric makes of that"
        if (number := _usual_number(value)) is not None:
            return number, ""
        if isinstance(value, dict):
            return None, "and the log does not say which key counts; choose one with --metric"
        if self.metric in _MEANS and isinstance(value, str | list):
            return 0.0, "which Inspect counts as 0"
        return None, "which is no number"


def _usual_number(value: Any) -> float | None:
    if not isinstance(value, str):
        return float(value) if isinstance(value, bool) else finite(value)
    try:
        return finite(float(value))
    except ValueError:
        return _WORDS.get(value.lower())


def headline_of(header: dict[str, Any]) -> Headline:
    """Choose the headline as Inspect does: the metric that the task names, or else the first score's first."""
    about, results = mapping(header, "eval"), mapping(header, "results")
    candidates = list(_computed(results)) or list(_declared(about))
    wanted = mapping(results, "headline") or mapping(about, "headline_metric")
    narrowed = candidates
    for key in ("scorer", "score", "metric", "reducer"):
        if wanted.get(key) is not None:
            narrowed = [one for one in narrowed if _fits(one, key, to_str(wanted[key]))]
    headline = next(iter(narrowed or candidates), Headline())
    if narrowed and wanted.get("score") is not None:
        headline.score = to_str(wanted["score"])
    if headline.metric in _SPREADS:  # A measure of spread cannot be compared with a mean.
        same = (one for one in candidates if (one.scorer, one.score) == (headline.scorer, headline.score))
        headline = next((one for one in same if one.metric not in _SPREADS), Headline(headline.scorer, headline.score))
    headline.others = frozenset(one.scorer for one in candidates) - {headline.scorer}
    return headline


def _fits(candidate: Headline, key: str, wanted: str) -> bool:
    if key == "score":
        return wanted == candidate.score or fnmatch.fnmatchcase(wanted, candidate.score)
    # Before there are results no reducer is known, nor the keys of a metric that gives several figures.
    unknown = candidate.value is None and (key == "reducer" or (key == "metric" and candidate.metric not in _MEANS))
    return unknown or getattr(candidate, key) == wanted


def _computed(results: dict[str, Any]) -> Iterator[Headline]:
    for score in mappings(results.get("scores")):
        name, reducer = to_str(score.get("name")), to_str(score.get("reducer"))
        for key, metric in mapping(score, "metrics").items():
            value, options = finite(mapping(metric).get("value")), mapping(metric, "params")
            yield Headline(to_str(score.get("scorer")) or name, name, key, reducer, value, options)


def _declared(about: dict[str, Any]) -> Iterator[Headline]:
    """Yield the metrics that the results will hold, for a log that has no results yet."""
    names: set[str] = set()
    for scorer in mappings(about.get("scorers")):
        name = base = to_str(scorer.get("score_name")) or to_str(scorer.get("name")).rpartition("/")[2]
        repeats = 0
        while name in names:
            repeats += 1
            name = f"{base}{repeats}"
        names.add(name)
        declared = about.get("metrics") or scorer.get("metrics")
        entries = [declared] if isinstance(declared, dict) else mappings(declared)
        by_score = [(name, entry) for entry in entries if isinstance(entry.get("name"), str)]
        by_score += [(key, one) for entry in entries for key in entry for one in mappings(entry[key])]
        for score, metric in by_score or [(name, {})]:
            yield Headline(
                name, score, to_str(metric.get("name")).rpartition("/")[2], options=mapping(metric, "options")
            )
