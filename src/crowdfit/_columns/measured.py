"""Encodes a column of labels that are numbers, which may all be different."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.cells import filled_text
from crowdfit._columns.encode import Encoded, Numbers, encode, is_pandas, unnamed
from crowdfit._columns.ids import id_texts
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array

# Elsewhere these mark a missing value, but as an answer to "how many?" they may mean 0.
_MAYBE_ZERO = ("none", "nil")


def encode_labels(column: Any, kind: str, *, sort: bool = True) -> Encoded:
    """As ``encode``, but plain numbers of the numeric kind are neither hashed nor sorted."""
    series = plain_series(column) if kind == "numeric" else None
    if series is None:
        return encode(column, sort=sort)
    numbers = series.cast(pl.Float64, strict=False)
    filled = series.is_not_null()
    if series.dtype == pl.String:
        others = series.filter(numbers.is_null() & filled).unique()
        if not is_marker(others).all():
            return encode(column, sort=False)
        filled &= ~series.is_in(others.filter(others.str.strip_chars() == "").implode())
    if filled.all():
        return Numbers(np.arange(len(series), dtype=np.int32), numbers.to_numpy())
    rows = filled.to_numpy()
    codes = np.where(rows, np.cumsum(rows, dtype=np.int32) - 1, np.int32(-1))
    return Numbers(codes, numbers.to_numpy()[rows])


def label_numbers(labels: Array, *, quiet: bool = False) -> Array:
    """Labels of any type as floats, with NaN for each that is no number."""
    if labels.dtype.kind in "biuf":
        return labels.astype(float, copy=False)
    return parse_numbers(id_texts(labels).alias("label"), quiet=quiet)


def is_marker(texts: pl.Series) -> Array:
    """Mark the cells, such as "NA", that can only mean that there is no number."""
    maybe_zero = texts.str.strip_chars().str.to_lowercase().is_in(_MAYBE_ZERO)
    return (filled_text(texts).is_null() & ~maybe_zero).to_numpy()


def plain_series(column: Any) -> pl.Series | None:
    """The column in Polars, with null for NaN, if it holds only numbers or only text."""
    if is_pandas(column) and isinstance(column.dtype, np.dtype):
        column = column.to_numpy()
    if isinstance(column, np.ndarray) and column.dtype.kind in "iuf":
        column = pl.Series(column.astype(float, copy=False))
    if isinstance(column, pl.Series) and (column.dtype.is_numeric() or column.dtype == pl.String):
        return unnamed(column).fill_nan(None) if column.dtype.is_float() else unnamed(column)
    return None
