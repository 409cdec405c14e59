"""What a kind of label tells the planner.

A *task* is what one label is asked for: an item, or a pair of items. It has a doubt ``d``, and a
label has an information ``i``, which is its precision over that of what is known. Informations add,
as precisions do. So after planned labels that sum to ``s``, one more gains

    d / (1 + s) - d / (1 + s + i)
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations
from crowdfit._plan.pool import Pool

# (tasks, annotators) -> their information on those items, as a multiple of their usual one
LocalFactor = Callable[[Array, Array], Array]


class Gains(ABC):
    """The worth of each annotator's label for each task. Annotators are those of a ``Pool``."""

    # What ``forecast`` gives, and whether it is a share.
    measure: ClassVar[str]
    is_share: ClassVar[bool] = True
    # The share of a forecast change that real crowds gave, where it has been measured.
    borne_out: ClassVar[float] = 1.0

    doubt: Array  # (task,) in the unit of the gain
    settled: Array  # (task,) marks those that gold has answered
    asked: sparse.csr_array  # (task, annotator) who has already given a label
    merit: Array  # (annotator,) in proportion to their information on a usual task
    copies: sparse.csr_array | None = None  # (annotator, annotator) marks near-copies
    # (task,) what the first label gains besides, where without it there is no consensus at all.
    first_gain: Array | None = None
    least_gain = 0.01  # below which a label is said not to pay

    @abstractmethod
    def information(self, tasks: Array, annotators: Array) -> Array:
        """The information of a label by each of ``annotators`` for the task beside it."""

    @abstractmethod
    def forecast(self, tasks: Array, annotators: Array, rng: np.random.Generator) -> float:
        """The expected ``measure`` over the open tasks, once these labels have been bought."""

    def pooled(self, own: Array) -> Array:
        """Each task's planned information, given the sum over each task's own labels."""
        return own

    def allowed(self, pool: Pool) -> sparse.csr_array | None:
        """Marks the (task, annotator) pairs that may be asked for; None for all."""
        return pool.candidates

    def table(self, pool: Pool, tasks: Array) -> pl.DataFrame:
        """The columns that name these tasks, ``item`` first."""
        return id_series("item", pool.items).gather(tasks).to_frame()

    def planned(self, tasks: Array, annotators: Array) -> Array:
        """Each task's information from these labels."""
        return self.pooled(np.bincount(tasks, self.information(tasks, annotators), len(self.doubt)))


def gain(doubt: Array, planned: Array, information: Array) -> Array:
    """The fall in doubt from one more label."""
    return doubt * information / ((1 + planned) * (1 + planned + information))


def who_labelled(y: Annotations, shape: tuple[int, int] | None = None) -> sparse.csr_array:
    """Marks the (item, annotator) pairs of ``y``, with empty rows and columns up to ``shape``."""
    n_items, n_annotators = shape or (len(y), len(y.annotators))
    indptr = np.pad(y.indptr, (0, n_items - len(y)), mode="edge")
    marks = np.ones(y.n_labels, dtype=bool)
    return sparse.csr_array((marks, y.annotator_codes, indptr), (n_items, n_annotators))
