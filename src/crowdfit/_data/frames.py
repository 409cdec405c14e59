"""Finds the item, annotator and label columns of long and wide tables in memory."""

from typing import Any

import numpy as np

from crowdfit._core.errors import InputError, show_some
from crowdfit._data.encode import Encoded, encode, is_frame, is_pandas

_SYNONYMS = {
    "item": ("item", "task", "subject", "id"),
    "annotator": ("annotator", "worker", "rater", "judge"),
    "label": ("label", "answer"),
}


def find_column(frame: Any, role: str, given: str | None = None) -> Any | None:
    """The name of the column that plays ``role``, or None if no name suggests it."""
    names = {str(name).strip().casefold(): name for name in frame.columns}
    if given is None:
        return next((names[name] for name in _SYNONYMS[role] if name in names), None)
    if given in list(frame.columns):
        return given
    raise InputError(f"There is no column {given!r}. The columns are {show_some(names, 20)}.")


def require_column(frame: Any, role: str, given: str | None = None) -> Any:
    """The name of the column that plays ``role``."""
    name = find_column(frame, role, given)
    if name is None:
        raise InputError(
            f"There is no {role} column among {show_some(frame.columns, 20)}. "
            f"Name it with --{role}, or call it {role!r}."
        )
    return name


def long_columns(
    frame: Any, item: str | None, annotator: str | None, label: str | None
) -> tuple[Encoded, Encoded, Encoded]:
    """Encode a table with one row per label."""
    if not is_frame(frame):
        raise InputError(f"Expected a pandas or Polars data frame, not {type(frame).__name__}.")
    return (
        encode(frame[require_column(frame, "item", item)]),
        encode(frame[require_column(frame, "annotator", annotator)]),
        encode(frame[require_column(frame, "label", label)]),
    )


def wide_columns(table: Any, item: str | None) -> tuple[Encoded, Encoded, Encoded]:
    """Encode a table with one row per item and one column per annotator."""
    if is_frame(table):
        id_column = find_column(table, "item", item)
        names = [name for name in table.columns if name != id_column]
        cells = np.array([table[name].to_list() for name in names], dtype=object).T
        unnamed = table.index if is_pandas(table) else np.arange(len(table))
        ids = unnamed if id_column is None else table[id_column]
    else:
        cells = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
        if cells.ndim != 2:
            raise InputError("A wide table needs one row per item and one column per annotator.")
        ids, names = np.arange(len(cells)), list(range(cells.shape[1]))
    rows, columns = encode(ids, sort=False), encode(names, sort=False)
    return (
        Encoded(np.repeat(rows.codes, len(names)), rows.values),
        Encoded(np.tile(columns.codes, len(rows.codes)), columns.values),
        encode(cells.ravel()),
    )
