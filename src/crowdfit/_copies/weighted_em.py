"""Fits a model of annotators to weighted labels, on top of the counts of earlier batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from crowdfit._annotators.shrunk import AnnotatorModel
from crowdfit._copies.weights import WeightedLabels, item_weights
from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block, add_statistics
from crowdfit._em.driver import run_em
from crowdfit._labels.fitting import clamp_gold

# Each model has its own types of parameters and counts, which this module only hands on.
Model = AnnotatorModel[Any, Any]


class Fit(NamedTuple):
    """A model and its counts over all batches."""

    model: Model
    counts: Any
    n_iter: int = 0
    converged: bool = True

    def block_proba(self) -> Callable[[Block], Array]:
        """A function from a block to its (item, class) posterior."""
        return partial(self.model.proba, self.model.estimate(self.counts))

    def proba(self, labels: WeightedLabels) -> Array:
        """The (item, class) posterior."""
        return labels.rows(self.block_proba())

    def with_annotators(self, n_annotators: int) -> Self:
        """Add annotators with no counts, who then get the crowd's average."""
        states, *tables, log_likelihood = self.counts
        if not (extra := n_annotators - len(tables[0])):
            return self
        tables = [np.concatenate([table, np.zeros((extra, *table.shape[1:]))]) for table in tables]
        return self._replace(counts=self.counts._make([states, *tables, log_likelihood]))


@dataclass(frozen=True)
class WeightedSteps:
    """EM in which each item counts by its ``item_weights``."""

    model: Model
    labels: WeightedLabels
    history: Any = None  # the counts of earlier batches
    class_offset: Array | float = 0.0  # added to the class totals

    def fit(self, max_iter: int, tol: float, start: Array | Fit | None = None) -> Fit:
        """Run EM from any gold, and from a like fit, an (item, class) array or else the vote."""
        run = run_em(self, self.labels.blocks, self._starts(start), max_iter=max_iter, tol=tol)
        *tables, log_likelihood = totals = self._totals(run.statistics)
        # Laid out as a loaded model's are, so that both add them up in the same order.
        counts = totals._make([*map(np.ascontiguousarray, tables), log_likelihood])
        return Fit(self.model, counts, len(run.objectives), run.converged)

    def e_step(self, parameters: object, block: Block) -> Any:
        if block.item_weights is None:
            block = replace(block, item_weights=item_weights(block))
        return self.model.expected(parameters, block)

    def m_step(self, statistics: Any) -> object:
        return self.model.estimate(self._totals(statistics))

    def objective(self, parameters: object, statistics: Any) -> float:
        # The priors move with the fit, so there is no bound to climb. This shows when it settles.
        return float(statistics.log_likelihood)

    def _totals(self, statistics: Any) -> Any:
        totals = statistics if self.history is None else add_statistics(statistics, self.history)
        return totals._replace(states=np.maximum(totals.states + self.class_offset, 0))

    def _starts(self, start: Array | Fit | None) -> Iterator[Any]:
        model, labels = self.model, self.labels

        def from_start(block: Block) -> Any:
            proba = block.rows_of(start) if isinstance(start, np.ndarray) else labels.vote(block)
            return model.count(block, proba * item_weights(block)[:, None])

        def from_gold(block: Block) -> Any:
            proba = clamp_gold(np.zeros(block.shape), block.gold_codes)
            return model.count(block, proba * item_weights(block)[:, None])

        # The vote misleads when most annotators are wrong together, as only gold or history shows.
        if self.history is None and isinstance(start, Fit):
            yield labels.total(partial(self.e_step, start.model.estimate(start.counts)))
        elif self.history is None:
            yield labels.total(from_start)
        if self.history is not None or labels.has_gold:
            yield labels.total(from_gold)
