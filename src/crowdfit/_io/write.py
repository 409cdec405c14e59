"""Writes result tables."""

from pathlib import Path

import polars as pl

from crowdfit._core.files import PathLike


def csv_text(table: pl.DataFrame) -> str:
    """The table as CSV, for standard output."""
    return table.write_csv()


def write_table(table: pl.DataFrame, path: PathLike) -> None:
    """Write Parquet if the name ends in .parquet, and CSV otherwise. The caller stages the file."""
    if Path(path).suffix.lower() == ".parquet":
        table.write_parquet(Path(path))
    else:
        table.write_csv(Path(path))
