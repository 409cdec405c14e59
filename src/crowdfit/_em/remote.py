"""Labels that are held elsewhere, and the few ways to reach labels wherever they are.

Code that keeps to these functions, and to ``y[rows]`` for a bounded set of items, runs unchanged
on a cluster.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Self, TypeAlias, TypeVar

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block, Blocks, LocalBlocks, Statistics
from crowdfit._labels.annotations import Annotations

Result = TypeVar("Result")


class RemoteLabels(ABC):
    """Runs of items that, end to end, are in the order in which one machine would list them."""

    header: Annotations  # every annotator and class, and no item
    n_items: int
    n_labels: int
    n_gold: int

    @property
    def annotators(self) -> Array:
        return self.header.annotators

    @property
    def classes(self) -> Array:
        return self.header.classes

    @property
    def kind(self) -> str:
        return self.header.kind

    def __len__(self) -> int:
        return self.n_items

    def labels_per_annotator(self) -> Array:
        """How many labels each annotator gave."""
        return np.sum(self.gather(Annotations.labels_per_annotator), axis=0)

    @abstractmethod
    def __getitem__(self, rows: Array | slice) -> Annotations:
        """Fetch the items at these rising positions."""

    @abstractmethod
    def blocks(self) -> Blocks:
        """The labels, to be summed over where they are."""

    @abstractmethod
    def gather(self, function: Callable[[Annotations], Result]) -> list[Result]:
        """What ``function`` gives for each run, in order."""

    @abstractmethod
    def gather_at(self, function: Callable[[Annotations, int], Result]) -> list[Result]:
        """The same for a function that also takes the position of the run's first item."""

    @abstractmethod
    def total(self, function: Callable[[Annotations], Statistics]) -> Statistics:
        """The sum of what ``function`` gives for each run."""

    @abstractmethod
    def with_gold_from(self, function: Callable[[Annotations], Annotations]) -> Self:
        """The same labels, with the gold that ``function`` gives each run."""


AnyPlace: TypeAlias = Annotations | RemoteLabels
# An (item, class) array for all the items or, wherever they are, a function that gives a block's.
Consensus: TypeAlias = Array | Callable[[Block], Array]


def consensus_in(proba: Consensus, block: Block) -> Array:
    """The block's rows."""
    if isinstance(proba, np.ndarray):
        return block.rows_of(proba)
    return proba(block if block.weights is None else replace(block, weights=None))


def consensus_of(proba: Consensus, y: Annotations) -> Array:
    """The rows of all the items, or of any run of them if ``proba`` is a function."""
    return proba if isinstance(proba, np.ndarray) else LocalBlocks(y).rows(proba)


def blocks_of(y: AnyPlace) -> Blocks:
    """The labels as blocks, where they are."""
    return LocalBlocks(y) if isinstance(y, Annotations) else y.blocks()


def total_of(y: AnyPlace, function: Callable[[Annotations], Statistics]) -> Statistics:
    """``function(y)``, for statistics that add across items."""
    return function(y) if isinstance(y, Annotations) else y.total(function)


def rows_where(y: AnyPlace, mark: Callable[[Annotations], Array]) -> Array:
    """The positions of the items that ``mark`` marks."""
    if isinstance(y, Annotations):
        return np.flatnonzero(mark(y))
    return np.concatenate(y.gather_at(lambda part, first: first + np.flatnonzero(mark(part))))


def sample_rows(y: AnyPlace, most_labels: int, seed: int = 0) -> Array | slice:
    """Positions of items that hold about ``most_labels`` labels, the same on every run."""
    if y.n_labels <= most_labels:
        return slice(None)
    size = max(1, len(y) * most_labels // y.n_labels)
    return np.sort(np.random.default_rng(seed).choice(len(y), size, replace=False))


def sample(y: AnyPlace, most_labels: int, seed: int = 0) -> Annotations:
    """The items that ``sample_rows`` chooses."""
    whole = y.n_labels <= most_labels
    return y if whole and isinstance(y, Annotations) else y[sample_rows(y, most_labels, seed)]


def with_any_gold(y: AnyPlace) -> bool:
    """Whether the labels carry gold."""
    return y.gold_codes is not None if isinstance(y, Annotations) else y.n_gold > 0
