"""Measures a workbook's sheets before they are parsed.

The parser allocates every cell up to the farthest one, however few are filled.
"""

import io
import re
import struct
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from xml.parsers import expat

from crowdfit._core.errors import InputError
from crowdfit._read import limits
from crowdfit._read.files.sources import ZIP_MAGIC, unpacking

_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]{1,7})(\d{1,12})["'][^>]*(?<!/)>""")
# The xls records that start with a filled cell's row and column, and the one that opens a sheet.
_XLS_CELLS = {0x0006, 0x00BD, 0x00D6, 0x00FD, 0x0203, 0x0204, 0x0205, 0x027E}
_XLS_SHEET = 0x0809
# An xlsb record starts with its type and its size, each in groups of seven bits.
_XLSB_RECORD = re.compile(rb"([\x80-\xff]?[\x00-\x7f])([\x80-\xff]{0,3}[\x00-\x7f])")


@dataclass
class _Extent:
    rows: int = 0
    columns: int = 0
    filled: int = 0

    def reach(self, row: int, column: int, cells: int = 1) -> None:
        self.rows, self.columns = max(self.rows, row), max(self.columns, column)
        self.filled += cells


def check_extent(data: bytes) -> None:
    """Refuse a workbook that has a vast sheet."""
    for sheet in _zipped(data) if data.startswith(ZIP_MAGIC) else _xls(data):
        most = min(limits.MAX_SHEET_CELLS, max(limits.MAX_EMPTY_SHEET_CELLS, 1000 * sheet.filled))
        if sheet.rows * sheet.columns > most or sheet.columns > limits.MAX_COLUMNS:
            raise InputError(
                f"A sheet reaches to row {sheet.rows:,} and column {sheet.columns:,}, and the "
                f"limit is {most:,} cells. Delete any stray cell that is far from the table."
            )


def _zipped(data: bytes) -> list[_Extent]:
    sheets = []
    with unpacking(), zipfile.ZipFile(io.BytesIO(data)) as archive:
        for entry in archive.infolist():
            if "worksheets/" in entry.filename:
                measure = _xlsb if entry.filename.endswith(".bin") else _xlsx
                sheets.append(measure(archive.read(entry)))
            elif entry.filename.lower() == "content.xml":
                sheets += _Ods(archive.read(entry)).sheets
    return sheets


def _xlsx(sheet: bytes) -> _Extent:
    rows, filled, letters = 0, 0, set()
    for cell in _FILLED_CELL.finditer(sheet):
        letters.add(cell[1])
        rows, filled = max(rows, int(cell[2])), filled + 1
    return _Extent(rows, max(map(column_number, letters), default=0), filled)


def column_number(letters: bytes) -> int:
    """The place of a column such as "AB", from 1."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _xlsb(sheet: bytes) -> _Extent:
    extent, row, end = _Extent(), 0, 0
    while record := _XLSB_RECORD.match(sheet, end):
        kind, size = (sum((b & 127) << 7 * n for n, b in enumerate(own)) for own in record.groups())
        place = int.from_bytes(sheet[record.end() : record.end() + 4], "little") + 1
        if kind == 0:
            row = place
        elif 2 <= kind <= 11:
            extent.reach(row, place)
        end = record.end() + size
    return extent


class _Ods:
    """Cells have no address here: rows and cells say how often they repeat."""

    def __init__(self, content: bytes) -> None:
        self.sheets = [_Extent()]
        self.row = self.column = self.height = 0
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        try:
            parser.Parse(content, True)
        except expat.ExpatError as error:
            raise InputError("The workbook is damaged. Save it again, as xlsx or CSV.") from error

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self.sheets.append(_Extent())
            self.row = 0
        elif tag == "table:table-row":
            self.height = int(attributes.get("table:number-rows-repeated", 1))
            self.row, self.column = self.row + self.height, 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            width = int(attributes.get("table:number-columns-repeated", 1))
            self.column += width
            if any(name.startswith(("office:", "table:formula")) for name in attributes):
                self.sheets[-1].reach(self.row, self.column, width * self.height)


def _xls(data: bytes) -> Iterator[_Extent]:
    import olefile

    stream = b""
    # The parser that comes next explains a damaged file.
    with suppress(OSError, ValueError, IndexError, struct.error):
        file = olefile.OleFileIO(io.BytesIO(data))
        stream = file.openstream("Workbook" if file.exists("Workbook") else "Book").read()
    sheet, start = _Extent(), 0
    while start + 8 <= len(stream):
        record, size, row, column = struct.unpack_from("<4H", stream, start)
        if record == _XLS_SHEET:
            yield sheet
            sheet = _Extent()
        elif record in _XLS_CELLS:
            sheet.reach(row + 1, column + 1)
        start += 4 + size
    yield sheet
