"""The figures behind each annotator's row and verdict, all from a tally."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdfit._annotators.confusion import shrink
from crowdfit._audit.classes.tally import Tally
from crowdfit._core.arrays import Array, normalize

# An annotator is taken to have given this many more labels, as accurate as the crowd's.
SKILL_PSEUDO_LABELS = 2.0
_Z_95 = 1.96
_TINY = 1e-9


def wilson(share: Array, n: Array, z: float = _Z_95) -> tuple[Array, Array]:
    """Wilson's score interval for a share of ``n`` trials; 0 to 1 without any."""
    centre = n * share + z**2 / 2
    reach = z * np.sqrt(np.maximum(n * share * (1 - share), 0) + z**2 / 4)
    low, high = np.clip([centre - reach, centre + reach] / (n + z**2), 0, 1)
    return low, high


def ratio(part: Array, whole: Array) -> Array:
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
    accuracy: Array
    low: Array
    high: Array
    # The accuracy of the same labels, shuffled among the same items.
    chance: Array
    # 0 at chance and 1 when perfect; for two classes, sensitivity + specificity - 1.
    informedness: Array
    # Its standard error, if labels had nothing to do with the true class.
    informedness_error: Array
    # The accuracy of the annotator behind the median label.
    typical: float

    @classmethod
    def from_tally(cls, tally: Tally, evidence: Array) -> Self:
        labels = tally.by_annotator(tally.sizes)
        share = ratio(tally.by_annotator(tally.correct), labels)
        low, high = wilson(share, evidence)
        accuracy = np.clip(shrunk_accuracy(tally), low, high)
        given, true = normalize(tally.by_label(tally.sizes)), normalize(tally.met)
        chance = np.sum(given * true, axis=1)
        # The null variance is from Fleiss, Cohen & Everitt, Psychological Bulletin 72(5), 1969.
        variance = chance + chance**2 - np.sum(given * true * (given + true), axis=1)
        room = 1 - np.sum(true**2, axis=1)
        error = ratio(np.sqrt(ratio(np.maximum(variance, _TINY), evidence)), room)
        typical = float(np.quantile(accuracy, 0.5, weights=labels, method="inverted_cdf"))
        informedness, labels = ratio(share - chance, room), labels.round().astype(np.int64)
        return cls(labels, evidence, accuracy, low, high, chance, informedness, error, typical)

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
