"""Reads the sheets of Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import polars as pl

from crowdfit._columns.cells import as_text
from crowdfit._core.errors import InputError
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.extent import check_extent
from crowdfit._read.files.grid import HEAD_ROWS, find_header, name_columns, number_columns
from crowdfit._read.files.merged import Range, fill_merged, merged_ranges
from crowdfit._read.tables.headers import require_name

if TYPE_CHECKING:
    from fastexcel import ExcelReader

OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"


def read_sheets(
    data: bytes, chosen: Sequence[str] = (), *, header: bool = True
) -> Iterator[tuple[str, pl.DataFrame, ReadLog]]:
    """The name and table of each sheet that has cells, and the rows dropped from it.

    The sheets are the ``chosen`` ones, or else all that are visible.
    """
    import fastexcel

    check_extent(data)
    with _reading_workbook():
        book = fastexcel.read_excel(data)
    names = [require_name(book.sheet_names, name, "sheet", "sheet") for name in chosen]
    merged = merged_ranges(data)
    for name in [name for name in book.sheet_names if name in names or not chosen]:
        log = ReadLog()
        with _reading_workbook():
            table = _read_sheet(
                book, name, merged.get(name, []), log, header=header, hidden_too=bool(chosen)
            )
        if table is not None:
            yield name, table, log


@contextmanager
def _reading_workbook() -> Iterator[None]:
    import fastexcel

    try:
        yield
    except BaseException as error:
        # A panic in the Rust parser has a class that cannot be imported.
        panic = type(error).__name__ == "PanicException"
        if not (panic or isinstance(error, fastexcel.FastExcelError | RuntimeError)):
            raise
        raise InputError(
            "The workbook is truncated, damaged or protected by a password. "
            "Save it again, as xlsx or CSV."
        ) from error


def _read_sheet(
    book: "ExcelReader",
    name: str,
    merged: list[Range],
    log: ReadLog,
    *,
    header: bool,
    hidden_too: bool,
) -> pl.DataFrame | None:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if not (sheet.visible == "visible" or hidden_too) or not sheet.width:
        return None
    grid = pl.DataFrame(sheet)
    filled = grid.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    head = filled.arg_true()[:HEAD_ROWS]
    if head.is_empty():
        return None
    position = find_header(grid[head].rows()) if header else 0
    log.drop("title row", position)
    start = head[position] + header
    texts = grid[start:].get_columns()
    # As text, numbers are rounded to nine decimals, so their columns are read again.
    numeric = [
        index
        for index, text in enumerate(texts)
        if text.cast(pl.Float64, strict=False).is_finite().any()
    ]
    if numeric:
        typed = book.load_sheet(
            name,
            header_row=None,
            skip_rows=start,
            schema_sample_rows=None,
            use_columns=lambda column: column.index in numeric,
        )
        for index, column in zip(numeric, pl.DataFrame(typed), strict=True):
            texts[index] = _with_numbers(texts[index], column)
    body = pl.DataFrame([_plain_dates(column) for column in texts])
    if merged:
        body = fill_merged(body, merged, start, sheet.selected_columns[0].absolute_index, log)
    if not header:
        return number_columns(body, log)
    above = grid.row(head[position - 1]) if position else ()
    return name_columns(above, grid.row(start - 1), body, log)


def _with_numbers(text: pl.Series, typed: pl.Series) -> pl.Series:
    if not typed.dtype.is_numeric() or len(typed) != len(text):
        return text
    typed = typed.alias(text.name)
    if typed.null_count() == text.null_count():
        return typed
    # The parser takes "NA" and "None" among numbers for blanks, and they may be classes.
    return as_text(typed).fill_null(text)


def _plain_dates(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column
    return column.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
