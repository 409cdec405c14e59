"""Gives the value of an xlsx sheet's merged cell to every cell that it covers.

The parser keeps it in the first cell only, and does not say which cells were merged.
"""

import io
import re
import zipfile
from contextlib import suppress
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import polars as pl

from crowdfit._columns.cells import as_text
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.extent import column_number

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,7}):([A-Z]{1,3})(\d{1,7})"')


class Range(NamedTuple):
    """The first and the last row and column of a merged cell, from 0."""

    top: int
    bottom: int
    left: int
    right: int


def merged_ranges(data: bytes) -> dict[str, list[Range]]:
    """The merged cells of each sheet. Other kinds of workbook have none that are known."""
    ranges = {}
    with (
        suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError),
        zipfile.ZipFile(io.BytesIO(data)) as archive,
    ):
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        parts = {link.attrib["Id"]: link.attrib["Target"] for link in links}
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(
            ".//{*}sheet"
        ):
            own = {key.rpartition("}")[2]: value for key, value in sheet.attrib.items()}
            cells = archive.read("xl/" + parts[own["id"]].removeprefix("/xl/"))
            ranges[own["name"]] = [
                Range(int(top) - 1, int(bottom) - 1, column_number(a) - 1, column_number(b) - 1)
                for a, top, b, bottom in _MERGED.findall(cells)
            ]
    return ranges


def fill_merged(
    body: pl.DataFrame, ranges: list[Range], first_row: int, first_column: int, log: ReadLog
) -> pl.DataFrame:
    """Fill in the rows under a header, whose first cell is at the given place in the sheet."""
    sources: dict[int, list[tuple[slice, int]]] = {}
    for top, bottom, left, right in ranges:
        top, bottom = top - first_row, bottom - first_row
        left, right = left - first_column, right - first_column
        # A cell that runs across from the first column is a caption, and nobody's label.
        if 0 <= top < len(body) and (left > 0 or left == right == 0):
            for column in range(left, min(right + 1, body.width)):
                sources.setdefault(column, []).append((slice(top, bottom + 1), left))
    columns = body.get_columns()
    for column, own in sources.items():
        lefts = list(dict.fromkeys([column, *(left for _, left in own)]))
        cells = [body.to_series(left) for left in lefts]
        if len({each.dtype for each in cells}) > 1:
            cells = [as_text(each) for each in cells]
        places = np.arange(len(body))
        for rows, left in own:
            places[rows] = lefts.index(left) * len(body) + rows.start
        columns[column] = pl.concat(cells).gather(places).alias(columns[column].name)
    if sources:
        log.note("The value of a merged cell was read in every cell that it covers.")
    return pl.DataFrame(columns)
