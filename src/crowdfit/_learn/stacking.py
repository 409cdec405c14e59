"""Turns held-out class scores into probabilities under which the crowd's labels are likely.

``evidence[n, k]`` is the log-probability of item ``n``'s labels if its class is ``k``, so
probabilities ``p`` give those labels the likelihood ``sum_k p[n, k] * exp(evidence[n, k])``.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize

from crowdfit._core.arrays import Array, safe_log

# Standard deviations of the logits, from a classifier that knows nothing to a certain one.
_SPREADS = np.geomspace(0.18, 5.6, 11)
_MAX_SCALE_ITEMS = 5_000
# Precisions of the Gaussian priors on a weight's relative change and on a class's offset.
_WEIGHT_PRECISION = 4.0
_OFFSET_PRECISION = 1.0


def posterior_and_fit(scores: Array) -> tuple[Array, Array]:
    """The softmax of each row, and the log of its normaliser."""
    # NumPy reduces short rows slowly, so the classes go on the first axis.
    weights = scores.T.copy()
    peaks = weights.max(axis=0)
    weights = np.exp(weights - peaks)
    totals = weights.sum(axis=0)
    return (weights / totals).T, peaks + np.log(totals)


def softmax(scores: Array) -> Array:
    """Probabilities from (item, class) log weights."""
    return posterior_and_fit(scores)[0]


def log_likelihood(logits: Array, evidence: Array) -> float:
    """The log-likelihood of all the labels, with ``softmax(logits)`` as each item's prior."""
    return float(np.sum(posterior_and_fit(logits + evidence)[1] - posterior_and_fit(logits)[1]))


def best_scale(scores: Array, shares: Array, evidence: Array) -> tuple[float, float]:
    """Roughly the factor that best turns scores into logits, and the log-likelihood with it."""
    step = -(-len(scores) // _MAX_SCALE_ITEMS)
    scores, evidence = scores[::step] - scores.mean(axis=0), evidence[::step]
    scales, fits = _SPREADS / max(scores.std(), 1e-3), []
    for scale in scales:
        logits = scale * scores + safe_log(shares)
        logits += safe_log(shares) - safe_log(softmax(logits).mean(axis=0))
        fits.append(log_likelihood(logits, evidence))
    return float(scales[np.argmax(fits)]), step * max(fits)


def offsets_for_shares(logits: Array, shares: Array, limit: float = np.inf) -> Array:
    """Offsets, within ``limit`` of zero, under which the probabilities average to ``shares``."""

    def loss(offsets: Array) -> tuple[float, Array]:
        proba, normaliser = posterior_and_fit(logits + offsets)
        return normaliser.mean() - shares @ offsets, proba.mean(axis=0) - shares

    bounds = [(-limit, limit)] * len(shares)
    return minimize(loss, np.zeros(len(shares)), jac=True, method="L-BFGS-B", bounds=bounds).x


@dataclass(frozen=True)
class Pool:
    """Logits are a weighted sum of the members' scores, plus an offset for each class."""

    weights: Array  # (member,), never negative, so that a member cannot be turned upside down
    offsets: Array  # (class,)

    @classmethod
    def fit(cls, held_out: Sequence[Array], class_prior: Array, evidence: Array) -> Self:
        """Maximise the likelihood, drawn towards equal shares of the separately scaled members."""
        means, n_members = np.mean(held_out, axis=1), len(held_out)
        scores = np.stack(held_out) - means[:, None]
        alone = np.array([best_scale(member, class_prior, evidence)[0] for member in held_out])
        start = np.concatenate([np.full(n_members, 1 / n_members), safe_log(class_prior)])
        precision = np.repeat([_WEIGHT_PRECISION, _OFFSET_PRECISION], [n_members, len(class_prior)])

        def loss(point: Array) -> tuple[float, Array]:
            logits = np.tensordot(alone * point[:n_members], scores, 1) + point[n_members:]
            prior, normaliser = posterior_and_fit(logits)
            posterior, fit = posterior_and_fit(logits + evidence)
            slope, pull = prior - posterior, precision * (point - start)
            gradient = np.concatenate([alone * np.tensordot(scores, slope), slope.sum(axis=0)])
            return np.sum(normaliser - fit) + pull @ (point - start) / 2, gradient + pull

        bounds = [(0, None)] * n_members + [(None, None)] * len(class_prior)
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7).x
        weights = alone * best[:n_members]
        return cls(weights, best[n_members:] - weights @ means)

    def logits(self, scores: Sequence[Array]) -> Array:
        """(item, class) logits from each member's scores."""
        return np.tensordot(self.weights, np.stack(scores), 1) + self.offsets
