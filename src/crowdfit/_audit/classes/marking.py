"""Marks every label: how likely it is to be right, and how much that mark can be trusted.

A model's own probabilities are a poor answer key. Vote shares give each label credit for itself,
and softened ones drag everyone towards the middle. So the key is refitted from them, with a
confusion matrix per annotator in which an item does not vouch for its own labels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._annotators.confusion import crowd_confusion
from crowdfit._audit.classes.skill import (
    SKILL_PSEUDO_LABELS,
    crowd_accuracy,
    ratio,
    shrunk_accuracy,
)
from crowdfit._audit.classes.tally import Tally
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._em.incidence import label_items
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold

# Draws each row of a matrix towards the crowd's pattern of mistakes at the annotator's accuracy.
_ROW_PSEUDO_LABELS = 8.0
# A bloc of near-copies adds up to a little more than 1.
_ONE_VOICE = 1.25
# The refit runs only as long as it takes to undo the bias of its start. Where annotators err
# together, more rounds would drift towards whatever the largest group has in common.
_FIRST_ROUNDS = 4
_BIAS_LEFT = 0.01
_SLOWEST = 0.9
# Large data gets fewer rounds: at most this many (label, class) products in all.
_WORK = 2e8

# Gives a block's (item, class) answer key. The whole key is never held, to spare memory.
Key = Callable[[Block], Array]


@dataclass(frozen=True)
class Marks:
    """The answer key and what it says of each annotator."""

    blocks: LocalBlocks
    key: Key
    tally: Tally
    checked: Array  # (annotator,) labels that another voice, gold or features can check
    lost: Array  # (annotator,) the share of their information that doubt about the class takes

    @property
    def evidence(self) -> Array:
        """(annotator,) how many labels with a known answer would say as much about their accuracy.

        ``1 - lost`` would be right if everyone else's matrix were known. The divisor allows for
        their being estimates too. It was set by simulation; ``benchmarks.intervals`` checks it.
        """
        return self.checked * (1 - self.lost) / (1 + self.lost / 2)

    def right(self) -> Array:
        """(label,) the chance that each label is the true class."""
        return self.blocks.rows(
            lambda block: self.key(block)[label_items(block), block.label_codes]
        )


def mark_against(y: Annotations, proba: Array) -> Marks:
    """Take a classifier's consensus as the key, since a refit would lose what the features say."""
    return _mark(_Cells(y), partial(_given_key, proba), None)


def mark_by_refit(y: Annotations, proba: Array | None, voice: Array) -> Marks:
    """Refit the key from a model's ``proba``, or with None from the vote.

    ``voice`` is each annotator's weight: the members of a bloc of near-copies share one.
    """
    cells = _Cells(y)
    key: Key = partial(_weighted_vote, voice) if proba is None else partial(_given_key, proba)
    affordable = max(int(_WORK / (len(y.classes) * (y.n_labels + 10 * len(cells.label)))), 1)
    marks = _mark(cells, _refit(cells, key, voice, min(_FIRST_ROUNDS, affordable)), voice)
    lost = np.quantile(marks.lost, 0.9, weights=y.labels_per_annotator(), method="inverted_cdf")
    # Each round of EM leaves about the lost share of the start's bias.
    needed = int(np.log(_BIAS_LEFT) / np.log(np.clip(lost, _BIAS_LEFT, _SLOWEST)))
    if (more := min(needed, affordable) - _FIRST_ROUNDS) > 0:
        marks = _mark(cells, _refit(cells, marks.key, voice, more), voice)
    return marks


class _Counts(NamedTuple):
    cells: Array
    classes: Array


class _Checked(NamedTuple):
    labels: Array
    doubt: Array


class _Cells:
    """The (annotator, label) pairs that occur, and which of them each label falls in."""

    def __init__(self, y: Annotations) -> None:
        self.blocks = LocalBlocks(y)
        used = np.zeros((len(y.annotators), len(y.classes)), dtype=bool)
        for block in self.blocks.blocks:
            used[block.annotator_codes, block.label_codes] = True
        self.annotator, self.label = np.nonzero(used)
        self._numbers = np.cumsum(used, dtype=np.int32) - 1

    def incidence(self, block: Block) -> sparse.csr_array:
        cells = self._numbers.take(block.annotator_codes * block.n_classes + block.label_codes)
        entries = (np.ones(len(cells)), cells, block.indptr.astype(np.int32))
        return sparse.csr_array(entries, shape=(block.n_items, len(self.label)))

    def count(self, key: Key) -> tuple[Tally, Array]:
        """The tally under ``key``, and the expected number of voted items in each class."""

        def count_block(block: Block) -> _Counts:
            answers = key(block)
            return _Counts(self.incidence(block).T @ answers, block.voted @ answers)

        counts = self.blocks.total(count_block)
        tally = Tally(self.blocks.n_annotators, self.annotator, self.label, counts.cells)
        return tally, counts.classes


