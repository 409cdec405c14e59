import numpy as np
import pytest
from scipy import stats

from crowdfit import InputError
from crowdfit._compare.statistics import average_ranks, critical_difference, friedman, nemenyi


def test_the_best_ranks_first_and_ties_share():
    assert average_ranks([[0.9, 0.5, 0.5], [0.7, 0.8, 0.1]]).tolist() == [1.5, 1.75, 2.75]


@pytest.mark.parametrize("seed", range(5))
def test_friedman_is_scipys_also_with_ties(seed):
    scores = np.random.default_rng(seed).integers(4, size=(12, 3 + seed))
    assert friedman(scores) == pytest.approx(tuple(stats.friedmanchisquare(*scores.T)))


def test_with_two_methods_both_tests_are_the_sign_test():
    scores = [[1, 0]] * 8 + [[0, 1]] * 2
    expected = stats.chisquare([8, 2])
    assert friedman(scores) == pytest.approx((expected.statistic, expected.pvalue))
    assert nemenyi(scores)[0, 1] == pytest.approx(expected.pvalue)


def test_methods_that_always_tie_do_not_differ():
    assert friedman(np.ones((5, 3))) == (0, 1)
    np.testing.assert_allclose(nemenyi(np.ones((5, 3))), 1)


def test_equal_methods_pass_the_critical_difference_one_time_in_twenty():
    ranks = stats.rankdata(np.random.default_rng(0).random((4_000, 60, 5)), axis=2).mean(axis=1)
    assert np.mean(np.ptp(ranks, axis=1) > critical_difference(60, 5)) == pytest.approx(
        0.05, abs=0.015
    )


def test_a_pair_at_its_own_level_is_at_the_critical_difference():
    scores = np.random.default_rng(0).normal([0, 0.5, 1, 1.5], size=(10, 4))
    ranks = average_ranks(scores)
    gap = critical_difference(10, 4, alpha=nemenyi(scores)[0, 3])
    assert gap == pytest.approx(abs(ranks[0] - ranks[3]), rel=1e-4)


def test_a_missing_score_is_refused():
    with pytest.raises(InputError, match="a score for every method"):
        average_ranks([[1, np.nan]])
