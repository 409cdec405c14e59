"""Runs of items that an E-step can process apart, and the local way to sum over them."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, pairwise
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array, unsigned
from crowdfit._em.threads import map_in_order
from crowdfit._labels.annotations import Annotations

# Statistics are named tuples of arrays and numbers that add, field by field, across blocks.
Statistics = TypeVar("Statistics", bound=tuple[Any, ...])
Result = TypeVar("Result")
AnyBlock = TypeVar("AnyBlock")

_BLOCK_LABELS = 2**18
# Each block in progress fills its own table of counts; together they stay within this many cells.
_CELLS_IN_PROGRESS = 2**27
# Below this many labels SciPy finishes before Numba has been imported.
COMPILE_FROM_LABELS = 500_000


@dataclass(frozen=True)
class Block:
    """The labels of consecutive items. ``indptr`` starts at zero."""

    indptr: Array
    annotator_codes: Array
    label_codes: Array
    n_annotators: int
    n_classes: int
    gold_codes: Array | None = None
    # (item, class) log-probabilities from a classifier, added to the model's own class prior.
    item_log_prior: Array | None = None
    first_item: int = 0
    compiled: bool = False
    # (label,) how much each counts in its item's posterior. Its annotator's counts take it whole.
    weights: Array | None = None
    # (item,) how much each counts towards the annotators' quality, for fits that weigh items.
    item_weights: Array | None = None

    @property
    def n_items(self) -> int:
        return len(self.indptr) - 1

    @property
    def shape(self) -> tuple[int, int]:
        """That of an (item, class) array."""
        return self.n_items, self.n_classes

    @property
    def n_cells(self) -> int:
        return self.n_annotators * self.n_classes

    def rows_of(self, per_item: Array) -> Array:
        """A view of this block's rows in an array that covers every item."""
        return per_item[self.first_item : self.first_item + self.n_items]

    @cached_property
    def voted(self) -> Array:
        """Marks the items that have a label."""
        return np.diff(self.indptr) > 0

    @property
    def cells(self) -> Array:
        """For each label, its position in a flat (annotator, given label) table."""
        return self.annotator_codes.astype(np.intp) * self.n_classes + self.label_codes

    @cached_property
    def incidence(self) -> sparse.csr_array:
        """Label counts as a sparse (item, cell) matrix."""
        entries = (np.ones(len(self.label_codes)), self.cells, self.indptr)
        return sparse.csr_array(entries, shape=(self.n_items, self.n_cells))

    @cached_property
    def packed(self) -> tuple[Array, Array]:
        """``indptr`` and ``cells`` as the compiled loops take them: unsigned, and narrow."""
        narrow = np.uint16 if self.n_cells <= 2**16 else np.uint32
        cells = np.multiply(self.annotator_codes, self.n_classes, dtype=narrow, casting="unsafe")
        np.add(cells, self.label_codes, out=cells, dtype=narrow, casting="unsafe")
        return unsigned(self.indptr), cells


class Blocks(Protocol):
    """Wherever the blocks live, a model needs only their sizes and sums over them."""

    n_labels: int
    n_annotators: int
    n_classes: int

    def total(self, function: Callable[[Block], Statistics]) -> Statistics:
        """Sum the statistics that a pure, picklable ``function`` gives for each block."""
        ...

    def transformed(self, function: Callable[[Block], Block]) -> "Blocks":
        """The blocks that such a ``function`` makes of these, kept where these are."""
        ...


def add_statistics(left: Statistics, right: Statistics) -> Statistics:
    """Add two named tuples field by field."""
    return type(left)(*(a + b for a, b in zip(left, right, strict=True)))


def block_bounds(y: Annotations, step: int) -> Iterator[tuple[int, int]]:
    """Each block's first item and the item after its last, with about ``step`` labels a block."""
    inner = np.searchsorted(y.indptr, np.arange(step, y.n_labels, step))
    return pairwise([0, *np.unique(inner[inner < len(y)]).tolist(), len(y)])


class BlockList(Generic[AnyBlock]):
    """Blocks of any kind of label in this process, handled by threads.

    The cuts depend on the data alone and sums run in block order, so the result is the same at
    any thread count.
    """

    blocks: Sequence[AnyBlock]

    def map(self, function: Callable[[AnyBlock], Result]) -> Iterator[Result]:
        """Apply ``function`` to each block and yield the results in order."""
        return map_in_order(function, self.blocks)

    def total(self, function: Callable[[AnyBlock], Statistics]) -> Statistics:
        """Sum the statistics that ``function`` gives for each block."""
        return reduce(add_statistics, self.map(function))

    def rows(self, function: Callable[[AnyBlock], Array]) -> Array:
        """Join the per-item rows that ``function`` gives for each block."""
        return np.concatenate(list(self.map(function)))


class LocalBlocks(BlockList[Block]):
    """The blocks of labels that are classes."""

    def __init__(
        self,
        y: Annotations,
        item_log_prior: Array | None = None,
        *,
        block_labels: int = _BLOCK_LABELS,
        compiled: bool | None = None,
    ) -> None:
        self.n_labels = y.n_labels
        self.n_annotators = len(y.annotators)
        self.n_classes = len(y.classes)
        # Each block fills its own table of counts, which must not outweigh its labels.
        step = max(block_labels, 4 * self.n_annotators * self.n_classes)
        self.blocks = [
            Block(
                y.indptr[start : stop + 1] - y.indptr[start],
                y.annotator_codes[y.indptr[start] : y.indptr[stop]],
                y.label_codes[y.indptr[start] : y.indptr[stop]],
                self.n_annotators,
                self.n_classes,
                None if y.gold_codes is None else y.gold_codes[start:stop],
                None if item_log_prior is None else item_log_prior[start:stop],
                start,
                y.n_labels >= COMPILE_FROM_LABELS if compiled is None else compiled,
            )
            for start, stop in block_bounds(y, step)
        ]

    def map(self, function: Callable[[Block], Result]) -> Iterator[Result]:
        """Apply ``function`` to each block and yield the results in order."""
        tables = _CELLS_IN_PROGRESS // max(self.n_annotators * self.n_classes**2, 1)
        return map_in_order(function, self.blocks, max(tables, 1))

    def transformed(self, function: Callable[[Block], Block]) -> "LocalBlocks":
        """The blocks that ``function`` makes of these."""
        changed = copy(self)
        changed.blocks = list(self.map(function))
        return changed

    def rows(self, function: Callable[[Block], Array]) -> Array:
        """Join the per-item rows that ``function`` gives for each block."""
        parts = self.map(function)
        first = next(parts)
        if len(self.blocks) == 1:
            return first
        # Filled as the parts arrive, so that the rows are never held twice.
        n_items = sum(block.n_items for block in self.blocks)
        joined = np.empty((n_items, *first.shape[1:]), dtype=first.dtype)
        for block, part in zip(self.blocks, chain([first], parts), strict=True):
            block.rows_of(joined)[:] = part
        return joined
