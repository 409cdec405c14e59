"""Array types and small array helpers used in every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Stands in for zero under a logarithm, so that impossible evidence cannot produce NaN.
TINY = 1e-300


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


def object_array(values: list[Any]) -> Array:
    """A one-dimensional array holding the values as they are."""
    return np.fromiter(values, dtype=object, count=len(values))
