"""Trains any scikit-learn classifier on soft labels, and scores each item from another fold."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils.validation import has_fit_parameter

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.settings import check_number

# An item is also shown as any other class that is at least this probable.
_MIN_WEIGHT = 0.15
# Added to a probability before its logarithm.
FLOOR = 0.01


def check_cv(cv: object, also: Collection[object] = ()) -> None:
    """Require 0, which turns cross-validation off, or at least two folds."""
    check_number("cv", cv, 0, 100, integer=True, also=also)
    if cv == 1:
        raise InputError("cv must be at least 2, or 0 for no cross-validation; got 1.")


def can_cross_validate(n_items: int, n_folds: int) -> bool:
    """Whether there are folds, with two items for each."""
    return 0 < 2 * n_folds <= n_items


def deal_folds(classes: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Each item's fold, numbered from 0, with every class spread evenly over the folds."""
    folds = np.empty(len(classes), dtype=int)
    folds[np.lexsort((rng.random(len(classes)), classes))] = np.arange(len(classes)) % n_folds
    return folds


def random_folds(dealt: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """The fold of each item that ``dealt`` marks, numbered from 0; ``n_folds`` for the rest."""
    folds = np.full(len(dealt), n_folds)
    folds[dealt] = rng.permutation(np.count_nonzero(dealt)) % n_folds
    return folds


def out_of_fold(
    fit_and_score: Callable[[Array, Array], Array], folds: Array, n_classes: int
) -> Array:
    """Collect ``fit_and_score(training rows, held-out rows)`` over the folds."""
    scores = np.zeros((len(folds), n_classes))
    # A lone item has nobody to be predicted from.
    for fold in np.unique(folds) if folds.any() else ():
        held_out = np.flatnonzero(folds == fold)
        scores[held_out] = fit_and_score(np.flatnonzero(folds != fold), held_out)
    return scores


def fit_soft(estimator: BaseEstimator, features: Any, targets: Array) -> BaseEstimator:
    """A clone fitted to class codes: weighted by ``targets`` if it can be, else the likeliest."""
    best, keyword = targets.argmax(axis=1), _weight_keyword(estimator)
    if (best == best[0]).all():
        return DummyClassifier().fit(features, best)
    if keyword is None:
        return clone(estimator).fit(features, best)
    shown = targets >= np.minimum(_MIN_WEIGHT, targets.max(axis=1, keepdims=True))
    rows, classes = np.nonzero(shown)
    # The weights are ours and are addressed to the last step, whatever the user's routing says.
    with config_context(enable_metadata_routing=False):
        return clone(estimator).fit(take_rows(features, rows), classes, **{keyword: targets[shown]})


def class_scores(
    fitted: BaseEstimator, features: Any, n_classes: int, floor: float = FLOOR
) -> Array:
    """(item, class) scores from the best output that the classifier has; calibration follows."""
    if hasattr(fitted, "predict_proba"):
        known = np.log(fitted.predict_proba(features) + floor)
    elif hasattr(fitted, "decision_function"):
        known = fitted.decision_function(features)
        known = np.c_[-known, known] if known.ndim == 1 else known
    else:
        known = None
    if known is None or known.shape[1] != len(fitted.classes_):
        return np.eye(n_classes)[fitted.predict(features)]
    # A class that training never showed ranks below every other.
    scores = np.tile(np.minimum(known.min(axis=1, keepdims=True), np.log(floor)), n_classes)
    scores[:, fitted.classes_] = known
    return scores


def with_class_scores(estimator: BaseEstimator) -> BaseEstimator:
    """A clone whose ``decision_function`` scores classes, and not pairs of them.

    That changes no prediction. With three classes there are three pairs, so the shape cannot tell.
    """
    names = estimator.get_params()
    by_pair = [name for name in names if name.endswith("decision_function_shape")]
    return clone(estimator).set_params(**dict.fromkeys(by_pair, "ovr"))


def _weight_keyword(estimator: BaseEstimator) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_keyword(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
