"""The one-coin model: Dawid & Skene's (1979) with a single accuracy for each annotator.

    P(label l | class k, annotator r) = accuracy[r] if l == k else (1 - accuracy[r]) / (K - 1)

``K`` is the number of classes.
"""

from dataclasses import dataclass

import numpy as np

from crowdfit._aggregate.base import ChannelAggregator
from crowdfit._annotators.confusion import CROWD_PSEUDO_LABELS
from crowdfit._annotators.weighted_vote import (
    RightCounts,
    VoteWeights,
    expected_right,
    know_or_guess,
    right_under_vote,
)
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Block, Blocks


def _right_and_wrong(counts: RightCounts) -> Array:
    right = counts.right.sum(axis=1)
    return np.column_stack([right, np.maximum(counts.given.sum(axis=1) - right, 0)])


def _crowd_rates(counts: RightCounts) -> Array:
    """The whole crowd's shares of right and wrong labels, neither of them zero."""
    return normalize(_right_and_wrong(counts).sum(axis=0) + np.array([2.0, 1.0]))


def _confusion(accuracy: Array, n_classes: int) -> Array:
    competence = (n_classes * accuracy - 1) / (n_classes - 1)
    guesses = np.full((len(accuracy), n_classes), 1 / n_classes)
    confusion = know_or_guess(competence, guesses)
    # Rounding can leave a cell just below zero when an annotator is never right.
    return np.maximum(confusion, 0, out=confusion)


@dataclass(frozen=True)
class OneCoinSteps:
    """Maximises log-likelihood + sum(pseudo_counts * log(accuracy, 1 - accuracy))."""

    pseudo_counts: Array  # (right, wrong)

    def e_step(self, parameters: VoteWeights, block: Block) -> RightCounts:
        return expected_right(parameters, block)

    def m_step(self, statistics: RightCounts) -> VoteWeights:
        n_classes = len(statistics.states)
        logs = safe_log(normalize(_right_and_wrong(statistics) + self.pseudo_counts))
        right, wrong = np.repeat(logs.T[:, :, None], n_classes, axis=2)
        return VoteWeights(
            safe_log(normalize(statistics.states)), wrong - np.log(n_classes - 1), right
        )

    def objective(self, parameters: VoteWeights, statistics: RightCounts) -> float:
        any_wrong = parameters.log_wrong[:, 0] + np.log(len(statistics.states) - 1)
        logs = np.array([parameters.log_right[:, 0].sum(), any_wrong.sum()])
        return float(statistics.log_likelihood + self.pseudo_counts @ logs)


class OneCoin(ChannelAggregator):
    """Each annotator is right with one probability, and otherwise picks any other class.

    This is a vote in which an annotator of accuracy s has the weight log((K - 1) s / (1 - s)).

    Parameters
    ----------
    smoothing : float, default=5.0
        How many labels each annotator is taken to have given with the crowd's accuracy.
    max_iter : int, default=100
        The most rounds to run.
    tol : float, default=1e-6
        Stop when a round changes the objective by less than this per label. With 0, exactly
        ``max_iter`` rounds are run.

    Attributes
    ----------
    {shared_attributes}
    objectives_ : list of float
        The objective after each round.

    References
    ----------
    Dawid and Skene, "Maximum likelihood estimation of observer error-rates using the EM
    algorithm", Applied Statistics 28(1), 1979.

    Examples
    --------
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
        votes = blocks.total(right_under_vote)
        steps = OneCoinSteps(self.smoothing * _crowd_rates(votes))
        weights, counts = self._run_em(steps, blocks, [votes])
        self.class_prior_ = np.exp(weights.log_prior)
        self.confusion_ = _confusion(np.exp(weights.log_right[:, 0]), blocks.n_classes)
        self.newcomer_confusion_ = _confusion(_crowd_rates(counts)[:1], blocks.n_classes)[0]
