"""What KAAR and LKAAR share: one classifier per annotator, and a weighted mean of them."""

from typing import Any, ClassVar

import numpy as np

from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import InputError, option
from crowdfit._core.progress import progress
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.base import KernelBaseline
from crowdfit._learn.kernel.kernel import KernelSearch
from crowdfit._learn.kernel.laplace import fit_laplace
from crowdfit._learn.kernel.process import Processes
from crowdfit._learn.kernel.svm import Machines, fit_machines
from crowdfit._learn.learner import Matrix
from crowdfit._learn.linear.softmax import fit_softmax, log_proba
from crowdfit._learn.votes import labels_by_annotator

BASES = ("lr", "svm", "gpc")
# Both alignments compare every (annotator, class) pair with every other.
_MAX_PAIRS = 4_000

# One annotator's classifier, as plain values: its "base", the "rows" that it was trained on, the
# "classes" among their labels, and its "parameters".
Classifier = dict[str, Any]


class Committee(KernelBaseline):
    """Subclasses say how much each annotator's classifier counts on each row."""

    _state_fields: ClassVar[tuple[str, ...]] = ("_classifiers",)
    _classifiers: list[Classifier]

    def _weights(self, features: Array) -> Array:
        """(row, annotator) weights that sum to one."""
        raise NotImplementedError

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        if len(y.annotators) * len(y.classes) > _MAX_PAIRS:
            raise InputError(
                f"{type(self).__name__} fits a classifier for each annotator and takes at most "
                f"{_MAX_PAIRS // len(y.classes):,} annotators with {len(y.classes):,} classes; "
                f"there are {len(y.annotators):,}. Keep the busiest with {option('min_share')}, "
                "or use a method that scales, such as ma-lfc, rcdnn or auto."
            )

    def _fit_committee(self, y: Annotations, base: str, search: KernelSearch) -> Array:
        """Fit the classifiers once the weights are known, and return held-out probabilities."""
        self._classifiers, by_annotator = self._fit_members(y, base, search)
        return normalize(np.einsum("nr,rnk->nk", self._weights(self._points), by_annotator))

    def _fit_members(
        self, y: Annotations, base: str, search: KernelSearch
    ) -> tuple[list[Classifier], Array]:
        """Each annotator's classifier, and their held-out (annotator, item, class) predictions.

        These do not depend on the weights, so the papers' experiments share them between methods.
        """
        classifiers, by_annotator = [], np.zeros((len(y.annotators), len(y), len(y.classes)))
        gold = np.full(len(y), -1) if y.gold_codes is None else y.gold_codes
        items, gold_rows = y.item_codes, np.flatnonzero(gold >= 0)
        with progress("Fitting a classifier for each annotator", len(by_annotator)) as advance:
            for predicted, own in zip(by_annotator, labels_by_annotator(y), strict=True):
                # All the gold is learned, in place of the annotator's labels on those items.
                kept = own[gold[items[own]] < 0]
                rows = np.concatenate([items[kept], gold_rows])
                labels = np.concatenate([y.label_codes[kept], gold[gold_rows]])
                classifier, held_out = _fit_one(self._points, rows, labels, base, search)
                unseen = np.setdiff1d(np.arange(len(y)), rows)
                predicted[np.ix_(rows, classifier["classes"])] = held_out
                if len(unseen):
                    proba = _predict_one(classifier, self._points, self._points[unseen])
                    predicted[np.ix_(unseen, classifier["classes"])] = proba
                classifiers.append(classifier)
                advance()
        return classifiers, by_annotator

    def _predict_proba(self, features: Matrix) -> Array:
        matrix = np.asarray(features, dtype=float)
        proba = np.zeros((len(matrix), len(self.classes_)))
        for classifier, weights in zip(self._classifiers, self._weights(matrix).T, strict=True):
            if weights.any():
                predicted = _predict_one(classifier, self._points, matrix)
                proba[:, classifier["classes"]] += weights[:, None] * predicted
        return normalize(proba)

    def _predict_reliability(self, features: Matrix) -> Array:
        """Each annotator's weight, as a share of the largest weight on that row."""
        weights = self._weights(np.asarray(features, dtype=float))
        return weights / weights.max(axis=1, keepdims=True)


def _fit_one(
    points: Array, rows: Array, labels: Array, base: str, search: KernelSearch
) -> tuple[Classifier, Array]:
    """A classifier and its probabilities on its own rows, held out but for logistic regression."""
    classes, codes = np.unique(labels, return_inverse=True)
    seen, targets = points[rows], np.eye(len(classes))[codes]
    parameters: Any = None
    if len(classes) < 2:
        held_out = targets
    elif base == "lr":
        parameters = fit_softmax(seen, targets, penalty=1.0)
        held_out = np.exp(log_proba(parameters, seen))
    elif base == "svm":
        machines, held_out = fit_machines(seen, codes, len(classes))
        parameters = machines._asdict()
    else:
        fit = fit_laplace(seen, targets, search)
        parameters, held_out = fit.processes._asdict(), fit.held_out
    return {"base": base, "rows": rows, "classes": classes, "parameters": parameters}, held_out


def _predict_one(classifier: Classifier, points: Array, features: Array) -> Array:
    """Probabilities of the classifier's own classes."""
    if classifier["parameters"] is None:
        return np.ones((len(features), len(classifier["classes"])))
    if classifier["base"] == "lr":
        return np.exp(log_proba(classifier["parameters"], features))
    model = (Machines if classifier["base"] == "svm" else Processes)(**classifier["parameters"])
    return model.predict_proba(points[classifier["rows"]], features)
