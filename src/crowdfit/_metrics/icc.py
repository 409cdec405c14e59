"""The six intraclass correlations of Shrout & Fleiss, Psychological Bulletin 86(2), 1979.

    label = item + annotator + noise

Each is a share of variance that lies between items. The variances come from mean squares, those of
the two-way model by least squares (Henderson's method III, Biometrics 9(2), 1953), so annotators
need not label every item. The intervals are McGraw & Wong's, Psychological Methods 1(1), 1996. With
every label present, all of this is the usual analysis of variance.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._metrics.statistic import Statistic

FORMS = ("1,1", "2,1", "3,1", "1,k", "2,k", "3,k")
_ROUNDING = 1e-12
_MOST_STEPS = 2000


class _Source(NamedTuple):
    """A row of the analysis of variance. Its mean square estimates noise + size * variance."""

    mean_square: float
    freedom: float
    size: float = 0.0


def intraclass_correlations(items: Array, annotators: Array, values: Array) -> dict[str, Statistic]:
    """The six forms, from labels that are sorted by item and hold no repeats."""
    sizes = np.bincount(items)
    compared = np.repeat(sizes > 1, sizes)
    sizes, annotators, values = sizes[sizes > 1], annotators[compared], values[compared]
    if len(sizes) < 2 or not np.ptp(values):
        why = "an ICC needs two items with two annotators each, and labels that differ"
        return dict.fromkeys(FORMS, Statistic(None, why=why))
    values = (values - values.mean()) / np.ptp(values)  # so that tiny numbers survive squaring
    values /= values.std()
    indptr, n_labels, n_items = np.append(0, np.cumsum(sizes)), len(values), len(sizes)
    within = values - np.repeat(np.add.reduceat(values, indptr[:-1]) / sizes, sizes)
    noise = _source(within @ within, n_labels - n_items)
    size = float(n_labels - sizes @ sizes / n_labels)
    between = _source(n_labels - within @ within, n_items - 1, size)
    annotators = (np.cumsum(np.bincount(annotators) > 0) - 1)[annotators]
    design = sparse.csr_array((np.ones(n_labels), annotators, indptr))
    singles = [_consistency(between, noise), *_two_way(design, values, within)]
    # The mean of k labels is as noisy, on average, as the items' own means.
    k = float(n_items / np.sum(1 / sizes))
    return dict(zip(FORMS, singles + [_of_mean(single, k) for single in singles], strict=True))


def _source(squares: float, freedom: int, size: float = 0.0) -> _Source:
    """Labels are standardised, so a tiny mean square is rounding."""
    mean_square = float(squares / freedom)
    return _Source(mean_square * (mean_square > _ROUNDING), freedom, float(size / freedom))


def _two_way(design: sparse.csr_array, values: Array, within: Array) -> list[Statistic]:
    """ICC(2,1) and ICC(3,1). ``design`` marks who labelled which item."""
    (n_items, n_annotators), n_labels = design.shape, len(values)
    sizes, loads = np.diff(design.indptr), np.bincount(design.indices)
    firsts = np.repeat(design.indices[design.indptr[:-1]], sizes)
    links = sparse.coo_array((design.data, (firsts, design.indices)), (n_annotators,) * 2)
    n_parts = sparse.csgraph.connected_components(links, directed=False, return_labels=False)
    if (freedom := n_labels - n_items - n_annotators + n_parts) < 1:
        why = "too few annotators share several items to tell their bias from noise"
        return [Statistic(None, why=why)] * 2
    # The normal equations of the annotators' biases, with the items' means eliminated.
    shape, totals = (n_annotators, n_annotators), np.bincount(design.indices, within)
    equations = sparse.linalg.LinearOperator(
        shape, lambda bias: loads * bias - design.T @ (design @ bias / sizes), dtype=float
    )
    scaling = sparse.diags_array(1 / loads)
    bias, stalled = sparse.linalg.cg(
        equations, totals, rtol=1e-9, atol=1e-9, maxiter=_MOST_STEPS, M=scaling
    )
    if stalled:
        why = "annotators are linked by too few shared items to compare their biases"
        return [Statistic(None, why=why)] * 2
    left = within @ within - bias @ totals
    by_annotator = np.sum(np.bincount(design.indices, values) ** 2 / loads)
    items = _source(n_labels - by_annotator - left, n_items - n_parts, n_labels - n_annotators)
    annotators = _source(bias @ totals, n_annotators - n_parts, n_labels - n_items)
    noise = _source(left, freedom)
    return [_absolute(items, annotators, noise), _consistency(items, noise)]


def _consistency(items: _Source, noise: _Source) -> Statistic:
    return _with_interval(_share_between(items, noise, 0), items, noise.freedom)


def _absolute(items: _Source, annotators: _Source, noise: _Source) -> Statistic:
    """The annotators' biases count as error, with Satterthwaite's degrees of freedom."""
    icc = _share_between(
        items, noise, (annotators.mean_square - noise.mean_square) / annotators.size
    )
    value = icc(items.mean_square)
    of_bias = items.size * value / annotators.size
    first = of_bias * annotators.mean_square
    second = (1 - value + of_bias * (annotators.size - 1)) * noise.mean_square
    spread = first**2 / annotators.freedom + second**2 / noise.freedom
    freedom = (first + second) ** 2 / spread if spread > 0 else noise.freedom
    return _with_interval(icc, items, max(freedom, 1))


def _share_between(items: _Source, noise: _Source, bias: float) -> Callable[[float], float]:
    """The ICC as a function of the items' mean square, given the variance of the biases."""

    def icc(mean_square: float) -> float:
        variance = (mean_square - noise.mean_square) / items.size
        total = variance + bias + noise.mean_square
        return max(variance / total, -1.0) if total > 0 else np.nan

    return icc


def _with_interval(icc: Callable[[float], float], items: _Source, freedom: float) -> Statistic:
    ratios = [1, *scipy.special.fdtri(items.freedom, freedom, [0.975, 0.025]).tolist()]
    value, low, high = (icc(items.mean_square / ratio) for ratio in ratios)
    if np.isnan(value):
        return Statistic(None, why="the labels differ only by annotator")
    return Statistic(value, -1.0 if np.isnan(low) else low, high)


def _of_mean(single: Statistic, k: float) -> Statistic:
    """The Spearman-Brown formula, which has no value from a single ICC of -1 / (k - 1) down."""
    if single.value is None:
        return single
    value, low, high = (
        k * icc / (1 + (k - 1) * icc) if icc is not None and 1 + (k - 1) * icc > _ROUNDING else None
        for icc in (single.value, single.low, single.high)
    )
    if value is None or low is None:
        return Statistic(value, why="the ICC of a mean has no lower bound at so little agreement")
    return Statistic(value, low, high)
