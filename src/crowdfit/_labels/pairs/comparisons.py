"""Comparisons as arrays: a graph whose nodes are the items."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array

# An outcome is the left item's share of the win, less a half.
LEFT_WINS, TIE, RIGHT_WINS = 0.5, 0.0, -0.5


@dataclass(frozen=True)
class Comparisons:
    """For each comparison, the positions of its items and its annotator, and its outcome."""

    left: Array
    right: Array
    annotator: Array
    outcome: Array
    n_items: int
    n_annotators: int

    @cached_property
    def groups(self) -> Array:
        """A number from 0 for each item, shared by those that a chain of comparisons joins."""
        edges = self.matrix(np.ones(len(self.left)))
        return sparse.csgraph.connected_components(edges, directed=False)[1].astype(np.intp)

    def matrix(self, weights: Array) -> sparse.sparray:
        """A value for each comparison, as a sparse (left, right) matrix."""
        shape = (self.n_items, self.n_items)
        if self._sorted_rows is None:
            return sparse.coo_array((weights, (self.left, self.right)), shape)
        return sparse.csr_array((weights, *self._sorted_rows), shape)

    @cached_property
    def _sorted_rows(self) -> tuple[Array, Array] | None:
        """The indices of the faster, compressed form, if the pairs are distinct and in order."""
        cells = self.left * self.n_items + self.right
        if not (cells[1:] > cells[:-1]).all():
            return None
        starts = np.searchsorted(self.left, np.arange(self.n_items + 1))
        return self.right.astype(np.int32), starts.astype(np.int32)

    def gaps(self, scores: Array) -> Array:
        """For each comparison, the left item's score less the right item's."""
        return scores[self.left] - scores[self.right]

    def net(self, values: Array) -> Array:
        """For each item, the sum of ``values`` where it is on the left, less that on the right."""
        n = self.n_items
        return np.bincount(self.left, values, n) - np.bincount(self.right, values, n)

    def per_item(self, values: Array | None = None) -> Array:
        """For each item, the sum of ``values`` over its comparisons, or else their number."""
        n = self.n_items
        return np.bincount(self.left, values, n) + np.bincount(self.right, values, n)

    def per_annotator(self, values: Array | None = None) -> Array:
        """For each annotator, the sum of ``values`` over their comparisons, or else the number."""
        return np.bincount(self.annotator, values, self.n_annotators)
