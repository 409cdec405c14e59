"""The E-step of models in which a wrong label says nothing about which class is true.

    log P(class k, labels) = log_prior[k] + sum(log_right if label == k else log_wrong)

Their posterior is a weighted vote, so a round costs labels + items x classes, and needs no table of
(annotator, class, class).
"""

from typing import NamedTuple

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block
from crowdfit._em.counts import (
    Channel,
    Counts,
    class_posterior,
    count_labels,
    expected_counts,
    vote_shares,
    weigh_items,
)
from crowdfit._em.incidence import label_items, label_slots, sum_by
from crowdfit._em.posterior import posterior

# Up to here, the compiled loops over every class beat NumPy's over one weight a label.
_FEW_CLASSES = 10


class VoteWeights(NamedTuple):
    """Log weights of each class, and of each (annotator, given label) when wrong and when right."""

    log_prior: Array
    log_wrong: Array
    log_right: Array

    def channel(self) -> Channel:
        """The same model with a weight for every class, which the compiled loops take."""
        right = np.eye(len(self.log_prior), dtype=bool)
        table = np.where(right, self.log_right[:, :, None], self.log_wrong[:, :, None])
        return Channel(self.log_prior, table)


class RightCounts(NamedTuple):
    """Expected counts of each class, and of right and all labels by (annotator, given label)."""

    states: Array
    right: Array
    given: Array
    log_likelihood: float


def vote_posterior(weights: VoteWeights, block: Block) -> tuple[Array, Array]:
    """The (item, class) posterior and each item's log evidence."""
    cells = block.cells
    log_wrong = weights.log_wrong.ravel()[cells]
    gains = weights.log_right.ravel()[cells] - log_wrong
    if block.weights is not None:
        gains, log_wrong = gains * block.weights, log_wrong * block.weights
    scores = sum_by(label_slots(block), gains, (block.n_classes, block.n_items))
    scores += weights.log_prior[:, None]
    if block.item_log_prior is not None:
        scores += block.item_log_prior.T
    proba, log_evidence = posterior(scores.T, block.gold_codes)
    return proba, log_evidence + sum_by(label_items(block), log_wrong, (block.n_items,))


def vote_proba(weights: VoteWeights, block: Block) -> Array:
    """The (item, class) posterior."""
    if block.compiled and block.n_classes <= _FEW_CLASSES:
        return class_posterior(weights.channel(), block)
    return np.ascontiguousarray(vote_posterior(weights, block)[0])


def count_right(block: Block, proba: Array, log_likelihood: float = 0.0) -> RightCounts:
    """The counts under any (item, class) posterior. A row of zeros leaves its item out."""
    if _is_compiled(block):
        return _right_of(count_labels(block, proba, log_likelihood))
    cells, items = block.cells, label_items(block)
    shape = (block.n_annotators, block.n_classes)
    return RightCounts(
        np.einsum("i,ik->k", block.voted, proba),
        sum_by(cells, proba[items, block.label_codes], shape),
        sum_by(cells, np.einsum("ik->i", proba)[items], shape),
        log_likelihood,
    )


def right_under_vote(block: Block) -> RightCounts:
    """The counts when the vote shares stand for the posterior."""
    return count_right(block, vote_shares(block))


def expected_right(weights: VoteWeights, block: Block) -> RightCounts:
    """The E-step."""
    if _is_compiled(block):
        return _right_of(expected_counts(weights.channel(), block))
    proba, log_evidence = vote_posterior(weights, block)
    if block.item_weights is None:
        log_evidence *= block.voted
    return count_right(block, *weigh_items(block, proba, log_evidence))


def _is_compiled(block: Block) -> bool:
    return block.compiled and block.n_classes <= _FEW_CLASSES and bool(block.voted.all())


def _right_of(counts: Counts) -> RightCounts:
    right, given = np.einsum("rkk->rk", counts.labels), np.einsum("rkl->rl", counts.labels)
    return RightCounts(counts.states, right, given, counts.log_likelihood)


def know_or_guess(competence: Array, guesses: Array) -> Array:
    """Confusion matrices from each annotator's share of known labels and (label,) guesses."""
    n_classes = guesses.shape[1]
    confusion = np.repeat(((1 - competence[:, None]) * guesses)[:, None], n_classes, axis=1)
    confusion[:, range(n_classes), range(n_classes)] += competence[:, None]
    return confusion
