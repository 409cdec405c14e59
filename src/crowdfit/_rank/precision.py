"""The precision matrix of the scores: a weighted graph Laplacian, plus the prior's diagonal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from crowdfit._core.arrays import Array
from crowdfit._labels.pairs.comparisons import Comparisons

# Stands for no prior at all, and keeps the matrix invertible.
FLAT_PRIOR = 1e-8
# Fixed, so that a fit repeats itself; and not 0, with which the data may have been simulated.
NOISE_SEED = 1952
_MOST_STEPS = 1000
# In the gap of any pair that was compared.
_LONGEST_STEP = 4.0


@dataclass(frozen=True)
class Precision:
    """``pairs`` holds the information that the comparisons of two items give on their gap."""

    pairs: sparse.sparray
    prior: float

    @cached_property
    def diagonal(self) -> Array:
        """Each item's precision if every other score were known."""
        ones = np.ones(self.pairs.shape[0])
        return self.pairs @ ones + self._transposed @ ones + self.prior

    @cached_property
    def _transposed(self) -> sparse.sparray:
        return self.pairs.T

    def neighbours(self, values: Array) -> Array:
        """For each item, the weighted sum of the values of those that it was compared with."""
        return self.pairs @ values + self._transposed @ values

    def solve(self, target: Array, tolerance: float = 1e-2) -> Array:
        """The inverse times ``target``, by conjugate gradients."""
        shape, diagonal = self.pairs.shape, self.diagonal
        matrix = LinearOperator(shape, lambda x: diagonal * x - self.neighbours(x), dtype=float)
        jacobi = LinearOperator(shape, lambda x: x / diagonal, dtype=float)
        found, _ = cg(matrix, target, rtol=tolerance, atol=1e-10, maxiter=_MOST_STEPS, M=jacobi)
        return found

    def newton_step(self, scores: Array, gradient: Array, pairs: Comparisons) -> Array:
        """Better scores, given the gradient of the log-likelihood at these."""
        groups = pairs.groups
        step = centred(self.solve(centred(gradient - self.prior * scores, groups)), groups)
        if np.ptp(step) > _LONGEST_STEP:
            step /= max(1.0, np.abs(pairs.gaps(step)).max() / _LONGEST_STEP)
        return scores + step


def centred(values: Array, groups: Array) -> Array:
    """Each value less the mean of its group."""
    return values - (np.bincount(groups, values) / np.bincount(groups))[groups]
