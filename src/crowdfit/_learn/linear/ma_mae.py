"""MA-MAE: modelling annotator expertise (Yan et al., AISTATS 2010)."""

from typing import Any

import numpy as np
from scipy.special import expit

from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.base import labels_by_annotator, vote_shares
from crowdfit._learn.linear.linear_em import (
    STEPS_PER_ROUND,
    AnnotatorModel,
    LinearEM,
    true_class_posterior,
)
from crowdfit._learn.linear.softmax import fit_softmax, log_prior, log_proba


class MAMAE(LinearEM):
    """Logistic regression for the true class, and another for each annotator's being right.

    A wrong label is uniform over the other classes. ``predict_reliability`` gives the chance of a
    right one.

    Parameters
    ----------
    annotator_penalty
        The precision of a Gaussian prior on the slopes of each annotator's regression.
    penalty, max_iter, tol
        As for ``MALFC``.

    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> MAMAE().fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    _state_fields = ("_expertise",)
    # A slope for every annotator and every word of a vocabulary would not fit in memory.
    _accepts_sparse = False

    def __init__(
        self,
        *,
        penalty: float = 1.0,
        annotator_penalty: float = 10.0,
        max_iter: int = 100,
        tol: float = 1e-4,
    ) -> None:
        super().__init__(penalty=penalty, max_iter=max_iter, tol=tol)
        self.annotator_penalty = annotator_penalty

    def _fit_labelled(self, features: Any, y: Annotations) -> None:
        check_number("annotator_penalty", self.annotator_penalty, above=True)
        annotators = Experts(features, y, self.annotator_penalty)
        self._climb(features, annotators, y.n_labels)
        # (feature + 1, annotator) coefficients of the log odds of being right.
        self._expertise = (annotators.coefficients[..., 1] - annotators.coefficients[..., 0]).T

    def _predict_reliability(self, features: Any) -> Array:
        return expit(features @ self._expertise[:-1] + self._expertise[-1])


class Experts(AnnotatorModel):
    """Each annotator has a regression on the features, with the outcomes wrong and right."""

    def __init__(self, features: Array, y: Annotations, penalty: float) -> None:
        self.features, self.y, self.penalty = features, y, penalty
        self.items, self.own_labels = y.item_codes, labels_by_annotator(y)
        self.coefficients = np.zeros((len(y.annotators), features.shape[1] + 1, 2))
        self.outcome_logs = np.empty((y.n_labels, 2))
        self.targets = vote_shares(y)

    def m_step(self) -> float:
        right = self.targets[self.items, self.y.label_codes]
        outcomes = np.column_stack([1 - right, right])
        for coefficients, own in zip(self.coefficients, self.own_labels, strict=True):
            seen = self.features[self.items[own]]
            coefficients[:] = fit_softmax(
                seen, outcomes[own], self.penalty, coefficients, STEPS_PER_ROUND
            )
            self.outcome_logs[own] = log_proba(coefficients, seen)
        return sum(log_prior(coefficients, self.penalty) for coefficients in self.coefficients)

    def e_step(self, class_logs: Array) -> float:
        n_classes = class_logs.shape[1]
        wrong = self.outcome_logs[:, 0] - np.log(n_classes - 1)
        cells = self.items * n_classes + self.y.label_codes
        # Every class pays for every label as if it were wrong; the named class gets that back.
        refunds = np.bincount(cells, self.outcome_logs[:, 1] - wrong, class_logs.size)
        joint_logs = class_logs + refunds.reshape(class_logs.shape)
        self.targets, log_likelihood = true_class_posterior(joint_logs, self.y.gold_codes)
        return log_likelihood + float(wrong.sum())
