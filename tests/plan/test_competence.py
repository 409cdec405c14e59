"""The planner's measure of annotators, against those that were simulated."""

import numpy as np
import pytest

from crowdfit import Annotations
from crowdfit._plan.competence import confusion_by_agreement
from crowdfit._plan.pool import incidence

TRUTH = np.arange(4000) % 4
NO_GOLD = np.full(4000, -1)


def crowd(competence, favourite_share=0.0, kept=0.4):
    rng, shape = np.random.default_rng(0), (4000, len(competence))
    guesses = np.where(rng.random(shape) < favourite_share, 0, rng.integers(4, size=shape))
    wide = np.where(rng.random(shape) < competence, TRUTH[:, None], guesses).astype(float)
    return np.where(rng.random(shape) < kept, wide, np.nan)


def measured(wide, gold=NO_GOLD, copies=None):
    confusion, _ = confusion_by_agreement(Annotations.from_wide(wide), gold, copies)
    return confusion[:-1, 1, 1] - confusion[:-1, 2, 1]


def test_annotators_who_favour_one_class_do_not_vouch_for_each_other():
    competence = [0.8, 0.7, 0.5, 0.05, 0.05, 0.05, 0.05]
    assert measured(crowd(competence, 0.9, kept=0.8)) == pytest.approx(competence, abs=0.08)


def test_near_copies_do_not_vouch_for_each_other():
    wide = crowd([0.8, 0.7, 0.6, 0.2])
    copies = incidence(np.array([3, 4]), np.array([4, 3]), (5, 5))
    found = measured(np.column_stack([wide, wide[:, 3]]), copies=copies)
    assert found == pytest.approx([0.8, 0.7, 0.6, 0.2, 0.2], abs=0.08)


def test_lone_labels_say_nothing_unless_gold_checks_them():
    wide = crowd([0.9, 0.3], kept=1)
    wide[:2000, 0] = wide[2000:, 1] = np.nan
    assert measured(wide) == pytest.approx([0.6, 0.6])
    assert measured(wide, np.where(np.arange(4000) % 5, -1, TRUTH)) == pytest.approx(
        [0.9, 0.3], abs=0.08
    )
