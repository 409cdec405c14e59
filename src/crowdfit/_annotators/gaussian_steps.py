"""EM for the Gaussian annotator model, on statistics that add across blocks.

The variances follow the fixed point of MacKay, Neural Computation 4(3), 1992: squared residuals
over their degrees of freedom. It settles in far fewer rounds than the plain M-step.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from crowdfit._annotators.gaussian import Crowd, voices, weigh
from crowdfit._annotators.outliers import FAR, NEAR, ramp
from crowdfit._annotators.variances import variance_prior
from crowdfit._core.arrays import TINY, Array
from crowdfit._em.number_blocks import NumberBlock, Shared

# In units of the labels' typical disagreement.
LEAST_VARIANCE = 1e-12
# No annotator's label counts for more than this many typical ones.
MOST_WEIGHT = 400
# An annotator with more outliers than this share of their labels is noisy, and not unlucky.
_SLIPS = 0.1
# A bias must rest on more checked labels than this to be set apart from the crowd's.
_FEWEST_TO_STAND_APART = 3.01
# Updating every bias at once overshoots where annotators come in pairs.
_DAMPING = 2 / 3
_MOST_GROWTH = 0.1


class Sums(NamedTuple):
    """Sums by annotator, and over items, that count each label by its trust."""

    residuals: Array
    squares: Array
    dof: Array  # of 1 - leverage
    information: Array  # of its square
    outliers: Array  # the trust that was lost
    moments: Array  # the items, and their values and squared values about the crowd's mean
    misfit: Array  # of each item's chi-square q with d degrees of freedom: q, d, q^2, d (d + 2)
    trend: Array  # (3, 3) products of 1, an item's distance from the mean, and its labels' spread
    log_likelihood: float
    crowd: Shared[Crowd]


@dataclass(frozen=True)
class GaussianSteps:
    """The model's E-step, M-step and objective. ``labels`` counts each annotator's."""

    labels: Array
    learns_bias: bool = True
    learns_noise: bool = True

    def e_step(self, crowd: Crowd, block: NumberBlock) -> Sums:
        _, trust, weights, residuals, mean, precision = weighed = weigh(crowd, block)
        free = 1 - weighed.leverage(block)
        kept, dof = trust * residuals, trust * free
        misfit = block.by_item(weights * residuals**2)
        item_dof, voted = block.by_item(voices(crowd, block, dof)), block.sizes > 0
        reach = FAR * np.sqrt(crowd.total_variance)
        centred = np.clip(mean[voted] - crowd.mean, -reach, reach)
        lost = np.flatnonzero(trust < 1)
        # Both are capped, and an outlier counts at the cap, so that no single item makes a trend.
        apart = np.minimum(np.abs(centred) / np.sqrt(crowd.total_variance), 3)
        spread = np.minimum(misfit / np.maximum(item_dof, 1), 4)
        spread[block.items[lost]] = 4
        trend = np.array([np.ones(len(apart)), apart, spread[voted]])[:, block.sizes[voted] > 1]
        return Sums(
            block.by_annotator(kept),
            block.by_annotator(kept * residuals),
            block.by_annotator(dof),
            block.by_annotator(dof * free),
            np.bincount(block.annotators[lost], 1 - trust[lost], block.n_annotators),
            np.array([len(centred), centred.sum(), np.sum(centred**2)]),
            np.array([misfit, item_dof, misfit**2, item_dof * (item_dof + 2)]).sum(axis=1),
            trend @ trend.T,
            -0.5 * float(misfit.sum() + np.log(precision[voted]).sum()),
            Shared(crowd),
        )

    def m_step(self, sums: Sums) -> Crowd:
        crowd = sums.crowd.value
        n_items, first, second = sums.moments
        shift = first / n_items
        total = (second - n_items * shift**2) / max(n_items - 1, 1)
        misfit, dof, misfit_squares, dof_squares = sums.misfit
        difficulty = misfit_squares * dof**2 / max(dof_squares * misfit**2, TINY) - 1
        new = self._noise(crowd, sums)
        if self.learns_bias:
            new = self._biases(new, sums)
        return replace(
            new,
            mean=crowd.mean + shift,
            total_variance=max(total, new.typical_variance),
            difficulty=max(difficulty, 0),
            growth=_growth(sums.trend),
        )

    def objective(self, crowd: Crowd, sums: Sums) -> float:
        """The restricted log-likelihood, an outlier costing what a label at the limit does."""
        own = self.labels * np.log(crowd.precision) - NEAR**2 * 2 * sums.outliers
        return sums.log_likelihood + 0.5 * float(own.sum())

    def _noise(self, crowd: Crowd, sums: Sums) -> Crowd:
        # How far the labels, and not the prior, fixed the bias: it used up that much of a label.
        fitted = 1 - crowd.bias_variance / crowd.bias_spread if self.learns_bias else 0
        free = sums.information / np.maximum(sums.dof, TINY)
        dof = np.maximum(sums.dof - fitted * free, 1e-3 * sums.dof)
        excess = np.maximum(sums.outliers - 1 - _SLIPS * self.labels, 0)
        squares = sums.squares + excess * FAR**2 * crowd.allowed_variance
        dof, evidence = dof + excess, dof * free + excess
        seen = (evidence > 1e-6) & ~crowd.constant
        if not seen.any():
            # Nothing checks a label, so all that the labels vary by may be noise.
            return _alike(crowd, crowd.total_variance, sums.moments[0] - 1)
        pooled = max(squares[seen].sum() / dof[seen].sum(), LEAST_VARIANCE)
        if not self.learns_noise:
            return _alike(crowd, pooled, dof[seen].sum())
        own = np.maximum(squares[seen] / dof[seen], max(pooled / MOST_WEIGHT, LEAST_VARIANCE))
        prior_dof, typical = variance_prior(own, evidence[seen])
        variance = (prior_dof * typical + squares) / (prior_dof + dof)
        variance = np.maximum(variance, typical / MOST_WEIGHT)
        return replace(
            crowd,
            variance=variance,
            typical_variance=typical,
            prior_dof=prior_dof,
            # The prior is itself an estimate, and no surer than all the labels together.
            dof=np.maximum(1 / (1 / prior_dof + 1 / dof[seen].sum()) + (dof + evidence) / 2, 1),
        )

    def _biases(self, crowd: Crowd, sums: Sums) -> Crowd:
        typical = typicality(crowd, sums.dof)
        information, prior = sums.dof / crowd.variance, typical / crowd.bias_spread
        slope = sums.residuals / crowd.variance - prior * crowd.bias
        bias = crowd.bias + _DAMPING * slope / (information + prior)
        learned = information / (information + prior)
        # Moving all biases together changes no residual, so steps would hardly do it.
        bias -= learned * (typical @ bias) / max(float(typical @ learned), TINY)
        spread = bias_spread(
            np.sum(typical * bias**2), np.sum(typical * learned) - 1, crowd, sums.dof
        )
        return replace(
            crowd, bias=bias, bias_spread=spread, bias_variance=1 / (information + typical / spread)
        )


def _growth(trend: Array) -> float:
    """Nothing, unless the labels of extreme items clearly differ more, as sizes and counts do."""
    n_items = max(trend[0, 0], 1)
    centred = trend[1:, 1:] - np.outer(trend[0, 1:], trend[0, 1:]) / n_items
    correlation = centred[0, 1] / np.sqrt(max(centred[0, 0] * centred[1, 1], 1e-9))
    return _MOST_GROWTH * float(np.clip((correlation - 2 / np.sqrt(n_items) - 0.1) / 0.2, 0, 1))


def _alike(crowd: Crowd, variance: float, dof: float) -> Crowd:
    dof, ones = max(float(dof), 1), np.ones(len(crowd.bias))
    return replace(
        crowd, variance=variance * ones, typical_variance=variance, dof=dof * ones, prior_dof=dof
    )


def typicality(crowd: Crowd, checked: Array) -> Array:
    """How far each annotator counts as one of the crowd whose biases average zero.

    One who is constant, or whose bias is far beyond the others', does not move every item.
    """
    typical = np.where(crowd.constant, 0.0, 1.0)
    if crowd.robust and (known := (checked >= _FEWEST_TO_STAND_APART) & ~crowd.constant).sum() > 2:
        distance = np.abs(crowd.bias - np.median(crowd.bias[known]))
        usual = np.sqrt(np.median(distance[known]) ** 2 * 2.2 + crowd.typical_variance)
        typical[known] = ramp(distance[known] / usual, 4, 8)
    return np.maximum(typical, 1e-6)


def bias_spread(squares: float, dof: float, crowd: Crowd, checked: Array) -> float:
    """The biases' variance. A weak prior keeps a few annotators from making it zero.

    Where each annotator has about one ``checked`` label, biases could explain all the noise. So
    they may outgrow it only as far as there are labels to spare.
    """
    spare = max(checked.sum() - np.count_nonzero(checked > 1e-6), 0)
    estimate = (squares + 0.1 * crowd.typical_variance) / (max(dof, 0) + 0.1)
    return float(min(estimate, crowd.typical_variance * (1 + spare) ** 4))
