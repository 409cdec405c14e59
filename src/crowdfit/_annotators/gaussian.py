"""Annotators of numbers, each with a bias and a noise of their own.

    y_nr = t_n + b_r + e_nr,   e_nr ~ Normal(0, v_r),   b_r ~ Normal(0, s^2)

This is the regression model of Raykar et al., JMLR 11, 2010, with a bias added. An item's value
t_n has a flat prior unless its block brings one, so the variances are restricted-likelihood
estimates. The crowd's biases average zero: a bias that all share cannot be seen in the labels.
``gaussian_fit.fit_crowd`` fits the model.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from crowdfit._annotators.outliers import NEAR, label_trust
from crowdfit._annotators.variances import MOST_DOF
from crowdfit._core.arrays import TINY, Array
from crowdfit._em.number_blocks import NumberBlock

# In units of the labels' typical disagreement. Fourth powers of it do not overflow.
_LARGEST = 1e60
# What the label of an annotator who always gives the same number counts for.
_CONSTANT_WEIGHT = 1e-9


@dataclass(frozen=True)
class Crowd:
    """The parameters, in multiples of ``unit``. Arrays have one entry for each annotator."""

    unit: float
    bias: Array
    variance: Array
    constant: Array  # marks those whose labels say nothing of the item
    # The posterior variance of the bias, and its covariance with those who label the same items.
    bias_variance: Array
    bias_covariance: Array
    dof: Array  # behind ``variance``, the prior's included
    # The priors.
    bias_spread: float = 1.0  # a variance
    typical_variance: float = 1.0
    prior_dof: float = MOST_DOF
    # Of all items' values.
    mean: float = 0.0
    total_variance: float = _LARGEST**2
    # The variance, from item to item, of a factor on all the variances.
    difficulty: float = 0.0
    # Where extreme items are noisy: the variance to allow for each squared unit from the mean.
    growth: float = 0.0
    # The share of items on which annotators agree exactly, as when most answers are 0.
    unanimous: float = 0.0
    robust: bool = True  # whether outliers lose their weight
    step: float = 0.0  # the least difference between two labels, as 1 is between counts

    @property
    def precision(self) -> Array:
        return np.where(self.constant, _CONSTANT_WEIGHT / self.typical_variance, 1 / self.variance)

    @property
    def allowed_variance(self) -> Array:
        """What an outlier is measured by. A precise annotator is allowed the crowd's noise.

        Unanimous items make the noise look small, so the usual size of a disagreement counts too.
        On a coarse scale, a label that is out by a step or two is never an outlier.
        """
        disagreement = self.unanimous * min(self.total_variance, 1)
        least = max(self.typical_variance, disagreement, self.step**2 / 4)
        return np.maximum(self.variance, least) + self.bias_variance

    def tempered(self, power: float) -> Array:
        """Weights from equal, at a ``power`` of 0, to precision, at 1, and beyond.

        An annotator whose noise dwarfs both the crowd's and the items' spread, as in another unit,
        never gets an equal say.
        """
        most = max(25 * self.typical_variance, 4 * self.total_variance) if self.robust else np.inf
        say = np.minimum(most / self.variance, 1) ** (2 * max(1 - power, 0))
        return say * (self.typical_variance / self.variance) ** power

    def with_newcomer(self) -> "Crowd":
        """The crowd and, last, an annotator of whom only the priors are known."""
        newcomer = {
            "bias": 0.0,
            "variance": self.typical_variance,
            "constant": False,
            "bias_variance": self.bias_spread,
            "bias_covariance": 0.0,
            "dof": self.prior_dof,
        }
        arrays: dict[str, Any] = {
            name: np.append(getattr(self, name), value) for name, value in newcomer.items()
        }
        return replace(self, **arrays)


def voices(crowd: Crowd, block: NumberBlock, trust: Array) -> Array:
    """Equal weights, but for outliers and constant annotators."""
    if not crowd.constant.any():
        return trust
    return trust * np.where(crowd.constant, _CONSTANT_WEIGHT, 1)[block.annotators]


class Weighed(NamedTuple):
    """A block under a crowd's parameters, in its unit."""

    values: Array  # (label,) less the bias
    trust: Array  # (label,) 0 for an outlier
    weights: Array  # (label,) trust times precision
    residuals: Array  # (label,)
    mean: Array  # (item,) of the posterior
    precision: Array  # (item,) likewise

    def leverage(self, block: NumberBlock) -> Array:
        """Each label's share of its item's weight."""
        return np.minimum(self.weights / self.precision[block.items], 1)

    def others(self, block: NumberBlock, weights: Array) -> Array:
        """For each label, the mean of its item's other labels under these weights."""
        rest = np.maximum(block.by_item(weights)[block.items] - weights, 1e-12 * weights + TINY)
        spread = weights * self.residuals
        return self.mean[block.items] + (block.by_item(spread)[block.items] - spread) / rest


def weigh(crowd: Crowd, block: NumberBlock) -> Weighed:
    """Each item's posterior, once its outliers are set aside."""
    with np.errstate(over="ignore"):
        values = np.clip(block.values / crowd.unit, -_LARGEST, _LARGEST)
    values -= crowd.bias[block.annotators]
    weights, trust = crowd.precision[block.annotators], np.ones(len(values))
    mean, precision = _posterior(crowd, block, values, weights)
    residuals = values - mean[block.items]
    allowed = crowd.allowed_variance
    limit = np.where(crowd.constant, np.inf, NEAR * np.sqrt(allowed / 2))
    if crowd.robust and (far := np.abs(residuals) > limit[block.annotators]).any():
        doubted = np.zeros(block.n_items, dtype=bool)
        doubted[block.items[far]] = True
        rows = np.flatnonzero(doubted[block.items])
        rows = rows[~crowd.constant[block.annotators[rows]]]
        variances = allowed[block.annotators[rows]]
        surprise = np.abs(values[rows] - crowd.mean) / np.sqrt(crowd.total_variance + variances)
        growth = crowd.growth * (values[rows] - crowd.mean) ** 2
        trust[rows] = label_trust(block.items[rows], values[rows], variances, surprise, growth)
        if trust[rows].min() < 1:
            weights *= trust
            mean, precision = _posterior(crowd, block, values, weights)
            residuals = values - mean[block.items]
    return Weighed(values, trust, weights, residuals, mean, precision)


def _posterior(
    crowd: Crowd, block: NumberBlock, values: Array, weights: Array
) -> tuple[Array, Array]:
    precision, total = block.by_item(weights), block.by_item(weights * values)
    if block.prior is not None:
        believed = (crowd.unit / np.sqrt(block.prior.variance)) ** 2
        precision += believed
        total += believed * np.where(believed > 0, block.prior.mean / crowd.unit, 0)
    precision = np.maximum(precision, TINY)
    return total / precision, precision
