"""Turns held-out class scores into probabilities under which the crowd's labels are likely.

``evidence[n, k]`` is the log-probability of item ``n``'s labels if its class is ``k``, so
probabilities ``p`` give those labels the likelihood ``sum_k p[n, k] * exp(evidence[n, k])``.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from crowdfit._annotators.calibration import Calibration, fit_calibration
from crowdfit._core.arrays import Array, safe_log
from crowdfit._em.posterior import posterior, softmax

# Standard deviations of the logits, from a classifier that knows nothing to a certain one.
_SPREADS = np.geomspace(0.18, 5.6, 11)
_MAX_SCALE_ITEMS, _MAX_SCALE_CELLS = 5_000, 100_000


def log_likelihood(logits: Array, evidence: Array) -> float:
    """The log-likelihood of all the labels, with ``softmax(logits)`` as each item's prior."""
    return float(np.sum(posterior(logits + evidence)[1] - posterior(logits)[1]))


def scale_step(scores: Array) -> int:
    """``best_scale`` reads one row in this many."""
    return -(-len(scores) // min(_MAX_SCALE_ITEMS, _MAX_SCALE_CELLS // int(scores.shape[1])))


def best_scale(scores: Array, shares: Array, evidence: Array) -> tuple[float, float]:
    """Roughly the factor that best turns scores into logits, and the log-likelihood with it."""
    step = scale_step(scores)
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
        proba, normaliser = posterior(logits + offsets)
        return normaliser.mean() - shares @ offsets, proba.mean(axis=0) - shares

    bounds = [(-limit, limit)] * len(shares)
    return minimize(loss, np.zeros(len(shares)), jac=True, method="L-BFGS-B", bounds=bounds).x


def stack(held_out: Sequence[Array], class_prior: Array, evidence: Array) -> Calibration:
    """Weigh classifiers' scores, with a prior of equal shares once each is scaled by itself."""
    means, n_sources = np.mean(held_out, axis=1), len(held_out)
    alone = np.array([best_scale(scores, class_prior, evidence)[0] for scores in held_out])
    scaled = alone[:, None, None] * (np.stack(held_out) - means[:, None])
    prior = Calibration(np.full(n_sources, 1 / n_sources), safe_log(class_prior))
    fit = fit_calibration(scaled, evidence, prior, weight_precision=4, offset_precision=1, tol=1e-7)
    return Calibration(alone * fit.weights, fit.offsets - (alone * fit.weights) @ means)
