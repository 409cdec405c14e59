"""Decides, without gold, how far to move from equal weights to weights by precision.

Weights by precision are best if errors are independent and everyone uses one scale. Where they
are not, such weights reward annotators for copying, or for never leaving the usual answer.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._annotators.gaussian import Crowd, voices, weigh
from crowdfit._annotators.gaussian_steps import membership
from crowdfit._annotators.outliers import FAR
from crowdfit._core.arrays import TINY, Array
from crowdfit._em.number_blocks import NumberBlock, NumberBlocks

# Weights that promise to save only about this share of the variance are used by half.
_WORTH_THE_RISK = 0.15


class Blend(NamedTuple):
    weighting: float  # 0 for equal weights, 1 for weights by precision
    held_out: float  # the weighting that predicts held-out labels best
    narrowing: float  # the share of the weights' effect that only narrows the scale
    gain: float  # the share of the variance that they should save
    signal: float  # how many standard errors more the items differ than noise explains


class _Sums(NamedTuple):
    held_out: Array  # over labels: the change that weights make, times the error and itself
    moments: Array  # (3, 3) over items, of 1, the weighted mean and the change
    variances: Array  # over items: under equal weights, and under weights by precision


def choose_blend(crowd: Crowd, blocks: NumberBlocks) -> Blend:
    """Measure what weights by precision do to these labels."""
    (helpful, change), moments, (equal, weighted) = blocks.total(partial(_sums, crowd))
    doubt = 1e-6 * crowd.typical_variance
    held_out = float(np.clip((helpful + doubt) / (change + doubt), 0, 1))
    n_items = moments[0, 0]
    centred = moments[1:, 1:] - np.outer(moments[0, 1:], moments[0, 1:]) / n_items
    # An efficient estimate is uncorrelated with its difference from another (Hausman 1978).
    against = min(centred[0, 1], 0) ** 2 / max(centred[0, 0], doubt)
    narrowing = min((against + moments[0, 2] ** 2 / n_items) / (moments[2, 2] + doubt), 1)
    extra = max(equal / weighted - 1, 0)
    support = held_out * (1 - narrowing) * extra / (extra + _WORTH_THE_RISK)
    # A little weighting already does most of its harm, and a little less than all keeps junk in.
    weighting = support**2 * (3 - 2 * support)
    spread = (centred[0, 0] - 2 * centred[0, 1] + centred[1, 1]) / max(n_items - 1, 1)
    signal = (spread / (equal / n_items) - 1) * np.sqrt(n_items / 4)
    return Blend(*map(float, (weighting, held_out, narrowing, extra / (1 + extra), signal)))


def settle_level(crowd: Crowd, labels: Array, checked: Array) -> Crowd:
    """Move the level from the average annotator's towards the average label's, if they differ.

    The first is right only if busy and occasional annotators are alike, and passers-by are often
    not. The move is shrunk to nothing where chance explains the gap, and widens every interval.
    """
    member = membership(crowd, checked)
    contrast = member * labels / (member @ labels) - member / member.sum()
    gap, variance = contrast @ crowd.bias, crowd.bias_spread * (contrast @ contrast)
    move = gap * max(1 - 3 * variance / max(gap**2, TINY), 0)
    return replace(
        crowd,
        bias=crowd.bias - move,
        bias_variance=crowd.bias_variance + move**2,
        bias_covariance=crowd.bias_covariance + move**2,
    )


def _sums(crowd: Crowd, block: NumberBlock) -> _Sums:
    weighed, codes = weigh(crowd, block), block.annotators
    equal = voices(crowd, block, weighed.trust) * crowd.tempered(0)[codes]
    heard = np.maximum(block.by_item(equal), TINY)
    # Each annotator's precision as it would be without this item.
    misfit, free = weighed.weights * weighed.residuals**2, 1 - weighed.leverage(block)
    apart = weighed.weights / np.maximum(1 - (misfit - free) / crowd.dof[codes], 0.2)
    plain = weighed.others(block, equal)
    change = weighed.others(block, apart) - plain
    counted = change * equal * np.clip(heard[block.items] - equal - 1, 0, 1)
    voted, reach = heard > 1e-6, FAR * np.sqrt(crowd.total_variance)
    columns = np.array(
        [
            np.ones(block.n_items),
            np.clip(weighed.mean - crowd.mean, -reach, reach),
            -block.by_item(equal * weighed.residuals) / heard,
        ]
    )[:, voted]
    noise = block.by_item(equal**2 * crowd.variance[codes])[voted] / heard[voted] ** 2
    return _Sums(
        np.array([np.sum(counted * (weighed.values - plain)), np.sum(counted * change)]),
        columns @ columns.T,
        np.array([noise.sum(), np.sum(1 / weighed.precision[voted])]),
    )
