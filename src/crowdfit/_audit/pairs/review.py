"""Which neighbours in the ranking cannot be told apart, and which pairs to compare next."""

import numpy as np
import polars as pl
from scipy.special import ndtr

from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Z_95, Array, object_array
from crowdfit._labels.pairs.preferences import Preferences, comparisons_of
from crowdfit._plan.allocate import whom_to_ask
from crowdfit._plan.pairs import PairGains
from crowdfit._rank.base import Ranker, found_order
from crowdfit._rank.gain import expected_gain
from crowdfit._rank.neighbours import leads_of, near_pairs, places_apart

# How many places apart two items may be, to be considered for another comparison.
_REACH = 3
_LONGEST_QUEUE = 1000


def neighbours(model: Ranker, pairs: Preferences) -> pl.DataFrame:
    """Each item and the next below it, with the chance that this order is right."""
    upper, lower = places_apart(model, 1)
    leads = leads_of(model, pairs, upper, lower)
    items = id_series("item", pairs.items)
    return pl.DataFrame(
        {
            "item": items.gather(upper),
            "next": items.gather(lower),
            "group": model.groups_[upper],
            "probability": ndtr(leads),
            "distinct": np.isinf(leads) | (found_order(model) & (leads > Z_95)),
        }
    )


def review_queue(model: Ranker, pairs: Preferences, trusted: Array) -> pl.DataFrame:
    """The pairs to compare next, the most useful first. The ``trusted`` codes may be asked."""
    left, right = near_pairs(model, _REACH)
    leads, anybody = leads_of(model, pairs, left, right), object_array([None])
    gain = expected_gain(model, left, right, anybody)
    open_ = np.flatnonzero(np.isfinite(leads))
    rows = open_[np.argsort(-gain[open_], kind="stable")[:_LONGEST_QUEUE]]
    left, right, leads = left[rows], right[rows], leads[rows]
    graph = comparisons_of(pairs)
    met = graph.matrix(np.ones(len(graph.left), dtype=np.int64)).tocsr()
    votes = met[left, right] + met[right, left] if len(rows) else rows
    reason = np.select(
        [model.groups_[left] != model.groups_[right], leads > Z_95, votes == 0],
        ["joins two groups", "order is clear", "close, and never compared"],
        "too close to call",
    )
    items = id_series("item", pairs.items)
    gains = PairGains(model, pairs, np.stack([left, right]), pairs.annotators)
    ask = whom_to_ask(gains, np.isin(np.arange(len(pairs.annotators)), trusted))
    return pl.DataFrame(
        {
            "left": items.gather(left),
            "right": items.gather(right),
            "gain": gain[rows],
            "probability": ndtr(leads),
            "votes": votes,
            "reason": pl.Series(reason, dtype=pl.String),
            "ask_next": id_series("", pairs.annotators).gather(ask),
        }
    )
