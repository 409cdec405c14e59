"""The Gaussian posterior that both the Laplace approximation and EP arrive at.

The algebra follows Rasmussen & Williams, Gaussian Processes for Machine Learning, chapter 3.
Classes are fitted one against the rest under one kernel; two classes need a single process.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.special import expit, ndtr

from crowdfit._core.arrays import Array, normalize
from crowdfit._learn.kernel.kernel import Kernel

MIN_PRECISION = 1e-8
_PREDICTION_ROWS = 4_096


class Factor:
    """The Cholesky factor of ``B = I + sqrt(precision) G sqrt(precision)``, G being ``gram``."""

    def __init__(self, gram: Array, precision: Array) -> None:
        self.root = np.sqrt(precision)
        matrix = gram * self.root
        matrix *= self.root[:, None]
        matrix.flat[:: len(matrix) + 1] += 1
        # The transpose is the same matrix in LAPACK's memory order, which saves a copy.
        self.lower, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The Gram matrix is not positive semi-definite.")

    def weights(self, gram: Array, shift: Array) -> Array:
        """The ``w`` for which ``G w`` is the posterior mean, ``(G^-1 + precision)^-1 shift``."""
        solved, _ = lapack.dpotrs(self.lower, self.root * (gram @ shift), lower=True)
        return shift - self.root * solved

    def half_log_determinant(self) -> float:
        return float(np.log(self.lower.diagonal()).sum())

    def inverse(self) -> Array:
        """``(G + 1 / precision)^-1``."""
        half, _ = lapack.dpotri(self.lower, lower=True)
        inverse = half.T + half
        inverse.flat[:: len(half) + 1] /= 2
        inverse *= self.root
        inverse *= self.root[:, None]
        return inverse

    def cavity(self, gram: Array, weights: Array) -> tuple[Array, Array]:
        """Each training row's latent mean and variance with its own label left out."""
        half, _ = lapack.dtrtri(self.lower, lower=True)
        np.fill_diagonal(half, 0)
        below, pivots = np.tril(self.lower, -1), self.lower.diagonal() ** 2
        off_diagonal = np.einsum("ij,ij->j", half, half)
        diagonal = 1 / pivots + off_diagonal
        # This is 1 - diagonal. Subtracting from 1 would leave only rounding at a weak site.
        excess = self.root**2 * gram.diagonal() - np.einsum("ij,ij->i", below, below)
        shortfall = excess / pivots - off_diagonal
        variance = np.maximum(shortfall / diagonal / self.root**2, MIN_PRECISION)
        return gram @ weights - variance * weights, variance

    def explained_variance(self, cross: Array) -> Array:
        """How far the data lowers the variance of new rows; ``cross`` is (new, training)."""
        solved = solve_triangular(self.lower, (cross * self.root).T, lower=True, check_finite=False)
        return np.einsum("ij,ij->j", solved, solved)


class Processes(NamedTuple):
    """Fitted processes. Factors are rebuilt on use, which keeps a model linear in its rows."""

    link: str  # "logit" or "probit"
    amplitude: float
    lengths: Array
    weights: Array  # (process, training row)
    precisions: Array  # (process, training row)

    def predict_proba(self, points: Array, features: Array) -> Array:
        """(row, class) probabilities of ``features``, given the training ``points``."""
        kernel = Kernel(self.amplitude, self.lengths)
        gram = kernel(points, points)
        chances = np.empty((len(self.weights), len(features)))
        for first in range(0, len(features), _PREDICTION_ROWS):
            rows = slice(first, first + _PREDICTION_ROWS)
            cross = kernel(features[rows], points)
            for process, precision in enumerate(self.precisions):
                variance = self.amplitude**2 - Factor(gram, precision).explained_variance(cross)
                chances[process, rows] = chance(self.link, cross @ self.weights[process], variance)
        return join_classes(chances)

    def summary(self) -> dict[str, Any]:
        """The kernel, as JSON values."""
        return {"amplitude": self.amplitude, "lengths": self.lengths.tolist()}


class ProcessFit(NamedTuple):
    """Processes, with what only the fit can tell."""

    processes: Processes
    held_out: Array  # (training row, class), approximately leave-one-out
    iterations: int
    converged: bool


def chance(link: str, mean: Array, variance: Array) -> Array:
    """The link averaged over a Gaussian: exact for probit, MacKay's approximation for logit."""
    if link == "probit":
        return ndtr(mean / np.sqrt(1 + variance))
    return expit(mean / np.sqrt(1 + np.pi * variance / 8))


def rival_classes(n_classes: int) -> range:
    """The classes that are each fitted against the rest."""
    return range(1, 2) if n_classes == 2 else range(n_classes)


def join_classes(chances: Array) -> Array:
    """Turn (rival class, row) chances into (row, class) probabilities."""
    if len(chances) == 1:
        return np.column_stack([1 - chances[0], chances[0]])
    return normalize(chances.T)
