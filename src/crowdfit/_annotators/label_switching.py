"""Label switching: labels alone cannot tell a consensus from one with its classes renamed.

Renaming the classes and every confusion matrix with them leaves the likelihood unchanged. That
matters only when some annotators stand on the other side: they would be the accurate ones. Gold
settles it, by the renaming that maximises

    sum over gold items of log P(order[gold class] | item), less a price for each class that moves.
"""

import numpy as np
from scipy.special import gammaln

from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import option, show_some
from crowdfit._core.notices import warn
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import busiest_annotators

_GOLD_DOUBT = 0.2
# The log-likelihood ratio of the gold that settles the matter: about two clear items.
_DECISIVE = 4.0
_MAX_JUDGED = 500
# A fit may trail the best by this many nats for each gold item, and still be consistent with gold.
_SLACK_PER_ITEM = 0.1
# Predictions that correlate below this are mirror images of one another.
_MIRRORED = -0.3


def gold_log_proba(posterior: Array) -> Array:
    """The log-probability of each class as an item's gold, allowing for a wrong consensus."""
    return np.log((1 - _GOLD_DOUBT) * posterior + _GOLD_DOUBT / posterior.shape[1])


def gold_agreement(gold_codes: Array | None, posterior: Array) -> Array:
    """The log-likelihood of each gold class's items, were it each class of the consensus."""
    agreement = np.zeros((posterior.shape[1],) * 2)
    if gold_codes is not None:
        known = gold_codes >= 0
        np.add.at(agreement, gold_codes[known], gold_log_proba(posterior[known]))
    return agreement


def best_renaming(agreement: Array) -> Array | None:
    """The order of the classes that explains the gold decisively better, if there is one."""
    from scipy.optimize import linear_sum_assignment

    _, order = linear_sum_assignment(agreement + np.eye(len(agreement)) * _DECISIVE / 2, True)
    return order if _total(agreement, order) > np.trace(agreement) else None


def consistent_with_gold(agreements: Array, n_gold: int) -> Array:
    """Of several fits, each with its ``gold_agreement``, mark those about as good as the best."""
    scores = np.trace(agreements, axis1=1, axis2=2)
    return scores >= scores.max() - max(_DECISIVE, _SLACK_PER_ITEM * n_gold)


def renaming_by_gold(y: Annotations, posterior: Array) -> Array | None:
    """The order in which gold says that the posterior's columns belong, if not the present one.

    Gold often holds just the items that the crowd got wrong. So it may rename classes only if
    some annotator is on its side.
    """
    if (order := best_renaming(gold_agreement(y.gold_codes, posterior))) is None:
        return None
    backed = any(_lead(counts, order) > 2 for counts in _judged(y, posterior).values())
    return order if backed else None


def warn_if_ambiguous(y: Annotations, posterior: Array, accuracy: Array) -> bool:
    """Warn, and return True, if a group of annotators opposes the consensus and gold is silent.

    ``posterior`` must not have the gold clamped. ``accuracy`` is, for each label, that of its
    annotator in that part of feature space.
    """
    from scipy.optimize import linear_sum_assignment

    n_classes, judged = len(y.classes), _judged(y, posterior)
    # The best of all the renamings looks good by luck, the more so in a large search.
    threshold = np.sqrt(2 * (gammaln(n_classes + 1) + np.log(max(len(judged), 10))))
    agreement = gold_agreement(y.gold_codes, posterior)
    opposed: list[int] = []
    n_informative = 0
    for annotator, counts in judged.items():
        _, order = linear_sum_assignment(_excess(counts), maximize=True)
        unrefuted = np.trace(agreement) - _total(agreement, order) < _DECISIVE
        if unrefuted and _lead(counts, order) > threshold:
            opposed.append(annotator)
        n_informative += _total(_excess(counts), order) > threshold * np.sqrt(counts.sum()) / 2
    # One or two who are good in a region of their own are specialists rather than adversaries.
    good = np.bincount(y.annotator_codes, accuracy > (1 + 1 / n_classes) / 2, len(y.annotators))
    n_steady = np.sum(good[opposed] < 0.05 * y.labels_per_annotator()[opposed])
    ambiguous = bool(n_steady > n_informative / 3 or len(opposed) >= max(3, n_informative / 10))
    if ambiguous:
        warn(
            f"The fit is ambiguous: it may be the mirror image of the truth. {len(opposed)} of the "
            f"annotators ({show_some(y.annotators[opposed])}) consistently contradict the "
            "consensus, and labels alone cannot show which side is right. Give gold for about "
            f"ten items drawn at random ({option('gold')}) to settle it."
        )
    return ambiguous


def mirror_the_first(proba: Array) -> Array:
    """Of several fits' (fit, class, item) predictions, mark those that mirror the first."""
    varying = (proba - proba.mean(axis=2, keepdims=True)).reshape(len(proba), -1)
    lengths = np.linalg.norm(varying, axis=1)
    return varying @ varying[0] < _MIRRORED * lengths * lengths[0]


def vote_support(predicted: Array, y: Annotations) -> float:
    """How many more votes the predictions win than chance would, less each annotator's noise."""
    excess, error = _excess_agreement(predicted, y)
    return float(np.sum(excess - np.clip(excess, -2 * error, 2 * error)))


def is_contested(predicted: Array, y: Annotations) -> bool:
    """Whether those who oppose the predictions carry half the weight of those who support them.

    An annotator weighs the square of their standard score against chance, if that is above 3.
    """
    scores = np.divide(*_excess_agreement(predicted, y))
    return bool(np.sum(scores[scores < -3] ** 2) > np.sum(scores[scores > 3] ** 2) / 2)


def _excess_agreement(predicted: Array, y: Annotations) -> tuple[Array, Array]:
    """Each annotator's matches with the predictions beyond chance, and their standard error."""
    chance = 1 / len(y.classes)
    matches = predicted[y.item_codes] == y.label_codes
    excess = np.bincount(y.annotator_codes, matches - chance, minlength=len(y.annotators))
    return excess, np.sqrt(chance * (1 - chance) * np.maximum(y.labels_per_annotator(), 1))


def _judged(y: Annotations, posterior: Array) -> dict[int, Array]:
    """The busiest annotators' (given label, consensus class) counts."""
    counts = counts_under(y, posterior).labels
    return {int(code): counts[code].T for code in busiest_annotators(y, _MAX_JUDGED)}


def _excess(counts: Array) -> Array:
    """Counts beyond those of someone who gives the same labels without looking at the items."""
    return counts - np.outer(counts.sum(axis=1), normalize(counts.sum(axis=0)))


def _lead(counts: Array, order: Array) -> float:
    """In standard errors, how much better the annotator agrees with the renamed consensus."""
    moved = np.flatnonzero(order != np.arange(len(order)))
    at_stake = counts[moved, moved].sum() + counts[moved, order[moved]].sum()
    excess = _excess(counts)
    return float((_total(excess, order) - np.trace(excess)) / np.sqrt(at_stake + 1))


def _total(matrix: Array, order: Array) -> float:
    return float(matrix[np.arange(len(order)), order].sum())
