"""Learns the variance of the scores' normal prior."""

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._labels.pairs.comparisons import Comparisons
from crowdfit._rank.annotators import Pulls
from crowdfit._rank.precision import FLAT_PRIOR, NOISE_SEED, Precision, centred

# Made-up items with a score of 1 or -1, which steady the estimate.
_PRIOR_ITEMS = 2.0
_NOISE_DRAWS = 4
# Scores must spread this many times as much as noise would, in variance, for it to count.
_BEYOND_NOISE = 8.0
_COLLAPSE = 3.0
_WEAK_PRIOR = 0.02
_WIDEST = 10.0  # the prior's standard deviation


class Spread:
    """The prior's precision, by the evidence update of MacKay (Neural Computation, 1992).

    That update takes the items that meet to be drawn at random. If only near equals meet, as on a
    ladder, it shrinks a wide ranking to nothing. So once it falls far below the variance that the
    comparisons show without any prior, it gives way to a weak prior for good.
    """

    def __init__(self, pairs: Comparisons, pulled: Pulls) -> None:
        self.precision, self.at_limit, self._pairs, self._given_up = 1.0, False, pairs, False
        flat = Precision(pairs.matrix(pulled.information), FLAT_PRIOR)
        rng = np.random.default_rng(NOISE_SEED)

        def variance(signs: Array | float) -> float:
            scores = flat.solve(pairs.net(signs * pulled.gradient), 1e-4)
            return float(np.mean(centred(scores, pairs.groups) ** 2))

        noise = [variance(rng.choice([-1, 1], len(pairs.left))) for _ in range(_NOISE_DRAWS)]
        self._least_variance = variance(1.0) - _BEYOND_NOISE * float(np.mean(noise))

    def update(self, scores: Array, precision: Precision) -> None:
        """Take in the scores that the present precision gave."""
        determined = np.sum(1 - precision.prior / precision.diagonal)
        determined *= 1 - (self._pairs.groups.max() + 1) / len(scores)
        self.precision = float((determined + _PRIOR_ITEMS) / (scores @ scores + _PRIOR_ITEMS))
        # Judges who never err would draw the scores apart without end.
        self.at_limit |= self.precision < _WIDEST**-2
        self.precision = max(self.precision, _WIDEST**-2)
        self._given_up |= self.precision * self._least_variance > _COLLAPSE
        if self._given_up:
            self.precision, self.at_limit = _WEAK_PRIOR / self._least_variance, False
