"""Reads a column as numbers, vectors or text, however the file happened to type it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._features.dates import parse_times, seconds

# Names the rows at these positions, for a message: "item 'a7'" or "row 3".
Locate = Callable[[Array], str]

_MISSING_WORDS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "."]
_TRUTH_VALUES = {"true": "1", "false": "0"}


def filled_text(column: pl.Series) -> pl.Series:
    """Cells as lower-case text, with null for the usual ways of writing a missing number."""
    text = column.cast(pl.String).str.strip_chars().str.to_lowercase()
    return text.replace(_MISSING_WORDS, [None] * len(_MISSING_WORDS))


def parse_numbers(text: pl.Series) -> pl.Series:
    """Numbers, with true as 1 and false as 0; null where the text is neither."""
    return text.replace(_TRUTH_VALUES).cast(pl.Float64, strict=False)


def parse_vectors(text: pl.Series) -> pl.Series:
    """Lists written as "[1, 2]" or "[1 2]"; null where the text is no list of numbers."""
    lists = text.str.extract(r"^\[([\d\s,.e+\-nainf]*)\]$").str.extract_all(r"[^\s,]+")
    return lists.cast(pl.List(pl.Float64), strict=False)


def is_vector(column: pl.Series) -> bool:
    """Whether each cell is a list of numbers."""
    dtype = column.dtype
    return isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric()


def read_numbers(column: pl.Series, locate: Locate) -> Array:
    """One float a row, NaN where it is missing."""
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).to_numpy()
    return _parse_all(column, parse_numbers, "numbers", locate).to_numpy()


def read_times(column: pl.Series, locate: Locate, day_first: bool) -> Array:
    """Seconds for each row, NaN where it is missing."""
    if column.dtype.is_temporal():
        return seconds(column).to_numpy()
    parse = partial(parse_times, day_first=day_first)
    return _parse_all(column, parse, "dates such as 2024-03-31", locate).to_numpy()


def read_vectors(column: pl.Series, locate: Locate, width: int | None = None) -> Array:
    """A (row, width) array, NaN where a list is missing. The usual length is the default width."""
    if not is_vector(column):
        column = _parse_all(column, parse_vectors, "lists of numbers", locate)
    lists = column.cast(pl.List(pl.Float64))
    lengths = lists.list.len().fill_null(0).to_numpy()
    filled = lengths > 0
    if width is None:
        width = int(np.bincount(lengths[filled], minlength=1).argmax())
    if (odd := np.flatnonzero(filled & (lengths != width))).size:
        raise InputError(
            f"The feature {column.name!r} holds lists of {width} numbers, but has "
            f"{lengths[odd[0]]} for {locate(odd[:1])}. Give every list the same length."
        )
    vectors = np.full((len(lists), width), np.nan)
    if filled.any():
        vectors[filled] = lists.filter(filled).list.to_array(width).to_numpy()
    return vectors


def read_text(column: pl.Series) -> pl.Series:
    """Cells as text without outer spaces; a missing cell is empty."""
    _require_plain(column, "text")
    if column.dtype.is_float():
        column = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String).str.strip_chars().fill_null("")


def _parse_all(
    column: pl.Series, parse: Callable[[pl.Series], pl.Series], wanted: str, locate: Locate
) -> pl.Series:
    _require_plain(column, wanted)
    text = filled_text(column)
    parsed = parse(text)
    if (stray := (parsed.is_null() & text.is_not_null()).arg_true().to_numpy()).size:
        raise InputError(
            f"The feature {column.name!r} holds {wanted}, but has {show_some(column[stray], 3)} "
            f"for {locate(stray)}. Correct those cells, or leave them blank."
        )
    return parsed


def _require_plain(column: pl.Series, wanted: str) -> None:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise InputError(
            f"The feature {column.name!r} holds {column.dtype} values, which cannot be read as "
            f"{wanted}. Give one plain value a cell, or remove the column."
        )
