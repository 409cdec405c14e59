"""LKAAR: localised kernel alignment (Gil-Gonzalez et al., Neurocomputing 423, 2021).

P(class | item) = sum over annotators of weight[annotator](item) * P_annotator(class | item)
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from crowdfit._copies.pairs import as_block
from crowdfit._core.arrays import TINY, Array, normalize
from crowdfit._core.progress import progress
from crowdfit._core.settings import check_choice, check_number
from crowdfit._em.posterior import softmax
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.committee import BASES, Committee
from crowdfit._learn.kernel.kernel import Kernel, KernelSearch, median_distance, squared_distances
from crowdfit._learn.learner import row_chunks
from crowdfit._learn.votes import majority


@dataclass(kw_only=True, eq=False, repr=False)
class LKAAR(Committee):
    """A mean of one classifier per annotator, with weights that vary over the feature space.

    Each annotator's weight is a kernel expansion over the training items. It is chosen to align
    the weighted sum of label kernels with a Gaussian kernel of the features. A new row takes the
    weights of the training items near it. ``predict_reliability`` divides them by the largest.

    Parameters
    ----------
    base : {"lr", "svm", "gpc"}, default="gpc"
        Each annotator's classifier: logistic regression ("lr"), support vector machines ("svm")
        or Gaussian processes ("gpc"), to which ``per_feature`` and ``search_items`` apply.
    max_iter, tol : int and float, default=100 and 1e-4
        Stop when a step of L-BFGS raises the alignment, at most 1, by less than ``tol``.
    per_feature : bool, default=False
        Give each feature its own kernel length. The search then takes several times as long.
    search_items : int, optional
        The kernel maximises the evidence of at most this many items. The final fit uses all.
        None is 400 items, or a third of them if that is more.
    max_items : int, default=5000
        More labelled items than this are refused.

    Attributes
    ----------
    n_iter_, converged_ : int and bool
        The iterations that were run, and whether they sufficed.
    items_, annotators_, classes_ : ndarray
        The ids and class values that other axes follow.
    labels_, proba_ : ndarray of shape (item,) and (item, class)
        The consensus of the training items: the classifier combined with the votes.
    confusion_ : ndarray of shape (annotator, true class, given label)
        The matrices with which labels are weighed. ``newcomer_confusion_`` stands for others.
    class_prior_ : ndarray of shape (class,)
        The share of each class.
    held_out_ : dict
        The estimated ``accuracy`` on new items, that of a ``constant_guess``, and the ``method``.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.

    References
    ----------
    Gil-Gonzalez et al., Neurocomputing 423, 2021.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> LKAAR(base="lr").fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    _state_fields = ("_item_weights",)

    base: str = "gpc"
    max_iter: int = 100
    tol: float = 1e-4

    def _fit_points(self, y: Annotations, search: KernelSearch) -> Array:
        check_choice("base", self.base, BASES)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_number("tol", self.tol)
        self._item_weights, self.n_iter_, self.converged_ = self._fit_weights(y)
        return self._fit_committee(y, self.base, search)

    def _why_not_held_out(self, held_out: Array | None) -> str:
        return "LKAAR weighs annotators on an item by that item's own labels"

    def _fit_weights(self, y: Annotations) -> tuple[Array, int, bool]:
        """The (item, annotator) weights, the number of steps, and whether they sufficed."""
        kernel = Kernel(1.0, np.array([median_distance(self._points) / 2]))
        # In single precision, the search would magnify rounding until the rows' order mattered.
        gram = kernel(self._points, self._points)
        # Subnormal numbers would slow those products many times over.
        gram[gram < 1e-12] = 0
        labels = label_shares(y)
        agrees = np.einsum("nrk,nk->nr", labels, majority(y))
        start = np.vstack(
            [agrees / np.maximum(agrees.sum(axis=1), 1)[:, None], np.ones(len(y.annotators))]
        )
        with progress("Aligning annotators with the features", self.max_iter) as advance:
            found = minimize(
                Misalignment(gram, labels),
                start.ravel(),
                jac=True,
                method="L-BFGS-B",
                callback=lambda _: advance(),
                options={"maxiter": self.max_iter, "ftol": self.tol, "gtol": 0},
            )
        coefficients = found.x.reshape(start.shape)
        weights = (gram @ coefficients[:-1] + coefficients[-1]) ** 2
        # The alignment says nothing of an annotator where they gave no label.
        weights = (weights + TINY) * labels.any(axis=2)
        return normalize(weights), int(found.nit), bool(found.nit < self.max_iter)

    def _weights(self, features: Array) -> Array:
        nearness = (
            softmax(-squared_distances(part, self._points)) for part in row_chunks(features)
        )
        return np.vstack([near @ self._item_weights for near in nearness])


def label_shares(y: Annotations) -> Array:
    """(item, annotator, class) shares of an annotator's labels for an item; zero without any."""
    counts = as_block(y).incidence.toarray().reshape(len(y), len(y.annotators), len(y.classes))
    return counts / np.maximum(counts.sum(axis=2, keepdims=True), 1)


class Misalignment:
    """Minus the cosine between ``gram`` and ``S = sum_r (q_r q_r') * (Y_r Y_r')``.

    The argument is a flat (item + 1, annotator) array: ``q = gram @ rows + last row``. S equals
    ``Q Q'``, where Q has a column ``q_r * Y_r[:, k]`` for each annotator and class, so S itself is
    never formed.
    """

    def __init__(self, gram: Array, labels: Array) -> None:
        self.gram, self.labels = gram, labels.astype(gram.dtype)
        self.gram_norm = float(np.linalg.norm(gram))

    def __call__(self, flat: Array) -> tuple[float, Array]:
        coefficients = flat.reshape(len(self.gram) + 1, -1).astype(self.gram.dtype)
        strengths = self.gram @ coefficients[:-1] + coefficients[-1]
        # The cosine ignores the scale of Q, and unit scale keeps its fourth powers in range.
        scale = np.abs(strengths).max()
        columns = (strengths[:, :, None] / scale * self.labels).reshape(len(self.gram), -1)
        smoothed, overlaps = self.gram @ columns, columns.T @ columns
        inner = float(np.sum(columns * smoothed, dtype=float))
        norm = float(np.sqrt(np.sum(overlaps**2, dtype=float)))
        by_column = smoothed - (inner / norm**2) * (columns @ overlaps)
        by_strength = np.einsum("nrk,nrk->nr", by_column.reshape(self.labels.shape), self.labels)
        gradient = np.append(self.gram @ by_strength, by_strength.sum(axis=0)).astype(float)
        return -inner / (norm * self.gram_norm), -2 * gradient / (norm * self.gram_norm * scale)
