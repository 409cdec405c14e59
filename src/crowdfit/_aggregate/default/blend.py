"""Blends the two models' posteriors into probabilities that can be believed.

For an item with ``n`` effective votes, each model's posterior ``p`` is first tempered:

    gap[k] = (max(log p) - log p[k]) * n ** -vote_discount
    tempered = (1 - u) * softmax(-c * arcsinh(gap / c)) + u / n_classes

Here ``c`` is the tuning's ``linear_log_odds`` and ``u`` its ``uniform_share``. The consensus is the
weighted mean of the two. With gold it is then ``softmax(sharpness * log(mean) + class_shift)``.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._core.arrays import Array, safe_log
from crowdfit._em.posterior import softmax


class Blend(NamedTuple):
    """How the models' posteriors become the consensus."""

    competence_share: float  # the confusion model has the rest
    vote_discount: float
    sharpness: float = 1.0
    class_shift: Array | None = None

    @classmethod
    def without_gold(cls, correlation: float, tuning: Tuning) -> Self:
        """The more annotators err together, the less many votes and a flexible model are worth."""
        relative = correlation / tuning.strong_correlation
        return cls(relative**2 / (relative**2 + 1), tuning.full_discount * min(relative, 1))

    def apply(self, posteriors: Sequence[Array], votes: Array, tuning: Tuning) -> Array:
        """The consensus from each model's (item, class) posterior and each item's votes."""
        tempered = [self.temper(posterior, votes, tuning) for posterior in posteriors]
        proba = tempered[0] + self.competence_share * (tempered[-1] - tempered[0])
        if self.class_shift is None:
            return proba
        return softmax(self.sharpness * safe_log(proba) + self.class_shift)

    def temper(self, posterior: Array, votes: Array, tuning: Tuning) -> Array:
        """One model's posterior made less certain, with its order of classes kept."""
        logs = safe_log(np.ascontiguousarray(posterior.T))
        gaps = (logs.max(axis=0) - logs) * np.maximum(votes, 1) ** -self.vote_discount
        tempered = softmax(-tuning.linear_log_odds * np.arcsinh(gaps.T / tuning.linear_log_odds))
        return (1 - tuning.uniform_share) * tempered + tuning.uniform_share / len(logs)
