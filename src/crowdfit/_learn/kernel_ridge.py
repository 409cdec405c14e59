"""Gaussian-kernel ridge regression on soft labels, with leave-one-out scores in closed form.

With the smoother ``H``, leaving item ``n`` out gives ``(Ht - H_nn t_n) / (1 - H_nn)``. One
eigendecomposition yields ``H`` for every penalty and every set of targets. Large tables use a
sample of the items as landmarks (the Nystroem method).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.utils.extmath import row_norms

from crowdfit._core.arrays import Array
from crowdfit._learn.learner import Matrix, row_chunks
from crowdfit._learn.stacking import best_scale, scale_step

# The kernel is exp(-sharpness * squared distance / mean squared distance). The first is so wide
# that the fit is close to linear.
_SHARPNESS = (0.1, 0.4, 1.2, 3.5)
_PENALTIES = np.geomspace(1e-3, 30, 10)
_MAX_EXACT_ITEMS = 1_500
_MIN_LANDMARKS = 600
_MAX_BASIS_CELLS = 30_000_000


@dataclass(frozen=True)
class KernelRidge:
    """A fitted model: class scores are a weighted sum of kernels centred on the landmarks."""

    landmarks: Any
    gamma: float
    weights: Array  # (landmark, class)

    def scores(self, features: Matrix) -> Array:
        """(item, class) scores."""
        chunks = _kernel_chunks(features, self.landmarks, self.gamma)
        return np.vstack([chunk @ self.weights for chunk in chunks])


class Smoother:
    """The eigenbasis of one kernel on the training items.

    ``roots`` are the square roots of the items' weights. Targets and held-out scores are then
    multiplied by them.
    """

    def __init__(
        self, features: Matrix, landmarks: Any, gamma: float, roots: Array | None = None
    ) -> None:
        self.landmarks, self.gamma = landmarks, gamma
        scale = np.ones((features.shape[0], 1)) if roots is None else roots[:, None]
        kernel = gaussian_kernel(landmarks, landmarks, gamma)
        if landmarks is features:
            self.values, self.basis = _leading_eigenpairs(scale * kernel * scale.T)
            self.to_weights = scale * self.basis / self.values
        else:
            values, vectors = _leading_eigenpairs(kernel)
            whiten = vectors / np.sqrt(values)
            scales, chunks = row_chunks(scale), _kernel_chunks(features, landmarks, gamma)
            mapped = (rows * (chunk @ whiten) for rows, chunk in zip(scales, chunks, strict=True))
            gram = reduce(np.add, (part.T @ part for part in mapped))
            self.values, vectors = _leading_eigenpairs(gram)
            self.to_weights = whiten @ vectors / np.sqrt(self.values)
            chunks = _kernel_chunks(features, landmarks, gamma)
            self.basis = np.vstack([chunk @ self.to_weights for chunk in chunks])
            self.basis *= scale

    def held_out(self, targets: Array, penalty: float) -> Array:
        """Leave-one-out (item, class) scores."""
        return next(self.held_out_path(targets, np.array([penalty])))

    def held_out_path(self, targets: Array, penalties: Array, step: int = 1) -> Iterator[Array]:
        """The same for one item in ``step``, at each penalty in turn."""
        projected, basis, targets = self.basis.T @ targets, self.basis[::step], targets[::step]
        for penalty in penalties:
            kept = self.values / (self.values + penalty)
            leverage = np.einsum("nm,nm,m->n", basis, basis, kept)[:, None]
            yield (basis @ (kept[:, None] * projected) - leverage * targets) / (1 - leverage)

    def fit(self, targets: Array, penalty: float) -> KernelRidge:
        """The model of all the training items."""
        kept = self.values / (self.values + penalty)
        weights = self.to_weights @ (kept[:, None] * (self.basis.T @ targets))
        return KernelRidge(self.landmarks, self.gamma, weights)


class KernelLearner:
    """Fits kernel ridge to changing targets, with the width and penalty that ``tune`` chose."""

    def __init__(self, features: Matrix, rng: np.random.Generator) -> None:
        n_items = features.shape[0]
        self._features = features
        self._rows = np.sort(rng.permutation(n_items)[:_MAX_EXACT_ITEMS])
        sample = features[self._rows].astype(float)
        spread = mean_squared_distance(sample)
        self._on_sample = [Smoother(sample, sample, value / spread) for value in _SHARPNESS]
        n_landmarks = max(_MIN_LANDMARKS, min(_MAX_EXACT_ITEMS, _MAX_BASIS_CELLS // n_items))
        self._landmarks = features[np.sort(rng.permutation(self._rows)[:n_landmarks])]
        self._smoother, self.penalty = self._on_sample[0], 1.0

    def tune(self, targets: Array, evidence: Array) -> None:
        """Choose by the likelihood of each item's labels, given the other items' targets."""
        _, self.penalty, best = self._search(targets, evidence)
        if len(self._rows) == len(targets):
            self._smoother = best
            return
        if self._smoother.gamma != best.gamma or len(self._smoother.basis) != len(targets):
            self._smoother = Smoother(self._features, self._landmarks, best.gamma)
        _, self.penalty = _best_penalty(self._smoother, targets, evidence)

    def best_likelihood(self, targets: Array, evidence: Array) -> float:
        """The held-out log-likelihood of all the labels that ``tune`` could reach."""
        return self._search(targets, evidence)[0] * len(targets) / len(self._rows)

    def _search(self, targets: Array, evidence: Array) -> tuple[float, float, Smoother]:
        on_sample = targets[self._rows], evidence[self._rows]
        tried = [(*_best_penalty(smoother, *on_sample), smoother) for smoother in self._on_sample]
        return max(tried, key=lambda entry: entry[0])

    def held_out(self, targets: Array) -> Array:
        """Leave-one-out (item, class) scores."""
        return self._smoother.held_out(_centred(targets), self.penalty)

    def fit(self, targets: Array) -> KernelRidge:
        """The model of all the training items."""
        return self._smoother.fit(_centred(targets), self.penalty)


def gaussian_kernel(rows: Any, columns: Any, gamma: float) -> Array:
    """The kernel matrix, plus a constant that stands for an intercept."""
    rows, columns = rows.astype(float), columns.astype(float)
    if sparse.issparse(columns):
        rows = sparse.csr_array(rows)
    # Built in place: for a chunk of a large table, a temporary costs as much as the arithmetic.
    kernel = _inner_products(rows, columns)
    kernel *= 2
    kernel -= row_norms(rows, squared=True)[:, None]
    kernel -= row_norms(columns, squared=True)
    np.exp(np.multiply(np.minimum(kernel, 0, out=kernel), gamma, out=kernel), out=kernel)
    kernel += 1
    return kernel


def mean_squared_distance(features: Matrix) -> float:
    """Between two rows drawn at random; 1 if all rows are alike."""
    spread = 2 * (row_norms(features, squared=True).mean() - np.square(features.mean(axis=0)).sum())
    return float(spread) if spread > 1e-12 else 1.0


def _best_penalty(smoother: Smoother, targets: Array, evidence: Array) -> tuple[float, float]:
    step, shares = scale_step(targets), targets.mean(axis=0)
    held_out = smoother.held_out_path(_centred(targets), _PENALTIES, step)
    fits = [step * best_scale(scores, shares, evidence[::step])[1] for scores in held_out]
    return max(fits), float(_PENALTIES[np.argmax(fits)])


def _centred(targets: Array) -> Array:
    return targets - targets.mean(axis=0)


def _kernel_chunks(features: Matrix, landmarks: Any, gamma: float) -> Iterator[Array]:
    return (gaussian_kernel(rows, landmarks, gamma) for rows in row_chunks(features))


def _inner_products(rows: Any, columns: Any) -> Array:
    if not sparse.issparse(columns):
        return np.asarray(rows @ columns.T)
    # Well-filled features, such as an embedding beside word counts, multiply faster as arrays.
    filled = np.bincount(columns.indices, minlength=columns.shape[1]) > columns.shape[0] / 20
    thin = rows[:, ~filled] @ columns[:, ~filled].T
    return rows[:, filled].toarray() @ columns[:, filled].toarray().T + thin.toarray()


def _leading_eigenpairs(matrix: Array) -> tuple[Array, Array]:
    values, vectors = linalg.eigh(matrix, driver="evd")
    kept = values > 1e-11 * values[-1]
    return values[kept], vectors[:, kept]
