"""What one more comparison is worth."""

import numpy as np
from scipy.special import entr, ndtr

from crowdfit._core.arrays import Array
from crowdfit._rank.annotators import answers
from crowdfit._rank.base import Ranker, crowd_of, gap_variances


def expected_gain(model: Ranker, left: Array, right: Array, annotators: Array) -> Array:
    """The worth of asking each annotator to compare two items, from 0 to 1.

    It is the doubt about which of the two is better, in bits, times the share of their gap's
    variance that the answer is expected to remove. A pair that would join two groups is worth 1.

    Parameters
    ----------
    model : Ranker
        A fitted model.
    left, right : ndarray of shape (n_pairs,)
        Positions in ``model.items_``.
    annotators : ndarray of shape (n_pairs,) or (1,)
        Ids. One that the model does not know is a newcomer.
    """
    gaps, variance = model.scores_[left] - model.scores_[right], gap_variances(model, left, right)
    crowd = crowd_of(model, annotators)
    precision = answer_precision(gaps, crowd.slope, crowd.bias, crowd.ties)
    return order_doubt(gaps / np.sqrt(variance)) * precision / (precision + 1 / variance + 1e-300)


def order_doubt(leads: Array) -> Array:
    """The doubt about which of two items is better, in bits, from their gap in standard errors."""
    better = ndtr(leads)
    return (entr(better) + entr(1 - better)) / np.log(2)


def answer_precision(gaps: Array, slope: Array, bias: Array, ties: Array) -> Array:
    """The Fisher information of one answer about the gap."""
    return slope**2 * answers(slope * gaps + bias, ties).variance
