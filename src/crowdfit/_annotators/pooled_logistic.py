"""Logistic regressions, one for each class, whose weights are drawn towards shared ones.

log-odds[item, c] = sum over terms t of (shared[t] + own[t, c]) * terms[t, item, c]
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from crowdfit._core.arrays import Array


class WeightPrior(NamedTuple):
    """Normal priors on one term's weights."""

    mean: float
    shared: float  # the standard deviation of the shared weight
    own: float  # and of each class's departure from it


def fit_pooled(terms: Array, targets: Array, priors: tuple[WeightPrior, ...]) -> Array:
    """The likeliest (term, class) weights, given (item, class) targets from 0 to 1."""
    from scipy.optimize import minimize

    mean, shared, own = np.array(priors).T[:, :, None]

    def weights(standard: Array) -> Array:
        table = standard.reshape(len(priors), -1)
        return mean + shared * table[:, :1] + own * table[:, 1:]

    def loss(standard: Array) -> tuple[float, Array]:
        log_odds = weigh(terms, weights(standard))
        slopes = np.einsum("tic,ic->tc", terms, expit(log_odds) - targets)
        gradient = np.hstack([shared * slopes.sum(axis=1, keepdims=True), own * slopes])
        value = np.sum(np.logaddexp(0, log_odds) - targets * log_odds) + standard @ standard / 2
        return value, gradient.ravel() + standard

    start = np.zeros(len(priors) * (targets.shape[1] + 1))
    return weights(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 200}).x)


def weigh(terms: Array, weights: Array) -> Array:
    """(item, class) log-odds."""
    return np.einsum("tic,tc->ic", terms, weights)
