"""Scores a table of predictions against a table of gold, joined by id."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import class_key, match_classes
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.consensus import PROBABILITY_PREFIX
from crowdfit._labels.gold import gold_columns, join_gold
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.scales.ordinal import Ordinal
from crowdfit._metrics.grades import score_grades
from crowdfit._metrics.intervals import with_intervals
from crowdfit._metrics.metrics import are_probabilities, score_codes
from crowdfit._read.options import ReadOptions

_NEED_PROBABILITIES = ("auc", "brier", "ece")
_ROWS_TO_SHOW_SETS, _ROUNDING = 10_000, 0.05


def written_kind(predictions: pl.DataFrame) -> str:
    """The kind of label for which crowdfit writes these columns; nominal for any other table."""
    names, columns = predictions.columns, probability_columns(predictions)[0]
    if names[:5] == ["item", "label", "low", "high", "votes"]:
        return "numeric"
    if names[:5] == ["item", "score", "low", "high", "rank"]:
        return "pairwise"
    if names[:4] != ["item", "label", "confidence", "votes"] or not columns:
        return "nominal"
    if "expected" in names:
        return "ordinal"
    # The columns are those of classes, but a set's confidence is a product over all of them.
    head = predictions.head(_ROWS_TO_SHOW_SETS)
    proba = np.column_stack([parse_numbers(head[name]) for name in columns])
    known = ~np.isnan(confidence := parse_numbers(head["confidence"]))
    whole = np.maximum(proba, 1 - proba).prod(axis=1)
    as_sets = np.allclose(confidence[known], whole[known], atol=_ROUNDING)
    one_class = np.allclose(proba[known].sum(axis=1), 1, atol=_ROUNDING)
    return "multi-label" if as_sets and not one_class else "nominal"


def score_grade_table(
    predictions: pl.DataFrame, gold: pl.DataFrame, classes: Sequence[Any] | None = None
) -> dict[str, Any]:
    """As ``score_table``, with the figures that count a near miss as near."""
    named = probability_columns(predictions)[1].tolist()
    # Only a table that was written for grades is known to have its columns in order.
    if classes is None and "expected" in predictions.columns:
        classes = named or None
    label = gold_columns(predictions)[1]
    given = encode(named + label.values.tolist())
    options = ReadOptions(classes=classes, column_order=label.order)
    scale, _ = Ordinal.parse(given.values, np.zeros(len(given.values), int), options, ReadLog())
    return score_table(predictions, gold, scale)


def score_table(
    predictions: pl.DataFrame, gold: pl.DataFrame, grades: Ordinal | None = None
) -> dict[str, Any]:
    """The figures of ``evaluate``. Those that need ``p_<class>`` columns are None without them."""
    item, label = prediction_columns(predictions)
    if predictions.columns[1:4] == ["label", "low", "high"]:
        warn(
            "These predictions are numbers with intervals, but were scored as classes, which must "
            f"match exactly. Use {option('kind', 'numeric')}."
        )
    columns, named = probability_columns(predictions)
    others = label.values[match_classes(label.values, named) < 0].tolist()
    others = list({class_key(value): value for value in others}.values())
    truth, scale = join_gold(
        gold, item.values, grades or Nominal(object_array(named.tolist() + others))
    )
    classes = scale.classes
    predicted = label.recode(match_classes(label.values, classes), classes).codes
    scored = (truth >= 0) & (predicted >= 0)
    check_scored(scored, gold)
    proba = np.zeros((int(scored.sum()), len(classes)))
    for position, name in zip(match_classes(named, classes), columns, strict=True):
        proba[:, position] = _probabilities(predictions[name], scored)
    truth, predicted = truth[scored], predicted[scored]

    def score(rows: Array) -> dict[str, Any]:
        scores = score_codes(truth[rows], proba[rows], predicted[rows])
        if isinstance(scale, Ordinal):
            scores |= score_grades(scale, truth[rows], predicted[rows])
        return scores if columns else scores | dict.fromkeys(_NEED_PROBABILITIES)

    return with_intervals(score, truth, predicted, proba.max(axis=1))


def probability_columns(predictions: pl.DataFrame) -> tuple[list[str], Array]:
    """Their names, and the class of each."""
    columns = [name for name in predictions.columns if name.startswith(PROBABILITY_PREFIX)]
    return columns, object_array([name.removeprefix(PROBABILITY_PREFIX) for name in columns])


def _probabilities(column: pl.Series, scored: Array) -> Array:
    values = parse_numbers(column)[scored]
    if (bad := ~are_probabilities(values)).any():
        raise InputError(
            f"Column {column.name!r} holds {show_some(column.filter(scored).filter(bad))}. "
            "Probabilities must be numbers from 0 to 1."
        )
    return values


def prediction_columns(predictions: pl.DataFrame) -> tuple[Encoded, Encoded]:
    """The items, which must each have one row, and their labels."""
    item, label = gold_columns(predictions, sort=False)
    if len(item.values) < len(predictions):
        repeated = item.values[np.bincount(item.codes[item.codes >= 0]) > 1]
        raise InputError(
            f"Predictions need one row for each item, and have blank or repeated ids "
            f"({show_some(repeated)}). Crowd labels go through crowdfit aggregate first."
        )
    return item, label


def check_scored(scored: Array, gold: pl.DataFrame) -> None:
    """Say if gold is left over. ``scored`` marks the items that have gold and a prediction."""
    if not scored.any():
        raise InputError("No item with gold has a predicted label. Check the label column.")
    if unscored := len(encode(gold["item"]).values) - int(scored.sum()):
        warn(f"{unscored:,} of the gold items have no prediction or no label, and are not scored.")
