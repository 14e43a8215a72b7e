"""Run seeded simulations of the intervals and verdicts. Each group of a `Means` is an experiment of its own."""

import numpy as np
import pytest
from scipy import stats

from cube_tui.compare.differences import DifferenceContext
from cube_tui.compare.means import Means, PairedMeans
from cube_tui.model.wilson import wilson_interval
from cube_tui.scoring.estimates import SHARES

SIZES = [2, 5, 20, 500]
# Each kind of score has how alike its tasks are (the concentration of a beta), and its trials; 0 is a fractional score.
KINDS = {"binary": (1, 1), "fractional": (4, 0), "lumpy": (0.5, 0), "repeated": (1, 5)}
LIVE = DifferenceContext(is_live=True)


def scores_of(rng, chances, trials):
    return rng.binomial(trials, chances) / trials if trials else chances


def chances_of(rng, rate, kind, shape):
    concentration = KINDS[kind][0]
    return rng.beta(rate * concentration, (1 - rate) * concentration, shape)


def grouped(shape):
    return np.repeat(np.arange(shape[0]), shape[1]), shape[0]


def differences_of(a, b, terms=DifferenceContext()):  # noqa: B008
    means = PairedMeans(a.ravel(), b.ravel(), *grouped(a.shape))
    return [means.difference(group, terms) for group in range(len(a))]


def pass_or_fail(rng, shape, gains, losses):
    """Return A's and B's scores, where B gains and loses those shares of the tasks."""
    draws = rng.random(shape)
    both = draws > (1 + gains + losses) / 2
    return 1.0 * (both | ((gains <= draws) & (draws < gains + losses))), 1.0 * (both | (draws < gains))


def coverage(estimates, truth):
    return np.mean([one.interval[0] <= truth <= one.interval[1] for one in estimates])


def assert_consistent(differences):
    for one in differences:
        assert (one.p < 0.05) == (not one.interval[0] <= 0 <= one.interval[1]) == bool(one.sign), one


@pytest.mark.parametrize("tasks", [*range(1, 41), 100, 500])
def test_an_interval_for_passes_covers_every_rate(tasks):
    passes, rates = np.arange(tasks + 1), np.linspace(0.001, 0.999, 999)
    lows, highs = np.array([wilson_interval(rate, rate * (1 - rate), tasks) for rate in passes / tasks]).T
    covers = (lows[:, None] <= rates) & (rates <= highs[:, None])
    assert (stats.binom.pmf(passes[:, None], tasks, rates) * covers).sum(axis=0).min() >= 0.93


def test_an_interval_for_passes_is_the_textbooks():
    assert wilson_interval(0, 0, 20) == pytest.approx(stats.binomtest(0, 20).proportion_ci(method="wilson"))
    corrected = stats.binomtest(371, 500).proportion_ci(method="wilsoncc")
    assert wilson_interval(0.742, 0.742 * 0.258, 500) == pytest.approx(corrected)


@pytest.mark.parametrize("tasks", SIZES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_means_interval_covers_it(tasks, kind):
    rng, shape = np.random.default_rng(1), (1500, tasks)
    for rate in (0.02, 0.1, 0.5, 0.98):
        means = Means(scores_of(rng, chances_of(rng, rate, kind, shape), KINDS[kind][1]).ravel(), *grouped(shape))
        assert coverage([means.estimate(group, SHARES) for group in range(shape[0])], rate) >= 0.93


@pytest.mark.parametrize("tasks", SIZES)
@pytest.mark.parametrize("kind", KINDS)
def test_a_differences_interval_covers_it_and_equal_runs_are_seldom_told_apart(tasks, kind):
    rng, shape, trials = np.random.default_rng(2), (2000, tasks), KINDS[kind][1]
    for rates in ((0.02, 0.02), (0.5, 0.5), (0.98, 0.9), (0.5, 0.7), (0.05, 0.95)):
        a, b = (scores_of(rng, chances_of(rng, rate, kind, shape), trials) for rate in rates)
        found = differences_of(a, b)
        assert coverage(found, rates[1] - rates[0]) >= 0.93
        assert_consistent(found)
        if rates[0] == rates[1]:
            assert np.mean([one.sign != 0 for one in found]) <= 0.06


def test_an_interval_allows_for_a_rare_collapse_that_no_task_has_shown():
    rng, shape = np.random.default_rng(3), (2000, 20)
    a, b = rng.uniform(0.85, 0.95, (2, *shape))
    b[rng.random(shape) < 0.06] = 0
    assert coverage(differences_of(a, b), -0.06 * 0.9) >= 0.93


def test_a_small_loss_on_every_task_is_clear():
    a = np.linspace(0.1, 0.9, 30)[None]
    assert [one.verdict for one in differences_of(a, a - 0.02)] == ["B is worse"]


def test_at_ordinary_sizes_an_interval_is_hardly_wider_than_students():
    for one in differences_of(*pass_or_fail(np.random.default_rng(4), (200, 200), 0.2, 0.1)):
        assert 1 - 1e-9 <= (one.interval[1] - one.interval[0]) / (2 * stats.t.ppf(0.975, 199) * one.se) < 1.06


def watch(a, b, looks):
    """Return, for each experiment, its live difference at each look."""
    return list(zip(*(differences_of(a[:, :tasks], b[:, :tasks], LIVE) for tasks in looks), strict=True))


@pytest.mark.parametrize("kind", ["binary", "fractional"])
def test_equal_live_runs_are_seldom_ever_told_apart(kind):
    rng = np.random.default_rng(5)
    a, b = (scores_of(rng, chances_of(rng, 0.5, kind, (200, 250)), KINDS[kind][1]) for _ in "ab")
    histories = watch(a, b, range(2, 251))
    assert np.mean([any(one.sign for one in history) for history in histories]) <= 0.05
    assert_consistent(one for history in histories for one in history)


def test_a_live_gap_is_called_within_250_tasks_and_its_interval_always_holds_it():
    histories = watch(*pass_or_fail(np.random.default_rng(6), (300, 250), 0.25, 0.05), range(5, 251, 5))
    assert np.mean([history[-1].sign == 1 for history in histories]) >= 0.97
    assert np.mean([coverage(history, 0.2) == 1 for history in histories]) >= 0.95
    assert_consistent(one for history in histories for one in history)


@pytest.mark.parametrize(("tasks", "discordant"), [(20, 0), (100, 0), (100, 0.3), (500, 0.1)])
def test_a_gap_of_the_detectable_size_is_called_about_four_times_in_five(tasks, discordant):
    rng, shape = np.random.default_rng(7), (1000, tasks)
    equal = differences_of(*pass_or_fail(rng, shape, discordant / 2, discordant / 2))
    gap = np.median([one.detectable for one in equal])
    losses = max(0, discordant - gap) / 2
    assert (
        0.72
        <= np.mean([one.sign == 1 for one in differences_of(*pass_or_fail(rng, shape, losses + gap, losses))])
        <= 0.9
    )
