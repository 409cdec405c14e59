"""EM around a logistic regression: what MA-LFC, MA-DGRL and MA-MAE share."""

from typing import Any, ClassVar

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.progress import progress
from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._learn.kernel.base import Baseline
from crowdfit._learn.linear.softmax import fit_softmax, log_prior, log_proba

# EM climbs as long as each M-step gains, so a warm-started one need not run to its end.
STEPS_PER_ROUND = 15


class AnnotatorModel:
    """The annotators' half of EM. It starts from the vote and keeps its own expectations."""

    # (item, class) weights that the classifier is fitted to.
    targets: Array

    def m_step(self) -> float:
        """Refit the annotators, and return the log prior of their parameters."""
        raise NotImplementedError

    def e_step(self, class_logs: Array) -> float:
        """Update the expectations given the classifier's output; return the log-likelihood."""
        raise NotImplementedError


class LinearEM(Baseline):
    """Maximises the likelihood of the labels, less ``penalty / 2`` times the squared slopes."""

    _state_fields: ClassVar[tuple[str, ...]] = ("_coefficients", "objectives_")
    _accepts_sparse: ClassVar[bool] = True

    def __init__(self, *, penalty: float = 1.0, max_iter: int = 100, tol: float = 1e-4) -> None:
        self.penalty = penalty
        self.max_iter = max_iter
        self.tol = tol

    def _fit_labelled(self, features: Any, y: Annotations) -> None:
        """Build the annotator model, pass it to ``_climb``, and keep its parameters."""
        raise NotImplementedError

    def _fit(self, features: Any, y: Annotations) -> None:
        check_number("penalty", self.penalty, above=True)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_number("tol", self.tol)
        rows = np.flatnonzero(has_evidence(y))
        self._fit_labelled(features[rows].astype(float, copy=False), y[rows])

    def _climb(self, features: Any, annotators: AnnotatorModel, n_labels: int) -> None:
        coefficients = np.zeros((features.shape[1] + 1, len(self.classes_)))
        objectives: list[float] = []
        converged = False
        with progress("Fitting classifier and annotators", self.max_iter) as advance:
            while len(objectives) < self.max_iter and not converged:
                coefficients = fit_softmax(
                    features, annotators.targets, self.penalty, coefficients, STEPS_PER_ROUND
                )
                priors = annotators.m_step() + log_prior(coefficients, self.penalty)
                objectives.append(priors + annotators.e_step(log_proba(coefficients, features)))
                if len(objectives) > 1:
                    converged = abs(objectives[-1] - objectives[-2]) < self.tol * n_labels
                advance()
        self._coefficients, self.objectives_ = coefficients, objectives
        self.n_iter_, self.converged_ = len(objectives), bool(converged)

    def _predict_proba(self, features: Any) -> Array:
        return np.ascontiguousarray(np.exp(log_proba(self._coefficients, features)))

    def _training_curves(self) -> dict[str, list[float]]:
        return {"objective": self.objectives_}

    def _summary(self) -> dict[str, Any]:
        summary = super()._summary()
        summary["convergence"]["objective"] = self.objectives_[-1]
        return summary


def true_class_posterior(joint_logs: Array, gold_codes: Array | None) -> tuple[Array, float]:
    """The posterior and the log-likelihood, from (item, class) logs of the joint probability."""
    if gold_codes is not None:
        gold = gold_codes[:, None]
        ruled_out = (gold >= 0) & (gold != np.arange(joint_logs.shape[1]))
        joint_logs = np.where(ruled_out, -np.inf, joint_logs)
    totals = np.logaddexp.reduce(joint_logs, axis=1, keepdims=True)
    return np.exp(joint_logs - totals), float(totals.sum())
