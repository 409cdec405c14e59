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
from numba.core import event
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.np.unsafe.ndarray import to_fixed_tuple

from crowdfit._core.arrays import Array

# Above this, a state whose product has underflowed holds less than 1e-100 of its item.
_LEAST_EVIDENCE = 1e-200
# A row this short is faster as a tuple, which stays in registers. A long one is far slower so.
_MOST_IN_REGISTERS = 7

Cells = tuple[Array, Array]  # ``Block.packed``
Rows = tuple[Array, Array, Array]  # the offsets, columns and values of a CSR matrix


class Kernels(NamedTuple):
    sum_rows: Callable[..., None]
    count_rows: Callable[..., None]
    fused_e_step: Callable[..., float]


class _Vectorizing(event.Listener):
    """Lets LLVM pack a row into vector instructions, only while it compiles these loops."""

    def __init__(self) -> None:
        self._before: list[int] = []

    def on_start(self, compiling: Any) -> None:
        self._before.append(numba.config.SLP_VECTORIZE)
        if compiling.data["dispatcher"].py_func.__module__ == __name__:
            numba.config.SLP_VECTORIZE = 1

    def on_end(self, compiling: Any) -> None:
        numba.config.SLP_VECTORIZE = self._before.pop()


event.register("numba:compile", _Vectorizing())


def _compile(function: Callable[..., Any]) -> Any:
    try:
        return numba.njit(function, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        return numba.njit(function, nogil=True, error_model="numpy")


@cache
def kernels(n_states: int) -> Kernels:
    """The loops for one number of states, which as a constant lets the compiler unroll them."""
    short = n_states <= _MOST_IN_REGISTERS

    def sum_rows(block: Cells, weights: Array | None, table: Array, sums: Array) -> None:
        """Add the rows of each item's labels to its row of ``sums``."""
        indptr, cells = block
        for item in range(len(indptr) - 1):
            for at in range(indptr[item], indptr[item + 1]):
                weight = 1.0 if weights is None else weights[at]
                for state in range(n_states):
                    sums[item, state] += weight * table[cells[at], state]

    def count_rows(block: Cells, posterior: Array, counts: Array) -> None:
        """Add each item's posterior to the rows of its labels."""
        indptr, cells = block
        for item in range(len(indptr) - 1):
            for at in range(indptr[item], indptr[item + 1]):
                for state in range(n_states):
                    counts[cells[at], state] += posterior[item, state]

    def fused_e_step(
        block: Cells,
        rows: Array | None,
        weights: Array | None,
        item_weights: Array,
        table: Array,
        prior: Array,
        posteriors: Array,
        counts: Array,
    ) -> float:
        """Both loops in one, on probabilities: no exponential, and few logarithms.

        See ``multiply_out``. The tables are flat, so that the length of a row is a constant. An
        argument that is None compiles to a faster form, and an empty one is not wanted either.
        Returns NaN if a product underflows.
        """
        (indptr, cells), width = block, np.uint64(n_states)
        row = to_fixed_tuple(np.zeros(n_states), n_states) if short else np.zeros(n_states)
        prior_step, last = width * np.uint64(len(prior) > n_states), np.uint64(len(table))
        log_likelihood, likelihood = 0.0, 1.0
        for item in range(np.uint64(len(indptr) - 1)):
            start, stop, total = indptr[item], indptr[item + np.uint64(1)], 0.0
            for state in range(width):
                if short:
                    row = tuple_setitem(row, state, prior[item * prior_step + state])
                else:
                    row[state] = prior[item * prior_step + state]
            for at in range(start, stop):
                first = width * (cells[at] if rows is None else np.uint64(rows[cells[at]]))
                power = 1.0 if weights is None else weights[at]
                for state in range(width):
                    factor = table[first + state] if power == 1 else table[first + state] ** power
                    if short:
                        row = tuple_setitem(row, state, row[state] * factor)
                    else:
                        row[state] *= factor
            for state in range(n_states):
                total += row[state]
            if not _LEAST_EVIDENCE < total < 1 / _LEAST_EVIDENCE:
                return np.nan
            if len(posteriors):
                for state in range(width):
                    posteriors[item * width + state] = row[state] / total
            if start == stop or not len(counts):
                continue
            weight = item_weights[item] if len(item_weights) else 1.0
            if weight == 1:
                likelihood *= total
            else:
                log_likelihood += weight * np.log(total)
            if not 1e-100 < likelihood < 1e100:
                log_likelihood, likelihood = log_likelihood + np.log(likelihood), 1.0
            scale = weight / total
            for state in range(width):
                counts[last + state] += row[state] * scale
            for at in range(start, stop):
                first = width * (cells[at] if rows is None else np.uint64(rows[cells[at]]))
                for state in range(width):
                    counts[first + state] += row[state] * scale
        return log_likelihood + np.log(likelihood)

    return Kernels(_compile(sum_rows), _compile(count_rows), _compile(fused_e_step))


@_compile
def add_outer_products(left: Rows, right: Rows, sums: Array) -> None:
    """Add ``left.T @ right`` to ``sums``, a row at a time."""
    for row in range(len(left[0]) - 1):
        for one in range(left[0][row], left[0][row + 1]):
            for other in range(right[0][row], right[0][row + 1]):
                sums[left[1][one], right[1][other]] += left[2][one] * right[2][other]


@_compile
def add_votes(indptr: Array, labels: Array, weights: Array | None, votes: Array) -> None:
    """Add each label, or its weight, to the (item, class) ``votes``."""
    for item in range(len(indptr) - 1):
        for at in range(indptr[item], indptr[item + 1]):
            if weights is None:
                votes[item, labels[at]] += 1
            else:
                votes[item, labels[at]] += weights[at]


@_compile
def add_given(cells: Array, given: Array) -> None:
    """Add each label to the count of its cell."""
    for cell in cells:
        given[cell] += 1


@_compile
def find_tops(table: Array, columns: Array, values: Array) -> None:
    """Fill in each row's first largest column, and its value."""
    for row in range(len(table)):
        best, most = 0, table[row, 0]
        for column in range(1, table.shape[1]):
            best = column if table[row, column] > most else best
            most = max(most, table[row, column])
        columns[row], values[row] = best, most
