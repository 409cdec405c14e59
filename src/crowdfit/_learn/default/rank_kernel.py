"""The kernel classifier on normal scores, so that long tails do not decide every distance.

scores(x) = kernel ridge(inverse normal CDF(quantile of each feature of x))
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from crowdfit._core.arrays import Array
from crowdfit._learn.kernel_ridge import KernelLearner, KernelRidge

_N_KNOTS = 200


@dataclass(frozen=True)
class RankKernel(KernelRidge):
    """Each feature is first mapped, through its quantiles, to a standard normal."""

    knots: Array  # (feature, quantile)

    @classmethod
    def fit(
        cls, features: Array, targets: Array, evidence: Array, rng: np.random.Generator
    ) -> tuple[Self, Array]:
        """Also return leave-one-out scores."""
        knots = np.quantile(features, (np.arange(_N_KNOTS) + 0.5) / _N_KNOTS, axis=0).T
        learner = KernelLearner(_normal_scores(features, knots), rng)
        learner.tune(targets, evidence)
        return cls(knots=knots, **vars(learner.fit(targets))), learner.held_out(targets)

    def scores(self, features: Array) -> Array:
        """(item, class) scores."""
        return super().scores(_normal_scores(features, self.knots))


def _normal_scores(features: Array, knots: Array) -> Array:
    # Equal knots share their middle rank, so a value that fills many quantiles stays moderate.
    levels = ndtri((rankdata(knots, axis=1) - 0.5) / knots.shape[1])
    columns = zip(features.T, knots, levels, strict=True)
    return np.column_stack([np.interp(*column) for column in columns])
