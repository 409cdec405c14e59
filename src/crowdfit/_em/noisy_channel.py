"""The steps of the noisy-channel model: a confusion matrix per annotator, or per pool.

Dawid & Skene, Applied Statistics 28(1), 1979; the pooling rule is from Kumar & Narayanan,
MediaEval 2014.
"""

from dataclasses import dataclass

import numpy as np

from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._em.blocks import Block
from crowdfit._em.counts import Channel, Counts, expected_counts

# How many labels, for each true class, an annotator is taken to have given like the crowd.
CROWD_PSEUDO_LABELS = 5.0


def crowd_confusion(label_counts: Array) -> Array:
    """The whole crowd's (true class, given label) matrix, with no cell at zero."""
    n_classes = label_counts.shape[-1]
    return normalize(label_counts.sum(axis=0) + 1 / n_classes + np.eye(n_classes))


def shrunk_confusion(label_counts: Array) -> Array:
    """Each annotator's confusion matrix, drawn towards the crowd's."""
    return normalize(label_counts + CROWD_PSEUDO_LABELS * crowd_confusion(label_counts))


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
        weights = statistics.labels + self.pseudo_counts
        if self.pooled.any():
            first = int(self.pooled.argmax())
            others = statistics.labels[self.pooled][1:].sum(axis=0)
            weights[self.pooled] = weights[first] + others
        log_prior = safe_log(normalize(statistics.states + self.class_pseudo_count))
        return Channel.from_logs(log_prior * self.learns_prior, safe_log(normalize(weights)))

    def objective(self, parameters: Channel, statistics: Counts) -> float:
        log_confusion = parameters.log_table.transpose(0, 2, 1)
        pseudo_counts = np.broadcast_to(self.pseudo_counts, log_confusion.shape)
        penalties = np.einsum("rkl,rkl->r", pseudo_counts, log_confusion)
        penalty = penalties[~self.pooled].sum() + penalties[self.pooled][:1].sum()
        class_penalty = np.sum(self.class_pseudo_count * parameters.log_prior)
        return float(statistics.log_likelihood + penalty + class_penalty)
