"""Ridge regression from features to the probabilities of every class at once.

Tables get a Gaussian kernel, and sparse text a linear model. The width and the penalty are those
with the least squared error on held-out items.
"""

from typing import Any

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._learn.default.linear import Linear
from crowdfit._learn.kernel_ridge import KernelRidge, Smoother, mean_squared_distance
from crowdfit._learn.learner import Matrix

# The first is so wide that the fit is close to linear.
_SHARPNESS = (0.1, 0.5, 2.0)
_KERNEL_PENALTIES = np.geomspace(1e-3, 100, 11)
_LINEAR_PENALTIES = (30, 10, 3, 1, 0.3, 0.1, 0.03)
_MOST_LANDMARKS, _MOST_BASIS_CELLS, _FEWEST_LANDMARKS = 1_000, 30_000_000, 300
_FOLDS = 5


def fit_scorer(
    features: Matrix, targets: Array, rng: np.random.Generator
) -> tuple[KernelRidge | Linear, Array]:
    """A model, and the score of each training item from a model that did not see it.

    Scores estimate how far each (item, class) probability lies above the class's mean.
    """
    centred = targets - targets.mean(axis=0)
    if not sparse.issparse(features):
        return _fit_kernel(features, centred, rng)
    folds = rng.permutation(len(targets)) % _FOLDS
    return Linear.fit(
        features, centred, folds, _LINEAR_PENALTIES, lambda scores: -np.sum((scores - centred) ** 2)
    )


def model_from_state(state: dict[str, Any]) -> KernelRidge | Linear:
    """The model whose fields are in ``state``."""
    return KernelRidge(**state) if "landmarks" in state else Linear(**state)


def _fit_kernel(
    features: Matrix, targets: Array, rng: np.random.Generator
) -> tuple[KernelRidge, Array]:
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
    return best.fit(targets, penalty), best.held_out(targets, penalty)


def _errors(smoother: Smoother, targets: Array) -> Array:
    held_out = smoother.held_out_path(targets, _KERNEL_PENALTIES)
    return np.array([np.sum((scores - targets) ** 2) for scores in held_out])
