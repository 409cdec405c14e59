"""Gaussian-process classification with a logistic link, by the Laplace approximation.

Rasmussen & Williams, algorithms 3.1, 3.2 and 5.1. Unlike scikit-learn's classifier, this one takes
soft targets, shares a Gram matrix between classes, and reduces to plain arrays.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from crowdfit._core.arrays import Array
from crowdfit._learn.kernel.kernel import KernelSearch
from crowdfit._learn.kernel.process import (
    MIN_PRECISION,
    Factor,
    Processes,
    ProcessFit,
    chance,
    join_classes,
    rival_classes,
)

_MAX_STEPS = 50
_MAX_HALVINGS = 10
# Newton's method converges quadratically, so the error is about the square of the last step.
_LAST_STEP = 0.02


class Mode(NamedTuple):
    """The most probable latent values, ``gram @ weights``, and the curvature there."""

    latent: Array
    weights: Array
    factor: Factor
    log_evidence: float
    steps: int
    converged: bool


def find_mode(gram: Array, targets: Array, guess: Array, tol: float = _LAST_STEP) -> Mode:
    """Newton's method, first linearised at the latent values ``guess``. Targets are 0 to 1."""

    def objective(weights: Array, latent: Array) -> float:
        return float((targets - weights / 2) @ latent - np.logaddexp(0, latent).sum())

    weights = latent = np.zeros(len(targets))
    steps, converged = 0, False
    while steps < _MAX_STEPS and not converged:
        proba = expit(guess)
        precision = np.maximum(proba * (1 - proba), MIN_PRECISION)
        factor = Factor(gram, precision)
        next_weights = factor.weights(gram, precision * guess + targets - proba)
        next_latent = gram @ next_weights
        converged = bool(np.abs(next_latent - guess).max() < tol)
        for _ in range(0 if converged else _MAX_HALVINGS):
            if objective(next_weights, next_latent) >= objective(weights, latent) - 1e-9:
                break
            next_weights, next_latent = (weights + next_weights) / 2, (latent + next_latent) / 2
        weights, latent, guess = next_weights, next_latent, next_latent
        steps += 1
    log_evidence = objective(weights, latent) - factor.half_log_determinant()
    return Mode(latent, weights, factor, log_evidence, steps, converged)


class LaplaceEvidence:
    """The evidence of (process, row) targets. Each call starts from the modes of the last."""

    def __init__(self, targets: Array, tol: float = _LAST_STEP) -> None:
        self.targets, self.tol = targets, tol
        self.latent = np.zeros(targets.shape)

    def __call__(self, gram: Array) -> tuple[float, Array]:
        total, by_entry = 0.0, np.zeros_like(gram)
        for process, targets in enumerate(self.targets):
            mode = find_mode(gram, targets, self.latent[process], self.tol)
            self.latent[process] = mode.latent
            inverse = mode.factor.inverse()
            # The mode moves with the kernel, and the curvature moves with the mode.
            by_mode = (1 - inverse.diagonal() / mode.factor.root**2) * (expit(mode.latent) - 0.5)
            through_mode = by_mode - inverse @ (gram @ by_mode)
            by_entry += np.outer(mode.weights + 2 * through_mode, mode.weights)
            by_entry -= inverse
            total += mode.log_evidence
        return total, by_entry / 2


def fit_laplace(points: Array, targets: Array, search: KernelSearch) -> ProcessFit:
    """Choose a kernel and fit (row, class) targets whose rows sum to one."""
    rivals = targets.T[rival_classes(targets.shape[1])]
    rows = search.rows(points)
    evidence = LaplaceEvidence(rivals[:, rows])
    kernel = search.run(points[rows], evidence)
    gram = kernel(points, points)
    searched = gram[np.ix_(rows, rows)]
    weights, precisions, held_out = np.empty((3, *rivals.shape))
    steps, converged = 0, True
    for process, wanted in enumerate(rivals):
        # The fit to the searched rows is a cheap guess that saves steps on all of them.
        rough = find_mode(searched, wanted[rows], evidence.latent[process])
        mode = find_mode(gram, wanted, rough.weights @ gram[rows])
        weights[process], precisions[process] = mode.weights, mode.factor.root**2
        held_out[process] = chance("logit", *mode.factor.cavity(gram, mode.weights))
        steps, converged = max(steps, mode.steps), converged and mode.converged
    processes = Processes("logit", *kernel, weights, precisions)
    return ProcessFit(processes, join_classes(held_out), steps, converged)
