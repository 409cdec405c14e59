"""Blocks whose labels are numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import BlockList, Statistics, block_bounds
from crowdfit._labels.annotations import Annotations, votes_of

Result = TypeVar("Result")

# Small enough for a pass's dozen temporary arrays to stay in the cache.
_BLOCK_LABELS = 2**16


class ItemPrior(NamedTuple):
    """A Gaussian belief in each item's value. An infinite variance says nothing."""

    mean: Array
    variance: Array


@dataclass(frozen=True)
class NumberBlock:
    """The labels of consecutive items. ``indptr`` starts at zero, and gold is NaN where unknown."""

    indptr: Array
    annotator_codes: Array
    values: Array
    n_annotators: int
    gold: Array | None = None
    prior: ItemPrior | None = None
    first_item: int = 0

    @property
    def n_items(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def sizes(self) -> Array:
        """How many labels each item has."""
        return np.diff(self.indptr)

    @cached_property
    def items(self) -> Array:
        """For each label, the position of its item."""
        return np.repeat(np.arange(self.n_items), self.sizes)

    @cached_property
    def annotators(self) -> Array:
        """The annotator codes in the type that NumPy indexes with."""
        return self.annotator_codes.astype(np.intp)

    def rows_of(self, per_item: Array) -> Array:
        """A view of this block's rows in an array that covers every item."""
        return per_item[self.first_item : self.first_item + self.n_items]

    def by_item(self, per_label: Array) -> Array:
        """Sum over each item's labels."""
        return np.bincount(self.items, per_label, self.n_items).astype(float, copy=False)

    def by_annotator(self, per_label: Array | None = None) -> Array:
        """Sum over each annotator's labels, or count them."""
        return np.bincount(self.annotators, per_label, self.n_annotators).astype(float, copy=False)

    def extremes(self, per_label: Array) -> tuple[Array, Array]:
        """The least and the greatest within each item; NaN for an item without labels."""
        ends, voted = np.full((2, self.n_items), np.nan), self.sizes > 0
        for end, extreme in zip(ends, (np.minimum, np.maximum), strict=True):
            end[voted] = extreme.reduceat(per_label, self.indptr[:-1][voted])
        return ends[0], ends[1]


@dataclass(frozen=True)
class Shared(Generic[Result]):
    """A field of statistics that every block has alike, and that a sum leaves as it is."""

    value: Result

    def __add__(self, other: "Shared[Result]") -> "Shared[Result]":
        return self


class NumberBlocks(Protocol):
    """Wherever the blocks live, a model needs only their sizes and sums over them."""

    n_labels: int
    n_annotators: int

    def total(self, function: Callable[[NumberBlock], Statistics]) -> Statistics:
        """Sum the statistics that a pure, picklable ``function`` gives for each block."""
        ...


class LocalNumberBlocks(BlockList[NumberBlock]):
    """Blocks in this process, handled by threads and summed in order."""

    def __init__(
        self, y: Annotations, prior: ItemPrior | None = None, *, block_labels: int = _BLOCK_LABELS
    ) -> None:
        votes = votes_of(y)
        self.n_labels, self.n_annotators = y.n_labels, len(y.annotators)
        self.blocks = [
            NumberBlock(
                y.indptr[start : stop + 1] - y.indptr[start],
                y.annotator_codes[y.indptr[start] : y.indptr[stop]],
                votes.values[y.indptr[start] : y.indptr[stop]],
                self.n_annotators,
                None if votes.gold_values is None else votes.gold_values[start:stop],
                prior and ItemPrior(prior.mean[start:stop], prior.variance[start:stop]),
                start,
            )
            for start, stop in block_bounds(y, max(block_labels, 4 * self.n_annotators))
        ]
