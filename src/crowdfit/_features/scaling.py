"""Brings matrices to a common scale, and sparse ones down to a few dense columns."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array

Matrix: TypeAlias = "Array | sparse.csr_array"

# A text block varies as much, in all, as this many z-scored columns. Were each of its hundreds
# of columns z-scored, it would drown a table beside it and its own geometry would be lost.
BLOCK_VARIANCE = 16.0
LSA_COMPONENTS = 400
# Keeps a wild value at prediction from overflowing a network's 32-bit arithmetic.
_MAX_SCORE = 1e6


@dataclass(frozen=True)
class Standardizer:
    """Z-scores columns. A missing value becomes the mean, and a constant column zero.

    Each of the columns at ``marked`` adds one that is 1 where its value is missing.
    """

    center: Array
    inverse_scale: Array
    marked: Array

    @classmethod
    def fit(cls, numbers: Array) -> Self:
        """Learn each column's mean and spread from a (row, column) array with NaN for gaps."""
        known = ~np.isnan(numbers)
        counts = known.sum(axis=0)
        low, high = np.fmin.reduce(numbers, axis=0), np.fmax.reduce(numbers, axis=0)
        varies = high > low
        # In units of the largest value, so that no square overflows.
        unit = np.where(varies, np.maximum(-low, high), 1.0)
        shrunk = np.where(known & varies, numbers, 0.0) / unit
        mean = shrunk.sum(axis=0) / np.maximum(counts, 1)
        shrunk -= mean
        shrunk *= known
        spread = unit * np.sqrt(np.einsum("ij,ij->j", shrunk, shrunk) / np.maximum(counts, 1))
        inverse_scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-300)
        # Columns that are missing together, as those of a vector are, share one marker.
        gaps = np.flatnonzero((counts > 0) & (counts < len(numbers)))
        first = {known[:, column].tobytes(): column for column in gaps[::-1]}
        return cls(mean * unit, inverse_scale, np.array(sorted(first.values()), dtype=np.int64))

    def transform(self, numbers: Array) -> Array:
        """The z-scores, followed by the markers of missing values."""
        missing = np.isnan(numbers)
        scores = numbers - self.center
        scores *= self.inverse_scale
        scores[missing] = 0
        np.clip(scores, -_MAX_SCORE, _MAX_SCORE, out=scores)
        return np.hstack([scores, missing[:, self.marked]]) if len(self.marked) else scores

    @property
    def width(self) -> int:
        """The number of output columns."""
        return len(self.center) + len(self.marked)


@dataclass(frozen=True)
class BlockScaler:
    """Centres a block and scales it by one factor. A sparse one is first reduced by LSA."""

    components: Array | None
    center: Array
    factor: float

    @classmethod
    def fit(cls, block: Matrix) -> Self:
        """Learn the centre and the factor and, for a sparse block, the components."""
        components = _leading_components(block) if sparse.issparse(block) else None
        block = _project(block, components)
        variance = block.var(axis=0).sum()
        factor = float(np.sqrt(BLOCK_VARIANCE / variance)) if variance > 1e-9 else 1.0
        return cls(components, block.mean(axis=0), factor)

    def transform(self, block: Matrix) -> Array:
        """The block as a centred and scaled array."""
        return (_project(block, self.components) - self.center) * self.factor


def _leading_components(matrix: Matrix) -> Array:
    from sklearn.utils.extmath import randomized_svd

    rank = min(LSA_COMPONENTS, *matrix.shape)
    components = randomized_svd(matrix.astype(np.float32), rank, n_iter=3, random_state=0)[2]
    # They are most of a text model's file, and half precision is ample for unit vectors.
    return np.ascontiguousarray(components.T, dtype=np.float16)


def _project(block: Matrix, components: Array | None) -> Array:
    return block if components is None else block @ components.astype(float)
