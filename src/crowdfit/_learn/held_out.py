"""Estimates a classifier's accuracy on new items from crowd labels alone.

    P(labels of item n) = sum_k table[predicted[n], k] * exp(evidence[n, k])

``predicted[n]`` was made without item ``n``, and ``evidence`` is what its labels say of its class.
EM fits ``table``, the chance of each true class given the prediction, and the accuracy is the
expected share of items on its diagonal. The classifier's confidence plays no part, so it cannot
vouch for itself. Unlike agreement with the vote, this does not count annotators' slips against it.
"""

from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import entr
from scipy.stats import binom

from crowdfit._checks.chance import chance_level
from crowdfit._checks.sums import sum_pairs
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._core.notices import warn
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.posterior import softmax
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.stacking import log_likelihood, stack

_ROUNDS = 40
_MAX_CELLS = 2_000_000
# Features must raise the log-likelihood by more nats than the choice of a classifier gains by luck,
# and by this share of the classes' entropy. With very few items, not even perfect ones could.
_LUCKY_GAIN, _LEAST_SHARE, _FEWEST_ITEMS = 5.0, 0.005, 20
# The chance that random labels are taken to follow gold or a classifier.
_RARE = 1e-3
# Annotators on the wrong side of a mirror image match gold less than chance, so a lax test will do.
_RIGHT_SIDE = 0.05
_ADD_NOTHING = (
    "The features add nothing: on held-out items the classifier predicts the labels no better than "
    "the class shares do. Do not rely on its predictions. Check that the features belong to these "
    "items, or find more telling ones."
)


def not_estimated(why: str) -> dict[str, Any]:
    """The record of a classifier that has no held-out predictions."""
    return {"accuracy": None, "constant_guess": None, "method": f"not estimated: {why}"}


def assess(y: Annotations, logits: Array, evidence: Array) -> dict[str, Any]:
    """The record of held-out (item, class) logits. Warns if the features add nothing."""
    if says_nothing(y, logits):
        warn(_ADD_NOTHING)
        # A model of such annotators has fitted noise, so their labels are taken as they are.
        matches = np.mean(logits.argmax(axis=1)[y.item_codes] == y.label_codes)
        commonest = np.bincount(y.label_codes).max() / y.n_labels
        method = "held-out predictions were matched with the labels, which seem to be random"
        return {"accuracy": float(matches), "constant_guess": float(commonest), "method": method}
    step = 1 + logits.size // _MAX_CELLS
    logits, evidence = logits[::step], evidence[::step]
    shares, predicted = _class_shares(evidence), logits.argmax(axis=1)
    table = _true_classes(predicted, evidence, shares)
    right = normalize(table[predicted] * softmax(evidence))[np.arange(len(logits)), predicted]
    accuracy, constant = float(right.mean()), float(shares.max())
    if len(logits) >= _FEWEST_ITEMS and not _features_help(logits, evidence):
        warn(_ADD_NOTHING)
    method = (
        f"{len(logits):,} items were each predicted by a classifier that had not seen them, and "
        "checked against their own labels, allowing for the annotators' estimated errors"
    )
    return {"accuracy": accuracy, "constant_guess": constant, "method": method}


def says_nothing(y: Annotations, logits: Array) -> bool:
    """Whether the labels agree no more than by chance with one another, gold or the features.

    EM finds patterns in any labels, so this looks at the votes themselves.
    """
    blocks = LocalBlocks(y)
    pairs = blocks.total(partial(sum_pairs, np.arange(len(y.classes), dtype=float)))
    if chance_level(blocks, pairs) != "at":
        return False
    if y.gold_codes is not None and _someone_agrees(y, y.gold_codes):
        return False
    return not _someone_agrees(y, logits.argmax(axis=1))


def shows_good_annotators(y: Annotations, logits: Array) -> bool:
    """Whether held-out logits single out good annotators, however seldom the whole crowd agrees.

    Two must clearly follow the classifier, since one would even if the others' item ids were
    shuffled. They must outnumber those who clearly oppose it, unless gold takes their side.
    """
    matches = _Matches.against(y, logits.argmax(axis=1))
    follow, oppose = (luck * len(luck) < _RARE for luck in (matches.so_many(), matches.so_few()))
    if follow.sum() < 2:
        return False
    if follow.sum() > oppose.sum():
        return True
    if y.gold_codes is None:
        return False
    return bool(_Matches.against(y, y.gold_codes).pooled(follow).so_many() < _RIGHT_SIDE)


class _Matches(NamedTuple):
    """By annotator: labels on items of known class, those that match it, and what chance gives."""

    tries: Array
    hits: Array
    expected: Array

    @classmethod
    def against(cls, y: Annotations, classes: Array) -> Self:
        """``classes`` has each item's class, or -1."""
        n_classes, of_label = len(y.classes), classes[y.item_codes]
        known = of_label >= 0
        who, said, of_label = y.annotator_codes[known], y.label_codes[known], of_label[known]
        used, met = np.zeros((2, len(y.annotators), n_classes))
        np.add.at(used, (who, said), 1)
        np.add.at(met, (who, of_label), 1)
        tries, hits = used.sum(axis=1), np.bincount(who, said == of_label, len(used))
        return cls(tries, hits, np.sum(used * met, axis=1) / np.maximum(tries, 1))

    def pooled(self, who: Array | slice) -> "_Matches":
        return _Matches(*(counts[who].sum() for counts in self))

    def so_many(self) -> Array:
        """The chance that random labels match at least this often."""
        return binom.sf(self.hits - 1, self.tries, self.expected / np.maximum(self.tries, 1))

    def so_few(self) -> Array:
        """The chance that random labels match at most this often."""
        return binom.cdf(self.hits, self.tries, self.expected / np.maximum(self.tries, 1))


def _someone_agrees(y: Annotations, classes: Array) -> bool:
    """Whether an annotator, or the whole crowd, clearly follows the items' ``classes`` (or -1)."""
    matches = _Matches.against(y, classes)
    best, crowd = matches.so_many().min(), matches.pooled(slice(None)).so_many()
    return bool(best * len(y.annotators) < _RARE or crowd < _RARE)


def _features_help(logits: Array, evidence: Array) -> bool:
    shares = _class_shares(evidence)
    scaled = stack([logits], shares, evidence).logits([logits])
    blind = np.broadcast_to(safe_log(shares), logits.shape)
    gain = log_likelihood(scaled, evidence) - log_likelihood(blind, evidence)
    return bool(gain > max(_LUCKY_GAIN, _LEAST_SHARE * len(logits) * entr(shares).sum()))


def _class_shares(evidence: Array) -> Array:
    n_items, n_classes = evidence.shape
    return _true_classes(np.zeros(n_items, int), evidence, np.full(n_classes, 1 / n_classes))[0]


def _true_classes(groups: Array, evidence: Array, prior: Array) -> Array:
    """The (group, true class) shares, with one item of ``prior`` added to each group."""
    members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    likelihood, table = softmax(evidence), np.tile(prior, (members.shape[0], 1))
    for _ in range(_ROUNDS):
        table = normalize(members @ normalize(table[groups] * likelihood) + prior)
    return table
