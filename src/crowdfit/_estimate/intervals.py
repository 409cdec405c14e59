"""Prediction-powered totals (Angelopoulos et al., Science 382, 2023) over a finite set of items.

    total = sum of predictions over the items without gold + sum_i w_i r_i
    variance = sum_i w_i (w_i + 1) r_i^2

Gold item i stands for ``w_i`` items without gold, and ``r_i`` is its residual under a regression
that has not seen it. A good model's residuals are mostly nil and now and then large, which a normal
interval cannot follow. So those above and below zero each get a score interval, as counts of rare
events, and the two are joined in squares (Zou and Donner, Statistics in Medicine 27, 2008).
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import scipy

from crowdfit._checks.gold_sample import GoldSample
from crowdfit._core.arrays import TINY, Array
from crowdfit._estimate.item_values import Moments

# The ridge penalty, in gold items, that draws the regression towards the model's own prediction.
_PENALTY = 3.0
_MOST_CLASSES_TO_MIX = 50
_ENDLESS = 1e12


class Interval(NamedTuple):
    """Arrays with one value per quantity."""

    estimate: Array
    low: Array
    high: Array

    @classmethod
    def exactly(cls, values: Array) -> Self:
        """Values that have no sampling error."""
        return cls(*[np.atleast_1d(values)] * 3)


class Corrected(NamedTuple):
    """A model's predictions after regression on the gold, with a column per quantity."""

    rest: Moments  # over the items without gold
    residuals: Array  # for the sampled items, each left out of its own regression


def regress(
    truth: Array, weights: Array, predicted: Array, *others: Array
) -> tuple[Callable[..., Array], Array]:
    """Regress the sampled items' ``truth`` on ``predicted`` and ``others``.

    Returns the function that corrects such values of other items, and the residuals.
    """
    n_gold = len(truth)
    share = weights / weights.mean()
    away = predicted - share @ predicted / n_gold
    # A useless model gets a slope of 0, which leaves the gold alone.
    own = share[:, None] * away
    slope = np.clip(np.sum(own * truth) / max(np.sum(own * away), TINY), 0, 1)
    seen, target = _regressors(predicted, *others), truth - slope * predicted
    penalty = np.diag(np.append(0.0, np.full(seen.shape[1] - 1, _PENALTY)))
    solved = np.linalg.solve(seen.T @ (share[:, None] * seen) + penalty, seen.T * share)
    coefficients, leverage = solved @ target, np.einsum("ij,ji->i", seen, solved)
    residuals = (target - seen @ coefficients) / np.maximum(1 - leverage, 1 / n_gold)[:, None]

    def correct(predicted: Array, *others: Array) -> Array:
        return slope * predicted + _regressors(predicted, *others) @ coefficients

    return correct, residuals


def _regressors(predicted: Array, *others: Array) -> Array:
    ones = np.ones((len(predicted), 1))
    mixes = others and predicted.shape[1] <= _MOST_CLASSES_TO_MIX
    return np.hstack([ones, predicted, *others]) if mixes else ones


def share_interval(corrected: Corrected, known: Array, sample: GoldSample) -> Interval:
    """The share of all items that have a property, of which ``known`` gold items do."""
    n_rest, (rest, residuals) = sample.n_rest, corrected
    total = np.clip(rest.total + sample.weights @ residuals, 0, n_rest)
    z, unit = _quantile(sample.weights), _unit(sample.weights)
    # The largest miss that the sample may have failed to meet, less where few items could be one.
    steps, least, most = [], np.min(rest.extremes, axis=0), np.max(rest.extremes, axis=0)
    for largest, room in ((most, total), (1 - least, n_rest - total)):
        step = unit * np.clip(largest, 0, 1)
        steps.append(step * room / np.maximum(room + z**2 * step, TINY))
    below, above = _reaches(residuals, sample.weights, *steps)
    low, high = np.floor(total - below + 1e-9), np.ceil(total + above - 1e-9)
    ends = (np.clip(end, 0, n_rest) for end in (total, low, high))
    return Interval(*((known + end) / sample.n_items for end in ends))


def mean_interval(corrected: Corrected, known: float, sample: GoldSample) -> Interval:
    """The mean over all items of a standardised number, whose sum over the gold is ``known``."""
    rest, residuals = corrected
    total = rest.total + sample.weights @ residuals
    # A number has no largest miss. Allow for one like the worst seen, or as the items differ.
    misses = (np.maximum(np.max(sign * residuals), rest.deviation) for sign in (-1, 1))
    steps = (_unit(sample.weights) * miss for miss in misses)
    below, above = _reaches(residuals, sample.weights, *steps)
    return Interval(
        *((known + end) / sample.n_items for end in (total, total - below, total + above))
    )


def gain_interval(gains: Array, weights: Array) -> Interval:
    """The mean, over items without end, of gains that are -1, 0 or 1. The gold alone decides."""
    mean, weights = weights @ gains / weights.sum(), weights * _ENDLESS / weights.sum()
    step = np.array(_unit(weights))
    below, above = _reaches(gains - mean, weights, step, step)
    low, high = np.clip([mean - below / _ENDLESS, mean + above / _ENDLESS], -1, 1)
    return Interval(mean, low, high)


def _quantile(weights: Array) -> float:
    """Student's, for the number of equally weighted items that the sample is worth."""
    worth = weights.sum() ** 2 / (weights @ weights)
    return float(scipy.special.stdtrit(max(worth - 1, 1), 0.975))


def _unit(weights: Array) -> float:
    """For how many items a miss on a typical item would stand, had it been sampled."""
    return float(weights @ weights / weights.sum())


def _reaches(
    residuals: Array, weights: Array, step_down: Array, step_up: Array
) -> tuple[Array, Array]:
    """How far below and above the estimate the total may lie."""
    z, factors = _quantile(weights), weights * (weights + 1)

    def more_and_fewer(misses: Array, step: Array) -> tuple[Array, Array]:
        shift = z**2 * step / 2
        half = np.sqrt(z**2 * (factors @ np.maximum(misses, 0) ** 2) + shift**2)
        return half + shift, half - shift

    more_up, fewer_up = more_and_fewer(residuals, step_up)
    more_down, fewer_down = more_and_fewer(-residuals, step_down)
    return np.hypot(more_down, fewer_up), np.hypot(more_up, fewer_down)
