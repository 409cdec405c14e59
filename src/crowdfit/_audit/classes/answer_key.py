"""The answer key against which annotators are judged, and how far it can be trusted.

A model's own probabilities are a poor key. Vote shares give each label credit for itself, and
tempered ones drag everyone towards the middle. So the key is refitted from them, with a confusion
matrix per annotator in which an item does not vouch for its own labels:

    log key[n, k] = log prior[k] + sum over n's labels of weight * log P(label | k, other items)

An annotator's repeats on an item share one label's weight. Of a rule that gives one class or
abstains, what counts is whether it spoke. Where teams were given different items, the prior follows
the item's team.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._aggregate.corrections import without_corrections
from crowdfit._annotators.case_mix import CaseMix
from crowdfit._annotators.confusion import SkillPrior, crowd_confusion, leave_one_out
from crowdfit._annotators.one_sided import Sources
from crowdfit._annotators.overlap import ASSUMED_COMPETENCE
from crowdfit._audit.classes.skill import (
    SKILL_PSEUDO_LABELS,
    crowd_accuracy,
    ratio,
    shrunk_accuracy,
)
from crowdfit._audit.classes.tally import Tally
from crowdfit._checks.sums import label_shares
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.blocks import Block, Blocks, LocalBlocks
from crowdfit._em.counts import multiply_out
from crowdfit._em.driver import run_em
from crowdfit._em.incidence import by_annotator, given_counts, has_repeats, label_items
from crowdfit._em.posterior import softmax
from crowdfit._em.remote import AnyPlace, Consensus, blocks_of, consensus_in
from crowdfit._em.threads import slices
from crowdfit._labels.fitting import clamp_gold

# Draws each row of a matrix towards the crowd's pattern of mistakes at the annotator's accuracy.
_ROW_PSEUDO_LABELS = 8.0
# Where mistakes are rarer than this, a hundred labels without one are no sign of perfection. The
# prior then grows, until it holds this many mistakes.
_RARE_MISTAKES, _PSEUDO_MISTAKES = 0.1, 4.0
# The weights of a bloc of near-copies add up to a little more than 1.
_ONE_SOURCE = 1.25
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
class AnswerKey:
    """The answer key and what it says of each annotator."""

    graded: Blocks  # the labels, with the shares of any repeats as their weights
    proba: Key
    without_gold: Key  # the opinion that an item's labels alone give
    tally: Tally
    distinct: Array  # (annotator,) the items that they labelled
    checked: Array  # (annotator,) labels that another source, gold or features can check
    lost: Array  # (annotator,) the fraction of missing information, as the classes are uncertain

    @property
    def blocks(self) -> LocalBlocks:
        """The labels, for work that needs a row for every item."""
        assert isinstance(self.graded, LocalBlocks)
        return self.graded

    def on(self, y: AnyPlace) -> "AnswerKey":
        """The same key for other items, or for the same ones with other gold."""
        return replace(self, graded=blocks_of(y).transformed(_with_shares))

    @property
    def evidence(self) -> Array:
        """(annotator,) how many labels with a known answer would say as much about their accuracy.

        ``1 - lost`` would be right if everyone else's matrix were known. The divisor allows for
        their being estimates too. It was set by simulation; ``benchmarks.intervals`` checks it.
        """
        return self.checked * (1 - self.lost) / (1 + self.lost / 2)

    def right(self) -> Array:
        """(label,) the chance that each label is the true class."""
        return np.concatenate(
            list(
                self.blocks.map(lambda part: self.proba(part)[label_items(part), part.label_codes])
            )
        )


def key_from_features(y: AnyPlace, proba: Consensus) -> AnswerKey:
    """Take a classifier's consensus as the key, since a refit would lose what the features say."""
    steps, key = _KeySteps(y, None), partial(_given_key, proba)
    return steps.grade(key, steps.blocks.total(partial(steps.e_step, key)))


def key_from_shares(y: AnyPlace, shares: Array) -> AnswerKey:
    """For labels that say nothing: every item without gold has the classes' ``shares``."""

    def proba(block: Block) -> Array:
        return np.broadcast_to(shares, block.shape)

    return replace(key_from_features(y, proba), without_gold=proba)


