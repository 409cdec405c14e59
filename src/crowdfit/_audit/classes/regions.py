"""Finds where in the data each annotator is weak."""

from typing import Any

import numpy as np
import polars as pl
import scipy
from scipy import sparse

from crowdfit._audit.classes.answer_key import AnswerKey
from crowdfit._audit.classes.conditions import conditions_on
from crowdfit._audit.classes.skill import ratio
from crowdfit._columns.ids import id_series, id_text
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations

# The chance of naming any region by luck, over all annotators and conditions together.
_FALSE_ALARM = 0.05
_FEWEST_LABELS = 10
_SMALLEST_GAP = 0.15
_EXAMPLES = 3
_SCHEMA: dict[str, Any] = {
    "where": pl.String,
    "labels": pl.Int64,
    "accuracy": pl.Float64,
    "accuracy_elsewhere": pl.Float64,
    "examples": pl.List(pl.String),
}


def weak_regions(y: Annotations, table: Any, key: AnswerKey) -> pl.DataFrame:
    """Each annotator's clearest weak region, if it survives Bonferroni's correction.

    A region is a condition on one feature. The test is the likelihood ratio of two accuracies,
    inside and outside, against one. ``table`` follows ``y.items``, and is None without features.
    """
    found = {} if table is None else _search(y, table, key.right())
    annotators = id_series("annotator", y.annotators).gather(list(found))
    return pl.DataFrame(list(found.values()), _SCHEMA, orient="row").insert_column(0, annotators)


def _search(y: Annotations, table: Any, right: Array) -> dict[int, tuple[Any, ...]]:
    tested = np.flatnonzero(y.labels_per_annotator() >= 2 * _FEWEST_LABELS)
    if not len(tested):
        return {}
    given, correct = (
        sparse.csc_array(
            (weights, y.annotator_codes, y.indptr), (len(y.annotators), len(y))
        ).tocsr()[tested]
        for weights in (np.ones(y.n_labels), right)
    )
    n_labels, n_right = given.sum(axis=1)[:, None], correct.sum(axis=1)[:, None]
    best, n_tests = np.zeros(len(tested)), 0
    leading: dict[int, tuple[str, Array]] = {}
    least = scipy.special.ndtri(_FALSE_ALARM / len(tested)) ** 2
    for bins, unions, describe in conditions_on(table):
        inside, right_inside = ((counts @ bins).toarray() @ unions for counts in (given, correct))
        outside, right_outside = n_labels - inside, n_right - right_inside
        testable = (inside >= _FEWEST_LABELS) & (outside >= _FEWEST_LABELS)
        n_tests += int(testable.sum())
        gap = ratio(right_outside, outside) - ratio(right_inside, inside)
        gain = _deviance(n_right, n_labels) - _deviance(right_inside, inside)
        gain -= _deviance(right_outside, outside)
        gain[~testable | (gap < _SMALLEST_GAP)] = 0
        for row in np.flatnonzero(gain.max(axis=1) > np.maximum(best, least)).tolist():
            condition = int(gain[row].argmax())
            best[row] = gain[row, condition]
            members = bins @ (unions @ (np.arange(gain.shape[1]) == condition)) > 0
            leading[row] = describe(condition), members
    needed = scipy.special.ndtri(_FALSE_ALARM / max(n_tests, 1)) ** 2
    return {
        int(tested[row]): _region(y, *leading[row], given[[row]], correct[[row]])
        for row in sorted(leading, key=lambda row: -best[row])
        if best[row] > needed
    }


def _deviance(right: Array, labels: Array) -> Array:
    """Minus twice the log-likelihood of one accuracy for all these labels."""
    share = np.clip(ratio(right, labels), 0, 1)
    return 2 * labels * (scipy.special.entr(share) + scipy.special.entr(1 - share))


def _region(
    y: Annotations, where: str, members: Array, given: sparse.csr_array, correct: sparse.csr_array
) -> tuple[Any, ...]:
    """A row of the result. The examples are the items inside that they most surely got wrong."""
    labels, right = given.toarray().ravel(), correct.toarray().ravel()
    inside, outside = labels @ members, labels @ ~members
    wrong = (labels - right) * members
    examples = y.items[np.argsort(-wrong, kind="stable")[:_EXAMPLES]].tolist()
    accuracies = right @ members / inside, right @ ~members / outside
    return where, int(inside), *accuracies, [id_text(item) for item in examples]
