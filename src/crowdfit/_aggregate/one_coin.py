"""The one-coin model: Dawid-Skene with a single accuracy for each annotator."""

from dataclasses import dataclass

import numpy as np

from crowdfit._aggregate.base import ChannelAggregator
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Block, Blocks
from crowdfit._em.counts import Channel, Counts, expected_counts, vote_counts
from crowdfit._em.driver import run_em
from crowdfit._em.noisy_channel import CROWD_PSEUDO_LABELS


def _symmetric(right: Array, wrong: Array, n_classes: int) -> Array:
    """One matrix for each annotator, with ``right`` on its diagonal and ``wrong`` elsewhere."""
    return np.where(np.eye(n_classes, dtype=bool), right[:, None, None], wrong[:, None, None])


def _right_and_wrong(counts: Counts) -> Array:
    right = np.einsum("rkk->r", counts.labels)
    return np.column_stack([right, np.maximum(counts.labels.sum(axis=(1, 2)) - right, 0)])


@dataclass(frozen=True)
class OneCoinSteps:
    """Maximises log-likelihood + sum(pseudo_counts * log(accuracy, 1 - accuracy))."""

    pseudo_counts: Array  # (right, wrong)

    def e_step(self, parameters: Channel, block: Block) -> Counts:
        return expected_counts(parameters, block)

    def m_step(self, statistics: Counts) -> Channel:
        n_classes = len(statistics.states)
        right, wrong = safe_log(normalize(_right_and_wrong(statistics) + self.pseudo_counts)).T
        log_table = _symmetric(right, wrong - np.log(n_classes - 1), n_classes)
        return Channel(safe_log(normalize(statistics.states)), log_table)

    def objective(self, parameters: Channel, statistics: Counts) -> float:
        logs = parameters.log_table[:, 0, :2] + [0, np.log(len(statistics.states) - 1)]
        return float(statistics.log_likelihood + np.sum(self.pseudo_counts * logs))


class OneCoin(ChannelAggregator):
    """Each annotator is right with one probability, and otherwise picks any other class.

    This is a vote in which an annotator of accuracy s has the weight log((K - 1) s / (1 - s)).

    Parameters
    ----------
    smoothing
        How many labels each annotator is taken to have given with the crowd's accuracy.
    max_iter, tol
        Stop when a round gains less than ``tol`` per label. ``tol=0`` runs ``max_iter`` rounds.

    >>> from crowdfit import Annotations
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"], ["a", "a", "a"]])
    >>> OneCoin().fit(y).labels_.tolist()
    ['a', 'b', 'a']
    """

    def __init__(
        self, *, smoothing: float = CROWD_PSEUDO_LABELS, max_iter: int = 100, tol: float = 1e-6
    ) -> None:
        self.smoothing = smoothing
        self.max_iter = max_iter
        self.tol = tol

    def _fit_blocks(self, blocks: Blocks) -> None:
        check_number("smoothing", self.smoothing)
        votes = blocks.total(vote_counts)
        steps = OneCoinSteps(self.smoothing * _crowd_rates(votes))
        run = run_em(steps, blocks, [votes], max_iter=self.max_iter, tol=self.tol)
        self._record_run(run)
        self.class_prior_ = np.exp(run.parameters.log_prior)
        self.confusion_ = np.exp(run.parameters.log_table)
        right, wrong = _crowd_rates(run.statistics)[:, None]
        n_classes = blocks.n_classes
        self.newcomer_confusion_ = _symmetric(right, wrong / (n_classes - 1), n_classes)[0]


def _crowd_rates(counts: Counts) -> Array:
    """The whole crowd's shares of right and wrong labels, neither of them zero."""
    return normalize(_right_and_wrong(counts).sum(axis=0) + np.array([2.0, 1.0]))
