"""Builds panels one annotator at a time, and counts their votes.

A panel grows by whoever brings its vote shares closest to a target, in squared error. That rewards
accuracy and punishes repeating those already chosen, so near-copies are passed over. The target is
half the gold and half the consensus of everyone: a little gold alone would reward luck. A second
search goes by the gold alone, since a majority that errs together holds the consensus.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from crowdfit._core.arrays import Array

LARGEST_PANEL = 15
_GOLD_SHARES = (0.5, 1.0)
_MOST_COST_LIMITS = 8


class CandidateLabels(NamedTuple):
    """The candidates' labels, as (item, candidate) class codes with -1 for none."""

    gold_items: Array
    other_items: Array
    agreement: Array  # (candidate, candidate) on the other items

    @classmethod
    def of(cls, gold_items: Array, other_items: Array) -> "CandidateLabels":
        agreement = [
            np.mean((other_items == own[:, None]) & (other_items >= 0), axis=0)
            for own in other_items.T
        ]
        return cls(gold_items, other_items, np.array(agreement))


def cost_limits(costs: Array) -> Array:
    """The prices up to which annotators are let in, one search each."""
    levels = np.linspace(0, 1, _MOST_COST_LIMITS + 1)[1:]
    return np.unique(np.append(np.quantile(costs, levels, method="inverted_cdf"), costs.min()))


def grow_panels(
    labels: CandidateLabels, gold: Array, weights: Array, consensus: Array, costs: Array
) -> list[list[int]]:
    """For each target, cost limit and size, a panel. ``consensus`` follows the other items."""
    on_gold = weights @ (labels.gold_items == gold[:, None]) / weights.sum()
    on_others = np.mean(labels.other_items == consensus[:, None], axis=0)
    panels = []
    for share, limit in product(_GOLD_SHARES, cost_limits(costs)):
        merit = share * on_gold + (1 - share) * on_others
        members: list[int] = []
        for size in range(1, min(LARGEST_PANEL, np.sum(costs <= limit), len(costs) - 1) + 1):
            gain = size * merit - labels.agreement[members].sum(axis=0)
            gain[members], gain[costs > limit] = -np.inf, -np.inf
            members.append(int(gain.argmax()))
            # Two who differ only tie, and a tie goes to the first.
            if size != 2:
                panels.append(members.copy())
    return panels


def vote(labels: Array, members: list[int], n_classes: int) -> Array:
    """The commonest label of the members, a tie going to the one listed first; -1 if none voted."""
    counts, items = np.zeros((len(labels), n_classes + 1)), np.arange(len(labels))
    for place, member in enumerate(members):
        counts[items, labels[:, member]] += 1 + 0.5 ** (place + 1)
    return np.where(counts[:, :-1].any(axis=1), counts[:, :-1].argmax(axis=1), -1)
