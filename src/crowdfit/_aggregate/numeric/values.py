"""Each item's value, and how far it may be out.

The value is sum_r a_r (y_r - b_r), with weights a that add to one. Its variance is

    h sum_r a_r^2 v_r + Var(sum_r a_r b_r)

where h allows for an item on which annotators differ more than usual. Each uncertain variance is
stretched by its Student quantile, as in Banerjee, Sankhya A 23(4), 1961.
"""

import numpy as np
from scipy.special import stdtrit

from crowdfit._annotators.gaussian import Crowd, voices, weigh
from crowdfit._annotators.outliers import FAR, order_within, ramp
from crowdfit._core.arrays import TINY, Z_95, Array
from crowdfit._em.number_blocks import NumberBlock

_INVERSE_DOFS = np.linspace(1e-9, 1, 2001)
_STRETCHES = (stdtrit(1 / _INVERSE_DOFS, 0.975) / Z_95) ** 2


def student_stretch(dof: Array | float) -> Array:
    """The factor on a variance with which a Gaussian 95% interval is as wide as Student's."""
    return np.asarray(np.interp(1 / np.asarray(dof), _INVERSE_DOFS, _STRETCHES))


def item_values(crowd: Crowd, weighting: float, block: NumberBlock) -> tuple[Array, Array]:
    """Each item's value and its standard error, in the labels' own unit; NaN without a label.

    A label's weight is its annotator's precision to the power ``weighting``.
    """
    weighed, codes = weigh(crowd, block), block.annotators
    equal = voices(crowd, block, weighed.trust)
    heard, shares = block.by_item(equal), equal * crowd.tempered(weighting)[codes]
    shares /= np.maximum(block.by_item(shares), TINY)[block.items]
    value = weighed.mean + block.by_item(shares * weighed.residuals)
    squares = shares**2
    noise = block.by_item(squares * (crowd.variance * student_stretch(crowd.dof))[codes])
    own = (crowd.bias_variance - crowd.bias_covariance)[codes]
    bias = np.maximum(block.by_item(squares * own + shares * crowd.bias_covariance[codes]), 0)
    misfit = block.by_item(weighed.weights * weighed.residuals**2)
    error = np.sqrt(noise * _difficulty(crowd, misfit, np.maximum(heard - 1, 0)) + bias)
    if crowd.robust:
        # A value far from all others may be a typo, if it stands alone or a label contradicts it.
        away = np.abs(value - crowd.mean) * ((block.sizes == 1) | (heard < block.sizes - 0.5))
        doubt = 1 - ramp(away / np.sqrt(crowd.total_variance), FAR - 1, FAR)
        error = np.maximum(error, doubt * away / Z_95 * 1.5)
    missing = np.where(block.sizes > 0, crowd.unit, np.nan)
    return value * missing, error * missing


def item_medians(crowd: Crowd, block: NumberBlock) -> tuple[Array, Array]:
    """As ``item_values``, for the median."""
    medians, error = item_values(crowd, 0, block)
    ordered, voted = block.values[order_within(block.items, block.values)], block.sizes > 0
    starts, sizes = block.indptr[:-1][voted], block.sizes[voted]
    medians[voted] = (ordered[starts + (sizes - 1) // 2] + ordered[starts + sizes // 2]) / 2
    # The median's variance over the mean's tends to pi / 2, more slowly for an even count.
    error[voted] *= np.sqrt(np.pi / 2 * sizes / (sizes + np.where(sizes % 2, 0.55, 1.14)))
    return medians, error


def item_means(crowd: Crowd, block: NumberBlock) -> tuple[Array, Array]:
    """As ``item_values``, for the mean, to the last digit."""
    means = block.by_item(block.values) / np.where(block.sizes > 0, block.sizes, np.nan)
    return means, item_values(crowd, 0, block)[1]


def _difficulty(crowd: Crowd, misfit: Array, dof: Array) -> Array:
    """The factor on an item's variances: inverse chi-square across items, with mean one."""
    prior = 4 + 2 / max(crowd.difficulty, 1e-9)
    usual = (prior - 2 + misfit) / (prior + dof) * student_stretch(prior + dof)
    # Labels that differ beyond all chance are believed, however alike the other items are.
    beyond = 1 - ramp(np.sqrt(2 * misfit) - np.sqrt(2 * dof), 4, 6)
    return np.maximum(usual, beyond * misfit / np.maximum(dof, 1))