def _refit(cells: _Cells, key: Key, voice: Array, rounds: int) -> Key:
    for _ in range(rounds):
        tally, class_counts = cells.count(key)
        table = _log_likelihoods(tally)
        table *= voice[cells.annotator, None]
        key = partial(_fitted_key, cells, table, np.log(normalize(class_counts + 1)))
    return key


def _weighted_vote(voice: Array, block: Block) -> Array:
    entries = (voice[block.annotator_codes], block.label_codes, block.indptr)
    votes = sparse.csr_array(entries, shape=(block.n_items, block.n_classes)).toarray()
    return clamp_gold(normalize(votes), block.gold_codes)


def _given_key(proba: Array, block: Block) -> Array:
    return clamp_gold(block.rows_of(proba).astype(float), block.gold_codes)


def _fitted_key(cells: _Cells, table: Array, log_prior: Array, block: Block) -> Array:
    scores = cells.incidence(block) @ table
    scores += log_prior
    # NumPy reduces a short last axis slowly, hence argmax and a product for max and sum.
    scores -= np.take_along_axis(scores, scores.argmax(axis=1)[:, None], axis=1)
    np.exp(scores, out=scores)
    scores /= (scores @ np.ones(block.n_classes))[:, None]
    return clamp_gold(scores, block.gold_codes)


def _log_likelihoods(tally: Tally) -> Array:
    """(cell, true class): the log-chance of the cell's label, learned without the label at hand.

    What is left out is the cell's average label. That is exact for a cell of one, where it matters
    most, and keeps a round as cheap as one of plain EM.
    """
    typical, crowd = crowd_accuracy(tally), crowd_confusion(tally.crowd[None])
    own = tally.counts / tally.sizes[:, None]
    diagonal = (np.arange(len(own)), tally.label)
    right = tally.by_annotator(tally.correct)[tally.annotator] - own[diagonal]
    wrong = tally.by_annotator(tally.sizes)[tally.annotator] - 1 - right
    odds = (right / typical + SKILL_PSEUDO_LABELS) / (wrong / (1 - typical) + SKILL_PSEUDO_LABELS)
    # The crowd's matrix, with the odds of a right label scaled to the annotator's.
    expected = (_ROW_PSEUDO_LABELS * crowd.T)[tally.label]
    expected[diagonal] *= odds
    expected /= 1 + np.outer(odds - 1, np.diag(crowd))
    expected += tally.counts - own
    expected /= (tally.met + _ROW_PSEUDO_LABELS)[tally.annotator] - own
    return np.log(expected, out=expected)


def _mark(cells: _Cells, key: Key, voice: Array | None) -> Marks:
    tally, _ = cells.count(key)
    labels, doubt = cells.blocks.total(partial(_count_checked, key, voice))
    accuracy = shrunk_accuracy(tally)
    lost = np.minimum(ratio(doubt, labels * accuracy * (1 - accuracy)), 1)
    return Marks(cells.blocks, key, tally, labels, lost)


def _count_checked(key: Key, voice: Array | None, block: Block) -> _Checked:
    """Count labels that gold or another voice can check; without ``voice``, features check all."""
    items, annotators = label_items(block), block.annotator_codes
    checked = np.ones(block.n_items, dtype=bool)
    if voice is not None:
        distinct = np.diff(items * len(voice) + annotators, prepend=-1) != 0
        checked = np.bincount(items, voice[annotators] * distinct, block.n_items) > _ONE_VOICE
    if block.gold_codes is not None:
        checked |= block.gold_codes >= 0
    right, weights = key(block)[items, block.label_codes], checked[items]
    return _Checked(
        np.bincount(annotators, weights, block.n_annotators),
        np.bincount(annotators, weights * right * (1 - right), block.n_annotators),
    )
