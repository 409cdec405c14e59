"""Keeps text from running as a formula in a spreadsheet, in a way that can be undone.

A cell that could start a formula gets an apostrophe in front. So does such a cell that already
has some, which is what lets the reader take exactly one away.
"""

import polars as pl

from crowdfit._columns.encode import unnamed

_FORMULA = r"^'*([\t\r\n]|\s*[=+\-@\u{ff1d}\u{ff0b}\u{ff0d}\u{ff20}])"
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def _is_risky(cells: pl.Series) -> pl.Series:
    starts = cells.str.contains(_FORMULA).fill_null(False)
    return starts & ~cells.str.contains(_NUMBER) if starts.any() else starts


def _neutralise(cells: pl.Series) -> pl.Series:
    risky = _is_risky(cells)
    return ("'" + cells).zip_with(risky, cells) if risky.any() else cells


def _restore(cells: pl.Series) -> pl.Series:
    marked = cells.str.starts_with("'").fill_null(False)
    # A column with a bare formula was not neutralised, and its apostrophes are its own.
    if not marked.any() or (_is_risky(cells) & ~marked).any():
        return cells
    bare = cells.str.strip_prefix("'")
    return bare.zip_with(marked & _is_risky(bare), cells)


def neutralise(table: pl.DataFrame) -> pl.DataFrame:
    """The table with its text cells and its header made safe to open."""
    names = _neutralise(pl.Series(table.columns, dtype=pl.String))
    columns = [
        _neutralise(unnamed(column).cast(pl.String))
        if isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum)
        else column
        for column in table
    ]
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def restore(table: pl.DataFrame) -> pl.DataFrame:
    """Undo ``neutralise``."""
    names = _restore(pl.Series(table.columns, dtype=pl.String))
    columns = [
        _restore(unnamed(column)) if column.dtype == pl.String else column for column in table
    ]
    return pl.DataFrame(dict(zip(names, columns, strict=True)))
