"""Finds the table in a grid of cells, as text files and spreadsheets hold it."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from crowdfit._columns.cells import blank_cells
from crowdfit._columns.encode import is_blank, unnamed
from crowdfit._core.errors import InputError
from crowdfit._core.read_log import ReadLog
from crowdfit._read import limits
from crowdfit._read.files.footer import count_footer
from crowdfit._read.files.header_rows import Row, join_header
from crowdfit._read.tables.headers import count_roles, positional_name

# How far down the header may be.
HEAD_ROWS = 50

_RULE = re.compile(r":?-+:?")


def find_header(rows: Sequence[Row]) -> int:
    """The position of the header among the first rows, below any titles."""
    cells = [[cell for cell in row if cell and not cell.isspace()] for row in rows]
    fullest = max(map(len, cells))
    first_fullest = [len(own) for own in cells].index(fullest)
    # A header can be blank above row numbers, or above somebody's notes.
    slack = 1 if fullest > 3 else 0
    first_full = next(
        position
        for position, own in enumerate(cells)
        if len(own) + is_blank(rows[position][0]) >= fullest - slack
    )
    roles = [
        count_roles(own) if len(own) > fullest / 2 else 0 for own in cells[: first_fullest + 1]
    ]
    best = max(
        range(len(roles)), key=lambda position: (roles[position], -abs(position - first_full))
    )
    if roles[best] > 1 or (roles[best] and not cells[best][0].rstrip().endswith(":")):
        return best
    # A title can be as wide as a narrow table. Only a row of nothing but known names outranks it.
    known = (i for i, own in enumerate(cells) if 1 < len(own) <= 4 and count_roles(own) == len(own))
    return next(known, best)


def check_size(rows: int, columns: int, most: int = limits.MAX_TABLE_CELLS) -> None:
    """Refuse a table that is past the limits."""
    if columns > limits.MAX_COLUMNS or rows * columns > most:
        raise InputError(
            f"The table has {rows:,} rows and {columns:,} columns, and the limit is "
            f"{limits.MAX_COLUMNS:,} columns and {most:,} cells. Keep only the cells you need."
        )


def number_columns(body: pl.DataFrame, log: ReadLog) -> pl.DataFrame:
    """Call the columns of a table without a header 1, 2, 3. Its blank rows may be items."""
    titles = 0
    for position, (first, *others) in enumerate(
        body.head(HEAD_ROWS).rows() if body.width > 1 else ()
    ):
        alone = " " in str(first).strip() and (body.to_series() == first).sum() == 1
        if not all(map(is_blank, others)) or not (alone or (titles and is_blank(first))):
            break
        titles = position + 1
    log.drop("title row", titles)
    body = body[titles:]
    return pl.DataFrame({str(number): column for number, column in enumerate(body, 1)})


def name_columns(above: Row, header: Row, body: pl.DataFrame, log: ReadLog) -> pl.DataFrame:
    """Name the columns of ``body``, and drop the rows and columns that are only layout."""
    body = _drop_rows(body, blank_cells, "empty row", log)
    names, more = join_header(above, header, body)
    log.drop("further header row", more)
    body = body[more:]
    columns: dict[str, pl.Series] = {}
    for position, (name, column) in enumerate(zip(names, body.get_columns(), strict=True)):
        if not name and blank_cells(column).all():
            continue
        if not name or name in columns:
            name = positional_name(name, position)
        columns[name] = column
    if not columns:
        return pl.DataFrame()
    table = _drop_rule(_drop_repeated_headers(pl.DataFrame(columns), log), log)
    return table[: len(table) - count_footer(table.get_columns(), log)]


def _drop_rows(
    table: pl.DataFrame, mark: Callable[[pl.Series], pl.Series], reason: str, log: ReadLog
) -> pl.DataFrame:
    """Drop the rows that ``mark`` marks in every column. One column is mostly enough to tell."""
    marked = pl.repeat(True, len(table), eager=True)
    for column in table:
        marked &= mark(column)
        if not marked.any():
            return table
    log.drop(reason, marked.sum())
    return table.filter(~marked)


def _drop_repeated_headers(table: pl.DataFrame, log: ReadLog) -> pl.DataFrame:
    """Files that were joined end to end repeat their header."""
    # Annotators called 1, 2, 3 or A, B, C can give just those labels.
    if table.width < 2 or all(len(name) < 2 or name.isdigit() for name in table.columns):
        return table
    if any(dtype != pl.String for dtype in table.dtypes):
        return table
    return _drop_rows(table, lambda own: unnamed(own).eq_missing(own.name), "repeated header", log)


def _drop_rule(table: pl.DataFrame, log: ReadLog) -> pl.DataFrame:
    """Drop a row of dashes under the header."""
    if (
        len(table) > 1
        and table.width > 1
        and all(_RULE.fullmatch(str(cell).strip()) for cell in table.row(0))
    ):
        log.drop("empty row")
        table = table[1:]
    return table
