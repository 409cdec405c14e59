"""Gaussian-process regression on values whose variances are known.

log evidence = log Normal(values | 0, Gram + diag(variances))
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.optimize import minimize

from crowdfit._core.arrays import Array
from crowdfit._learn.kernel.kernel import Kernel, median_distance, search_loss

# Keeps the Gram matrix positive definite when the values have no noise.
_JITTER = 1e-7
# The evidence has a second peak at a long length, where everything is noise.
_START_LENGTHS = np.geomspace(0.03, 3, 7)
_LOG_REACH = 7.0


class Posterior(NamedTuple):
    log_evidence: float
    weights: Array  # (item,) on the kernels centred on the items
    inverse: Array  # (item, item) of the values' covariance

    def by_entry(self) -> Array:
        """The derivative of the log evidence in each entry of the covariance."""
        return (np.outer(self.weights, self.weights) - self.inverse) / 2


def posterior(gram: Array, values: Array, variances: Array) -> Posterior:
    """Condition the process on the values."""
    covariance = gram + np.diag(variances + _JITTER * gram.diagonal())
    factor = linalg.cholesky(covariance, lower=True, overwrite_a=True, check_finite=False)
    weights = linalg.cho_solve((factor, True), values, check_finite=False)
    log_volume = np.log(factor.diagonal()).sum() + len(values) / 2 * np.log(2 * np.pi)
    inverse = linalg.lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse += np.tril(inverse, -1).T
    return Posterior(float(-values @ weights / 2 - log_volume), weights, inverse)


def start_kernel(points: Array, values: Array, variances: Array, per_feature: bool) -> Kernel:
    """The best of a few lengths, at the amplitude of standard units."""
    shape = np.full(points.shape[1] if per_feature else 1, median_distance(points))
    return max(
        (Kernel(1.0, length * shape) for length in _START_LENGTHS),
        key=lambda kernel: posterior(kernel(points, points), values, variances).log_evidence,
    )


def search_kernel(
    points: Array,
    values: Array,
    variances: Array,
    start: Kernel,
    residual: float = 0,
    centre: Kernel | None = None,
) -> Kernel:
    """The kernel of the highest evidence, under a weak prior about ``centre`` or else ``start``.

    A ``residual`` above zero starts the search for one more variance, which all values share.
    """
    first, logs = (np.log([each.amplitude, *each.lengths]) for each in (start, centre or start))
    found = minimize(
        kernel_loss,
        np.append(first, 0),
        (logs, points, values, variances, residual),
        jac=True,
        method="L-BFGS-B",
        bounds=[(log - _LOG_REACH, log + _LOG_REACH) for log in (*logs, 0)],
        options={"gtol": 0.05, "ftol": 1e-5, "maxfun": 40},
    )
    return Kernel.from_logs(found.x[:-1])


def kernel_loss(
    logs: Array, start: Array, points: Array, values: Array, variances: Array, residual: float
) -> tuple[float, Array]:
    """As ``search_loss``, with the log of a factor on ``residual`` as the last of the ``logs``."""
    shared, slopes = residual * np.exp(logs[-1]), []

    def evidence(gram: Array) -> tuple[float, Array]:
        fitted = posterior(gram, values, variances + shared)
        by_entry = fitted.by_entry()
        slopes.append(-shared * np.trace(by_entry))
        return fitted.log_evidence, by_entry

    loss, gradient = search_loss(logs[:-1], start, points, evidence)
    return loss, np.append(gradient, slopes)
