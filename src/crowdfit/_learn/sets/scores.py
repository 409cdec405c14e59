"""Ridge regression from features to the probabilities of every class at once.

Tables get a Gaussian kernel, and sparse text a linear model. The width and the penalty are those
with the least squared error on held-out items.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from crowdfit._core.arrays import Array
from crowdfit._learn.default.linear import Linear
from crowdfit._learn.kernel_ridge import KernelRidge, Smoother, mean_squared_distance
from crowdfit._learn.learner import Matrix
from crowdfit._learn.out_of_fold import out_of_fold

# The first is so wide that the fit is close to linear.
_SHARPNESS = (0.1, 0.5, 2.0)
_KERNEL_PENALTIES = np.geomspace(1e-3, 100, 11)
# As multiples of the mean squared distance between rows, from the cheapest to solve.
_LINEAR_PENALTIES = (30, 10, 3, 1, 0.3, 0.1, 0.03)
_MOST_LANDMARKS, _MOST_BASIS_CELLS, _FEWEST_LANDMARKS = 1_000, 30_000_000, 300
_FOLDS = 5


@dataclass(frozen=True)
class Scorer:
    """A fitted model, and the score of each training item from a model that did not see it."""

    model: KernelRidge | Linear
    held_out: Array


def fit_scorer(features: Matrix, targets: Array, rng: np.random.Generator) -> Scorer:
    """Scores estimate how far each (item, class) probability lies above the class's mean."""
    fit = _fit_linear if sparse.issparse(features) else _fit_kernel
    return fit(features, targets - targets.mean(axis=0), rng)


def model_from_state(state: dict[str, Any]) -> KernelRidge | Linear:
    """The model whose fields are in ``state``."""
    return KernelRidge(**state) if "landmarks" in state else Linear(**state)


def _fit_kernel(features: Matrix, targets: Array, rng: np.random.Generator) -> Scorer:
    n_items = features.shape[0]
    most = max(min(_MOST_LANDMARKS, _MOST_BASIS_CELLS // n_items), _FEWEST_LANDMARKS)
    rows = np.sort(rng.permutation(n_items)[:most])
    sample = features[rows].astype(float)
    spread = mean_squared_distance(sample)
    smoothers = (Smoother(sample, sample, sharpness / spread) for sharpness in _SHARPNESS)
    best = min(smoothers, key=lambda smoother: _errors(smoother, targets[rows]).min())
    if len(rows) < n_items:
        best = Smoother(features, sample, best.gamma)
    penalty = _KERNEL_PENALTIES[_errors(best, targets).argmin()]
    return Scorer(best.fit(targets, penalty), next(best.held_out(targets, np.array([penalty]))))


def _errors(smoother: Smoother, targets: Array) -> Array:
    held_out = smoother.held_out(targets, _KERNEL_PENALTIES)
    return np.array([np.sum((scores - targets) ** 2) for scores in held_out])


def _fit_linear(features: Matrix, targets: Array, rng: np.random.Generator) -> Scorer:
    def solve(penalty: float, rows: Array | slice) -> Linear:
        ridge = Ridge(penalty, solver="sparse_cg", tol=1e-3).fit(features[rows], targets[rows])
        return Linear(np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_))

    def fit_and_score(penalty: float, training: Array, held_out: Array) -> Array:
        return solve(penalty, training).scores(features[held_out])

    folds, best = rng.permutation(len(targets)) % _FOLDS, (np.inf, 0.0, targets)
    for penalty in np.array(_LINEAR_PENALTIES) * mean_squared_distance(features):
        scores = out_of_fold(partial(fit_and_score, penalty), folds, targets.shape[1])
        if (error := np.sum((scores - targets) ** 2)) >= best[0]:
            break
        best = error, penalty, scores
    return Scorer(solve(best[1], slice(None)), best[2])
