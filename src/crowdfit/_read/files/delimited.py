"""Reads CSV, TSV and their kin, with every cell as text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any

import polars as pl

from crowdfit._core.errors import InputError, show_some
from crowdfit._core.read_log import ReadLog
from crowdfit._read import limits
from crowdfit._read.files.grid import (
    HEAD_ROWS,
    check_size,
    find_header,
    name_columns,
    number_columns,
)
from crowdfit._read.tables.headers import count_roles, is_text

_SEPARATORS = ",;\t| "
_SAMPLE_BYTES = 2**20
_SEPARATOR_LINE = re.compile(rb'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
# Stands in for the separator of a file with one column.
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class _Dialect:
    separator: str
    header: list[str]
    title_lines: int
    # Whether spaces surround the separators.
    padded: bool
    above: list[str]


def read_delimited(data: bytes, log: ReadLog, *, header: bool = True) -> tuple[pl.DataFrame, str]:
    """The table in UTF-8 ``data``, and its separator."""
    with _long_fields():
        if not header:
            data = _with_header(data)
        dialect = _find_dialect(data, log, titled=header)
        check_size(1, len(dialect.header))
        _check_padding(data, dialect)
        body = _parse_regular(data, dialect)
        if body is None:
            body = _parse_irregular(data, dialect)
    if dialect.padded:
        body = body.select(pl.all().str.strip_chars(" "))
    if not header:
        return number_columns(body, log), dialect.separator
    # R's write.table numbers the rows, and gives that column no header.
    names = ["", *dialect.header] if body.width > len(dialect.header) else dialect.header
    return name_columns(dialect.above, names, body, log), dialect.separator


def _with_header(data: bytes) -> bytes:
    """Put a header, as wide as the widest of the first rows, over a file that has none."""
    declared = _SEPARATOR_LINE.match(data)
    data = data[declared.end() :].lstrip(b"\r\n") if declared else data
    sample = data[:_SAMPLE_BYTES]
    separator = declared[1].decode() if declared else _guess_separator(sample)
    if separator == _NO_SEPARATOR:
        separator = " "
    width = max(map(len, _head(sample, separator).values()), default=1)
    return f"sep={separator}\n{separator.join('c' * width)}\n".encode() + data


@contextmanager
def _long_fields() -> Iterator[None]:
    before = csv.field_size_limit(2**31 - 1)
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _lines(data: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", errors="ignore", newline="")


def _head(sample: bytes, separator: str, *, skip_spaces: bool = True) -> dict[int, list[str]]:
    """The first rows that have cells, by the number of lines above each."""
    reader = csv.reader(_lines(sample), delimiter=separator, skipinitialspace=skip_spaces)
    rows, lines_above = {}, 0
    for row in reader:
        if any(map(str.strip, row)):
            rows[lines_above] = row
            if len(rows) == HEAD_ROWS:
                break
        lines_above = reader.line_num
    return rows


def _find_dialect(data: bytes, log: ReadLog, *, titled: bool) -> _Dialect:
    end = data.find(b"\n", _SAMPLE_BYTES)
    sample = data if end < 0 else data[: end + 1]
    declared = _SEPARATOR_LINE.match(sample)
    if declared and declared[1].decode() in _SEPARATORS:
        separator, sample = declared[1].decode(), sample[declared.end() :]
    else:
        separator = _guess_separator(sample)
    rows = _head(sample, separator)
    if not rows:
        raise InputError("The file is empty. Export or save it again.")
    position = find_header(list(rows.values())) if titled else 0
    log.drop("title row", position)
    title_lines = list(rows)[position]
    raw = _head(sample, separator, skip_spaces=False)
    cells = [cell for above, row in raw.items() if above >= title_lines for cell in row[1:] if cell]
    padded = (
        separator == " "
        or sum(cell.startswith(" ") for cell in cells) > 0.6 * len(cells)
        or any(cell != cell.strip(" ") for cell in raw.get(title_lines, ()))
    )
    above = list(rows.values())[position - 1] if position else []
    return _Dialect(separator, rows[title_lines], title_lines, padded, above)


def _guess_separator(sample: bytes) -> str:
    """The separator that gives a known header, or else the most regular table."""
    best, best_score = _NO_SEPARATOR, (0, 0.0, 0)
    for separator in _SEPARATORS:
        rows = list(_head(sample, separator).values())
        if not rows:
            continue
        rows = rows[find_header(rows) :]
        header = rows[0]
        width, count = Counter(map(len, rows)).most_common(1)[0]
        regular = count / len(rows) if width > 1 else 0.0
        roles = count_roles(header)
        # JSON in a cell has spaces, and words such as "label" between them.
        settled = best_score[0] or (best_score[1] == 1 and b'""' in sample)
        if len(header) < 2 or (separator == " " and (settled or not roles or regular < 1)):
            continue
        if (score := (roles, regular, len(header))) > best_score:
            best, best_score = separator, score
    roles, regular, _ = best_score
    # One column of sentences has commas too, but none in the word that heads it.
    first_line = next(_lines(sample.lstrip()), "").strip()
    if not roles and first_line.isidentifier() and (is_text(first_line) or regular <= 0.9):
        return _NO_SEPARATOR
    return best


def _check_padding(data: bytes, dialect: _Dialect) -> None:
    """Short rows are filled out with blanks, which lets a small file ask for a vast table."""
    lines = max(data.count(end) if end in data else 0 for end in (b"\n", b"\r"))
    if lines * len(dialect.header) > len(data):
        check_size(lines, len(dialect.header), limits.MAX_PADDING_CELLS + len(data))


def _parse_regular(data: bytes, dialect: _Dialect) -> pl.DataFrame | None:
    """Parse with Polars, or return None if the file needs a more forgiving reader."""
    if dialect.separator == " " or (b"\r" in data and data.count(b"\r") != data.count(b"\r\n")):
        return None
    if b'"' in data:
        other = b'[^"\\r\\n' + re.escape(dialect.separator.encode()) + b"]"
        stray_quote = re.search(b'"(?<=' + other + b'")' + other, data)
        if dialect.padded or stray_quote:
            return None
    try:
        table = pl.read_csv(
            data,
            has_header=False,
            separator=dialect.separator,
            skip_lines=dialect.title_lines,
            infer_schema=False,
        )
    except pl.exceptions.PolarsError:
        return None
    may_be_cut = not data.endswith(b"\n") and table[-1, -1] is None
    return None if may_be_cut or table.width != len(dialect.header) else table[1:]


def _parse_irregular(data: bytes, dialect: _Dialect) -> pl.DataFrame:
    quotings: list[dict[str, Any]] = [{}]
    if b'\\"' in data:
        quotings.append({"escapechar": "\\"})
    if dialect.separator == "\t" and data.endswith((b"\n", b"\r")):
        # Many programs write tab-separated text without quoting it.
        quotings.append({"quoting": csv.QUOTE_NONE})
    errors = []
    for quoting in quotings:
        try:
            rows = _rows(data, dialect, quoting)
        except InputError as error:
            errors.append(error)
            continue
        columns = list(zip_longest(*rows))
        return pl.DataFrame(
            {str(position): column[1:] for position, column in enumerate(columns)},
            schema=dict.fromkeys(map(str, range(len(columns))), pl.String),
        ).select(pl.all().replace("", None))
    raise errors[0]


def _rows(data: bytes, dialect: _Dialect, quoting: dict[str, Any]) -> list[list[str]]:
    """The header and the rows below it, none with cells beyond the header's."""
    reader = csv.reader(
        islice(_lines(data), dialect.title_lines, None),
        delimiter=dialect.separator,
        skipinitialspace=dialect.padded,
        strict=True,
        **quoting,
    )
    width = len(dialect.header)
    rows: list[list[str]] = []
    too_long = None
    line = dialect.title_lines + 1
    try:
        for row in reader:
            while len(row) > width and not row[-1].strip():
                row.pop()
            if len(row) > width and too_long is None:
                too_long = line, row
            rows.append(row)
            line = dialect.title_lines + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"A quote in the row that starts on line {line:,} is not closed where its cell ends, "
            "so the file is truncated or badly quoted. Put such a cell in quotes and double the "
            "quotes inside it, or save the file again."
        ) from error
    numbered = all(
        len(row) == width + 1 and row[0] == str(number) for number, row in enumerate(rows[1:], 1)
    )
    if too_long is not None and not numbered:
        raise InputError(
            f"Line {too_long[0]:,} has {len(too_long[1])} cells ({show_some(too_long[1], 8)}), and "
            f"the header has {width}. Put cells that contain {dialect.separator!r} in quotes, or "
            "give every column a name."
        )
    if not data.endswith((b"\n", b"\r")) and _is_cut(rows):
        raise InputError(
            f"The file looks truncated: it ends on line {line - 1:,} after {len(rows[-1])} of the "
            "row's cells. Download it again or, if it is whole, end that line."
        )
    return rows


def _is_cut(rows: list[list[str]]) -> bool:
    shortest = min((len(row) for row in rows[1:-1] if row), default=len(rows[0]))
    return any(map(str.strip, rows[-1])) and len(rows[-1]) < shortest
