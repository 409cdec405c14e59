"""The covariance of the scores, each taken less the mean of its group."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from crowdfit._core.arrays import Array
from crowdfit._rank.precision import NOISE_SEED, Precision, centred

# Above this many items the covariance is estimated from draws, and no dense matrix is formed.
_MOST_DENSE_ITEMS = 1500
_DRAWS = 48
_CELLS_AT_ONCE = 2**21


@dataclass(frozen=True)
class Covariance:
    """The matrix ``diag(own) + factor @ factor.T``."""

    own: Array
    factor: Array
    # No gap to an item is known better than this.
    least: Array

    def variances(self) -> Array:
        """The variance of each score."""
        return self.own + np.einsum("ij,ij->i", self.factor, self.factor)

    def of_gaps(self, first: Array, second: Array) -> Array:
        """The variance of the gap between each two items, which must share a group."""
        variance = self.own[first] + self.own[second]
        size = max(1, _CELLS_AT_ONCE // self.factor.shape[1])
        for start in range(0, len(first), size):
            rows = slice(start, start + size)
            variance[rows] += np.sum((self.factor[first[rows]] - self.factor[second[rows]]) ** 2, 1)
        return np.maximum(variance, np.maximum(self.least[first], self.least[second]))


def invert(precision: Precision, groups: Array, shared: Array) -> Covariance:
    """The covariance, with ``shared`` as one more direction in which all scores may be off."""
    # One order of entries, so that a saved model draws as the fitted one does.
    precision = Precision(sparse.csr_array(precision.pairs), precision.prior)
    own, factor = (_exact if len(groups) <= _MOST_DENSE_ITEMS else _drawn)(precision, groups)
    return Covariance(own, np.column_stack([factor, shared]), 1 / precision.diagonal)


def _exact(precision: Precision, groups: Array) -> tuple[Array, Array]:
    pairs = precision.pairs.toarray()
    means = (groups[:, None] == groups) / np.bincount(groups)[groups]
    # The comparisons say nothing of a group's mean. Any precision will do for it, as it is removed.
    matrix = np.diag(precision.diagonal) - pairs - pairs.T + means
    factor = linalg.solve_triangular(linalg.cholesky(matrix), np.eye(len(groups)))
    return np.zeros(len(groups)), factor - means @ factor


def _drawn(precision: Precision, groups: Array) -> tuple[Array, Array]:
    """Draw from the posterior, and put each score's exact conditional variance for its noise.

    This is the simple Rao-Blackwellised estimator of Siden, Lindgren, Bolin and Villani (2018).
    """
    rng, n = np.random.default_rng(NOISE_SEED), len(groups)
    pairs = precision.pairs.tocoo()
    roots = np.sqrt(pairs.data)
    kept = 1 - 1 / np.bincount(groups)[groups]
    factor = np.empty((n, _DRAWS))
    for draw in factor.T:
        noise = roots * rng.standard_normal(len(roots))
        target = np.bincount(pairs.row, noise, n) - np.bincount(pairs.col, noise, n)
        target += np.sqrt(precision.prior) * rng.standard_normal(n)
        scores = centred(precision.solve(centred(target, groups), 1e-3), groups)
        draw[:] = scores - kept * target / precision.diagonal
    return kept**2 / precision.diagonal, factor / np.sqrt(_DRAWS)
