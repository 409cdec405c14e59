"""EM around a logistic regression: what MA-LFC, MA-DGRL and MA-MAE share.

objective = log P(labels | coefficients, annotators) - penalty / 2 * |slopes|**2 + their prior
"""

from copy import copy
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._em.driver import run_em
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.learner import IterativeLearner, Matrix
from crowdfit._learn.linear.softmax import fit_softmax, log_prior, log_proba
from crowdfit._learn.out_of_fold import can_cross_validate, check_cv, out_of_fold
from crowdfit._learn.votes import vote_shares

# EM climbs as long as each M-step gains, so a warm-started one need not run to its end.
STEPS_PER_ROUND = 15


class Parameters(NamedTuple):
    """The regression's (feature + 1, class) coefficients, and the annotators' parameters."""

    coefficients: Array
    annotators: Array


class Expectations(NamedTuple):
    """The result of an E-step."""

    targets: Array  # (item, class) weights that the regression is fitted to
    log_likelihood: float = 0.0
    parameters: Parameters | None = None  # that gave them; the next M-step starts there
    by_label: Array | None = None  # the posterior of a hidden variable that each label has


@dataclass(frozen=True)
class LinearSteps:
    """The regression's half of the steps of ``run_em``, on one block. Subclasses add the rest."""

    features: Matrix
    y: Annotations
    penalty: float

    def start(self) -> Expectations:
        """From the vote."""
        return Expectations(vote_shares(self.y))

    def fit_annotators(self, statistics: Expectations) -> Array:
        """The annotators' half of the M-step."""
        raise NotImplementedError

    def annotator_log_prior(self, annotators: Array) -> float:
        """Their part of the objective, beside the likelihood."""
        return 0.0

    def e_step(self, parameters: Parameters, block: Block) -> Expectations:
        logs = log_proba(parameters.coefficients, self.features)
        return self.expect(parameters.annotators, logs, block)._replace(parameters=parameters)

    def expect(self, annotators: Array, class_logs: Array, block: Block) -> Expectations:
        """The E-step, given the regression's (item, class) log-probabilities."""
        raise NotImplementedError

    def m_step(self, statistics: Expectations) -> Parameters:
        start = statistics.parameters.coefficients if statistics.parameters else None
        fitted = fit_softmax(
            self.features, statistics.targets, self.penalty, start, STEPS_PER_ROUND
        )
        return Parameters(fitted, self.fit_annotators(statistics))

    def objective(self, parameters: Parameters, statistics: Expectations) -> float:
        prior = log_prior(parameters.coefficients, self.penalty)
        return statistics.log_likelihood + prior + self.annotator_log_prior(parameters.annotators)


@dataclass(kw_only=True, eq=False, repr=False)
class LinearEM(IterativeLearner, CrowdClassifier):
    """Maximises the likelihood of the labels, less ``penalty / 2`` times the squared slopes."""

    _state_fields: ClassVar[tuple[str, ...]] = ("_coefficients", "objectives_")
    _accepts_sparse: ClassVar[bool] = True

    penalty: float = 1.0
    max_iter: int = 100
    tol: float = 1e-4
    cv: int = 3

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_number("penalty", self.penalty, above=True)
        check_cv(self.cv)

    def _fit_model(self, features: Matrix, y: Annotations) -> None:
        """``_climb`` with the method's own steps, and keep what it learns of the annotators."""
        raise NotImplementedError

    def _fit_labelled(self, features: Matrix, y: Annotations) -> Array | None:
        self._fit_model(features, y)
        if not can_cross_validate(len(y), self.cv):
            return None

        def fit_and_score(training: Array, held_out: Array) -> Array:
            model = copy(self)
            model._fit_model(features[training], y[training])
            return model._predict_proba(features[held_out])

        # Dealt in an order of the features, the folds need no seed and ignore the order of rows.
        places = features @ np.sqrt(np.arange(features.shape[1]) + 1)
        folds = np.argsort(np.argsort(places, kind="stable")) % self.cv
        return out_of_fold(fit_and_score, folds, len(y.classes))

    def _climb(self, steps: LinearSteps) -> Array:
        """Keep the regression, and return the annotators' parameters."""
        steps = replace(steps, features=steps.features.astype(float, copy=False))
        whole = LocalBlocks(steps.y, block_labels=steps.y.n_labels)
        run = run_em(steps, whole, [steps.start()], max_iter=self.max_iter, tol=self.tol)
        self._coefficients, self.objectives_ = run.parameters.coefficients, run.objectives
        self.n_iter_, self.converged_ = len(run.objectives), run.converged
        return run.parameters.annotators

    def _predict_proba(self, features: Matrix) -> Array:
        return np.ascontiguousarray(np.exp(log_proba(self._coefficients, features)))

    def _training_curves(self) -> dict[str, list[float]]:
        return {"objective": self.objectives_}

    def _summary(self) -> dict[str, Any]:
        summary = super()._summary()
        summary["convergence"]["objective"] = self.objectives_[-1]
        return summary
