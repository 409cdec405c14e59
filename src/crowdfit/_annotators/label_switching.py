"""Labels alone cannot tell a consensus from one with its classes renamed. Gold can.

Renaming the classes and every confusion matrix with them leaves the likelihood unchanged. That
matters only when some annotators stand on the other side: they would be the accurate ones.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln

from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import show_some
from crowdfit._core.notices import warn
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import busiest_annotators

_GOLD_DOUBT = 0.2
# The log-likelihood ratio of the gold that settles the matter: about two clear items.
_DECISIVE = 4.0
_MAX_JUDGED = 500


def gold_log_proba(posterior: Array) -> Array:
    """The log-probability of each class as an item's gold, allowing for a wrong consensus."""
    return np.log((1 - _GOLD_DOUBT) * posterior + _GOLD_DOUBT / posterior.shape[1])


def renaming_by_gold(y: Annotations, posterior: Array) -> Array | None:
    """The order in which gold says that the posterior's columns belong, if not the present one.

    Gold often holds just the items that the crowd got wrong. So it may rename classes only if
    some annotator is on its side.
    """
    agreement = _gold_agreement(y, posterior)
    _, order = linear_sum_assignment(agreement + np.eye(len(agreement)) * _DECISIVE / 2, True)
    if _total(agreement, order) <= np.trace(agreement):
        return None
    backed = any(_lead(counts, order) > 2 for counts in _judged(y, posterior).values())
    return order if backed else None


def check_mirror(y: Annotations, posterior: Array, accuracy: Array) -> bool:
    """Warn, and return True, if a camp of annotators opposes the consensus and gold is silent.

    ``posterior`` must not have the gold clamped. ``accuracy`` is, for each label, that of its
    annotator in that part of feature space.
    """
    n_classes, judged = len(y.classes), _judged(y, posterior)
    # The best of all the renamings looks good by luck, the more so in a large search.
    threshold = np.sqrt(2 * (gammaln(n_classes + 1) + np.log(max(len(judged), 10))))
    agreement = _gold_agreement(y, posterior)
    opposed: list[int] = []
    n_informative = 0
    for annotator, counts in judged.items():
        _, order = linear_sum_assignment(_excess(counts), maximize=True)
        unrefuted = np.trace(agreement) - _total(agreement, order) < _DECISIVE
        if unrefuted and _lead(counts, order) > threshold:
            opposed.append(annotator)
        n_informative += _total(_excess(counts), order) > threshold * np.sqrt(counts.sum()) / 2
    # One or two who are good in a region of their own are specialists rather than a camp.
    good = np.bincount(y.annotator_codes, accuracy > (1 + 1 / n_classes) / 2, len(y.annotators))
    n_steady = np.sum(good[opposed] < 0.05 * y.labels_per_annotator()[opposed])
    ambiguous = bool(n_steady > n_informative / 3 or len(opposed) >= max(3, n_informative / 10))
    if ambiguous:
        warn(
            f"The fit is ambiguous: it may be the mirror image of the truth. {len(opposed)} of the "
            f"annotators ({show_some(y.annotators[opposed])}) consistently contradict the "
            "consensus, and labels alone cannot show which side is right. Give gold for about "
            "ten items drawn at random (--gold) to settle it."
        )
    return ambiguous


def _gold_agreement(y: Annotations, posterior: Array) -> Array:
    """The log-likelihood of each gold class's items, were it each class of the consensus."""
    agreement = np.zeros((len(y.classes), len(y.classes)))
    if y.gold_codes is not None:
        known = y.gold_codes >= 0
        np.add.at(agreement, y.gold_codes[known], gold_log_proba(posterior[known]))
    return agreement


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
