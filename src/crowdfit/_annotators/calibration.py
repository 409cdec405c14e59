"""Calibration of class scores by a scale for each source of scores and an offset for each class.

    p[n] = softmax(sum_m weights[m] * scores[m, n] + offsets)

The fit maximises ``sum_n log sum_k p[n, k] * exp(evidence[n, k])`` under Gaussian priors.
``evidence[n, k]`` is the log-probability of what is known of item ``n`` if its class is ``k``: that
of its labels or, for gold, 0 at the true class and minus infinity elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._em.posterior import posterior, softmax


@dataclass(frozen=True)
class Calibration:
    """Logits are a weighted sum of several sources' scores, plus an offset for each class."""

    weights: Array  # (source,), never negative, so that a source cannot be turned upside down
    offsets: Array  # (class,)

    def logits(self, scores: Sequence[Array] | Array) -> Array:
        """The (item, class) logits from (source, item, class) scores."""
        return np.tensordot(self.weights, np.asarray(scores), 1) + self.offsets


def temper(gaps: Array, linear_log_odds: float, uniform_share: float) -> Array:
    """Probabilities from the (item, class) log-odds by which each class trails the top one.

    The gaps grow only logarithmically beyond ``linear_log_odds``, and then ``uniform_share`` is
    spread over all the classes. Their order stays.
    """
    tempered = softmax(-linear_log_odds * np.arcsinh(gaps / linear_log_odds))
    return (1 - uniform_share) * tempered + uniform_share / gaps.shape[1]


def fit_calibration(
    scores: Array,
    evidence: Array,
    prior: Calibration,
    *,
    weight_precision: float,
    offset_precision: float,
    least_weight: float = 0.0,
    fit_offsets: bool = True,
    tol: float | None = None,
) -> Calibration:
    """The most probable calibration of (source, item, class) scores, with ``prior`` as the mean."""
    from scipy.optimize import minimize

    n_sources, _, n_classes = scores.shape
    mean = np.concatenate([prior.weights, prior.offsets])
    precision = np.repeat([weight_precision, offset_precision], [n_sources, n_classes])
    bounds = [(least_weight, np.inf)] * n_sources
    bounds += [(-np.inf, np.inf) if fit_offsets else (held, held) for held in prior.offsets]
    data = (scores, evidence, mean, precision)
    best = minimize(penalised_loss, mean, data, "L-BFGS-B", jac=True, bounds=bounds, tol=tol).x
    return Calibration(best[:n_sources], best[n_sources:])


def penalised_loss(
    point: Array, scores: Array, evidence: Array, mean: Array, precision: Array
) -> tuple[float, Array]:
    """The negative log posterior of the weights and offsets, end to end, and its gradient."""
    logits = Calibration(point[: len(scores)], point[len(scores) :]).logits(scores)
    (before, normaliser), (after, fit) = posterior(logits), posterior(logits + evidence)
    slope, pull = before - after, precision * (point - mean)
    gradient = np.concatenate([np.tensordot(scores, slope), slope.sum(axis=0)])
    return np.sum(normaliser - fit) + pull @ (point - mean) / 2, gradient + pull
