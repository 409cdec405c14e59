"""Reads the sheets of Excel and OpenDocument workbooks."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import polars as pl

from crowdfit._columns.cells import as_text
from crowdfit._core.errors import InputError
from crowdfit._core.read_log import ReadLog
from crowdfit._read import limits
from crowdfit._read.files.grid import HEAD_ROWS, check_size, find_header, name_columns
from crowdfit._read.files.sources import ZIP_MAGIC, unpacking

if TYPE_CHECKING:
    from fastexcel import ExcelReader

OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,7})(\d{1,12})["'][^>]*(?<!/)>""")


def read_sheets(data: bytes) -> Iterator[tuple[str, pl.DataFrame, ReadLog]]:
    """The name and table of each visible sheet that has cells, and the rows dropped from it."""
    import fastexcel

    if data.startswith(ZIP_MAGIC):
        _check_extent(data)
    with _reading_workbook():
        book = fastexcel.read_excel(data)
    for name in book.sheet_names:
        log = ReadLog()
        with _reading_workbook():
            table = _read_sheet(book, name, log)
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


def _check_extent(data: bytes) -> None:
    """The parser allocates every cell up to the farthest one, however few are filled."""
    with unpacking(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        for entry in archive.infolist():
            if "worksheets/" not in entry.filename:
                continue
            with archive.open(entry) as file:
                sheet = file.read(entry.file_size)
            rows, letters = 0, set()
            for cell in _FILLED_CELL.finditer(sheet):
                letters.add(cell[1])
                rows = max(rows, int(cell[2]))
            check_size(rows, max(map(_column_number, letters), default=0), limits.MAX_SHEET_CELLS)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _read_sheet(book: "ExcelReader", name: str, log: ReadLog) -> pl.DataFrame | None:
    sheet = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
    if sheet.visible != "visible" or not sheet.width:
        return None
    grid = pl.DataFrame(sheet)
    filled = grid.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    head = filled.arg_true()[:HEAD_ROWS]
    if head.is_empty():
        return None
    position = find_header(grid[head].rows())
    log.drop("title row", position)
    start = head[position] + 1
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
    return name_columns(grid.row(start - 1), body, log)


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
