"""Reads a column as numbers, vectors or text, however the file happened to type it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from crowdfit._columns.cells import as_text, filled_text
from crowdfit._columns.dates import parse_times, seconds
from crowdfit._columns.encode import unnamed
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some

# Names the rows at these positions, for a message: "item 'a7'" or "row 3".
Locate = Callable[[Array], str]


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
    _require_plain(column, "numbers")
    numbers = parse_numbers(column)
    if not column.dtype.is_numeric():
        _refuse_strays(column, pl.Series(np.isnan(numbers)), "numbers", locate)
    return numbers


def read_times(column: pl.Series, locate: Locate, day_first: bool) -> Array:
    """Seconds for each row, NaN where it is missing."""
    if column.dtype.is_temporal():
        return seconds(unnamed(column)).to_numpy()
    parse = partial(parse_times, day_first=day_first)
    return _parse_all(column, parse, "dates such as 2024-03-31", locate).to_numpy()


def read_vectors(column: pl.Series, locate: Locate, width: int | None = None) -> Array:
    """A (row, width) array, NaN where a list is missing. The usual length is the default width."""
    if not is_vector(column):
        column = _parse_all(column, parse_vectors, "lists of numbers", locate)
    lists = unnamed(column).cast(pl.List(pl.Float64))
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
    """Cells as unnamed text without outer spaces; a missing cell is empty."""
    _require_plain(column, "text")
    cells = unnamed(column).fill_nan(None) if column.dtype.is_float() else unnamed(column)
    return as_text(cells).str.strip_chars().fill_null("")


def _parse_all(
    column: pl.Series, parse: Callable[[pl.Series], pl.Series], wanted: str, locate: Locate
) -> pl.Series:
    _require_plain(column, wanted)
    parsed = parse(filled_text(column))
    _refuse_strays(column, parsed.is_null(), wanted, locate)
    return parsed.alias(column.name)


def _refuse_strays(column: pl.Series, unread: pl.Series, wanted: str, locate: Locate) -> None:
    if (stray := (unread & filled_text(column).is_not_null()).arg_true().to_numpy()).size:
        raise InputError(
            f"The feature {column.name!r} holds {wanted}, but has {show_some(column[stray], 3)} "
            f"for {locate(stray)}. Correct those cells, or leave them blank."
        )


def _require_plain(column: pl.Series, wanted: str) -> None:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object):
        raise InputError(
            f"The feature {column.name!r} holds {column.dtype} values, which cannot be read as "
            f"{wanted}. Give one plain value a cell, or remove the column."
        )
