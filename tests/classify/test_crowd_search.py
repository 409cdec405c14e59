"""The choice between annotator models, on simulated crowds of each kind."""

import numpy as np
import pytest

from crowdfit import simulate
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.crowd_search import REGIONAL, UNIFORM, CrowdSearch
from crowdfit._learn.default.regions import Regions
from crowdfit._learn.kernel_ridge import KernelLearner
from crowdfit._learn.tuning import Tuning

POINTS = np.random.default_rng(0).normal(size=(300, 2))
RIGHT_HALF, TRUTH = (POINTS > 0).astype(int).T
POINTS[:, 0] += 3 * RIGHT_HALF
# On the left, one expert is outvoted by annotators who are worse than chance.
ERRORS = [[0.02, 0.7, 0.7, 0.75, 0.4], [0.4, 0.1, 0.2, 0.3, 0.3]]
SPECIALISTS = simulate.biased_coin(TRUTH, RIGHT_HALF, ERRORS, random_state=0)


def choose(y, **changes):
    rng, tuning = np.random.default_rng(0), Tuning(**changes)
    regions = Regions.fit(POINTS, rng, tuning)
    search = CrowdSearch(y, KernelLearner(POINTS, rng), Budget(None), tuning)
    return search.choose(POINTS, regions, regions.basis(POINTS), rng)


def test_annotators_who_are_the_same_everywhere_get_confusion_matrices():
    accuracies = [0.9, 0.8, 0.7, 0.5]
    y = simulate.confusion_annotators(TRUTH, accuracies, random_state=0)
    choice = choose(y)
    assert (choice.name, set(choice.scores)) == (UNIFORM, {UNIFORM, REGIONAL})
    found = np.bincount(y.annotator_codes, choice.fit.accuracy) / len(y)
    assert found == pytest.approx(accuracies, abs=0.06)


def test_an_outvoted_expert_is_found_in_their_region():
    left = RIGHT_HALF == 0
    assert np.mean((SPECIALISTS.vote_counts().argmax(axis=1) == TRUTH)[left]) < 0.5
    choice = choose(SPECIALISTS)
    assert choice.name == REGIONAL
    assert choice.scores[REGIONAL] > choice.scores[UNIFORM]
    assert np.mean((choice.fit.without_gold().argmax(axis=1) == TRUTH)[left]) > 0.9


def test_without_enough_labels_an_annotator_only_one_model_is_tried():
    assert list(choose(SPECIALISTS, min_mapped_labels=301).scores) == [UNIFORM]
