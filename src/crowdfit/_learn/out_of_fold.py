"""Trains any scikit-learn classifier on soft labels, and scores each item from another fold."""

from collections.abc import Callable

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from crowdfit._core.arrays import Array
from crowdfit._learn.learner import Matrix

# An item is also shown as any other class that is at least this probable.
_MIN_WEIGHT = 0.15
# Added to a probability before its logarithm.
FLOOR = 0.01


def deal_folds(classes: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Each item's fold, numbered from 0, with every class spread evenly over the folds."""
    folds = np.empty(len(classes), dtype=int)
    folds[np.lexsort((rng.random(len(classes)), classes))] = np.arange(len(classes)) % n_folds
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


def fit_soft(estimator: BaseEstimator, features: Matrix, targets: Array) -> BaseEstimator:
    """A clone fitted to class codes: weighted by ``targets`` if it can be, else the likeliest."""
    best, keyword = targets.argmax(axis=1), _weight_keyword(estimator)
    if (best == best[0]).all():
        return DummyClassifier().fit(features, best)
    if keyword is None:
        return clone(estimator).fit(features, best)
    shown = targets >= np.minimum(_MIN_WEIGHT, targets.max(axis=1, keepdims=True))
    rows, classes = np.nonzero(shown)
    return clone(estimator).fit(features[rows], classes, **{keyword: targets[shown]})


def class_scores(
    fitted: BaseEstimator, features: Matrix, n_classes: int, floor: float = FLOOR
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


def _weight_keyword(estimator: BaseEstimator) -> str | None:
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = _weight_keyword(last)
        return inner and f"{name}__{inner}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None
