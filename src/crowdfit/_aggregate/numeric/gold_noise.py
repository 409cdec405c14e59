"""Each annotator's noise as gold shows it.

Labels alone show how far annotators are from each other, so those who share their errors look
precise, and one who does not looks noisy. Where gold clearly shows more error than that, each
variance becomes the model's plus the shared excess, times a shrunk factor of the annotator's own.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._annotators.gaussian import Crowd, weigh
from crowdfit._annotators.variances import variance_prior
from crowdfit._core.arrays import TINY, Array
from crowdfit._em.number_blocks import NumberBlock, NumberBlocks

AMPLE_GOLD = 25
# Labels within this factor of gold's scale are taken to be in its unit.
_SAME_UNIT = 1.5
# The excess must be this share of the model's variances, and this many standard errors.
_LEAST_EXCESS, _CLEAR_EXCESS = 0.5, 4.0


class _Sums(NamedTuple):
    moments: Array


def gold_moments(crowd: Crowd, pairs: Array, blocks: NumberBlocks) -> Array:
    """(6, annotator) sums of 1, x, y, xx, xy and yy, where y is a label and x its item's gold.

    Both are in the crowd's unit and about its mean. They are 0 without ample ``gold_pairs``.
    """
    if pairs.shape[1] < AMPLE_GOLD:
        return np.zeros((6, blocks.n_annotators))
    values, _, gold = np.clip(pairs / crowd.unit, -1e70, 1e70)
    scale = _scale(values - values.mean(), gold - gold.mean())
    line = values.mean() - crowd.mean - scale * gold.mean(), scale
    return blocks.total(partial(_sums, crowd, line, pairs[2])).moments


def _scale(values: Array, gold: Array) -> float:
    """How many of the labels' units make one of gold's. Both arrays are centred."""
    slope, spread = np.array([values @ gold, values @ values]) / max(gold @ gold, TINY)
    clear = slope > 3 * np.sqrt(spread / len(gold))
    # Shared errors widen the labels' spread, and labels that miss the point have a low slope.
    differs = slope > _SAME_UNIT or np.sqrt(spread) < 1 / _SAME_UNIT
    return float(slope) if clear and differs else 1.0


def _sums(crowd: Crowd, line: tuple[float, float], sound: Array, block: NumberBlock) -> _Sums:
    if block.gold is None or not (known := np.isin(block.gold, sound)[block.items]).any():
        return _Sums(np.zeros((6, block.n_annotators)))
    weighed = weigh(crowd, block)
    gold = np.clip(np.where(known, block.gold[block.items], 0) / crowd.unit, -1e70, 1e70)
    x, y = line[0] + line[1] * gold, weighed.values - crowd.mean
    # An outlier is no typo if it is nearer to gold than the other labels are.
    known &= (weighed.trust > 0.5) | (np.abs(y - x) < np.abs(y - weighed.residuals - x))
    x, y = known * x, known * y
    return _Sums(np.array([block.by_annotator(s) for s in (known, x, y, x * x, x * y, y * y)]))


def measured_by_gold(crowd: Crowd, moments: Array, n_gold: int) -> Crowd | None:
    """The crowd with the variances that gold shows, or None if it bears out the present ones."""
    n, _, _, xx, xy, yy = moments * ~crowd.constant
    squares, seen = np.maximum(xx - 2 * xy + yy, 0), n > 0
    surplus = np.sum(squares / crowd.variance - n)
    if surplus <= n.sum() * max(_LEAST_EXCESS, _CLEAR_EXCESS * np.sqrt(2 / max(n_gold, 1))):
        return None
    excess = surplus / np.sum(n / crowd.variance)
    expected = crowd.variance + excess
    dof, usual = variance_prior(np.maximum((squares / expected)[seen] / n[seen], 1e-9), n[seen])
    return replace(
        crowd,
        variance=(dof * usual * expected + squares) / (dof + n),
        dof=dof + n,
        typical_variance=float(usual * (crowd.typical_variance + excess)),
    )
