"""Makes a classifier's consensus as confident as it is right, without gold.

    consensus = temper(log posterior * (1 + votes) ** -vote_discount)

Annotators err on the same items, and a classifier learns their errors, so an item's sources say
less than independent ones would. If so, the other sources are also too sure of what any one label
will be, and that can be seen: ``vote_discount`` is the value under which they predict it best.
"""

from typing import NamedTuple, Self

import numpy as np

from crowdfit._annotators.calibration import temper
from crowdfit._core.arrays import Array, safe_log
from crowdfit._em.posterior import softmax
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold
from crowdfit._learn.tuning import Tuning
from crowdfit._learn.votes import sum_by_item

# Up to 1, a vote that agrees with the others never lowers the confidence.
_DISCOUNTS = np.linspace(0, 1, 21)
_NO_EVIDENCE = 4.0
_MAX_CELLS = 500_000


class Tempering(NamedTuple):
    """It never changes which class is the most probable."""

    vote_discount: float
    linear_log_odds: float
    uniform_share: float

    @classmethod
    def fit(
        cls, y: Annotations, logits: Array, chances: Array, weights: Array, tuning: Tuning
    ) -> Self:
        """From held-out (item, class) logits, (label, class) chances and each label's weight."""
        said = weights[:, None] * np.log(chances)
        joint, votes = logits + sum_by_item(y, said), sum_by_item(y, weights)
        # A label that shares its vote with copies would be predicted from those.
        tested = np.flatnonzero(weights == 1)
        tested = tested[:: 1 + len(tested) * len(y.classes) // _MAX_CELLS]
        items, chances = y.item_codes[tested], chances[tested]
        others, sources = joint[items] - said[tested], votes[items, None]
        fits = [np.sum(softmax(others * sources**-one) * chances, axis=1) for one in _DISCOUNTS]
        # A prior with long tails, which decides alone where no item has two labels.
        distance = (_DISCOUNTS - tuning.usual_discount) / tuning.discount_spread
        belief = softmax((np.log(fits).sum(axis=1) - 1.5 * np.log1p(distance**2))[None])[0]
        return cls(float(belief @ _DISCOUNTS), tuning.linear_log_odds, tuning.uniform_share)

    @classmethod
    def to_chance(cls, tuning: Tuning) -> Self:
        """For labels that say nothing: the votes only break the tie between the classes."""
        return cls(_NO_EVIDENCE, tuning.linear_log_odds, tuning.uniform_share)

    def apply(self, proba: Array, votes: Array, gold_codes: Array | None) -> Array:
        """The (item, class) posterior, tempered where it rests on votes."""
        logs, factors = safe_log(proba), (1.0 + votes[:, None]) ** -self.vote_discount
        gaps = (logs.max(axis=1, keepdims=True) - logs) * factors
        tempered = temper(gaps, self.linear_log_odds, self.uniform_share)
        return clamp_gold(np.where(votes[:, None] > 0, tempered, proba), gold_codes)
