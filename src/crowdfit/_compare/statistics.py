"""Rank statistics for several methods scored on the same blocks (data sets or splits).

Every function takes a (block, method) array in which higher is better. The procedure is that of
Demšar, Journal of Machine Learning Research 7, 2006.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError


class Friedman(NamedTuple):
    """The test of whether all methods rank alike."""

    statistic: float
    p_value: float


def average_ranks(scores: Any) -> Array:
    """Each method's mean rank: 1 is best, and ties share their ranks."""
    return _ranks(scores).mean(axis=0)


def friedman(scores: Any) -> Friedman:
    """Friedman's chi-square, corrected for ties. Unlike SciPy's it takes two methods too."""
    ranks = _ranks(scores)
    n_methods = ranks.shape[1]
    centred = ranks - (n_methods + 1) / 2
    if not centred.any():
        return Friedman(0.0, 1.0)
    statistic = (n_methods - 1) * np.sum(centred.sum(axis=0) ** 2) / np.sum(centred**2)
    return Friedman(float(statistic), float(stats.chi2.sf(statistic, n_methods - 1)))


def nemenyi(scores: Any) -> Array:
    """(method, method) p-values of Nemenyi's post-hoc test, which allows for all the pairs."""
    ranks = _ranks(scores)
    means = ranks.mean(axis=0)
    ranges = np.abs(means[:, None] - means) / _rank_error(*ranks.shape)
    return np.asarray(stats.studentized_range.sf(ranges, len(means), np.inf))


def critical_difference(n_blocks: int, n_methods: int, alpha: float = 0.05) -> float:
    """The gap between two average ranks at which Nemenyi's test reaches ``alpha``."""
    widest_range = stats.studentized_range.isf(alpha, n_methods, np.inf)
    return float(widest_range * _rank_error(n_blocks, n_methods))


def _rank_error(n_blocks: int, n_methods: int) -> float:
    return float(np.sqrt(n_methods * (n_methods + 1) / (12 * n_blocks)))


def _ranks(scores: Any) -> Array:
    table = np.asarray(scores, dtype=float)
    if table.ndim != 2 or not table.size or np.isnan(table).any():
        raise InputError("Ranks need a score for every method (column) in every block (row).")
    # Scores that differ only by the order of a sum are ties.
    return np.asarray(stats.rankdata(-table.round(12), axis=1))
