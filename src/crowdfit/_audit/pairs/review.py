"""Which neighbours in the ranking cannot be told apart, and which pairs to compare next."""

import numpy as np
import polars as pl
from scipy.special import ndtr

from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array, object_array
from crowdfit._labels.pairs.preferences import Preferences, comparisons_of, gold_of
from crowdfit._rank.base import Z95, Ranker, found_order, gap_variances
from crowdfit._rank.gain import expected_gain

# How many places apart two items may be, to be considered for another comparison.
_REACH = 3
_LONGEST_QUEUE = 1000
_MOST_ASKED = 20


def neighbours(model: Ranker, pairs: Preferences) -> pl.DataFrame:
    """Each item and the next below it, with the chance that this order is right."""
    upper, lower = _places_apart(model, 1)
    leads = _leads(model, pairs, upper, lower)
    items = id_series("item", pairs.items)
    return pl.DataFrame(
        {
            "item": items.gather(upper),
            "next": items.gather(lower),
            "group": model.groups_[upper],
            "probability": ndtr(leads),
            "distinct": np.isinf(leads) | (found_order(model) & (leads > Z95)),
        }
    )


def review_queue(model: Ranker, pairs: Preferences, trusted: Array) -> pl.DataFrame:
    """The pairs to compare next, the most useful first. ``trusted`` annotators may be asked."""
    near = [_places_apart(model, places) for places in range(1, _REACH + 1)]
    left, right = np.hstack([_bridges(model), *near])
    leads, anybody = _leads(model, pairs, left, right), object_array([None])
    gain = expected_gain(model, left, right, anybody)
    open_ = np.flatnonzero(np.isfinite(leads))
    rows = open_[np.argsort(-gain[open_], kind="stable")[:_LONGEST_QUEUE]]
    left, right, leads = left[rows], right[rows], leads[rows]
    graph = comparisons_of(pairs)
    met = graph.matrix(np.ones(len(graph.left), dtype=np.int64)).tocsr()
    votes = met[left, right] + met[right, left] if len(rows) else rows
    reason = np.select(
        [model.groups_[left] != model.groups_[right], leads > Z95, votes == 0],
        ["joins two groups", "order is clear", "close, and never compared"],
        "too close to call",
    )
    items, ask = id_series("item", pairs.items), trusted[:_MOST_ASKED]
    gains = [expected_gain(model, left, right, ask[[at]]) for at in range(len(ask))]
    return pl.DataFrame(
        {
            "left": items.gather(left),
            "right": items.gather(right),
            "gain": gain[rows],
            "probability": ndtr(leads),
            "votes": votes,
            "reason": pl.Series(reason, dtype=pl.String),
            "ask_next": id_series("", ask[np.argmax(gains, axis=0)])
            if gains
            else pl.Series([None] * len(rows), dtype=pl.String),
        }
    )


def ranking_order(model: Ranker) -> Array:
    """The items' positions, group by group, the best first."""
    return np.lexsort((-model.scores_, model.groups_))


def _places_apart(model: Ranker, places: int) -> tuple[Array, Array]:
    order = ranking_order(model)
    upper, lower = order[:-places], order[places:]
    together = model.groups_[upper] == model.groups_[lower]
    return upper[together], lower[together]


def _bridges(model: Ranker) -> tuple[Array, Array]:
    """The middle item of the largest group, with that of each other group."""
    sizes = np.bincount(model.groups_)[1:]
    middles = ranking_order(model)[np.cumsum(sizes) - 1 - sizes // 2]
    return np.full(len(middles) - 1, middles[0]), middles[1:]


def _leads(model: Ranker, pairs: Preferences, left: Array, right: Array) -> Array:
    """Each gap in standard errors: 0 across groups, and infinite where gold settles it."""
    leads = (model.scores_[left] - model.scores_[right]) / np.sqrt(
        gap_variances(model, left, right)
    )
    if (gold := gold_of(pairs)) is not None:
        leads[(gold.signs(left, right) > 0) & (model.groups_[left] == model.groups_[right])] = (
            np.inf
        )
    return leads
