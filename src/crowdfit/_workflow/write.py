"""Writes result tables and summaries."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from crowdfit._columns.formulas import neutralise
from crowdfit._core.files import PathLike


def csv_text(table: pl.DataFrame) -> str:
    """The table as CSV, for standard output."""
    return neutralise(table).write_csv()


def write_json(summary: dict[str, Any], path: PathLike) -> None:
    """Write indented JSON; a value of another type is written as text. The caller stages it."""
    text = json.dumps(summary, indent=2, ensure_ascii=False, default=str)
    Path(path).write_text(text + "\n", encoding="utf-8")


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: PathLike) -> None:
    """Write Parquet or TSV if the name says so, and CSV otherwise. The caller stages the file.

    The table may come in parts, of which text needs only one in memory.
    """
    suffix, parts = Path(path).suffix.lower(), [table] if isinstance(table, pl.DataFrame) else table
    separator = "\t" if suffix == ".tsv" else ","
    with Path(path).open("wb") as file:
        try:
            if suffix == ".parquet":
                pl.concat(parts).write_parquet(file)
                return
            for position, part in enumerate(parts):
                neutralise(part).write_csv(file, separator=separator, include_header=not position)
        except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
            raise OSError(str(error)) from error
