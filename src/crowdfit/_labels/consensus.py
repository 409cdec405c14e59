"""The consensus as a table: the columns that ``aggregate``, ``train`` and ``predict`` write."""

import numpy as np
import polars as pl

from crowdfit._columns.ids import id_series, id_text
from crowdfit._core.arrays import Array
from crowdfit._labels.scales.ordinal import grade_values
from crowdfit._labels.scales.sets import set_texts

PROBABILITY_PREFIX = "p_"


def consensus_table(
    items: Array,
    classes: Array,
    proba: Array,
    votes: Array | None,
    labelled: Array | None = None,
    *,
    kind: str = "nominal",
) -> pl.DataFrame:
    """One row per item. Where ``labelled`` is false, the label and confidence stay blank.

    Ordinal labels also get ``expected``, the mean grade under the probabilities.
    """
    label = id_series("label", classes).gather(proba.argmax(axis=1))
    confidence = pl.Series("confidence", proba.max(axis=1))
    if labelled is not None and not labelled.all():
        blank = np.flatnonzero(~labelled)
        label, confidence = label.scatter(blank, None), confidence.scatter(blank, None)
    by_class = [
        pl.Series(PROBABILITY_PREFIX + id_text(value), proba[:, column])
        for column, value in enumerate(classes.tolist())
    ]
    ids = id_series("item", items)
    counts = pl.Series("votes", [None] * len(ids) if votes is None else votes, pl.Int64)
    table = pl.DataFrame([ids, label, confidence, counts, *by_class])
    if kind != "ordinal":
        return table
    expected = pl.Series(proba @ grade_values(classes))
    return table.with_columns(expected=pl.when(label.is_not_null()).then(expected))


def set_labels(classes: Array, proba: Array) -> Array:
    """Each row's likely classes joined by a bar: blank for none, and None where it is NaN."""
    return np.where(np.isnan(proba).any(axis=1), np.array(None), set_texts(classes, proba > 0.5))


def set_table(items: Array, classes: Array, proba: Array, votes: Array | None) -> pl.DataFrame:
    """One row per item. The confidence is the chance that the whole set of classes is right."""
    ids = id_series("item", items)
    columns = {
        "item": ids,
        "label": pl.Series(set_labels(classes, proba).tolist(), dtype=pl.String),
        "confidence": np.maximum(proba, 1 - proba).prod(axis=1),
        "votes": pl.Series([None] * len(ids) if votes is None else votes, dtype=pl.Int64),
    }
    names = (PROBABILITY_PREFIX + id_text(value) for value in classes.tolist())
    return pl.DataFrame(columns | dict(zip(names, proba.T, strict=True)), nan_to_null=True)


def numeric_table(items: Array, values: Array, votes: Array | None) -> pl.DataFrame:
    """One row per item, from (item, 3) ``values``: the label and its 95% interval, or NaN."""
    ids = id_series("item", items)
    numbers = [
        pl.Series(name, column, pl.Float64, nan_to_null=True)
        for name, column in zip(("label", "low", "high"), values.T, strict=True)
    ]
    counts = pl.Series("votes", [None] * len(ids) if votes is None else votes, pl.Int64)
    return pl.DataFrame([ids, *numbers, counts])
