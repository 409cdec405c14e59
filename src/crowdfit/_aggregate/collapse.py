"""Notices where a published model cannot bear the way in which the labels were collected.

With one to three labels an item its likelihood is nearly flat, and EM can slide until some classes
take the others' items. That shows on the items whose votes all agree, lone votes included.
"""

import numpy as np

from crowdfit._annotators.one_sided import Sources
from crowdfit._copies.pairs import as_block
from crowdfit._core.arrays import Array
from crowdfit._core.errors import option
from crowdfit._core.notices import warn
from crowdfit._em.incidence import given_counts
from crowdfit._labels.annotations import Annotations, rebuild
from crowdfit._labels.fitting import count_gold, has_gold

# A fit has collapsed if this share of the undisputed items, and this many, change class on balance.
_MOST_MOVED, _FEWEST_MOVED = 0.08, 5
# This many gold items outrank the votes: a fit that follows them may overturn any number.
_DECISIVE_GOLD = 10
# Below this share of labels from one-sided sources, a model can go by the other annotators.
_NEARLY_ALL = 0.9


def warn_if_one_sided(y: Annotations) -> bool:
    """Warn, and return True, if nearly all labels come from one-sided sources."""
    given = given_counts(as_block(y))
    if given[Sources.find(given).annotators].sum() <= _NEARLY_ALL * y.n_labels:
        return False
    warn(
        "Nearly all labels come from sources that only ever give one class, as rules do. "
        "This method cannot learn from them, so the votes are kept, with an assumed confidence. "
        f"The default, {option('method', 'auto')}, takes whether a source spoke as evidence."
    )
    return True


def anchored_if_collapsed(y: Annotations, proba: Array) -> Annotations | None:
    """If ``proba`` has collapsed, warn and give ``y`` with its undisputed votes held as gold."""
    if count_gold(y) >= _DECISIVE_GOLD:
        return None
    voted = np.flatnonzero(y.labels_per_item())
    low, high = (ends.reduceat(y.label_codes, y.indptr[voted]) for ends in (np.minimum, np.maximum))
    undisputed = (low == high) & ~has_gold(y)[voted]
    rows, votes = voted[undisputed], low[undisputed]
    before, after = (
        np.bincount(codes, minlength=len(y.classes)) for codes in (votes, proba.argmax(1)[rows])
    )
    if (moved := np.abs(before - after).sum() // 2) < max(_MOST_MOVED * len(rows), _FEWEST_MOVED):
        return None
    warn(
        f"The fit moved {moved:,} of {len(rows):,} items with undisputed votes to other classes, "
        "as this method can when items have few labels. It was fitted again with those votes "
        f"taken as true, so it is too confident. The default, {option('method', 'auto')}, is safer."
    )
    gold = np.full(len(y), -1, np.int32) if y.gold_codes is None else y.gold_codes.copy()
    gold[rows] = votes
    return rebuild(y, gold_values=gold)
