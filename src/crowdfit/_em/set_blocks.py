"""Blocks whose labels are sets of classes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import BlockList, block_bounds
from crowdfit._labels.annotations import Annotations, votes_of
from crowdfit._labels.scales.sets import check_size
from crowdfit._labels.sets import set_scale

_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class SetBlock:
    """The answers on consecutive items. An annotator's repeats on an item count as their mean."""

    answered: sparse.csr_array  # (item, annotator) ones
    # For each class that someone named: its flat (item, class) and (annotator, class) positions,
    # and the share of their answers on the item that name it.
    slots: Array
    cells: Array
    shares: Array
    gold_rows: Array
    gold: Array  # (gold row, class)
    # (item, class) log-odds that features add to the class's own.
    lift: Array | None
    first_item: int

    @property
    def shape(self) -> tuple[int, int]:
        """That of an (item, class) array."""
        return self.answered.shape[0], self.gold.shape[1]

    @cached_property
    def sizes(self) -> Array:
        """How many annotators answered on each item."""
        return np.diff(self.answered.indptr)

    @cached_property
    def votes(self) -> Array:
        """How many annotators named each (item, class)."""
        return self.by_item(1.0)

    @cached_property
    def named(self) -> Array:
        """On how many items each (annotator, class) was named."""
        return self.by_annotator(1.0)

    def rows_of(self, per_item: Array) -> Array:
        """A view of this block's rows in an array that covers every item."""
        return per_item[self.first_item : self.first_item + self.shape[0]]

    def by_item(self, per_naming: Array | float) -> Array:
        """Sum over the namings of each (item, class)."""
        return _sums(self.slots, self.shares * per_naming, self.shape)

    def by_annotator(self, per_naming: Array | float) -> Array:
        """Sum over the namings of each (annotator, class)."""
        return _sums(self.cells, self.shares * per_naming, (self.answered.shape[1], self.shape[1]))

    def with_gold(self, proba: Array) -> Array:
        """Make the rows of gold items certain, in place."""
        proba[self.gold_rows] = self.gold
        return proba


class SetBlocks(BlockList[SetBlock]):
    """Blocks in this process, handled by threads and summed in order."""

    def __init__(
        self, y: Annotations, lift: Array | None = None, *, block_cells: int = _BLOCK_CELLS
    ) -> None:
        members = set_scale(y).members
        self.n_labels, self.n_annotators = y.n_labels, len(y.annotators)
        self.n_classes = members.shape[1]
        check_size(len(y), "items", self.n_classes)
        check_size(self.n_annotators, "annotators", self.n_classes)
        step = max(block_cells // max(self.n_classes, 1), 4 * self.n_annotators)
        table = sparse.csr_array(members)
        self.blocks = [_block(y, table, lift, *bounds) for bounds in block_bounds(y, step)]


def _block(
    y: Annotations, members: sparse.csr_array, lift: Array | None, start: int, stop: int
) -> SetBlock:
    votes, labels = votes_of(y), slice(y.indptr[start], y.indptr[stop])
    n_annotators, n_classes = len(y.annotators), members.shape[1]
    items = np.repeat(np.arange(stop - start), np.diff(y.indptr[start : stop + 1]))
    pairs, of_label, repeats = np.unique(
        items * n_annotators + y.annotator_codes[labels], return_inverse=True, return_counts=True
    )
    items, annotators = np.divmod(pairs, n_annotators)
    entries = (1 / repeats[of_label], (of_label, votes.values[labels]))
    named = (sparse.csr_array(entries, (len(pairs), members.shape[0])) @ members).tocoo()
    gold = np.zeros(0, int) if votes.gold_values is None else votes.gold_values[start:stop]
    return SetBlock(
        sparse.csr_array((np.ones(len(pairs)), (items, annotators)), (stop - start, n_annotators)),
        items[named.row] * n_classes + named.col,
        annotators[named.row] * n_classes + named.col,
        named.data,
        np.flatnonzero(gold >= 0),
        set_scale(y).members[gold[gold >= 0]],
        None if lift is None else lift[start:stop],
        start,
    )


def _sums(positions: Array, values: Array, shape: tuple[int, int]) -> Array:
    return np.bincount(positions, values, shape[0] * shape[1]).astype(float).reshape(shape)
