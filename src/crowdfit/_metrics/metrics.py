"""Scores predictions against gold."""

from collections.abc import Collection, Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crowdfit._columns.encode import encode
from crowdfit._columns.ids import match_classes
from crowdfit._columns.wording import count
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, show_some
from crowdfit._core.forks import check_not_forked
from crowdfit._core.notices import warn
from crowdfit._core.settings import check_choice
from crowdfit._labels.scales.ordinal import Ordinal
from crowdfit._metrics.grades import score_grades
from crowdfit._metrics.intervals import with_intervals

_CALIBRATION_BINS = 10


def evaluate(
    gold: ArrayLike,
    proba: ArrayLike,
    classes: Collection[Hashable],
    *,
    kind: str = "nominal",
    intervals: bool = False,
) -> dict[str, Any]:
    """Score class probabilities against one true class for each item.

    Parameters
    ----------
    gold : array-like of shape (n_items,)
        The true classes. Items whose gold is blank are left out, and a class that is not among
        ``classes`` counts against the model.
    proba : array-like of shape (n_items, n_classes)
        The probabilities, with rows that follow ``gold``.
    classes : array-like of shape (n_classes,)
        The class of each column. Grades must be in order.
    kind : {"nominal", "ordinal"}, default="nominal"
        "ordinal" adds the figures in which a near miss counts as near.
    intervals : bool, default=False
        Whether each figure but ``ece`` gets a 95% interval, as ``accuracy_low`` and
        ``accuracy_high`` and so on.

    Returns
    -------
    dict
        ``items``, ``accuracy``, ``auc`` (the unweighted mean of one-against-rest, None if gold has
        one class), ``f1_weighted``, ``f1_macro``, ``brier`` (squared error summed over classes) and
        ``ece`` (top class, 10 equal bins). Grades also get ``mae`` and ``kappa_quadratic``.

    Raises
    ------
    InputError
        If the shapes differ, no gold is among the classes, or a scored item has no probabilities.

    Warns
    -----
    CrowdfitWarning
        If ``proba`` holds numbers outside 0 to 1, such as logits or counts of votes.

    Examples
    --------
    >>> evaluate(["a", "b"], [[0.9, 0.1], [0.6, 0.4]], ["a", "b"])["accuracy"]
    0.5
    """
    check_not_forked()
    check_choice("kind", kind, ("nominal", "ordinal"))
    truth, proba = encode(gold), np.asarray(proba, dtype=float)
    if proba.shape != (len(truth.codes), len(classes)):
        raise InputError(
            f"The probabilities have shape {proba.shape}. Give one row for each of the "
            f"{len(truth.codes):,} gold labels and one column for each of {len(classes)} classes."
        )
    positions = match_classes(truth.values, object_array(list(classes)))
    if not (positions >= 0).any():
        raise InputError("No gold label is one of the classes. Spell them the same way in both.")
    known = truth.codes >= 0
    codes = truth.codes[known]
    _check_probabilities(proba[known])
    if kind == "ordinal":
        listed = Ordinal(object_array(list(classes)))
        scale, places = listed.parse_gold(truth.values)
        predicted = scale.carry_over(proba[known].argmax(axis=1), listed)
        positions = match_classes(scale.classes, listed.classes)[places]
    # A true class that the model lacks has probability zero, and so counts against it.
    n_unknown = int(np.count_nonzero(positions < 0))
    positions[positions < 0] = len(classes) + np.arange(n_unknown)
    padded = np.pad(proba[known], ((0, 0), (0, n_unknown)))

    def score(rows: Array) -> dict[str, Any]:
        scores = score_codes(positions[codes[rows]], padded[rows])
        if kind == "ordinal":
            scores |= score_grades(scale, places[codes[rows]], predicted[rows])
        return scores

    if not intervals:
        return score(np.arange(len(codes)))
    return with_intervals(score, codes, padded.argmax(axis=1), padded.max(axis=1))


def _check_probabilities(proba: Array) -> None:
    if n_blank := int(np.sum(~np.isfinite(proba).all(axis=1))):
        raise InputError(
            f"The probabilities of {count(n_blank, 'item')} with gold are blank or infinite. Leave "
            "those items out of both."
        )
    if not are_probabilities(proba).all():
        warn(
            f"The probabilities run from {proba.min():.3g} to {proba.max():.3g}, and not from 0 "
            "to 1, so brier and ece mean nothing. Turn logits or counts into probabilities first."
        )


def are_probabilities(values: Array) -> Array:
    """Mark the values from 0 to 1, allowing for rounding."""
    return (values >= 0) & (values <= 1 + 1e-6)


def score_codes(truth: Array, proba: Array, predicted: Array | None = None) -> dict[str, Any]:
    """As ``evaluate``, with classes given as columns of ``proba``."""
    from sklearn.metrics import f1_score

    predicted = proba.argmax(axis=1) if predicted is None else predicted
    rows, present = np.arange(len(truth)), np.unique(truth)
    right, confidence = predicted == truth, proba[rows, predicted]
    bins = np.clip(confidence * _CALIBRATION_BINS, 0, _CALIBRATION_BINS - 1).astype(int)
    aucs = [_auc(truth == k, proba[:, k]) for k in present if len(present) > 1]
    met = np.union1d(truth, predicted)
    f1 = f1_score(truth, predicted, labels=met, average=None, zero_division=0)
    return {
        "items": len(truth),
        "accuracy": float(right.mean()),
        "auc": float(np.mean(aucs)) if aucs else None,
        "f1_weighted": float(f1 @ np.bincount(truth, minlength=met[-1] + 1)[met] / len(truth)),
        "f1_macro": float(f1.mean()),
        "brier": float(np.mean(np.sum(proba**2, axis=1) - 2 * proba[rows, truth] + 1)),
        "ece": float(np.abs(np.bincount(bins, right - confidence)).sum() / len(truth)),
    }


def matched_accuracy(predicted: Array, classes: Array, y: Any, weights: ArrayLike | None) -> float:
    """The share of the known true classes ``y`` that the ``predicted`` class codes get right."""
    truth = encode(y)
    if len(truth.codes) != len(predicted):
        raise InputError(
            f"There are {len(predicted):,} rows of features and {len(truth.codes):,} true classes. "
            "Give one for each row, in the same order."
        )
    positions, known = match_classes(truth.values, classes), truth.codes >= 0
    if not (positions >= 0).any():
        raise InputError(
            f"None of the true classes ({show_some(truth.values)}) is a class of the model "
            f"({show_some(classes)}). Spell them the same way in both."
        )
    if (positions < 0).any():
        warn(
            f"The true classes {show_some(truth.values[positions < 0])} are not among the model's "
            f"({show_some(classes)}), so their items count as wrong."
        )
    right = positions[truth.codes[known]] == predicted[known]
    return float(np.average(right, weights=None if weights is None else np.asarray(weights)[known]))


def _auc(positive: Array, scores: Array) -> float:
    """By counting pairs, since the intervals need this for every class twenty times over."""
    others, own = np.sort(scores[~positive]), scores[positive]
    below = np.searchsorted(others, own) + np.searchsorted(others, own, side="right")
    return float(below.mean() / (2 * len(others)))
