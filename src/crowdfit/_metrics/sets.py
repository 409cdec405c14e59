"""Scores predicted sets of classes against true ones."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.sets import EMPTY_SET
from crowdfit._columns.wording import count
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import option
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.gold import gold_columns, join_gold
from crowdfit._labels.scales.set_rows import fill_blanks
from crowdfit._labels.scales.sets import ClassSets, blank_option, means_none
from crowdfit._metrics.intervals import with_intervals
from crowdfit._metrics.predictions import check_scored, prediction_columns, probability_columns
from crowdfit._read.options import ReadOptions


def score_sets(truth: Array, predicted: Array) -> dict[str, Any]:
    """The figures of ``evaluate``, from (item, class) booleans.

    The macro mean is over the classes that are true or predicted somewhere; with none, F1 is None.
    """
    right, both = 2 * np.sum(truth & predicted, axis=0), truth.sum(axis=0) + predicted.sum(axis=0)
    return {
        "items": len(truth),
        "f1_micro": float(right.sum() / both.sum()) if both.any() else None,
        "f1_macro": float(np.mean(right[both > 0] / both[both > 0])) if both.any() else None,
        "exact_match": float(np.mean((truth == predicted).all(axis=1))),
    }


def score_table(
    predictions: pl.DataFrame, gold: pl.DataFrame, none: str | None = None
) -> dict[str, Any]:
    """A blank prediction says that no class applies, unless its confidence is blank too."""
    item, label = prediction_columns(predictions)
    made = np.ones(len(predictions), dtype=bool)
    if "confidence" in predictions.columns:
        made = predictions["confidence"].cast(pl.Float64, strict=False).is_not_null().to_numpy()
    label = fill_blanks(label, made & (label.codes < 0))
    # The columns may name classes that no label has.
    cells = object_array([*label.values.tolist(), tuple(probability_columns(predictions)[1])])
    options = ReadOptions(kind=ClassSets.kind, none=none)
    scale, values = ClassSets.parse(cells, np.zeros(len(cells), int), options, ReadLog())
    predicted = np.append(values[:-1], -1)[label.codes]
    if none is None and _blanks_are_answers(gold):
        scale = replace(scale, none=scale.none | {""})
    truth, scale = join_gold(gold, item.values, scale)
    scored = (truth >= 0) & (predicted >= 0)
    check_scored(scored, gold)
    pairs = np.array([truth, predicted])[:, scored]
    return with_intervals(lambda rows: score_sets(*scale.members[pairs[:, rows]]), *pairs)


def _blanks_are_answers(gold: pl.DataFrame) -> bool:
    """Gold that has no other way to say "none" is taken to say it as predictions do."""
    label = gold_columns(gold)[1]
    blanks = int(np.count_nonzero(label.codes < 0))
    if not blanks or not len(label.values) or any(map(means_none, label.values)):
        return False
    warn(
        f"{count(blanks, 'blank gold label')} counted as the answer that no class applies. Confirm "
        f"that with {blank_option()} or, if they are not filled in yet, use "
        f"{option('none', EMPTY_SET)}."
    )
    return True
