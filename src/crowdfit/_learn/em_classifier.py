"""Any scikit-learn classifier, trained from crowd labels (Raykar et al., JMLR 11, 2010).

P(labels | item) = sum_k P(k | features) * prod P(label | k, annotator, item)
"""

from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from crowdfit._annotators.calibration import Calibration
from crowdfit._annotators.label_switching import warn_if_ambiguous
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.notices import collecting_warnings
from crowdfit._core.settings import Seed, check_choice, check_number, make_rng, open_seeds
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.alternation import Alternation
from crowdfit._learn.as_given import (
    align_given,
    as_given,
    as_mappable,
    columns_to_read,
    prepares_its_own,
)
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.crowd_search import REGIONAL
from crowdfit._learn.kernel_ridge import KernelRidge
from crowdfit._learn.learner import FeaturesLike
from crowdfit._learn.mapped import MappedClassifier
from crowdfit._learn.out_of_fold import (
    FLOOR,
    class_scores,
    deal_folds,
    fit_soft,
    out_of_fold,
    with_class_scores,
)
from crowdfit._learn.tuning import Tuning
from crowdfit._learn.votes import vote_start


@dataclass(eq=False, repr=False)
class EMClassifier(MappedClassifier):
    """Alternates a model of the annotators with a classifier's out-of-fold predictions.

    The model is that of Raykar et al., JMLR 11, 2010. Here the classifier judges annotators only
    on items that it was not trained on, so a flexible one cannot memorise their mistakes. Its
    scores are calibrated by the likelihood of the held-out labels. Where the annotators' accuracy
    clearly varies over the features, it is trained on the consensus of that model instead, as in
    ``AutoClassifier``.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline, optional
        It gets soft labels if it takes ``sample_weight``, and needs no ``predict_proba``. None is
        a self-tuning Gaussian-kernel classifier, and is the only one that ``save`` can store.
    prepare : bool or "auto", default="auto"
        True gives ``estimator`` a matrix that is encoded, filled in and scaled. False gives it
        ``X`` as it is, less any ``item`` column. "auto" is False for a pipeline, or a classifier of
        counts, that can be fitted on ``X`` as it is, and otherwise True.
    cv : int, default=5
        The number of folds. The default classifier leaves out one item at a time instead.
    max_iter : int, default=10
        The most rounds. A round fits ``estimator`` once for each fold.
    tol : float, default=0.005
        Stop when the average item's posterior moves by less than this.
    equalize_shares : bool, default=True
        With four or more classes, draw their shares towards equality, against a bias that all
        annotators may have in common. Turn it off if your classes are truly unequal.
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
    held_out_ : dict
        The estimated ``accuracy`` on new items, that of a ``constant_guess``, and the ``method``.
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
    # What ``estimator_`` reads of the user's own features. None if it is given a prepared matrix.
    _columns = cast("list[Any] | str | None", None)

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    prepare: bool | str = "auto"
    cv: int = 5
    max_iter: int = 10
    tol: float = 0.005
    equalize_shares: bool = True
    random_state: Seed = None

    @property
    def n_iter_(self) -> int:
        """The number of rounds that were run."""
        return len(self._curve)

    @property
    def _accepts_sparse(self) -> bool:  # type: ignore[override]
        if self.estimator is None or self._columns is not None:
            return True
        return get_tags(self._checked_estimator()).input_tags.sparse

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_choice("prepare", self.prepare, ["auto", False, True])
        check_number("cv", self.cv, 2, integer=True)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_number("tol", self.tol)

    def _tuned(self) -> Tuning:
        return replace(super()._tuned(), max_iter=self.max_iter, tol=self.tol)

    def _align(self, X: FeaturesLike, y: Annotations) -> Any:
        return align_given(X, y)

    def _choose_input(
        self, table: Any, y: Annotations, text: str | None, embed: str | None
    ) -> None:
        self._columns = None
        if self.estimator is None or self.prepare is True:
            return
        if embed is not None:
            if self.prepare is False:
                raise InputError("prepare=False leaves the text to your estimator. Drop embed.")
            return
        columns, estimator = columns_to_read(table, text), self._checked_estimator()
        given = as_given(table, columns)
        if self.prepare is False or prepares_its_own(estimator, table, given, vote_start(y)):
            self._columns = columns

    def _fit_features(
        self, table: Any, text: str | None, embed: str | None, image: str | None
    ) -> Any:
        if self._columns is None:
            return super()._fit_features(table, text, embed, image)
        # Ours then only serve to map the annotators, who go without a map if there are none.
        self._featurizer = None
        with collecting_warnings(quietly=True), suppress(InputError):
            super()._fit_features(*as_mappable(table, text), None, None)
        return table

    def _features(self, X: FeaturesLike) -> Any:
        check_is_fitted(self)
        return super()._features(X) if self._columns is None else X

    def _for_estimator(self, features: Any) -> Any:
        return features if self._columns is None else as_given(features, self._columns)

    def _matrix(self, features: Any) -> Any:
        if self._columns is None:
            return features
        if self._featurizer is None:
            return np.zeros((self._for_estimator(features).shape[0], 1))
        with collecting_warnings(quietly=True):
            return self._featurizer.transform(as_mappable(features, self._featurizer.text)[0])

    def _fit_labelled(self, features: Any, y: Annotations) -> Array:
        rng, unlimited = make_rng(self.random_state), Budget(None)
        given, matrix = self._for_estimator(features), self._matrix(features)
        search, crowd, basis = self._search_crowd(matrix, y, rng, unlimited)
        learner = search.kernel if self.estimator is None else self._learner(given, y, rng)
        fit = crowd.fit
        # The regional model needs many starts, which only the kernel classifier makes cheap.
        if self.estimator is not None and crowd.name != REGIONAL:
            em = Alternation(search.y, learner.held_out, fit.tuning, fit.team_mix)
            fit = em.run(vote_start(search.y))
        self._curve, self.converged_ = fit.curve, fit.converged
        self._ambiguous = warn_if_ambiguous(search.y, fit.without_gold(), fit.accuracy)
        targets = fit.targets()
        learner.tune(targets, fit.evidence)
        scores = [learner.held_out(targets)]
        self._pool = fit.calibrate(scores)
        self.estimator_, self._floor = learner.fit(targets), FLOOR
        return self._conclude(y, fit, self._pool.logits(scores), basis, unlimited)

    def _learner(self, features: Any, y: Annotations, rng: np.random.Generator) -> "_FoldLearner":
        estimator = with_class_scores(self._checked_estimator())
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

    def _logits(self, features: Any) -> Array:
        features = self._for_estimator(features)
        if isinstance(self.estimator_, KernelRidge):
            scores = self.estimator_.scores(features)
        else:
            scores = class_scores(self.estimator_, features, len(self.classes_), self._floor)
        return self._pool.logits([scores])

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

    def __init__(self, estimator: BaseEstimator, features: Any, folds: Array) -> None:
        self._estimator, self._features, self._folds = estimator, features, folds

    def tune(self, targets: Array, evidence: Array) -> None:
        """The user's settings stand."""

    def held_out(self, targets: Array) -> Array:
        def fit_and_score(training: Array, held_out: Array) -> Array:
            seen, unseen = (take_rows(self._features, rows) for rows in (training, held_out))
            fitted = fit_soft(self._estimator, seen, targets[training])
            return class_scores(fitted, unseen, targets.shape[1])

        return out_of_fold(fit_and_score, self._folds, targets.shape[1])

    def fit(self, targets: Array) -> BaseEstimator:
        return fit_soft(self._estimator, self._features, targets)
