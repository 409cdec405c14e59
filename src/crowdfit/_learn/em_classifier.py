"""Any scikit-learn classifier, trained from crowd labels (Raykar et al., JMLR 11, 2010).

P(labels | item) = sum_k P(k | features) * prod confusion[annotator, k, label]
"""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils import get_tags

from crowdfit._annotators.calibration import Calibration
from crowdfit._annotators.label_switching import warn_if_ambiguous
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.settings import Seed, check_number, make_rng, open_seeds
from crowdfit._em.posterior import softmax
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.alternation import Alternation, vote_start
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.kernel_ridge import KernelLearner, KernelRidge
from crowdfit._learn.learner import Matrix
from crowdfit._learn.out_of_fold import FLOOR, class_scores, deal_folds, fit_soft, out_of_fold
from crowdfit._learn.tuning import Tuning


@dataclass(eq=False, repr=False)
class EMClassifier(CrowdClassifier):
    """Alternates a confusion matrix per annotator with a classifier's out-of-fold predictions.

    The model is that of Raykar et al., JMLR 11, 2010. Here the classifier judges annotators only
    on items that it was not trained on, so a flexible one cannot memorise their mistakes. Its
    scores are calibrated by the likelihood of the held-out labels.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline, optional
        It gets soft labels if it takes ``sample_weight``, and needs no ``predict_proba``. None is
        a self-tuning Gaussian-kernel classifier, and is the only one that ``save`` can store.
    cv : int, default=5
        The number of folds. The default classifier leaves out one item at a time instead.
    max_iter : int, default=10
        The most rounds. A round fits ``estimator`` once for each fold.
    tol : float, default=0.005
        Stop when the average item's posterior moves by less than this.
    random_state : int, Generator or RandomState, optional
        Seeds the folds, and any ``random_state`` of ``estimator`` that is None.

    Attributes
    ----------
    estimator_ : classifier
        The classifier of all the items. Its classes are positions in ``classes_``.
    n_iter_ : int
        The rounds that were run.
    converged_ : bool
        Whether they reached ``tol``.
    items_, annotators_, classes_ : ndarray
        The ids and class values that other axes follow.
    labels_, proba_ : ndarray of shape (item,) and (item, class)
        The consensus of the training items: the classifier combined with the votes.
    confusion_ : ndarray of shape (annotator, true class, given label)
        The matrices with which labels are weighed. ``newcomer_confusion_`` stands for others.
    class_prior_ : ndarray of shape (class,)
        The share of each class.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> y = Annotations.from_wide([["low", "low", "high"]] * 6 + [["high", "high", "high"]] * 6)
    >>> model = EMClassifier(LogisticRegression(), random_state=0)
    >>> model.fit(np.arange(12)[:, None], y).predict([[0], [11]]).tolist()
    ['low', 'high']
    """

    _state_fields = ("_curve", "converged_", "_ambiguous")
    _tuning = Tuning()

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    cv: int = 5
    max_iter: int = 10
    tol: float = 0.005
    random_state: Seed = None

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were run."""
        return len(self._curve)

    @property
    def _accepts_sparse(self) -> bool:  # type: ignore[override]
        return self.estimator is None or get_tags(self._checked_estimator()).input_tags.sparse

    def _check(self, y: Annotations) -> None:
        check_number("cv", self.cv, 2, integer=True)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_number("tol", self.tol)

    def _fit_labelled(self, features: Matrix, y: Annotations) -> Array:
        learner, start = self._learner(features, y, make_rng(self.random_state)), vote_start(y)
        learner.tune(start, np.log(start))
        tuning = replace(self._tuning, max_iter=self.max_iter, tol=self.tol)
        fit = Alternation(y, learner.held_out, tuning).run(start)
        self._curve, self.converged_ = fit.curve, fit.converged
        self._ambiguous = warn_if_ambiguous(y, fit.without_gold(), fit.accuracy)
        targets = fit.targets()
        learner.tune(targets, fit.evidence)
        scores = [learner.held_out(targets)]
        self._pool = fit.calibrate(scores)
        self.estimator_, self._floor = learner.fit(targets), FLOOR
        return softmax(self._pool.logits(scores))

    def _learner(
        self, features: Matrix, y: Annotations, rng: np.random.Generator
    ) -> "KernelLearner | _FoldLearner":
        if self.estimator is None:
            return KernelLearner(features, rng)
        estimator = clone(self._checked_estimator())
        estimator.set_params(**{name: int(rng.integers(2**31)) for name in open_seeds(estimator)})
        folds = deal_folds(y.vote_counts().argmax(axis=1), self.cv, rng)
        return _FoldLearner(estimator, features, folds)

    def _checked_estimator(self) -> BaseEstimator:
        estimator = self.estimator
        usable = hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type)
        if not (usable and is_classifier(estimator)) or isinstance(estimator, CrowdClassifier):
            raise InputError(
                "estimator must be an ordinary scikit-learn classifier, such as "
                f"LogisticRegression(), or None; got {estimator!r}."
            )
        return estimator

    def _predict_proba(self, features: Matrix) -> Array:
        if isinstance(self.estimator_, KernelRidge):
            scores = self.estimator_.scores(features)
        else:
            scores = class_scores(self.estimator_, features, len(self.classes_), self._floor)
        return softmax(self._pool.logits([scores]))

    def _training_curves(self) -> dict[str, list[float]]:
        return {"held-out log-likelihood per label": self._curve}

    def _summary(self) -> dict[str, Any]:
        convergence = {"converged": self.converged_, "iterations": self.n_iter_}
        return super()._summary() | {"convergence": convergence, "ambiguous": self._ambiguous}

    def _get_state(self) -> dict[str, Any]:
        own = isinstance(self.estimator_, KernelRidge)
        classifier = vars(self.estimator_) if own else self.estimator_
        return super()._get_state() | {"classifier": classifier, "pool": vars(self._pool)}

    def _set_state(self, state: dict[str, Any]) -> None:
        super()._set_state(state)
        self.estimator_, self._pool = (
            KernelRidge(**state["classifier"]),
            Calibration(**state["pool"]),
        )


class _FoldLearner:
    """Gives a scikit-learn classifier the interface of ``KernelLearner``."""

    def __init__(self, estimator: BaseEstimator, features: Matrix, folds: Array) -> None:
        self._estimator, self._features, self._folds = estimator, features, folds

    def tune(self, targets: Array, evidence: Array) -> None:
        """The user's settings stand."""

    def held_out(self, targets: Array) -> Array:
        def fit_and_score(training: Array, held_out: Array) -> Array:
            fitted = fit_soft(self._estimator, self._features[training], targets[training])
            return class_scores(fitted, self._features[held_out], targets.shape[1])

        return out_of_fold(fit_and_score, self._folds, targets.shape[1])

    def fit(self, targets: Array) -> BaseEstimator:
        return fit_soft(self._estimator, self._features, targets)
