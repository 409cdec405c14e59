"""Decides, without gold, how far to move from equal weights to weights by precision.

Weights by precision are best if errors are independent and everyone uses one scale. Where they
are not, such weights reward annotators for copying, or for never leaving the usual answer.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._annotators.gaussian import Crowd, voices, weigh
from crowdfit._annotators.gaussian_steps import typicality
from crowdfit._annotators.outliers import FAR
from crowdfit._core.arrays import TINY, Array
from crowdfit._em.number_blocks import NumberBlock, NumberBlocks

# Weights that promise to save only about this share of the variance are used by half.
_WORTH_THE_RISK = 0.15
# Held-out labels bear out nothing if this few items decide the matter, and count in full from twice
# as many. In skewed data the few largest items do.
_FEW_ITEMS = 4
_CLEAR = 4  # standard errors


class Blend(NamedTuple):
    weighting: float  # 0 for equal weights, 1 for weights by precision
    held_out: float  # the weighting that predicts held-out labels best
    narrowing: float  # the share of the weights' effect that only narrows the scale
    gain: float  # the share of the variance that they should save
    signal: float  # how many standard errors more the items differ than noise explains


class _Sums(NamedTuple):
    # Over labels: the change that weights make, times the error and itself. Then, over items, the
    # square of the second.
    held_out: Array
    # (4, 4) over labels that lose weight, of 1, the others' plain mean, the change and the label.
    downweighted: Array
    moments: Array  # (3, 3) over items, of 1, the weighted mean and the change
    variances: Array  # over items: under equal weights, and under weights by precision


def choose_blend(crowd: Crowd, blocks: NumberBlocks) -> Blend:
    """Measure what weights by precision do to these labels."""
    (helpful, change, squares), downweighted, moments, (equal, weighted) = blocks.total(
        partial(_sums, crowd)
    )
    doubt = 1e-6 * crowd.typical_variance
    held_out = np.clip(
        min((helpful + doubt) / (change + doubt), _most_supported(downweighted)), 0, 1
    )
    held_out *= np.clip((change + doubt) ** 2 / max(squares, doubt**2 / 1e3) / _FEW_ITEMS - 1, 0, 1)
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


def _most_supported(moments: Array) -> float:
    """The most weighting that the labels of those who lose weight by it could bear out.

    Annotators who share their errors vouch for each other, and only the rest can show it. These
    may use another scale, so their labels are regressed on the plain mean and on the change.
    """
    inverse = np.linalg.pinv(moments[:3, :3], hermitian=True)
    _, plain, change = coefficients = inverse @ moments[:3, 3]
    variance = max(moments[3, 3] - coefficients @ moments[:3, 3], 0) / max(moments[0, 0] - 3, 1)
    error = np.sqrt(variance * abs(inverse[2, 2]))
    return float((change + _CLEAR * error) / plain) if plain > 0 and error > 0 else 1.0


def settle_level(crowd: Crowd, labels: Array, checked: Array) -> Crowd:
    """Move the level from the average annotator's towards the average label's, if they differ.

    The first is right only if busy and occasional annotators are alike, and passers-by are often
    not. The move is shrunk to nothing where chance explains the gap, and widens every interval.
    """
    typical = typicality(crowd, checked)
    contrast = typical * labels / (typical @ labels) - typical / typical.sum()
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
    counts = equal * np.clip(heard[block.items] - equal - 1, 0, 1)
    voted, reach = heard > 1e-6, FAR * np.sqrt(crowd.total_variance)
    columns = np.array(
        [
            np.ones(block.n_items),
            np.clip(weighed.mean - crowd.mean, -reach, reach),
            -block.by_item(equal * weighed.residuals) / heard,
        ]
    )[:, voted]
    noise = block.by_item(equal**2 * crowd.variance[codes])[voted] / heard[voted] ** 2
    helpful, changes = (
        (counts * change) @ (weighed.values - plain),
        block.by_item(counts * change**2),
    )
    losing = np.flatnonzero(((1 - free) * heard[block.items] < equal) & (counts > 0.5))
    around = plain[losing] - crowd.mean, change[losing], weighed.values[losing] - crowd.mean
    downweighted = np.clip([np.ones(len(losing)), *around], -reach - 1, reach + 1)
    return _Sums(
        np.array([helpful, changes.sum(), changes @ changes]),
        downweighted @ downweighted.T,
        columns @ columns.T,
        np.array([noise.sum(), np.sum(1 / weighed.precision[voted])]),
    )
