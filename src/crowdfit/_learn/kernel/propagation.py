"""Expectation propagation for a probit process whose binary outcomes are seen through noise.

A row's likelihood is ``a * Phi(f) + (1 - a) * Phi(-f)``, where ``a``, its *support*, is the chance
of the positive outcome given only the row's labels. Supports of 0 and 1 give ordinary probit EP.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from crowdfit._core.arrays import Array, safe_log
from crowdfit._learn.kernel.process import MIN_PRECISION, Factor, chance

# All sites move at once, and the likelihood is not log-concave: full steps would oscillate.
_STEP = 0.7
_MAX_SWEEPS = 30


class Tilted(NamedTuple):
    """Moments of a Gaussian times the likelihood."""

    log_mass: Array
    mean: Array
    variance: Array


def tilt(mean: Array, variance: Array, support: Array) -> Tilted:
    """Multiply each row's Gaussian by its likelihood."""
    spread = np.sqrt(1 + variance)
    z = mean / spread
    log_mass = np.logaddexp(safe_log(support) + log_ndtr(z), safe_log(1 - support) + log_ndtr(-z))
    slope = (2 * support - 1) * np.exp(-(z**2) / 2 - log_mass) / (np.sqrt(2 * np.pi) * spread)
    return Tilted(
        log_mass, mean + variance * slope, variance - variance**2 * slope * (slope + z / spread)
    )


class Sites:
    """One Gaussian stand-in for each row's likelihood, and the posterior that they give."""

    def __init__(self, n_rows: int) -> None:
        self.precision, self.shift = np.full(n_rows, MIN_PRECISION), np.zeros(n_rows)

    def condition(self, gram: Array) -> Factor:
        """Compute the posterior's weights and each row's cavity under ``gram``."""
        factor = Factor(gram, self.precision)
        self.weights = factor.weights(gram, self.shift)
        self.mean, self.variance = factor.cavity(gram, self.weights)
        return factor

    def held_out(self) -> Array:
        """Each row's chance of the positive outcome, given the other rows."""
        return chance("probit", self.mean, self.variance)

    def match(self, mean: Array, variance: Array, support: Array, step: float = _STEP) -> None:
        """Move every site towards the one that matches the tilted moments of its cavity."""
        tilted = tilt(mean, variance, support)
        precision = np.maximum(1 / tilted.variance - 1 / variance, MIN_PRECISION)
        shift = tilted.mean * (precision + 1 / variance) - mean / variance
        self.precision += step * (precision - self.precision)
        self.shift += step * (shift - self.shift)

    def settle(self, gram: Array, support: Array, tol: float) -> Factor:
        """Sweep until the held-out chances move by less than ``tol`` on average."""
        factor = self.condition(gram)
        for _ in range(_MAX_SWEEPS):
            before = self.held_out()
            self.match(self.mean, self.variance, support)
            factor = self.condition(gram)
            if np.abs(self.held_out() - before).mean() < tol:
                break
        return factor

    def log_evidence(self, gram: Array, factor: Factor, support: Array) -> float:
        """EP's estimate, for the ``gram`` that was last conditioned on."""
        mean, variance, precision, shift = self.mean, self.variance, self.precision, self.shift
        growth = 1 + precision * variance
        exponent = (variance * shift**2 + 2 * mean * shift - precision * mean**2) / growth
        scales = tilt(mean, variance, support).log_mass + (np.log(growth) - exponent) / 2
        return float(scales.sum() + shift @ gram @ self.weights / 2 - factor.half_log_determinant())


class PropagationEvidence:
    """The evidence of one set of supports for each process. Calls start from the last sites."""

    def __init__(self, sites: list[Sites], supports: list[Array], tol: float) -> None:
        self.sites, self.supports, self.tol = sites, supports, tol

    def __call__(self, gram: Array) -> tuple[float, Array]:
        total, by_entry = 0.0, np.zeros_like(gram)
        for sites, support in zip(self.sites, self.supports, strict=True):
            factor = sites.settle(gram, support, self.tol)
            total += sites.log_evidence(gram, factor, support)
            by_entry += np.outer(sites.weights, sites.weights)
            by_entry -= factor.inverse()
        return total, by_entry / 2
