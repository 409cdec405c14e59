"""Writes result tables and summaries."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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
    with _naming_failure(path):
        Path(path).write_text(text + "\n", encoding="utf-8")


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: PathLike) -> None:
    """Write Parquet or TSV if the name says so, and CSV otherwise. The caller stages the file.

    The table may come in parts, of which text needs only one in memory.
    """
    suffix, parts = Path(path).suffix.lower(), [table] if isinstance(table, pl.DataFrame) else table
    separator = "\t" if suffix == ".tsv" else ","
    with _naming_failure(path), Path(path).open("wb") as file:
        if suffix == ".parquet":
            pl.concat(parts).write_parquet(file)
            return
        for position, part in enumerate(parts):
            neutralise(part).write_csv(file, separator=separator, include_header=not position)


@contextmanager
def _naming_failure(path: PathLike) -> Iterator[None]:
    """A failed write does not say which file it was for, and several are written at once."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    except pl.exceptions.ComputeError as error:  # how Polars reports a full disk
        raise OSError(None, str(error), str(path)) from error
