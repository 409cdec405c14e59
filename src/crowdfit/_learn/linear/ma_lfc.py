"""MA-LFC: learning from crowds (Raykar et al., JMLR 11, 2010)."""

from typing import Any

import numpy as np

from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.base import incidence, vote_shares
from crowdfit._learn.linear.linear_em import AnnotatorModel, LinearEM, true_class_posterior


class MALFC(LinearEM):
    """Logistic regression for the true class, and a confusion matrix per annotator, by EM.

    Parameters
    ----------
    penalty
        The precision of a Gaussian prior on the slopes.
    smoothing
        The pseudo-count of every cell of a confusion matrix.
    max_iter, tol
        Stop when a round gains less than ``tol`` per label. ``tol=0`` runs ``max_iter`` rounds.

    Attributes
    ----------
    sensitivity_ : (annotator, class)
        The chance of naming the class when it is true.

    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> MALFC().fit([[0.0], [1.0], [4.0], [5.0]], y).predict([[0.5], [4.5]]).tolist()
    ['a', 'b']
    """

    _state_fields = ("sensitivity_",)

    def __init__(
        self,
        *,
        penalty: float = 1.0,
        smoothing: float = 0.01,
        max_iter: int = 100,
        tol: float = 1e-4,
    ) -> None:
        super().__init__(penalty=penalty, max_iter=max_iter, tol=tol)
        self.smoothing = smoothing

    def _fit_labelled(self, features: Any, y: Annotations) -> None:
        check_number("smoothing", self.smoothing)
        annotators = Confusions(y, self.smoothing)
        self._climb(features, annotators, y.n_labels)
        self.sensitivity_ = annotators.confusion.diagonal(axis1=1, axis2=2).copy()

    def _predict_reliability(self, features: Any) -> Array:
        return self._predict_proba(features) @ self.sensitivity_.T


class Confusions(AnnotatorModel):
    """Each label is drawn from its annotator's row for the true class."""

    def __init__(self, y: Annotations, smoothing: float) -> None:
        self.incidence, self.gold_codes, self.smoothing = incidence(y), y.gold_codes, smoothing
        self.targets = vote_shares(y)

    def m_step(self) -> float:
        n_classes = self.targets.shape[1]
        counts = (self.incidence.T @ self.targets).reshape(-1, n_classes, n_classes)
        self.confusion = normalize(counts.transpose(0, 2, 1) + self.smoothing)
        return float(self.smoothing * np.sum(safe_log(self.confusion)))

    def e_step(self, class_logs: Array) -> float:
        table = safe_log(self.confusion).transpose(0, 2, 1).reshape(-1, class_logs.shape[1])
        joint_logs = class_logs + self.incidence @ table
        self.targets, log_likelihood = true_class_posterior(joint_logs, self.gold_codes)
        return log_likelihood
