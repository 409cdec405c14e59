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
    information = crowd.slope**2 * answers(crowd.slope * gaps + crowd.bias, crowd.ties).variance
    better = ndtr(gaps / np.sqrt(variance))
    doubt = (entr(better) + entr(1 - better)) / np.log(2)
    removed = information / (information + 1 / variance + 1e-300)
    return doubt * removed
