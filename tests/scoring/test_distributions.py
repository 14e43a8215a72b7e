import random

import pytest
from scipy import stats

from cube_tui.scoring.distributions import f_tail, sign_test, t_critical, t_tails


@pytest.mark.parametrize("freedom", [*range(1, 40), 99, 999, 1000, 5000, 99_999, 10**6])
def test_students_t_is_scipys(freedom):
    for tails in (0.05, 1e-3, 1e-8):
        assert t_critical(tails, freedom) == pytest.approx(stats.t.isf(tails / 2, freedom), rel=1e-10)
    for t in (0, 1e-9, 0.01, 0.5, 1, 1.73, 2, 3.3, 8, 30, -2):
        assert t_tails(t, freedom) == pytest.approx(2 * stats.t.sf(abs(t), freedom), rel=1e-7, abs=1e-300)


def test_the_sign_test_is_scipys():
    for tosses in (1, 2, 5, 6, 21, 500):
        for heads in range(0, tosses + 1, 1 + tosses // 25):
            assert sign_test(heads, tosses) == pytest.approx(stats.binomtest(heads, tosses).pvalue, rel=1e-9, abs=0)


def test_fishers_f_is_scipys():
    chance = random.Random(1)
    for _ in range(500):
        f, between, within = chance.expovariate(0.3), chance.randint(1, 63), int(10 ** chance.uniform(0, 5))
        assert f_tail(f, between, within) == pytest.approx(stats.f.sf(f, between, within), rel=1e-7, abs=1e-300)
    assert (f_tail(float("inf"), 3, 9), f_tail(0, 3, 9)) == (0, 1)