def key_by_refit(y: AnyPlace, proba: Consensus | None, weights: Array, teams: float) -> AnswerKey:
    """Refit the key from a model's ``proba``, or with None from the vote.

    ``weights`` has one for each annotator: a bloc of near-copies shares about 1. ``teams`` is the
    ``team_evidence``.
    """
    if (taught := without_corrections(y)) is not y:
        return key_by_refit(taught, None, weights, teams).on(y)  # ``proba`` holds the corrections
    steps = _KeySteps(y, weights, teams)
    key = partial(_weighted_vote, weights)
    # A model that reads only which label was given learns nothing from rules.
    if proba is not None and not steps.sources.dominant:
        key = partial(_given_key, proba)
    key = partial(_sharpened, key)
    affordable = max(int(_WORK / (len(y.classes) * (y.n_labels + 10 * len(steps.label)))), 1)
    refit = partial(run_em, steps, steps.blocks, tol=0)
    run = refit(
        [steps.blocks.total(partial(steps.e_step, key))], max_iter=min(_FIRST_ROUNDS, affordable)
    )
    graded = steps.grade(run.parameters, run.statistics)
    lost = np.quantile(graded.lost, 0.9, weights=y.labels_per_annotator(), method="inverted_cdf")
    # Each round of EM leaves about the lost share of the start's bias.
    needed = int(np.log(_BIAS_LEFT) / np.log(np.clip(lost, _BIAS_LEFT, _SLOWEST)))
    if (more := min(needed, affordable) - _FIRST_ROUNDS) <= 0:
        return graded
    run = refit([run.statistics], max_iter=more)
    return steps.grade(run.parameters, run.statistics)


class _Counts(NamedTuple):
    cells: Array  # (cell, true class)
    classes: Array


class _Given(NamedTuple):
    counts: Array  # (annotator, given label)


@dataclass(frozen=True)
class _Refitted:
    """A key from a table of log-likelihoods."""

    table: Array  # (cell that occurs, true class)
    log_prior: Array
    rows: Array  # of the table, for each of a block's ``cells``

    def __call__(self, block: Block) -> Array:
        proba = np.empty(block.shape)
        if multiply_out(block, self.table, self.log_prior, self.rows, proba=proba) is not None:
            return proba
        labels = _incidence(self.rows, len(self.table), block, block.weights)
        return softmax(labels @ self.table + self.log_prior, block.gold_codes)


@dataclass
class _WithoutGold:
    """The key's opinion of items whose gold is hidden. It is refitted only if it is asked."""

    refit: Callable[[], Key]

    @cached_property
    def _key(self) -> Key:
        return self.refit()

    def __call__(self, block: Block) -> Array:
        return self._key(replace(block, gold_codes=None))


class _Checked(NamedTuple):
    distinct: Array
    labels: Array
    variance: Array  # of whether each label is right, summed


class _KeySteps:
    """EM whose parameter is the key, over only the (annotator, label) cells that occur.

    Without ``weights`` the key comes from features, which can check every label.
    """

    def __init__(self, y: AnyPlace, weights: Array | None, teams: float = 0.0) -> None:
        self.blocks, self._weights = blocks_of(y).transformed(_with_shares), weights
        (given,) = self.blocks.total(lambda block: _Given(given_counts(block)))
        self.annotator, self.label = np.nonzero(given)
        self._numbers = np.cumsum(given > 0, dtype=np.int32) - 1
        self.sources = Sources.find(given.astype(float))
        self._teams = teams

    def e_step(self, parameters: Key, block: Block) -> _Counts:
        if isinstance(parameters, _Refitted):
            counts = np.zeros((len(self.label) + 1, block.n_classes))
            key = parameters
            if multiply_out(block, key.table, key.log_prior, key.rows, counts=counts) is not None:
                return _Counts(counts[:-1], counts[-1])
        answers = parameters(block)
        labels = _incidence(self._numbers, len(self.label), block)
        return _Counts(labels.T @ answers, block.voted @ answers)

    def m_step(self, statistics: _Counts) -> Key:
        tally, log_prior = self._tally(statistics), np.log(normalize(statistics.classes + 1))
        table = _log_likelihoods(tally)
        if self._teams:
            mix = CaseMix().mix_per_label(tally.met, statistics.classes.sum(), self._teams)
            table += mix[self.annotator]
        if len(self.sources.annotators):
            cells = np.searchsorted(self.annotator, self.sources.annotators)
            spoke = (tally.correct[cells], tally.sizes[cells], statistics.classes + 1)
            right, wrong, silence = self.sources.log_weights(
                *spoke, ASSUMED_COMPETENCE, SKILL_PSEUDO_LABELS
            )
            table[cells] = wrong[:, None]
            table[cells, self.label[cells]] = right
            log_prior += silence
        if self._weights is not None:
            table *= self._weights[self.annotator, None]
        return _Refitted(table, log_prior, self._numbers)

    def objective(self, parameters: Key, statistics: _Counts) -> float:
        """The expected number of right labels: leaving labels out gives no bound to climb."""
        return float(self._tally(statistics).correct.sum())

    def grade(self, key: Key, statistics: _Counts) -> AnswerKey:
        tally = self._tally(statistics)
        distinct, labels, variance = self.blocks.total(partial(_count_checked, key, self._weights))
        accuracy = shrunk_accuracy(tally)
        lost = np.minimum(ratio(variance, labels * accuracy * (1 - accuracy)), 1)
        without_gold = _WithoutGold(partial(self.m_step, statistics))
        return AnswerKey(self.blocks, key, without_gold, tally, distinct, labels, lost)

    def _tally(self, statistics: _Counts) -> Tally:
        return Tally(self.blocks.n_annotators, self.annotator, self.label, statistics.cells)


