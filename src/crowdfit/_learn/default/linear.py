"""Ridge regression on soft labels, for features too wide and sparse for the other families.

weights = argmin |features @ weights + intercepts - targets|**2 + penalty * |weights|**2
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.linear_model import Ridge

from crowdfit._core.arrays import Array
from crowdfit._learn.kernel_ridge import mean_squared_distance
from crowdfit._learn.learner import Matrix
from crowdfit._learn.out_of_fold import out_of_fold


@dataclass(frozen=True)
class Linear:
    """Class scores are ``features @ weights + intercepts``."""

    weights: Array
    intercepts: Array

    @classmethod
    def fit(
        cls,
        features: Matrix,
        targets: Array,
        folds: Array,
        penalties: Sequence[float],
        merit: Callable[[Array], float],
    ) -> tuple[Self, Array]:
        """Lower the penalty while the ``merit`` of the out-of-fold scores rises. Also return those.

        ``penalties`` are multiples of the mean squared distance between rows, from the largest,
        which is the cheapest to solve.
        """

        def solve(penalty: float, rows: Array | slice) -> Any:
            ridge = Ridge(penalty, solver="sparse_cg", tol=1e-3).fit(features[rows], targets[rows])
            return cls(np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_))

        def fit_and_score(penalty: float, training: Array, held_out: Array) -> Array:
            return solve(penalty, training).scores(features[held_out])

        best = -np.inf, 0.0, targets
        for penalty in np.array(penalties) * mean_squared_distance(features):
            scores = out_of_fold(partial(fit_and_score, penalty), folds, targets.shape[1])
            if (fit := merit(scores)) <= best[0]:
                break
            best = fit, penalty, scores
        return solve(best[1], slice(None)), best[2]

    def scores(self, features: Matrix) -> Array:
        """(item, class) scores."""
        return np.asarray(features @ self.weights + self.intercepts)
