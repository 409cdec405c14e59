"""Lines features up with labelled items."""

import math
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.encode import encode, is_frame, is_pandas
from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, naming_flags, option, show_some
from crowdfit._core.forks import check_not_forked
from crowdfit._features.image_files import IMAGE_COLUMN
from crowdfit._labels.annotations import Annotations

if TYPE_CHECKING:
    import pandas as pd

ID_COLUMN = "item"


def as_table(features: Any) -> Any:
    """Features as a Polars frame, a CSR matrix or an array."""
    check_not_forked()
    if sparse.issparse(features):
        return sparse.csr_array(features)
    if not is_frame(features):
        return _as_array(features)
    if not is_pandas(features):
        return features
    if features.index.name == ID_COLUMN and ID_COLUMN not in features.columns:
        features = features.reset_index()
    if len(set(map(str, features.columns))) < len(features.columns):
        raise InputError("Two feature columns have the same name. Rename one of them.")
    return pl.DataFrame([_from_pandas(str(name), features[name]) for name in features.columns])


def array_frame(array: Array, names: list[str] | None = None) -> pl.DataFrame:
    """An array's columns under ``names``, or under their positions."""
    names = names or [str(position) for position in range(array.shape[1])]
    return pl.DataFrame(list(map(_from_array, names, array.T)))


def _as_array(features: object) -> Array:
    try:
        return np.asarray(features)
    except ValueError as error:
        raise InputError(
            "The rows of the features differ in length. Give every item the same columns."
        ) from error


def _from_pandas(name: str, column: "pd.Series") -> pl.Series:
    # Polars' own conversion needs PyArrow for anything but plain numbers.
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if isinstance(column.dtype, np.dtype) and column.dtype != object:
        return _from_array(name, column.to_numpy())
    series = _from_array(name, column.astype(object).where(column.notna(), None).to_numpy())
    if column.dtype.name == "category":
        return series.cast(pl.String).cast(pl.Categorical)
    return series


def _from_array(name: str, values: Array) -> pl.Series:
    if values.dtype.kind in "mM":
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind in "biuf":
        return pl.Series(name, values)
    cells = [_plain(cell) for cell in values.tolist()]
    kinds = {type(cell) for cell in cells if cell is not None}
    if len(kinds) == 1 and kinds <= {list, dict, bytes, timedelta}:
        return pl.Series(name, cells, strict=False)
    # Text loses nothing, and is typed later by the same rules as a CSV file's.
    return pl.Series(name, [None if cell is None else str(cell) for cell in cells], pl.String)


def _plain(cell: object) -> object:
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if isinstance(cell, float) and math.isnan(cell):
        return None
    return list(cell) if isinstance(cell, tuple) else cell


def has_ids(table: object) -> bool:
    """Whether the table's rows are named by an ``item`` column."""
    return isinstance(table, pl.DataFrame) and ID_COLUMN in table.columns


def feature_rows(table: pl.DataFrame, items: Array) -> Array:
    """The row of ``table`` that belongs to each item, or -1."""
    ids = encode(table[ID_COLUMN], sort=False)
    named = np.flatnonzero(ids.codes >= 0)
    if len(named) > len(ids.values):
        rows_once = pl.DataFrame({str(n): column for n, column in enumerate(table)}).unique()
        distinct = encode(rows_once.to_series(table.columns.index(ID_COLUMN)), sort=False)
        repeated = np.bincount(distinct.codes[distinct.codes >= 0]) > 1
        if repeated.any():
            raise InputError(
                f"The features have different rows for the same item: "
                f"{show_some(distinct.values[repeated])}. Keep one row for each item."
            )
    rows = np.full(len(ids.values) + 1, -1)
    rows[ids.codes[named]] = named
    return rows[match_ids(items, ids.values)]


def align_features(features: Any, y: Annotations) -> Any:
    """Features with one row for each item of ``y``: joined by id where they have ids."""
    table = as_table(features)
    if not has_ids(table):
        rows = table.shape[0] if table.shape else 0
        if rows != len(y):
            raise InputError(
                f"The features have {rows:,} rows and the labels have {len(y):,} items. Give one "
                "row for each of y.items, in that order, or a frame with an 'item' column."
            )
        return table
    positions = feature_rows(table, y.items)
    if (missing := positions < 0).any():
        images = table.columns == [ID_COLUMN, IMAGE_COLUMN]
        one, all_ = ("image", "images") if images else ("row of the features", "features")
        raise InputError(
            f"{missing.sum():,} of {len(y):,} labelled items match no {one}: "
            f"{show_some(y.items[missing])}. The {all_} have ids such as "
            f"{show_some(table[ID_COLUMN], 3)}. Use the same ids in both, or leave those items out"
            + (f" with {option('drop_unmatched')}." if naming_flags.get() else " of the labels.")
        )
    return table[positions]


def item_ids(features: Any) -> Array:
    """The ids in a table of features that was read from a file."""
    return features[ID_COLUMN].to_numpy()
