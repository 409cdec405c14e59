"""Gold that was recorded mostly where the vote was wrong settles its items, and teaches nothing.

Whether such an item has gold depends on its true class, so a likelihood that counts the gold takes
the annotators for liars. That of the labels alone still holds.
"""

from typing import TypeVar

import numpy as np

from crowdfit._checks.gold_sample import only_corrections, vote_shares
from crowdfit._copies.pairs import as_block
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.incidence import given_counts
from crowdfit._em.remote import AnyPlace, RemoteLabels, rows_where, sample, with_any_gold
from crowdfit._labels.annotations import Annotations, keep_labels
from crowdfit._labels.fitting import has_gold

_SAMPLE_LABELS = 100_000
_STANDARD_ERRORS = 3
# Someone who is right on this share of the gold, and not by luck, is on its side.
_BACKING = 0.75

_Labels = TypeVar("_Labels", Annotations, RemoteLabels, AnyPlace)


def labelled_gold(y: AnyPlace) -> Annotations | None:
    """The items that have both gold and a label, if there are any."""
    if not with_any_gold(y):
        return None
    rows = rows_where(y, lambda part: has_gold(part) & (part.labels_per_item() > 0))
    return y[rows] if len(rows) else None


def without_corrections(y: _Labels) -> _Labels:
    """The labels to learn from: ``y``, less its gold if that holds mostly corrections."""
    known = labelled_gold(y)
    if known is None or not _misleads(known, sample(y, _SAMPLE_LABELS)):
        return y
    return _blind(y) if isinstance(y, Annotations) else y.with_gold_from(_blind)


def _blind(y: Annotations) -> Annotations:
    return y.with_gold(None)


def _misleads(known: Annotations, others: Annotations) -> bool:
    """Fair gold can contradict the vote too, where the majority outvotes someone who is right."""
    if only_corrections(known, others):
        return not _opposed(others, _backers(known, others))
    return _favours_runner_up(known, others) and not _backers(known, others).any()


def _favours_runner_up(known: Annotations, others: Annotations) -> bool:
    """Whether gold on clearly disputed items names the vote's runner-up more than its leader.

    Gold that was chosen by the labels alone, as from the review queue, favours the leader.
    """
    shares = vote_shares(known)
    second, lead = np.sort(shares, axis=1)[:, -2:].T
    of_gold, untied = shares[np.arange(len(known)), known.gold_codes], second < lead
    runner_up = (of_gold == second) / np.sum(shares == second[:, None], axis=1)
    if runner_up[untied].sum() <= np.sum(of_gold[untied] == lead[untied]):
        return False
    usual = vote_shares(others).max(axis=1)[others.labels_per_item() > 0]
    error = usual.std() / np.sqrt(len(lead))
    return bool(usual.mean() - lead.mean() > _STANDARD_ERRORS * error + 1e-9)


def _backers(known: Annotations, others: Annotations) -> Array:
    """Marks the annotators who match the gold far more often than their habits explain."""
    assert known.gold_codes is not None
    who, gold = known.annotator_codes, known.gold_codes[known.item_codes]
    luck = normalize(given_counts(as_block(others)) + 1.0)[who, gold]
    right, by_luck, variance = (
        np.bincount(who, per_label, len(known.annotators))
        for per_label in (known.label_codes == gold, luck, luck * (1 - luck))
    )
    clearly = right > by_luck + _STANDARD_ERRORS * np.sqrt(variance)
    return clearly & (right >= _BACKING * known.labels_per_annotator())


def _opposed(y: Annotations, group: Array) -> bool:
    """Whether the others avoid a class where the ``group`` gives it, as liars do."""
    inside = group[y.annotator_codes]
    ours, theirs = (vote_shares(keep_labels(y, side)) for side in (inside, ~inside))
    if not (both := ours.any(axis=1) & theirs.any(axis=1)).any():
        return False
    products = (ours[both] - ours[both].mean(axis=0)) * (theirs[both] - theirs[both].mean(axis=0))
    return bool(np.any(products.sum(axis=0) < -_STANDARD_ERRORS * np.linalg.norm(products, axis=0)))
