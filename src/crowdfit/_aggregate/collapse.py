"""Notices where a published model cannot bear the way in which the labels were collected.

With one to three labels an item its likelihood is nearly flat, and EM can slide until some classes
take the others' items. That shows on the items whose votes all agree, lone votes included.
"""

from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from crowdfit._annotators.one_sided import Sources
from crowdfit._copies.pairs import as_block
from crowdfit._core.arrays import Array
from crowdfit._core.errors import option
from crowdfit._core.notices import warn
from crowdfit._em.incidence import given_counts
from crowdfit._em.remote import AnyPlace, Consensus, RemoteLabels, consensus_of, total_of
from crowdfit._labels.annotations import Annotations, rebuild
from crowdfit._labels.fitting import count_gold, has_gold

# A fit has collapsed if this share of the undisputed items, and this many, change class on balance.
_MOST_MOVED, _FEWEST_MOVED = 0.08, 5
# This many gold items outrank the votes: a fit that follows them may overturn any number.
_DECISIVE_GOLD = 10
# Below this share of labels from one-sided sources, a model can go by the other annotators.
_NEARLY_ALL = 0.9


_Labels = TypeVar("_Labels", Annotations, RemoteLabels)


class _Given(NamedTuple):
    counts: Array  # (annotator, given label)


class _Undisputed(NamedTuple):
    votes: Array  # (class,) items
    consensus: Array
    gold: int  # among all the items


def warn_if_one_sided(y: AnyPlace) -> bool:
    """Warn, and return True, if nearly all labels come from one-sided sources."""
    (given,) = total_of(y, lambda part: _Given(given_counts(as_block(part))))
    if given[Sources.find(given).annotators].sum() <= _NEARLY_ALL * y.n_labels:
        return False
    warn(
        "Nearly all labels come from sources that only ever give one class, as rules do. "
        "This method cannot learn from them, so the votes are kept, with an assumed confidence. "
        f"The default, {option('method', 'auto')}, takes whether a source spoke as evidence."
    )
    return True


def anchored_if_collapsed(y: _Labels, proba: Consensus) -> _Labels | None:
    """If ``proba`` has collapsed, warn and give ``y`` with its undisputed votes held as gold."""
    before, after, n_gold = total_of(y, partial(_count_undisputed, proba))
    moved, n_items = np.abs(before - after).sum() // 2, before.sum()
    if n_gold >= _DECISIVE_GOLD or moved < max(_MOST_MOVED * n_items, _FEWEST_MOVED):
        return None
    warn(
        f"The fit moved {moved:,} of {n_items:,} items with undisputed votes to other classes, "
        "as this method can when items have few labels. It was fitted again with those votes "
        f"taken as true, so it is too confident. The default, {option('method', 'auto')}, is safer."
    )
    return _anchored(y) if isinstance(y, Annotations) else y.with_gold_from(_anchored)


def _undisputed(y: Annotations) -> tuple[Array, Array]:
    """The positions of the items without gold whose votes all agree, and those votes."""
    voted = np.flatnonzero(y.labels_per_item())
    low, high = (ends.reduceat(y.label_codes, y.indptr[voted]) for ends in (np.minimum, np.maximum))
    undisputed = (low == high) & ~has_gold(y)[voted]
    return voted[undisputed], low[undisputed]


def _count_undisputed(proba: Consensus, y: Annotations) -> _Undisputed:
    rows, votes = _undisputed(y)
    chosen = consensus_of(proba, y).argmax(axis=1)[rows]
    before, after = (np.bincount(codes, minlength=len(y.classes)) for codes in (votes, chosen))
    return _Undisputed(before, after, count_gold(y))


def _anchored(y: Annotations) -> Annotations:
    rows, votes = _undisputed(y)
    gold = np.full(len(y), -1, np.int32) if y.gold_codes is None else y.gold_codes.copy()
    gold[rows] = votes
    return rebuild(y, gold_values=gold)
