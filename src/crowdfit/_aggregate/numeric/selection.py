"""Keeps regression to the mean from being taken for bias.

An item that is sent for review because it was rated highly was partly rated so by luck. Its later
labels are lower, and a reviewer who sees only such items seems to have a bias of up to

    -(the first ratings' share of noise) * (the level of their items - the level of all)

The labels cannot show whether items were chosen by their labels or by their true values, for which
that is 0. So of the biases between the two cases, the smallest are taken.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._annotators.gaussian import Crowd, weigh
from crowdfit._annotators.gaussian_steps import typicality
from crowdfit._annotators.outliers import FAR
from crowdfit._core.arrays import TINY, Array
from crowdfit._em.number_blocks import NumberBlock, NumberBlocks

# Annotators' items must differ in level by this many standard errors more than chance explains.
_CLEAR = 5
# At least this share of the items are taken to have had no review.
_UNREVIEWED = 0.1
_MOST_LABELS = 50


class _Sums(NamedTuple):
    labels: Array  # (annotator,)
    levels: Array  # (annotator,) of their items' values, about the crowd's mean
    checked: Array  # (annotator,) of 1 - leverage
    sizes: Array  # how many items have 0, 1, 2 ... labels


def allow_for_selection(crowd: Crowd, blocks: NumberBlocks) -> Crowd:
    """The crowd with its biases mended. It is the same unless annotators' items clearly differ."""
    labels, levels, checked, sizes = blocks.total(partial(_sums, crowd))
    typical = typicality(crowd, checked)
    levels, weights = levels / np.maximum(labels, 1), typical * checked
    chi_square, dof = labels @ levels**2 / crowd.total_variance, np.count_nonzero(labels)
    if chi_square <= dof + _CLEAR * np.sqrt(2 * dof) or weights.sum() < 1:
        return crowd
    # Items were chosen by as many labels as those have that were passed over.
    first_labels = 1 + np.searchsorted(np.cumsum(sizes[1:]), _UNREVIEWED * sizes[1:].sum())
    luck = crowd.typical_variance / first_labels / crowd.total_variance
    # A bias that few labels check was drawn towards zero, and its error with it.
    learned = checked / (checked + crowd.variance / crowd.bias_spread)
    move = luck * learned * (levels - np.average(levels, weights=weights))
    centred = move - np.average(move, weights=weights)
    share = np.clip(-(weights * centred) @ crowd.bias / max(weights @ centred**2, TINY), 0, 1)
    return replace(crowd, bias=crowd.bias + share * (move - np.average(move, weights=typical)))


def _sums(crowd: Crowd, block: NumberBlock) -> _Sums:
    weighed, reach = weigh(crowd, block), FAR * np.sqrt(crowd.total_variance)
    levels = np.clip(weighed.mean - crowd.mean, -reach, reach)[block.items]
    free = weighed.trust * (1 - weighed.leverage(block))
    sizes = np.bincount(np.minimum(block.sizes, _MOST_LABELS), minlength=_MOST_LABELS + 1)
    by_annotator = block.by_annotator
    return _Sums(by_annotator(), by_annotator(levels), by_annotator(free), sizes)
