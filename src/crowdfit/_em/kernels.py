"""The E-step's loops over labels, compiled by Numba. Only large jobs import this module.

A row of a table is a cell, ``annotator * n_classes + label``, and a column is a state. Each loop is
serial and releases the GIL: threads come from running blocks side by side, so no sum depends on
their number. Indices are unsigned, which spares Numba a test for negative ones.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from crowdfit._core.arrays import Array

# Above this, a state whose product has underflowed holds less than 1e-100 of its item.
_LEAST_EVIDENCE = 1e-200
# A row this short is faster as a tuple, which stays in registers. A long one is far slower so.
_MOST_IN_REGISTERS = 10

Labels = tuple[Array, Array, Array, np.uint64]  # ``Block.unsigned``


class Kernels(NamedTuple):
    sum_rows: Callable[..., None]
    count_rows: Callable[..., None]
    fused_e_step: Callable[..., float]


def _compile(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, nogil=True, cache=True)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, nogil=True)


@cache
def kernels(n_states: int) -> Kernels:
    """The loops for one number of states, which as a constant lets the compiler unroll them."""
    short = n_states <= _MOST_IN_REGISTERS

    def sum_rows(block: Labels, weights: Array | None, table: Array, sums: Array) -> None:
        """Add the rows of each item's labels to its row of ``sums``."""
        indptr, annotators, labels, n_classes = block
        for item in range(len(indptr) - 1):
            for at in range(indptr[item], indptr[item + 1]):
                cell = annotators[at] * n_classes + labels[at]
                weight = 1.0 if weights is None else weights[at]
                for state in range(n_states):
                    sums[item, state] += weight * table[cell, state]

    def count_rows(block: Labels, posterior: Array, counts: Array) -> None:
        """Add each item's posterior to the rows of its labels."""
        indptr, annotators, labels, n_classes = block
        for item in range(len(indptr) - 1):
            for at in range(indptr[item], indptr[item + 1]):
                cell = annotators[at] * n_classes + labels[at]
                for state in range(n_states):
                    counts[cell, state] += posterior[item, state]

    def fused_e_step(block: Labels, table: Array, prior: Array, counts: Array) -> float:
        """Both loops in one, on probabilities: no exponential, and few logarithms.

        ``prior`` has one row, or one for each item. The last row of ``counts`` gets the posteriors
        of the items that have a label. Returns their log-likelihood, or NaN if it underflows.
        """
        indptr, annotators, labels, n_classes = block
        row, states = np.empty(n_states), counts[-1]
        log_likelihood, likelihood = 0.0, 1.0
        for item in range(np.uint64(len(indptr) - 1)):
            start, stop = indptr[item], indptr[item + np.uint64(1)]
            if start == stop:
                continue
            own, total = item * np.uint64(len(prior) > 1), 0.0
            cell = annotators[start] * n_classes + labels[start]
            for state in range(n_states):
                row[state] = prior[own, state] * table[cell, state]
            for at in range(start + np.uint64(1), stop):
                cell = annotators[at] * n_classes + labels[at]
                for state in range(n_states):
                    row[state] *= table[cell, state]
            for state in range(n_states):
                total += row[state]
            if not _LEAST_EVIDENCE < total < 1 / _LEAST_EVIDENCE:
                return np.nan
            likelihood *= total
            if not 1e-100 < likelihood < 1e100:
                log_likelihood, likelihood = log_likelihood + np.log(likelihood), 1.0
            scale = 1 / total
            for state in range(n_states):
                row[state] *= scale
                states[state] += row[state]
            posterior = to_fixed_tuple(row, n_states) if short else row
            for at in range(start, stop):
                cell = annotators[at] * n_classes + labels[at]
                for state in range(n_states):
                    counts[cell, state] += posterior[state]
        return log_likelihood + np.log(likelihood)

    return Kernels(_compile(sum_rows), _compile(count_rows), _compile(fused_e_step))
