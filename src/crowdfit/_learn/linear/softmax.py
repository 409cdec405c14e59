"""Multinomial logistic regression on soft, weighted targets, with a warm start.

Coefficients are a (feature + 1, class) array whose last row holds the intercepts.
"""

import numpy as np
from scipy.optimize import minimize

from crowdfit._core.arrays import Array
from crowdfit._em.posterior import posterior
from crowdfit._learn.learner import Matrix

# Just enough to keep an intercept finite when a class never occurs, or always does.
_INTERCEPT_PENALTY = 0.1


def log_proba(coefficients: Array, features: Matrix) -> Array:
    """(row, class) log probabilities."""
    scores = np.asfortranarray(features @ coefficients[:-1]) + coefficients[-1]
    return scores - posterior(scores)[1][:, None]


def log_prior(coefficients: Array, penalty: float) -> float:
    """Minus half of the penalised sum of squares."""
    slopes, intercepts = np.sum(coefficients[:-1] ** 2), np.sum(coefficients[-1] ** 2)
    return float(-(penalty * slopes + _INTERCEPT_PENALTY * intercepts) / 2)


def softmax_loss(
    flat: Array, features: Matrix, targets: Array, penalty: float
) -> tuple[float, Array]:
    """The penalised cross-entropy and its gradient. A row of targets sums to the row's weight."""
    coefficients = flat.reshape(-1, targets.shape[1])
    logs = log_proba(coefficients, features)
    errors = np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets
    by_slope = features.T @ errors + penalty * coefficients[:-1]
    by_intercept = errors.sum(axis=0) + _INTERCEPT_PENALTY * coefficients[-1]
    loss = -np.sum(targets * logs) - log_prior(coefficients, penalty)
    return float(loss), np.append(by_slope, by_intercept)


def fit_softmax(
    features: Matrix,
    targets: Array,
    penalty: float,
    start: Array | None = None,
    max_steps: int = 200,
) -> Array:
    """Take up to ``max_steps`` steps of L-BFGS from ``start``, or from zero."""
    shape = (features.shape[1] + 1, targets.shape[1])
    found = minimize(
        softmax_loss,
        np.zeros(shape).ravel() if start is None else start.ravel(),
        args=(features, np.asfortranarray(targets, dtype=float), penalty),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": max_steps, "ftol": 1e-7},
    )
    return found.x.reshape(shape)
