"""How much each item teaches about the annotators, whatever decided how many labels it got.

Choosing items for more labels by the labels that they have leaves the likelihood of *all* items
as it is (Rubin, "Inference and missing data", Biometrika 1976), but not that of the chosen items
alone. Lone votes therefore belong in the fit. Yet they say little, and a mass of them stalls EM.
So they are thinned until every class is kept at one rate:

    checked[l] + weight[l] * lone[l] = rate * (checked[l] + lone[l])

``checked`` and ``lone`` count the items with and without a second opinion, by vote for class ``l``.
The rate is a multiple of the highest at which any class was checked, and at most 1.
"""

from typing import NamedTuple

import numpy as np

from crowdfit._annotators.confusion import shrink
from crowdfit._annotators.one_sided import Sources
from crowdfit._annotators.shrunk import Shrinkage
from crowdfit._core.arrays import TINY, Array

# The prior on the rate at which a class was checked, in items.
_RATE_PRIOR_ITEMS = 2.0
# An item with up to this many labels always counts in full.
_ALWAYS_WHOLE = 100


class Census(NamedTuple):
    """How the labels are spread over the items, in sums that add across blocks."""

    checked: Array  # (class,) vote shares summed over the items with a second opinion or gold
    lone: Array  # the same over the other items that have a vote
    given: Array  # (annotator, given label) counts
    log_sizes: float  # the logarithm of each item's number of labels, summed

    def lone_weights(self, shrinkage: Shrinkage) -> Array:
        """The weight of an item with a lone vote, by the class of that vote."""
        # Among one-sided sources, a second opinion is a sign of the class and not a choice.
        if Sources.find(self.given, shrinkage.source_false_alarms).dominant:
            return np.ones(len(self.lone))
        items = self.checked + self.lone
        overall = self.checked.sum() / max(items.sum(), 1)
        highest = shrink(self.checked, items, overall, _RATE_PRIOR_ITEMS).max()
        kept = min(shrinkage.kept_per_checked * highest, 1) * items
        return np.clip(kept - self.checked, 0, self.lone) / np.maximum(self.lone, TINY)

    def most_labels(self, shrinkage: Shrinkage) -> float:
        """The most labels that one item counts for, lest it alone describe the crowd."""
        typical = np.exp(self.log_sizes / max(np.sum(self.checked + self.lone), 1))
        return float(max(shrinkage.most_typical_items * typical, _ALWAYS_WHOLE))
