"""The gains of labels that are classes or grades.

With a belief ``p`` and an annotator's confusion matrix ``M``, the doubt is the Gini impurity
``1 - sum_k p[k]^2``, which is the expected Brier score. One label is expected to leave

    1 - sum_l sum_k (p[k] M[k, l])^2 / sum_k p[k] M[k, l]
"""

from functools import cached_property

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import TINY, Array, normalize, safe_log
from crowdfit._em.posterior import softmax
from crowdfit._plan.gains import Gains, LocalFactor
from crowdfit._plan.simulation import simulated_accuracy

# With more classes than this, only an item's likeliest ones count towards a label's information.
_MOST_CLASSES = 12
_CELLS_AT_ONCE = 2**21
# Nobody is taken to be surer than this, and no belief either.
_SLIP, _LEAST_DOUBT = 0.01, 1e-9
# What is left of the information of someone who is right less often than a guess.
_BACKWARDS = 0.01


class ClassGains(Gains):
    """``proba`` is (task, class), and ``rows`` gives each annotator's place in ``confusion``."""

    measure = "accuracy"
    borne_out = 0.6  # see ``benchmarks.planning``
    # Where errors are few, the impurity is twice their chance: this is one error in 100 labels.
    least_gain = 0.02

    def __init__(
        self,
        proba: Array,
        confusion: Array,
        rows: Array,
        asked: sparse.csr_array,
        settled: Array,
        copies: sparse.csr_array | None = None,
        local: LocalFactor | None = None,
    ) -> None:
        n_classes = proba.shape[1]
        self.proba, self.rows, self.local = proba, rows, local
        self.confusion = (1 - _SLIP) * confusion + _SLIP / n_classes
        self.asked, self.settled, self.copies = asked, settled, copies
        self.doubt = np.maximum(1 - np.einsum("nk,nk->n", proba, proba), _LEAST_DOUBT)
        self.backwards = np.einsum("rkk->r", confusion) < 1
        shares = normalize(np.einsum("nk->k", proba) + 1)
        everyone = np.arange(len(confusion))
        self.merit = self._information(np.tile(shares, (len(confusion), 1)), everyone)[rows]

    def information(self, tasks: Array, annotators: Array) -> Array:
        size = _CELLS_AT_ONCE // self.proba.shape[1]
        information = np.empty(len(tasks))
        for start in range(0, len(tasks), size):
            part = slice(start, start + size)
            proba = self.proba.take(tasks[part], axis=0)
            information[part] = self._information(proba, self.rows[annotators[part]])
        return information if self.local is None else information * self.local(tasks, annotators)

    def forecast(self, tasks: Array, annotators: Array, rng: np.random.Generator) -> float:
        now, labels = self.proba.max(axis=1), (tasks, annotators)
        return simulated_accuracy(
            self._simulate, now, self.settled, labels, self.proba.shape[1], rng
        )

    def _simulate(
        self, tasks: Array, places: Array, annotators: Array, rng: np.random.Generator
    ) -> Array:
        proba, rows = self.proba[tasks], self.rows[annotators]
        labels = _draw(self.confusion[rows, _draw(proba, rng)[places]], rng)
        logs = safe_log(proba)
        np.add.at(logs, places, np.log(self.confusion[rows, :, labels]))
        return softmax(logs).max(axis=1)

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        table = self.confusion.reshape(-1, self.confusion.shape[-1])
        return table, table**2

    def _information(self, proba: Array, rows: Array) -> Array:
        """The impurity before each label over that after it, less 1."""
        n_labels, n_classes = proba.shape
        classes = np.arange(n_classes)
        if n_classes > _MOST_CLASSES:
            classes = np.argpartition(-proba, _MOST_CLASSES)[:, :_MOST_CLASSES]
            proba = normalize(np.take_along_axis(proba, classes, axis=1))
        proba = proba + _LEAST_DOUBT
        proba /= np.einsum("nk->n", proba)[:, None]
        table, squares = self._tables
        cells = (rows[:, None] * n_classes + classes).ravel()
        indptr, shape = np.arange(n_labels + 1) * proba.shape[1], (n_labels, len(table))
        chances = sparse.csr_array((proba.ravel(), cells, indptr), shape) @ table
        purity = sparse.csr_array((proba.ravel() ** 2, cells, indptr), shape) @ squares
        before = 1 - np.einsum("nk,nk->n", proba, proba)
        after = 1 - np.einsum("nl->n", purity / chances)
        information = np.maximum(before / np.maximum(after, TINY) - 1, 0)
        return np.where(self.backwards[rows], _BACKWARDS * information, information)


def _draw(chances: Array, rng: np.random.Generator) -> Array:
    """A column for each row, with those chances."""
    return np.sum(np.cumsum(chances[:, :-1], axis=1) < rng.random((len(chances), 1)), axis=1)