def _incidence(
    rows: Array, n_rows: int, block: Block, shares: Array | None = None
) -> sparse.csr_array:
    cells = rows.take(block.cells)
    entries = (np.ones(len(cells)) if shares is None else shares, cells, block.indptr.astype("i4"))
    return sparse.csr_array(entries, shape=(block.n_items, n_rows))


def _with_shares(block: Block) -> Block:
    return replace(block, weights=label_shares(block)) if has_repeats(block) else block


def _weighted_vote(weights: Array, block: Block) -> Array:
    entries = (
        weights[block.annotator_codes] * label_shares(block),
        block.label_codes,
        block.indptr,
    )
    return clamp_gold(normalize(sparse.csr_array(entries, block.shape).toarray()), block.gold_codes)


def _sharpened(key: Key, block: Block) -> Array:
    """A little doubt on every item outweighs a rare class, and EM is slow to take it back."""
    return normalize(np.square(np.square(np.square(key(block)))))


def _given_key(proba: Consensus, block: Block) -> Array:
    return clamp_gold(consensus_in(proba, block).astype(float), block.gold_codes)


def _log_likelihoods(tally: Tally) -> Array:
    """(cell, true class): the log-chance of the cell's label, learned without the label at hand.

    What is left out is the cell's average label. That is exact for a cell of one, where it matters
    most, and keeps a round as cheap as one of plain EM.
    """
    who, table = tally.annotator, np.empty(tally.counts.shape)
    right = tally.by_annotator(tally.correct)[who] - tally.correct / tally.sizes
    others = tally.by_annotator(tally.sizes)[who] - 1
    crowd, typical = crowd_confusion(tally.crowd[None]), crowd_accuracy(tally)
    more = _PSEUDO_MISTAKES * max(1 / (1 - typical) - 1 / _RARE_MISTAKES, 0)
    prior = SkillPrior.from_accuracy(crowd, typical, right, others, SKILL_PSEUDO_LABELS + more)
    strength = _ROW_PSEUDO_LABELS + 2 * more
    # In slices, since with many classes each of these tables is large.
    for at in slices(len(table), tally.n_classes):
        expected = prior._replace(odds=prior.odds[at]).column(tally.label[at])
        counts = tally.counts[at]
        own = counts / tally.sizes[at, None]
        table[at] = np.log(leave_one_out(counts, tally.met[who[at]], own, expected, strength))
    return table


def _count_checked(key: Key, weights: Array | None, block: Block) -> _Checked:
    """Count the labels that gold, features or an independent annotator can check."""
    present, checked = by_annotator(block, block.weights), np.ones(block.n_items, dtype=bool)
    if weights is not None:
        checked = present @ weights > _ONE_SOURCE
    if block.gold_codes is not None:
        checked |= block.gold_codes >= 0
    right = key(block).take(label_items(block) * block.n_classes + block.label_codes)
    variance = by_annotator(block, present.data * right * (1 - right))
    return _Checked(np.ones(block.n_items) @ present, checked @ present, checked @ variance)
