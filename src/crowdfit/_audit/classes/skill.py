"""The figures behind each annotator's row and verdict, all from a tally."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crowdfit._annotators.confusion import shrink
from crowdfit._annotators.one_sided import Sources
from crowdfit._audit.classes.tally import Tally
from crowdfit._core.arrays import Array, normalize
from crowdfit._metrics.intervals import wilson

# An annotator is taken to have given this many more labels, as accurate as the crowd's.
SKILL_PSEUDO_LABELS = 2.0
_TINY = 1e-9
# Where annotators' errors are strongly correlated, the key may be wrong on this share of the items
# without its showing. ``benchmarks.intervals`` checks it.
_SHARED_ERRORS = 0.25
# An annotator may do this much better or worse on those items than their accuracy suggests.
_SHARED_SPREAD = 1 / 3
# A row of a confusion matrix with fewer labels than this is made up with the crowd's.
_FULL_ROW = 10


def ratio(part: Array | float, whole: Array) -> Array:
    """``part / whole``, and zero where both are zero."""
    return part / np.maximum(whole, _TINY)


def crowd_accuracy(tally: Tally) -> float:
    """The share of all labels that are right, kept clear of 0 and 1."""
    return float((tally.correct.sum() + 1) / (tally.sizes.sum() + 2))


def shrunk_accuracy(tally: Tally) -> Array:
    """Each annotator's share of right labels, drawn a little towards the crowd's."""
    right, labels = tally.by_annotator(tally.correct), tally.by_annotator(tally.sizes)
    return shrink(right, labels, crowd_accuracy(tally), SKILL_PSEUDO_LABELS)


@dataclass(frozen=True)
class Skill:
    """Arrays with one value per annotator."""

    labels: Array
    evidence: Array
    share: Array  # of their labels that are right
    accuracy: Array  # that share, drawn a little towards the crowd's
    # The interval if annotators err independently, and how far shared errors may move the truth.
    low: Array
    high: Array
    shared_below: Array
    shared_above: Array
    # The accuracy of the same labels, shuffled among the same items.
    chance: Array
    # 0 at chance and 1 when perfect; for two classes, sensitivity + specificity - 1.
    informedness: Array
    # Its standard error, if labels had nothing to do with the true class.
    informedness_error: Array
    # How many of their items are not of the class that they met most.
    variety: Array
    # Whether they give one class or abstain. Their labels are then shuffled among all items.
    one_sided: Array
    # The accuracy of the annotator behind the median label.
    typical: float
    # Whether the crowd's agreement is too perfect to count as evidence.
    never_differ: bool = False

    @classmethod
    def from_tally(cls, tally: Tally, evidence: Array, share: Array | None = None) -> Self:
        """``share`` takes the place of the tally's own share of right labels."""
        labels = tally.by_annotator(tally.sizes)
        if share is None:
            share = ratio(tally.by_annotator(tally.correct), labels)
        low, high = wilson(share, evidence)
        # Less than half a mistake may well be none.
        high[labels * (1 - share) < 0.5] = 1
        crowd = (share @ labels + 1) / (labels.sum() + 2)
        accuracy = np.clip(shrink(share * labels, labels, crowd, SKILL_PSEUDO_LABELS), low, high)
        given, true = tally.by_label(tally.sizes), normalize(tally.met)
        one_sided = np.isin(np.arange(len(labels)), Sources.find(given).annotators)
        given, true[one_sided] = normalize(given), normalize(tally.met.sum(axis=0))
        chance, room = np.sum(given * true, axis=1), 1 - np.sum(true**2, axis=1)
        # The null variance is from Fleiss, Cohen & Everitt, Psychological Bulletin 72(5), 1969.
        variance = chance + chance**2 - np.sum(given * true * (given + true), axis=1)
        variance = np.where(one_sided, chance * (1 - chance), np.maximum(variance, _TINY))
        room = np.where(one_sided, 1 - chance, room)
        return cls(
            labels=labels.round().astype(np.int64),
            evidence=evidence,
            share=share,
            accuracy=accuracy,
            low=low,
            high=high,
            shared_below=np.zeros(len(labels)),
            shared_above=np.zeros(len(labels)),
            chance=chance,
            informedness=ratio(share - chance, room),
            informedness_error=ratio(np.sqrt(ratio(variance, evidence)), room),
            variety=labels * (1 - true.max(axis=1)),
            one_sided=one_sided,
            typical=float(np.quantile(accuracy, 0.5, weights=labels, method="inverted_cdf")),
        )

    @cached_property
    def interval(self) -> tuple[Array, Array]:
        """The 95% interval of the accuracy, allowing for errors that annotators share."""
        below = np.hypot(self.accuracy - self.low, self.shared_below)
        above = np.hypot(self.high - self.accuracy, self.shared_above)
        return np.maximum(self.accuracy - below, 0), np.minimum(self.accuracy + above, 1)

    @cached_property
    def informedness_high(self) -> Array:
        """Its one-sided 95% bound. Few items of the rarer classes say little, whatever the rest."""
        least_error = np.sqrt(ratio(0.5, self.variety * ratio(self.evidence, self.labels)))
        return self.informedness + 1.645 * np.maximum(self.informedness_error, least_error)

    def with_shared_errors(self, strength: Array | float, n_classes: int) -> Self:
        """Allow for items on which most annotators, and so the key, are wrong together.

        There a label that seems right is wrong, and one that seems wrong may be right.
        ``strength`` runs from 0, for independent annotators, to 1.
        """
        items = _SHARED_ERRORS * strength * np.ones(len(self.labels))
        fall = np.maximum(self.accuracy - (1 - self.accuracy) / (n_classes - 1), 0)
        below = items * (_SHARED_SPREAD + (1 - _SHARED_SPREAD) * fall)
        return replace(self, shared_below=below, shared_above=items * _SHARED_SPREAD)

    def between_two(self, agreement: float, n_items: int) -> Self:
        """Widen two annotators' intervals, since either could be at fault where they differ."""
        least, _ = wilson(np.array(agreement), np.array(n_items))
        return replace(self, low=np.minimum(self.low, least), high=np.ones_like(self.high))


def spammer_scores(tally: Tally) -> Array:
    """Raykar & Yu's score (JMLR 13, 2012) over the classes met; NaN with fewer than two."""
    met = tally.met >= 0.5
    rates = tally.counts * ratio(met, tally.met)[tally.annotator]
    n_met = met.sum(axis=1)
    squares = np.einsum("ck,ck->c", rates, rates)
    distances = tally.by_annotator(n_met[tally.annotator] * squares - rates.sum(axis=1) ** 2)
    return np.clip(distances / np.where(n_met > 1, n_met * (n_met - 1), np.nan), 0, 1)


def commonest_confusions(tally: Tally) -> tuple[Array, Array, Array]:
    """Each annotator's true class, given label and expected count of their commonest mistake."""
    cells = np.arange(len(tally.label))
    mistakes = tally.counts.copy()
    mistakes[cells, tally.label] = 0
    true = mistakes.argmax(axis=1)
    counts = mistakes[cells, true]
    best = tally.best_cells(counts)
    return true[best], tally.label[best], counts[best] * tally.met.any(axis=1)


def confusion_shares(tally: Tally, true: Array, given: Array, counts: Array) -> Array:
    """The share of a class's items that get a label. One miss in one item is not a rate of 100%."""
    met = tally.met[np.arange(len(true)), true]
    return shrink(counts, met, normalize(tally.crowd)[true, given], np.maximum(_FULL_ROW - met, 0))
