"""Blends the members' posteriors and softens them into probabilities that can be believed."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from crowdfit._copies.dependence import STRONG_CORRELATION
from crowdfit._core.arrays import Array, safe_log

# Reached at a strong correlation of errors.
_FULL_DISCOUNT = 0.6
# Log-odds grow only logarithmically past about this size.
_KNEE = 5.0
# The share of items on which even a unanimous crowd is taken to say nothing.
_DOUBT = 0.02


class Calibration(NamedTuple):
    """How the members' posteriors become the consensus."""

    competence_share: float  # the confusion member has the rest
    vote_discount: float  # n votes count as n ** (1 - vote_discount)
    # Fitted to gold: the log-probabilities are scaled, and shifted by class.
    sharpness: float = 1.0
    class_shift: Array | None = None

    @classmethod
    def without_gold(cls, correlation: float) -> "Calibration":
        """The more annotators err together, the less many votes and a flexible model are worth."""
        share = correlation**2 / (correlation**2 + STRONG_CORRELATION**2)
        discount = min(correlation / STRONG_CORRELATION, 1)
        return cls(share, _FULL_DISCOUNT * discount)

    def apply(self, posteriors: Sequence[Array], votes: Array) -> Array:
        """The consensus from each member's (item, class) posterior and each item's votes."""
        softened = [self.soften(posterior, votes) for posterior in posteriors]
        proba = softened[0] + self.competence_share * (softened[-1] - softened[0])
        if self.class_shift is None:
            return proba
        return softmax(self.sharpness * safe_log(proba).T + self.class_shift[:, None], axis=0).T

    def soften(self, posterior: Array, votes: Array) -> Array:
        """One member's posterior, with its order of classes kept."""
        logs = safe_log(np.ascontiguousarray(posterior.T))
        gaps = (logs.max(axis=0) - logs) * np.maximum(votes, 1) ** -self.vote_discount
        softened = softmax(-_KNEE * np.arcsinh(gaps / _KNEE), axis=0).T
        return (1 - _DOUBT) * softened + _DOUBT / len(logs)
