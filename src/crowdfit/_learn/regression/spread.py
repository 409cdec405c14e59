"""How far predictions from features are out, and what they add to an item's labels.

    value_n - predicted_n ~ Normal(0, tau^2 + variance_n)

``value`` is the consensus of the labels and ``predicted`` comes from the other items alone, so what
the labels' own variance leaves unexplained is the prediction's error, tau.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr, ndtri
from scipy.stats import rankdata

from crowdfit._aggregate.numeric.values import student_stretch
from crowdfit._core.arrays import Z_95, Array

_LEAST_VARIANCE = 1e-10
_ROUNDS = 20
# Standard deviations between features and labels beyond which the features lose their say, and
# beyond which a lone label may be a typo.
_CONFLICT, _CLASH = 2.5, 4.0
_CLEAR_GAIN = 2.0
_FEWEST_FOR_TREND, _CLEAR_TREND, _KNOTS = 50, 4.0, 25


class Spread(NamedTuple):
    """Three estimates of tau^2. They are far apart where few labels check each other."""

    low: float
    likely: float
    high: float


def prediction_spread(
    gaps: Array, variances: Array, noise_doubt: float, most: float = np.inf
) -> Spread:
    """From each value less its prediction. The ``variances`` may be out by a shared factor."""
    estimate, weights = _weighted_excess(gaps, variances)
    count = 1 / np.sum(weights**2)
    noise = weights @ variances
    error = np.hypot((max(estimate, 0) + noise) * np.sqrt(2 / count), noise_doubt * noise)
    most = min(most, most_spread(gaps, variances))
    # The posterior under a flat prior from zero to the most that it can be.
    start, stop = ndtr(
        (np.array([0, most]) - np.clip(estimate, -3 * error, most)) / (error + 1e-30)
    )
    scores = ndtri(start + (stop - start) * np.array([0.1, 0.5, 0.8]))
    low, likely, high = np.clip(estimate, -3 * error, most) + error * scores
    high *= student_stretch(max(count - 1, 1))
    return Spread(*(max(float(each), _LEAST_VARIANCE) for each in (low, likely, high)))


def most_spread(gaps: Array, variances: Array) -> float:
    """What tau^2 could be if the most precise values had no error at all."""
    weights = _weighted_excess(gaps, variances)[1]
    return float(weights @ gaps**2 * (1 + 3 * np.sqrt(2 * np.sum(weights**2))))


def _weighted_excess(gaps: Array, variances: Array) -> tuple[float, Array]:
    """The maximum-likelihood tau^2, which may be negative, and each item's share in it."""
    estimate = float(np.median(gaps**2))
    for _ in range(_ROUNDS):
        # The floor keeps a few gold items from taking all the weight.
        floor = 0.1 * np.median(variances) + _LEAST_VARIANCE
        weights = (max(estimate, floor) + variances) ** -2.0
        weights /= weights.sum()
        estimate = float(weights @ (gaps**2 - variances))
    return estimate, weights


def spread_trend(predicted: Array, values: Array, variances: Array, spread: float) -> Array:
    """(2, knot): predictions, and the factor on tau^2 at each. Prices and counts need one.

    Its logarithm is linear in the prediction's normal score. It is 1 unless the trend is clear.
    """
    flat, squares = np.array([[0.0], [1.0]]), (values - predicted) ** 2
    if len(values) < _FEWEST_FOR_TREND or np.median(variances) > 2 * spread:
        return flat
    ranks = (rankdata(predicted) - 0.5) / len(values)
    scores = ndtri(ranks)
    relative = squares / (spread + variances)
    # Spearman's correlation, times the root of the count.
    if abs(12 * (ranks - 0.5) @ rankdata(relative)) < _CLEAR_TREND * len(values) ** 1.5:
        return flat

    def loss(line: Array) -> float:
        total = spread * np.exp(line[0] + line[1] * scores) + variances
        return float(np.mean(np.log(total) + squares / total))

    level, slope = minimize(loss, np.zeros(2), bounds=[(-3, 3), (-2, 2)]).x
    knots = np.linspace(scores.min(), scores.max(), _KNOTS)
    return np.array([np.quantile(predicted, ndtr(knots)), np.exp(level + slope * knots)])


def beats_a_constant(values: Array, predicted: Array, weights: Array) -> bool:
    """Whether held-out predictions are clearly closer to the values than their mean is."""
    gains = weights * (centred(values, weights) ** 2 - (values - predicted) ** 2)
    # A few extreme items would otherwise hide a gain on all the rest.
    reach = np.quantile(np.abs(gains), 0.95)
    capped = np.clip(gains, -reach, reach)
    clear = any(
        each.mean() * len(each) ** 0.5 > _CLEAR_GAIN * each.std() for each in (gains, capped)
    )
    return bool(clear and gains.sum() > 0 and len(gains) > 2)


def centred(values: Array, weights: Array) -> Array:
    """Less their weighted mean."""
    return values - np.average(values, weights=weights)


def combine(
    values: Array, variances: Array, predicted: Array, spreads: Array, lone: Array
) -> tuple[Array, Array]:
    """The posterior mean and variance of each item. A value is NaN where there is no label.

    ``lone`` marks the items with a single label.
    """
    gaps = values - predicted
    # Features miss some items by far more than is usual, and must not drag those.
    widened = np.maximum(spreads, (gaps / _CONFLICT) ** 2 - variances)
    pull = variances / (variances + widened)
    variance = pull * widened
    # Either may be the wrong one. A label that is already doubted has a variance past 1.
    clash = lone & (variances > 0) & (gaps**2 > _CLASH**2 * (spreads + np.minimum(variances, 1)))
    to_both = (np.maximum(pull, 1 - pull) * gaps / Z_95) ** 2
    variance = np.where(clash, np.maximum(variance, to_both), variance)
    unvoted = np.isnan(values)
    return np.where(unvoted, predicted, values - pull * gaps), np.where(unvoted, spreads, variance)
