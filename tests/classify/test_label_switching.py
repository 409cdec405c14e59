"""What gold and the annotators can say of a consensus whose classes may be renamed."""

from itertools import permutations

import numpy as np
import pytest

from crowdfit import CrowdfitWarning, simulate
from crowdfit._annotators import label_switching as switching

TRUTH = np.arange(300) % 3
RIGHT = np.eye(3)[TRUTH]
HONEST = 0.85 * np.eye(3) + 0.05
SHIFTED = np.roll(HONEST, 1, axis=1)


def crowd(n_honest, n_shifted, n_gold=0):
    matrices = [HONEST] * n_honest + [SHIFTED] * n_shifted
    y = simulate.confusion_annotators(TRUTH, matrices, random_state=0)
    return y.with_gold(dict(enumerate(TRUTH[:n_gold])) or None)


@pytest.mark.parametrize("seed", range(20))
def test_the_best_renaming_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    gold, posterior = rng.integers(-1, 4, 12), rng.dirichlet(np.full(4, 0.1), 12)

    def score(order):
        chances = [posterior[n, order[k]] for n, k in enumerate(gold) if k >= 0]
        return np.log(0.8 * np.array(chances) + 0.05).sum() - 2 * np.sum(order != np.arange(4))

    found = switching.best_renaming(switching.gold_agreement(gold, posterior))
    best = max(map(score, map(np.array, permutations(range(4)))))
    assert score(np.arange(4) if found is None else found) == pytest.approx(best)


def test_one_gold_item_never_renames_classes_and_two_clear_ones_do():
    swapped = np.array([[0.0, 1.0], [1.0, 0.0]])
    one, two = (switching.gold_agreement(np.array(gold), swapped) for gold in ([0, -1], [0, 1]))
    assert switching.best_renaming(one) is None
    assert switching.best_renaming(two).tolist() == [1, 0]


def test_gold_renames_the_classes_only_with_an_annotator_on_its_side():
    wrong = np.roll(RIGHT, 1, axis=1)
    order = switching.renaming_by_gold(crowd(1, 4, n_gold=9), wrong)
    np.testing.assert_array_equal(wrong[:, order], RIGHT)
    assert switching.renaming_by_gold(crowd(0, 5, n_gold=9), wrong) is None
    assert switching.renaming_by_gold(crowd(1, 4, n_gold=9), RIGHT) is None


def test_an_opposed_group_makes_the_fit_ambiguous_until_gold_refutes_it():
    def ambiguous(y):
        accuracy = np.where(y.annotator_codes < 4, 0.9, 0.05)
        return switching.warn_if_ambiguous(y, RIGHT, accuracy)

    with pytest.warns(CrowdfitWarning, match=r"3 of the annotators.*\(gold=\)"):
        assert ambiguous(crowd(4, 3))
    assert not ambiguous(crowd(4, 3, n_gold=9))
    assert not ambiguous(crowd(4, 0))


def test_fits_are_compared_by_gold_by_one_another_and_by_the_votes():
    fits = np.array([RIGHT, 0.9 * RIGHT + 0.1 / 3, np.roll(RIGHT, 1, axis=1)])
    agreements = np.array([switching.gold_agreement(TRUTH[:9], fit[:9]) for fit in fits])
    assert switching.consistent_with_gold(agreements, 9).tolist() == [True, True, False]
    assert switching.mirror_the_first(fits.transpose(0, 2, 1)).tolist() == [False, False, True]
    assert (
        switching.vote_support(TRUTH, crowd(3, 0)) > 0 > switching.vote_support(TRUTH, crowd(0, 3))
    )
    assert switching.is_contested(TRUTH, crowd(1, 4))
    assert not switching.is_contested(TRUTH, crowd(4, 1))
