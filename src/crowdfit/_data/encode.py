"""Turns a column of ids or labels, from any frame library, into integer codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError
from crowdfit._data.ids import natural_order


@dataclass(frozen=True)
class Encoded:
    """A column as positions in its distinct ``values``; a blank cell has the code -1."""

    codes: Array
    values: Array

    def recode(self, new_codes: Array, values: Array) -> "Encoded":
        """Give the i-th distinct value the code ``new_codes[i]``; -1 makes it blank."""
        return Encoded(np.append(new_codes, -1).astype(np.int32)[self.codes], values)

    def keep(self, positions: Array) -> "Encoded":
        """Keep the distinct values at ``positions``, in that order; the others become blank."""
        new_codes = np.full(len(self.values), -1)
        new_codes[positions] = np.arange(len(positions))
        return self.recode(new_codes, self.values[positions])


def is_pandas(value: object) -> bool:
    """Whether this is a pandas object, without importing pandas."""
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__)


def is_frame(value: object) -> bool:
    """Whether this is a pandas or Polars data frame."""
    return isinstance(value, pl.DataFrame) or (is_pandas(value) and hasattr(value, "columns"))


def encode(column: Any, *, sort: bool = True) -> Encoded:
    """Encode a pandas or Polars series, an array or a list.

    Values keep their type, except that whole floats become integers: one missing cell is enough
    for pandas to turn an integer column into floats. Without ``sort`` they keep their order.
    """
    if is_pandas(column):
        codes, distinct = column.factorize()
        encoded = Encoded(codes, np.asarray(distinct))
    elif isinstance(column, pl.Series):
        encoded = _encode_polars(column)
    elif isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        encoded = _encode_polars(pl.Series(column))
    else:
        index: dict[Any, int] = {}
        cells = column.tolist() if isinstance(column, np.ndarray) else column
        positions = [index.setdefault(cell, len(index)) for cell in cells]
        encoded = Encoded(np.array(positions, dtype=np.int32), object_array(list(index)))
    if encoded.values.dtype == object:
        filled = [not _is_blank(value) for value in encoded.values.tolist()]
        if not all(filled):
            encoded = encoded.keep(np.flatnonzero(filled))
    encoded = Encoded(encoded.codes, _narrowest(encoded.values))
    return encoded.keep(natural_order(encoded.values)) if sort else encoded


def _encode_polars(column: pl.Series) -> Encoded:
    if column.dtype.is_nested():
        raise InputError(f"Column {column.name!r} holds lists or records. Give one value a cell.")
    if column.dtype.is_float():
        column = column.fill_nan(None)
    elif isinstance(column.dtype, pl.Categorical | pl.Enum | pl.Null):
        column = column.cast(pl.String)
    distinct = column.drop_nulls().unique(maintain_order=True)
    if distinct.is_empty():
        return Encoded(np.full(len(column), -1, dtype=np.int32), object_array([]))
    positions = pl.int_range(len(distinct), dtype=pl.Int32, eager=True)
    codes = column.replace_strict(distinct, positions, default=-1, return_dtype=pl.Int32)
    return Encoded(codes.to_numpy(), distinct.to_numpy())


def _is_blank(value: object) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or value != value


def _narrowest(values: Array) -> Array:
    if values.dtype == object and len(values) and not isinstance(values[0], str):
        cells = values.tolist()
        if all(isinstance(cell, int | float | np.number | np.bool_) for cell in cells):
            values = np.array(cells)
    if values.dtype.kind == "f" and np.all((np.abs(values) < 2**53) & (values == values.round())):
        return values.astype(np.int64)
    return values
