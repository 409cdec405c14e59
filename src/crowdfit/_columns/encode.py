"""Turns a column of ids or labels, from any frame library, into integer codes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.ids import id_text, id_texts, natural_order
from crowdfit._core.arrays import Array, count_codes, object_array
from crowdfit._core.forks import check_not_forked


@dataclass(frozen=True)
class Encoded:
    """A column as positions in its distinct ``values``; a blank cell has the code -1."""

    codes: Array
    values: Array
    # Every category, if the column's type puts them in order. Recoding forgets it.
    order: Array | None = None

    def recode(self, new_codes: Array, values: Array) -> "Encoded":
        """Give the i-th distinct value the code ``new_codes[i]``; -1 makes it blank."""
        if np.array_equal(new_codes, np.arange(len(self.values))):
            return Encoded(self.codes.astype(np.int32, copy=False), values)
        return Encoded(np.append(new_codes, -1).astype(np.int32)[self.codes], values)

    def keep(self, positions: Array) -> "Encoded":
        """Keep the distinct values at ``positions``, in that order; the others become blank."""
        new_codes = np.full(len(self.values), -1, dtype=np.int32)
        new_codes[positions] = np.arange(len(positions), dtype=np.int32)
        return self.recode(new_codes, self.values[positions])

    def rows(self, kept: Array) -> "Encoded":
        """Keep some rows, and every distinct value."""
        return Encoded(self.codes[kept], self.values, self.order)

    def used(self) -> "Encoded":
        """Forget the distinct values that no row has."""
        present = np.zeros(len(self.values) + 1, dtype=bool)
        present[self.codes] = True
        return self.keep(np.flatnonzero(present[:-1]))

    def counts(self) -> Array:
        """How many rows have each distinct value."""
        return count_codes(self.codes, len(self.values))

    def count_filled(self) -> int:
        """How many rows are not blank."""
        return int(np.count_nonzero(self.codes >= 0))


@dataclass(frozen=True)
class Numbers(Encoded):
    """A column of floats in which each filled row has a value of its own, even if it repeats."""


def is_pandas(value: object) -> bool:
    """Whether this is a pandas object, without importing pandas."""
    return any(kind.__module__.partition(".")[0] == "pandas" for kind in type(value).__mro__)


def is_frame(value: object) -> bool:
    """Whether this is a pandas or Polars data frame."""
    return isinstance(value, pl.DataFrame) or (is_pandas(value) and hasattr(value, "columns"))


def unnamed(column: pl.Series) -> pl.Series:
    """The column without its name, which Polars takes for a pattern if it is like "^a.*$"."""
    return column.alias("")


def encode(column: Any, *, sort: bool = True) -> Encoded:
    """Encode a pandas or Polars series, an array or a list.

    Values keep their type, except that whole floats become integers: one missing cell is enough
    for pandas to turn an integer column into floats. Lists and records become JSON text. Without
    ``sort`` the values keep the order in which they appear.
    """
    column = unnamed(column) if isinstance(column, pl.Series) else column
    if sort and (dense := _encode_dense_integers(column)) is not None:
        return dense
    check_not_forked()
    if sort and (spelled := _encode_spelled_integers(column)) is not None:
        return spelled
    if is_pandas(column):
        encoded = _encode_pandas(column)
    elif isinstance(column, pl.Series):
        encoded = _encode_polars(column)
    elif isinstance(column, np.ndarray) and column.dtype.kind in "biuf":
        encoded = _encode_polars(pl.Series(column))
    else:
        encoded = _encode_cells(column.tolist() if isinstance(column, np.ndarray) else column)
    if encoded.values.dtype == object:
        encoded = encoded.keep(_filled(encoded.values.tolist()))
    encoded = Encoded(encoded.codes.astype(np.int32, copy=False), _narrowest(encoded.values))
    encoded = encoded.keep(natural_order(encoded.values)) if sort else encoded
    return Encoded(encoded.codes, encoded.values, _category_order(column))


def concat(columns: Sequence[Encoded]) -> Encoded:
    """One column with the rows of all. Where some hold text and some numbers, all become text."""
    parts = [column.values for column in columns if len(column.values)]
    kinds = {"n" if part.dtype.kind in "biuf" else part.dtype.kind for part in parts}
    if len(kinds) > 1:
        parts = [object_array([id_text(value) for value in part.tolist()]) for part in parts]
    if kinds == {"n"} and any(isinstance(column, Numbers) for column in columns):
        numbers = np.concatenate(parts, dtype=float)
        shared: Encoded = Numbers(np.arange(len(numbers), dtype=np.int32), numbers)
    else:
        shared = encode(np.concatenate(parts) if parts else [])
    codes = np.empty(sum(len(column.codes) for column in columns), dtype=np.int32)
    row = value = 0
    for column in columns:
        new_codes = shared.codes[value : value + len(column.values)]
        codes[row : row + len(column.codes)] = column.recode(new_codes, shared.values).codes
        row, value = row + len(column.codes), value + len(column.values)
    orders = {None if c.order is None else tuple(c.order) for c in columns if len(c.values)}
    order = next(c.order for c in columns if len(c.values)) if len(orders) == 1 else None
    return type(shared)(codes, shared.values, order)


def plain_cell(cell: Any) -> Any:
    """A list or a record as JSON text, and any other cell as it is."""
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, set | frozenset):
        cell = sorted(cell, key=str)
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return cell


def _category_order(column: Any) -> Array | None:
    dtype = getattr(column, "dtype", None)
    if isinstance(dtype, pl.Enum) or (is_pandas(column) and getattr(dtype, "ordered", False)):
        return np.asarray(column.dtype.categories)
    return None


def _encode_dense_integers(column: Any) -> Encoded | None:
    """Integers from a narrow range index a table directly, which is faster than hashing them."""
    dtype = getattr(column, "dtype", None)
    if isinstance(column, pl.Series):
        plain = column.dtype in (pl.Int64, pl.Int32, pl.Int16, pl.Int8, pl.UInt32, pl.UInt8)
        plain = plain and not column.null_count()
    else:
        plain = isinstance(dtype, np.dtype) and dtype.kind in "iu" and dtype != np.uint64
    if not plain or not len(column):
        return None
    numbers = np.asarray(column)
    low, high = int(numbers.min()), int(numbers.max())
    if high - low > min(2 * len(numbers) + 1000, 2**31 - 2):
        return None
    offsets = np.subtract(numbers, low, dtype=np.int64) if low else numbers
    present = np.zeros(high - low + 1, dtype=bool)
    present[offsets] = True
    values = (np.flatnonzero(present) + low).astype(numbers.dtype)
    if len(values) == len(present):
        return Encoded(offsets.astype(np.int32), values)
    return Encoded((np.cumsum(present, dtype=np.int32) - 1)[offsets], values)


def _encode_spelled_integers(column: Any) -> Encoded | None:
    """A long text column that holds only plain integers is faster to encode as numbers."""
    if not isinstance(column, pl.Series) or column.dtype != pl.String or len(column) < 10_000:
        return None
    if not column.head(100).str.contains(r"^(0|[1-9][0-9]{0,14})$").all():
        return None
    numbers = encode(parsed := column.cast(pl.Int64, strict=False))
    if not len(numbers.values) or numbers.values[0] < 0 or numbers.values[-1] >= 10**15:
        return None
    digits = parsed.count()
    for power in range(1, len(str(numbers.values[-1]))):
        digits += int((parsed >= 10**power).sum())
    # Any other spelling, such as "007" or "+7", is longer, and a word has become blank.
    if digits != column.str.len_bytes().cast(pl.Int64).sum():
        return None
    return Encoded(numbers.codes, id_texts(numbers.values).to_numpy())


def _encode_pandas(column: Any) -> Encoded:
    try:
        codes, distinct = column.factorize()
    except (TypeError, NotImplementedError):  # Cells that are lists.
        return _encode_cells(column.tolist())
    return Encoded(codes, np.asarray(distinct))


def _encode_polars(column: pl.Series) -> Encoded:
    if column.dtype.is_nested() or column.dtype == pl.Object:
        return _encode_cells(column.to_list())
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


def _encode_cells(cells: Any) -> Encoded:
    index: dict[Any, int] = {}
    try:
        positions = [index.setdefault(cell, len(index)) for cell in cells]
    except TypeError:  # Cells that are lists.
        index = {}
        positions = [index.setdefault(plain_cell(cell), len(index)) for cell in cells]
    return Encoded(np.array(positions, dtype=np.int32), object_array(list(index)))


def _filled(cells: list[Any]) -> Array:
    """The positions of the cells that are not blank."""
    if set(map(type, cells)) == {str}:
        return np.flatnonzero(np.fromiter(map(bool, map(str.strip, cells)), bool, len(cells)))
    return np.flatnonzero([not is_blank(cell) for cell in cells])


def is_blank(value: object) -> bool:
    """Whether a cell is empty: None, NaN or nothing but spaces."""
    if isinstance(value, str):
        return not value.strip()
    return value is None or type(value).__name__ == "NAType" or value != value


def _narrowest(values: Array) -> Array:
    if values.dtype == object and len(values) and not isinstance(values[0], str):
        cells = values.tolist()
        if all(isinstance(cell, int | float | np.number | np.bool_) for cell in cells):
            numbers = np.array(cells)
            # Integers of 64 bits would lose digits as floats.
            values = numbers if numbers.tolist() == cells else values
    if values.dtype.kind == "f" and np.all((np.abs(values) < 2**53) & (values == values.round())):
        return values.astype(np.int64)
    return values
