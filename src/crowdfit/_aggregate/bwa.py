"""BWA, the Bayesian weighted average (Li, Rubinstein & Cohn, WWW 2019).

    score[n, k] = (mean[k] + sum_r precision[r, k] * [r said k]) / (1 + sum_r precision[r, k])

For each class apart, a label is a 0/1 reading of the item's score with the annotator's own
precision. Scores are normal around a common mean with precision 1, and precisions are Gamma.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._aggregate.base import Aggregator
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._em.counts import vote_shares
from crowdfit._em.incidence import by_annotator, label_items, sum_by
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold

# Unanimous votes would otherwise give every annotator an infinite precision.
_MIN_ERROR_RATE = 1e-4


class Weights(NamedTuple):
    precision: Array  # (annotator, class)
    mean: Array  # (class,)


class Residuals(NamedTuple):
    squared_errors: Array  # (annotator, class)
    labels: Array  # (annotator,)
    moments: Array  # (3, class): the sums of the scores to the powers 0, 1 and 2


def item_scores(weights: Weights, block: Block) -> Array:
    """The (item, class) scores: each a weighted average of the votes and the common mean."""
    cells = label_items(block) * block.n_classes + block.label_codes
    votes = weights.precision[block.annotator_codes, block.label_codes]
    totals = sum_by(cells, votes, block.shape)
    scores = (weights.mean + totals) / (1 + by_annotator(block) @ weights.precision)
    return clamp_gold(scores, block.gold_codes)


def _residuals(scores: Array, block: Block) -> Residuals:
    # (score - vote)^2 is score^2, plus 1 - 2 score in the class that got the vote.
    voted = 1 - 2 * scores[label_items(block), block.label_codes]
    errors = by_annotator(block).T @ scores**2
    errors += sum_by(block.cells, voted, errors.shape)
    labels = np.bincount(block.annotator_codes, minlength=block.n_annotators)
    moments = [np.einsum("i,ik->k", block.voted, scores**power) for power in range(3)]
    return Residuals(errors, labels, np.array(moments))


@dataclass(frozen=True)
class BWASteps:
    """Coordinate ascent on the log joint density of scores and log precisions."""

    prior_labels: float
    prior_errors: Array  # (class,)

    def e_step(self, parameters: Weights, block: Block) -> Residuals:
        return _residuals(item_scores(parameters, block), block)

    def m_step(self, statistics: Residuals) -> Weights:
        labels = self.prior_labels + statistics.labels[:, None]
        precision = labels / (self.prior_errors + statistics.squared_errors)
        return Weights(precision, statistics.moments[1] / statistics.moments[0])

    def objective(self, parameters: Weights, statistics: Residuals) -> float:
        precision, mean = parameters
        fit = (self.prior_labels + statistics.labels[:, None]) * np.log(precision)
        fit -= precision * (self.prior_errors + statistics.squared_errors)
        count, total, squares = statistics.moments
        return float(fit.sum() - np.sum(squares - 2 * mean * total + count * mean**2)) / 2


class BWA(Aggregator):
    """A weighted average of the votes, with a weight for each annotator and class.

    ``proba_`` holds the scores scaled to sum to one. They rank the classes, but they are not
    posterior probabilities.

    Parameters
    ----------
    prior_labels : float, default=15
        How many labels the prior on each annotator's precision is worth.
    max_iter : int, default=500
        The most rounds to run.
    tol : float, default=1e-7
        Stop when a round changes the objective by less than this per label. With 0, exactly
        ``max_iter`` rounds are run.

    Attributes
    ----------
    {shared_attributes}
    objectives_ : list of float
        The objective after each round.

    References
    ----------
    Li, Rubinstein and Cohn, "Truth inference at scale: a Bayesian model for adjudicating highly
    redundant crowd annotations", WWW 2019.

    Examples
    --------
    >>> from crowdfit import Annotations
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"], ["a", "a", "a"]])
    >>> BWA().fit(y).labels_.tolist()
    ['a', 'b', 'a']
    """

    _state_fields = ("_precision", "_mean_score")

    def __init__(self, *, prior_labels: float = 15, max_iter: int = 500, tol: float = 1e-7) -> None:
        self.prior_labels = prior_labels
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, y: Annotations) -> Array:
        check_number("prior_labels", self.prior_labels, above=True)
        blocks = LocalBlocks(y)
        start = blocks.total(lambda block: _residuals(vote_shares(block), block))
        # The prior's error rate is set by how much the votes disagree.
        error_rate = 4 * (1 - 1 / len(y.classes)) * start.squared_errors.sum(axis=0) / y.n_labels
        prior_errors = self.prior_labels * np.maximum(error_rate, _MIN_ERROR_RATE)
        weights, counts = self._run_em(BWASteps(self.prior_labels, prior_errors), blocks, [start])
        precision, self._mean_score = weights
        newcomer = np.average(precision, axis=0, weights=counts.labels)
        self._precision = np.vstack([precision, newcomer])
        proba = normalize(blocks.rows(partial(item_scores, weights)))
        self._describe_annotators(counts_under(y, proba))
        return proba

    def _posterior(self, batch: Annotations) -> Array:
        weights = Weights(self._precision, self._mean_score)
        return normalize(LocalBlocks(batch).rows(partial(item_scores, weights)))
