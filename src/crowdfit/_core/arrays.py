"""Array types and small array helpers used in every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Stands in for zero under a logarithm, so that impossible evidence cannot produce NaN.
TINY = 1e-300
# The half-width of a 95% normal interval, in standard errors.
Z_95 = 1.959963984540054


def safe_log(values: Array) -> Array:
    """The logarithm, finite at zero."""
    return np.log(np.maximum(values, TINY))


def normalize(weights: Array) -> Array:
    """Scale the last axis to sum to one; rows without weight become uniform."""
    totals = np.einsum("...k->...", weights)[..., None]  # ``sum`` is slow on short rows
    if (totals > 0).all():
        return weights / totals
    uniform = np.full(weights.shape, 1 / weights.shape[-1])
    return np.divide(weights, totals, out=uniform, where=totals > 0)


def count_codes(codes: Array, n_values: int) -> Array:
    """How often each code from 0 occurs; -1 is not counted."""
    # In parts, since ``bincount`` first copies its input to 64 bits.
    counts, step = np.zeros(n_values + 1, np.intp), max(2**18, 4 * n_values)
    for start in range(0, len(codes), step):
        part = np.add(codes[start : start + step], 1, dtype=np.intp)
        counts += np.bincount(part, minlength=len(counts))
    return counts[1:]


def unsigned(positions: Array) -> Array:
    """Positions from 0 as a contiguous unsigned array, which spares compiled loops a test."""
    return np.ascontiguousarray(positions).view(f"u{positions.itemsize}")


def object_array(values: list[Any]) -> Array:
    """A one-dimensional array holding the values as they are."""
    return np.fromiter(values, dtype=object, count=len(values))
