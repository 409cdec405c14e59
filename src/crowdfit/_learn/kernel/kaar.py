"""KAAR: annotator relevance by kernel alignment (Gil-Gonzalez et al., PRL 116, 2018).

P(class | item) = sum over annotators of weight[annotator] * P_annotator(class | item)
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from crowdfit._copies.pairs import as_block
from crowdfit._core.arrays import Array, normalize
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.committee import Committee
from crowdfit._learn.kernel.kernel import KernelSearch


class KAAR(Committee):
    """A weighted mean of Gaussian-process classifiers, one for each annotator.

    The weights maximise the centred alignment between the annotators' label kernels and a linear
    kernel of the features. Alignment ignores the names of classes, so an annotator who always
    swaps two of them weighs as much as one who is always right.

    Parameters
    ----------
    per_feature : bool, default=False
        Give each feature its own kernel length. The search then takes several times as long.
    search_items : int, optional
        The kernel maximises the evidence of at most this many items. The final fit uses all.
        None is 400 items, or a third of them if that is more.
    max_items : int, default=5000
        More labelled items than this are refused.

    Attributes
    ----------
    annotator_weights_ : ndarray of shape (annotator,)
        They sum to one. ``predict_reliability`` divides them by the largest.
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
    Gil-Gonzalez et al., Pattern Recognition Letters 116, 2018.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> KAAR().fit([[0.0], [1.0], [4.0], [5.0]], y).annotator_weights_.round(2).tolist()
    [0.5, 0.5, 0.0]
    """

    _state_fields = ("annotator_weights_",)

    def _fit_points(self, y: Annotations, search: KernelSearch) -> Array:
        self.annotator_weights_ = alignment_weights(self._points, y)
        # The weights solve a quadratic programme exactly.
        self.n_iter_, self.converged_ = 1, True
        return self._fit_committee(y, "gpc", search)

    def _weights(self, features: Array) -> Array:
        return np.tile(self.annotator_weights_, (len(features), 1))


def alignment_weights(points: Array, y: Annotations) -> Array:
    """Minimise ``v'Mv - 2a'v`` over ``v >= 0``, and scale the result to sum to one.

    M holds the inner products of the centred label kernels, and ``a`` their inner products with
    the centred feature kernel. Neither needs an item-by-item matrix.
    """
    labels, by_annotator = as_block(y).incidence, (len(y.annotators), len(y.classes))
    totals = labels.sum(axis=0)
    together = (labels.T @ labels).toarray() - np.outer(totals, totals) / len(y)
    overlaps = np.sum(together.reshape(by_annotator * 2) ** 2, axis=(1, 3))
    with_features = labels.T @ (points - points.mean(axis=0))
    alignments = np.sum(with_features**2, axis=1).reshape(by_annotator).sum(axis=1)
    # The ridge makes the minimum unique, so identical annotators share their weight evenly.
    lower = cholesky(overlaps + 1e-9 * (1 + overlaps.max()) * np.eye(len(overlaps)), lower=True)
    weights, _ = nnls(lower.T, solve_triangular(lower, alignments, lower=True))
    return normalize(weights if weights.any() else y.labels_per_annotator() > 0)
