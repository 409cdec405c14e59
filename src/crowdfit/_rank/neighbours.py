"""The pairs that are worth comparing again: neighbours in the ranking, and links between groups."""

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._labels.pairs.preferences import Preferences, gold_of
from crowdfit._rank.base import Ranker, gap_variances


def ranking_order(model: Ranker) -> Array:
    """The items' positions, group by group, the best first."""
    return np.lexsort((-model.scores_, model.groups_))


def places_apart(model: Ranker, places: int) -> tuple[Array, Array]:
    """Each item, and the one so many places below it in its group."""
    order = ranking_order(model)
    upper, lower = order[:-places], order[places:]
    together = model.groups_[upper] == model.groups_[lower]
    return upper[together], lower[together]


def near_pairs(model: Ranker, reach: int) -> Array:
    """(2, pair): a link to each further group, and all pairs at most ``reach`` places apart."""
    near = [places_apart(model, places) for places in range(1, reach + 1)]
    return np.hstack([_bridges(model), *near])


def leads_of(model: Ranker, pairs: Preferences, left: Array, right: Array) -> Array:
    """Each gap in standard errors: 0 across groups, and infinite where gold bears it out."""
    gaps = model.scores_[left] - model.scores_[right]
    leads = gaps / np.sqrt(gap_variances(model, left, right))
    if (gold := gold_of(pairs)) is not None:
        together = model.groups_[left] == model.groups_[right]
        leads[(gold.signs(left, right) > 0) & together] = np.inf
    return leads


def _bridges(model: Ranker) -> tuple[Array, Array]:
    """The middle item of the largest group, with that of each other group."""
    sizes = np.bincount(model.groups_)[1:]
    middles = ranking_order(model)[np.cumsum(sizes) - 1 - sizes // 2]
    return np.full(len(middles) - 1, middles[0]), middles[1:]
