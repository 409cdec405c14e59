"""Reads feature, gold and prediction tables."""

from pathlib import Path

import polars as pl

from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike


def read_table(path: PathLike) -> pl.DataFrame:
    """Any table. Cells of text files stay text, and typed files keep their types."""
    if not Path(path).is_file():
        raise InputError(f"There is no file at {path}. Check the path.")
    if Path(path).suffix == ".parquet":
        return pl.read_parquet(Path(path))
    return pl.read_csv(Path(path), infer_schema=False)


def read_gold(path: PathLike, *, item: str | None = None) -> pl.DataFrame:
    """The columns ``item`` and ``label``. ``item`` is a further name to try for the id column."""
    return read_table(path).rename({item or "item": "item"}, strict=False).select("item", "label")


def read_features(
    path: PathLike,
    *,
    item: str | None = None,
    keep_text: tuple[str, ...] = (),
    need_ids: bool = True,
) -> pl.DataFrame:
    """The id column, named ``item``, and features; columns of numbers become numeric.

    ``item`` is a further name to try for the id column. Columns in ``keep_text`` stay text.
    """
    table = read_table(path).rename({item or "item": "item"}, strict=False)
    if need_ids and "item" not in table.columns:
        raise InputError(f"{path} has no 'item' column. Add one with the ids that the labels use.")
    for column in table.drop("item", *keep_text, strict=False):
        if column.dtype == pl.String:
            numbers = column.cast(pl.Float64, strict=False)
            if numbers.null_count() == column.null_count():
                table = table.with_columns(numbers)
    return table
