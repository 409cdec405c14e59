"""The squared-exponential kernel, and the search for its amplitude and lengths."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from crowdfit._core.arrays import Array

# Takes a Gram matrix; returns the log evidence and its derivative in each entry of that matrix.
Evidence = Callable[[Array], tuple[float, Array]]

_START_AMPLITUDE = 2.0
_MAX_LOG_AMPLITUDE = 5.0
# Labels without signal leave the evidence flat, and the search would drift without a weak prior.
_LOG_PRIOR_SD = 2.0
_SEARCH_ROWS = 400
_MEDIAN_ROWS = 1_000
# In nats per unit of a log parameter: closer to the peak than this, predictions barely move.
_FLAT_GRADIENT = 0.3


class Kernel(NamedTuple):
    """``amplitude**2 * exp(-sum(((x - x') / lengths)**2) / 2)``."""

    amplitude: float
    lengths: Array  # (feature,), or one length for all

    def __call__(self, rows: Array, columns: Array) -> Array:
        gram = squared_distances(rows / self.lengths, columns / self.lengths)
        gram *= -0.5
        np.exp(gram, out=gram)
        gram *= self.amplitude**2
        return gram

    @classmethod
    def from_logs(cls, logs: Array) -> "Kernel":
        """Build from the log of the amplitude, followed by the logs of the lengths."""
        return cls(float(np.exp(logs[0])), np.exp(logs[1:]))


@dataclass(frozen=True)
class KernelSearch:
    """Maximises the evidence of at most ``max_rows`` rows, by L-BFGS."""

    per_feature: bool
    max_rows: int | None

    def rows(self, points: Array) -> Array:
        """The rows to search on. A third of them makes the search cost about one final fit."""
        return sample_rows(points, self.max_rows or max(_SEARCH_ROWS, len(points) // 3))

    def start(self, points: Array) -> Kernel:
        """Every length at the median distance, where the Gram matrix is far from degenerate."""
        n_lengths = points.shape[1] if self.per_feature else 1
        return Kernel(_START_AMPLITUDE, np.full(n_lengths, median_distance(points)))

    def run(self, points: Array, evidence: Evidence) -> Kernel:
        """The kernel under which ``points`` have the highest evidence."""
        kernel = self.start(points)
        start = np.log([kernel.amplitude, *kernel.lengths])
        found = minimize(
            partial(search_loss, start=start, points=points, evidence=evidence),
            start,
            jac=True,
            method="L-BFGS-B",
            bounds=[(None, _MAX_LOG_AMPLITUDE)] + [(None, None)] * len(kernel.lengths),
            options={
                "gtol": _FLAT_GRADIENT,
                "ftol": 1e-4 if self.per_feature else 5e-4,
                "maxfun": 100 if self.per_feature else 15,
                "maxls": 4,
            },
        )
        return Kernel.from_logs(found.x)


def search_loss(
    logs: Array, start: Array, points: Array, evidence: Evidence
) -> tuple[float, Array]:
    """Minus the log evidence and log prior of ``Kernel.from_logs(logs)``, and the gradient."""
    kernel = Kernel.from_logs(logs)
    gram = kernel(points, points)
    value, by_entry = evidence(gram)
    by_entry *= gram
    scaled = points / kernel.lengths
    totals = by_entry.sum(axis=0) + by_entry.sum(axis=1)
    by_length = totals @ scaled**2 - 2 * np.sum(scaled * (by_entry @ scaled), axis=0)
    gradient = np.append(totals.sum(), by_length.sum() if len(logs) == 2 else by_length)
    offset = (logs - start) / _LOG_PRIOR_SD
    return float(offset @ offset / 2 - value), offset / _LOG_PRIOR_SD - gradient


def squared_distances(rows: Array, columns: Array) -> Array:
    """The (row, column) matrix, built in place because it may be large."""
    distances = (-2 * rows) @ columns.T
    distances += np.sum(rows**2, axis=1)[:, None]
    distances += np.sum(columns**2, axis=1)
    return np.maximum(distances, 0, out=distances)


def median_distance(points: Array) -> float:
    """The median distance between distinct points, or 1 if all coincide."""
    sample = points[sample_rows(points, _MEDIAN_ROWS)]
    distances = squared_distances(sample, sample)
    # Rounding leaves coinciding points slightly apart.
    apart = distances[distances > 1e-10 * np.max(np.sum(sample**2, axis=1))]
    return float(np.sqrt(np.median(apart))) if len(apart) else 1.0


def sample_rows(points: Array, most: int) -> Array:
    """All rows, or ``most`` of them. The same points give the same sample in any order."""
    return np.sort(np.random.default_rng(0).permutation(np.lexsort(points.T))[:most])
