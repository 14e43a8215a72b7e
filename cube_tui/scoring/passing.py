"""Decides whether a score is a pass."""

from cube_tui.model.episode import ERRORS, Episode, Status, status_by_reward
from cube_tui.model.fields import flattened, metric_number, metrics_named
from cube_tui.model.measure import Measure
from cube_tui.scoring.card import FINISHED
from cube_tui.text import literal


def apply_measure(episode: Episode, measure: Measure) -> None:
    """Puts the metric in the place of the recorded reward."""
    if not measure.metric or episode.status not in FINISHED:
        return
    name, metrics = measure.metric, dict(flattened(episode.metrics))
    values = [metrics[key] for key in metrics_named(name, metrics)]
    episode.reward = metric_number(values[0]) if len(values) == 1 else None
    if episode.status in ERRORS:
        return
    # With no value, a recorded failure stays one, but a recorded pass was by another measure.
    if episode.reward is not None or episode.status is not Status.FAILED:
        episode.status = status_by_reward(episode.reward)
    if episode.status is Status.PASSED:
        episode.reason = ""
    else:
        episode.reason = f"{name} gave {literal(values[0])}" if len(values) == 1 else f"it has no metric {name}"
