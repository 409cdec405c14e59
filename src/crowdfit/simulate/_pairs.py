"""Simulated comparisons. ``crowdfit.simulate`` offers them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from crowdfit._core.errors import InputError
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._labels.pairs.comparisons import LEFT_WINS, RIGHT_WINS, TIE, Comparisons
from crowdfit._labels.pairs.preferences import Preferences


def pairwise_annotators(
    scores: ArrayLike,
    reliability: ArrayLike,
    n_comparisons: int,
    *,
    side_bias: ArrayLike = 0.0,
    tie_rate: ArrayLike = 0.0,
    random_state: Seed = None,
) -> Preferences:
    """Simulate annotators who compare pairs drawn at random.

    The log-odds of left against right are ``reliability * (left's score - right's) + side_bias``.

    Parameters
    ----------
    scores : array-like of shape (n_items,)
        The true scores. Items are numbered from 0.
    reliability : array-like of shape (n_annotators,)
        1 follows the scores as Bradley and Terry's model does, 0 guesses, and -1 answers backwards.
    n_comparisons : int
        Each has an annotator and two items drawn uniformly. An item or an annotator that is never
        drawn is not in the result.
    side_bias : float or array-like of shape (n_annotators,), default=0
        The log-odds of picking the left of two equal items.
    tie_rate : float or array-like of shape (n_annotators,), default=0
        The chance of calling two equal items a tie, side bias apart. It must be below 1.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    Preferences

    Examples
    --------
    >>> pairwise_annotators([0.0, 1.0, 2.0], [1.0, 0.0], 100, random_state=0)
    <Preferences: 100 comparisons, 3 items, 2 annotators>
    """
    check_number("n_comparisons", n_comparisons, 1, integer=True)
    try:
        truth, slope = np.asarray(scores, dtype=float), np.asarray(reliability, dtype=float)
        bias, ties = (
            np.broadcast_to(np.asarray(v, float), slope.shape) for v in (side_bias, tie_rate)
        )
    except (TypeError, ValueError) as error:
        raise InputError(
            "Give numbers: a score for each item, a reliability for each annotator, and a "
            "side_bias and a tie_rate for all annotators or for each."
        ) from error
    finite = all(v.ndim == 1 and v.size and np.isfinite(v).all() for v in (truth, slope, bias))
    if not (finite and len(truth) > 1 and np.all((ties >= 0) & (ties < 1))):
        raise InputError(
            "Give finite scores for at least two items, a finite reliability for each annotator, "
            "and a tie_rate from 0 to below 1."
        )
    rng, n = make_rng(random_state), len(truth)
    who, left = rng.integers(len(slope), size=n_comparisons), rng.integers(n, size=n_comparisons)
    right = (left + rng.integers(1, n, size=n_comparisons)) % n
    half = (slope[who] * (truth[left] - truth[right]) + bias[who]) / 2
    with np.errstate(divide="ignore"):
        chances = softmax([half, np.log(2 * ties / (1 - ties))[who], -half], axis=0)
    drawn = (rng.random(n_comparisons) > chances.cumsum(axis=0)[:2]).sum(axis=0)
    outcome = np.array([LEFT_WINS, TIE, RIGHT_WINS])[drawn]
    items, ends = np.unique([left, right], return_inverse=True)
    annotators, who = np.unique(who, return_inverse=True)
    left, right = ends.reshape(2, -1)
    pairs = Comparisons(left, right, who, outcome, len(items), len(annotators))
    return Preferences(items, annotators, pairs)
