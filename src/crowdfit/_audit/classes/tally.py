"""Expected confusion counts, kept only for the labels that each annotator really used."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array


@dataclass(frozen=True)
class Tally:
    """A cell is an annotator and a label that they gave. Cells are sorted by both.

    With many classes most (annotator, label) pairs never occur, and cost nothing here.
    """

    n_annotators: int
    annotator: Array  # (cell,)
    label: Array  # (cell,)
    counts: Array  # (cell, true class)

    @classmethod
    def from_dense(cls, label_counts: Array) -> Self:
        """Build from counts with the axes (annotator, true class, given label)."""
        annotator, label = np.nonzero(label_counts.sum(axis=1))
        return cls(len(label_counts), annotator, label, label_counts[annotator, :, label])

    @property
    def n_classes(self) -> int:
        return self.counts.shape[1]

    @cached_property
    def sizes(self) -> Array:
        """(cell,) how many labels each cell holds."""
        return self.counts @ np.ones(self.n_classes, self.counts.dtype)

    @cached_property
    def correct(self) -> Array:
        """(cell,) how many of them are right."""
        return self.counts[np.arange(len(self.label)), self.label]

    @cached_property
    def met(self) -> Array:
        """(annotator, true class): how many items of each class they labelled."""
        return _sum_rows(self.counts, self.annotator, self.n_annotators)

    @cached_property
    def crowd(self) -> Array:
        """(true class, given label) counts of all annotators together."""
        return _sum_rows(self.counts, self.label, self.n_classes).T

    def by_annotator(self, per_cell: Array) -> Array:
        """Sum a value over each annotator's cells."""
        return np.bincount(self.annotator, per_cell, self.n_annotators)

    def by_label(self, per_cell: Array) -> Array:
        """Spread a value of each cell over an (annotator, given label) array."""
        spread = np.zeros((self.n_annotators, self.n_classes))
        spread[self.annotator, self.label] = per_cell
        return spread

    def best_cells(self, per_cell: Array) -> Array:
        """Each annotator's cell with the highest value; any cell for one without labels."""
        best = np.zeros(self.n_annotators, dtype=np.int64)
        order = np.lexsort((-per_cell, self.annotator))
        firsts = order[np.diff(self.annotator, prepend=-1) > 0]
        best[self.annotator[firsts]] = firsts
        return best

    def matrix(self, annotator: int) -> Array:
        """One annotator's (true class, given label) counts."""
        cells = slice(*np.searchsorted(self.annotator, [annotator, annotator + 1]))
        matrix = np.zeros((self.n_classes, self.n_classes))
        matrix[:, self.label[cells]] = self.counts[cells].T
        return matrix


def busiest_classes(counts: Array, most: int) -> Array:
    """The classes to draw of a square table of counts, or of each in a stack, in their order."""
    weight = counts.sum(axis=-2) + counts.sum(axis=-1)
    return np.sort(np.argsort(-weight, kind="stable")[..., :most])


def _sum_rows(values: Array, groups: Array, n_groups: int) -> Array:
    members = (np.ones(len(groups), values.dtype), groups, np.arange(len(groups) + 1))
    return sparse.csc_array(members, shape=(n_groups, len(groups))) @ values
