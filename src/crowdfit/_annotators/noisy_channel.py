"""The steps of the noisy-channel model: a confusion matrix per annotator, or per pool.

    P(class k, labels) = prior[k] * product over the labels of confusion[annotator, k, label]

Dawid & Skene, Applied Statistics 28(1), 1979; the pooling rule is from Kumar & Narayanan,
MediaEval 2014.
"""

from dataclasses import dataclass

import numpy as np

from crowdfit._core.arrays import TINY, Array, normalize, safe_log
from crowdfit._em.blocks import Block
from crowdfit._em.counts import Channel, Counts, expected_counts
from crowdfit._em.threads import map_in_order, slices


def pooled_annotators(labels_per_annotator: Array, max_annotators: int | None) -> Array:
    """Mark all but the ``max_annotators - 1`` busiest; of equally busy ones the earlier stay."""
    pooled = np.zeros(len(labels_per_annotator), dtype=bool)
    if max_annotators is not None and max_annotators < len(pooled):
        pooled[np.argsort(-labels_per_annotator, kind="stable")[max_annotators - 1 :]] = True
    return pooled


@dataclass(frozen=True)
class NoisyChannel:
    """Maximises log-likelihood + sum(pseudo_counts * log confusion), each matrix counted once."""

    pseudo_counts: Array  # (true class, given label), or that with a leading annotator axis
    pooled: Array  # (annotator,) marks those who share one matrix
    class_pseudo_count: float | Array = 0.0
    # Off when a classifier supplies each item's prior.
    learns_prior: bool = True

    def e_step(self, parameters: Channel, block: Block) -> Counts:
        return expected_counts(parameters, block)

    def m_step(self, statistics: Counts) -> Channel:
        # In the table's own order and by slices: with many classes a table fills a gigabyte.
        counts, pseudo_counts = statistics.labels.transpose(0, 2, 1), self._pseudo_table()
        log_table = np.empty(counts.shape)

        def fill(rows: slice) -> None:
            _to_log_shares(np.add(counts[rows], pseudo_counts[rows], out=log_table[rows]))

        list(map_in_order(fill, slices(len(counts), counts[0].size)))
        if self.pooled.any():
            pool = counts.sum(axis=0, where=self.pooled[:, None, None], keepdims=True)
            log_table[self.pooled] = _to_log_shares(pool + pseudo_counts[self.pooled.argmax()])
        log_prior = safe_log(normalize(statistics.states + self.class_pseudo_count))
        return Channel(log_prior * self.learns_prior, log_table)

    def objective(self, parameters: Channel, statistics: Counts) -> float:
        penalties = np.einsum("als,als->a", self._pseudo_table(), parameters.log_table)
        penalty = penalties[~self.pooled].sum() + penalties[self.pooled][:1].sum()
        class_penalty = np.sum(self.class_pseudo_count * parameters.log_prior)
        return float(statistics.log_likelihood + penalty + class_penalty)

    def _pseudo_table(self) -> Array:
        """The pseudo-counts with the axes (annotator, given label, true class)."""
        table = np.ascontiguousarray(np.swapaxes(self.pseudo_counts, -1, -2))
        return np.broadcast_to(table, (len(self.pooled), *table.shape[-2:]))


def _to_log_shares(weights: Array) -> Array:
    """``safe_log(normalize(...))`` over the labels of (annotator, given label, state), in place."""
    totals = np.einsum("als->as", weights)[:, None]
    if not totals.all():
        weights += totals == 0
        totals[totals == 0] = weights.shape[1]
    weights /= totals
    return np.log(np.maximum(weights, TINY, out=weights), out=weights)
