"""Parses each file, by its content, into tables or JSON records."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from crowdfit._columns.formulas import restore
from crowdfit._core.errors import InputError, naming_file, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.delimited import read_delimited
from crowdfit._read.files.grid import check_size
from crowdfit._read.files.json_text import Record, is_json, read_records, records_table
from crowdfit._read.files.parquet_order import ordered_categories
from crowdfit._read.files.sources import (
    PARQUET_MAGIC,
    ZIP_MAGIC,
    Source,
    bare_name,
    partition_columns,
)
from crowdfit._read.files.text import to_utf8
from crowdfit._read.files.workbook import OLD_EXCEL_MAGIC, read_sheets
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import find_name

# Enough records to show which keys a JSON file has.
_SAMPLE_RECORDS = 1000
_NO_CELLS = re.compile(rb'[\s,;"]*')
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html|\?xml)", re.IGNORECASE)


@dataclass(eq=False)
class Document:
    """One table, one sheet or one file of JSON records. Its columns are taken as a frame's are."""

    source: Source
    # A scan of a Parquet file, a table, or records.
    content: pl.LazyFrame | pl.DataFrame | list[Record]
    # The rows that parsing dropped. They count only if the document is used.
    log: ReadLog = field(default_factory=ReadLog)
    sheet: str | None = None
    separator: str | None = None
    # Whether a delimited file lacks its last line end.
    ends_in_a_cell: bool = False

    @property
    def name(self) -> str:
        """What messages call it."""
        return self.source.name + ("" if self.sheet is None else f", sheet {self.sheet!r}")

    @property
    def stem(self) -> str:
        """The file's name less its extension."""
        return bare_name(self.source.path)

    @cached_property
    def table(self) -> pl.DataFrame:
        """Every column."""
        if isinstance(self.content, list):
            return records_table(self.content)
        if isinstance(self.content, pl.DataFrame):
            return self.content
        with _reading_parquet():
            return self.content.collect()

    @cached_property
    def columns(self) -> list[str]:
        """The names of the table's columns."""
        if isinstance(self.content, pl.LazyFrame):
            return self.content.collect_schema().names()
        return self.table.columns

    def __getitem__(self, name: str) -> pl.Series:
        if not isinstance(self.content, pl.LazyFrame):
            return self.table.get_column(name)
        with _reading_parquet():
            return self.content.select(pl.nth(self.columns.index(name))).collect().to_series()

    def __len__(self) -> int:
        if not isinstance(self.content, pl.LazyFrame):
            return len(self.table)
        with _reading_parquet():
            return int(self.content.select(pl.len()).collect().item())

    @cached_property
    def keys(self) -> list[str]:
        """The top-level keys of the first records, or the names of the columns."""
        if not isinstance(self.content, list):
            return self.columns
        return list(dict.fromkeys(key for record in self.sample for key in record))

    @property
    def sample(self) -> list[Record]:
        """The first JSON records; a table has none."""
        return self.content[:_SAMPLE_RECORDS] if isinstance(self.content, list) else []

    def has(self, *names: str) -> bool:
        """Whether all these keys or columns are present, in any case."""
        return all(find_name(self.keys, name) is not None for name in names)

    def records(self, *names: str) -> list[Record]:
        """The rows as dicts. A table's columns that resemble ``names`` are spelled as those."""
        if isinstance(self.content, list):
            return self.content
        spelling = {find_name(self.columns, name): name for name in names}
        keys = [spelling.get(column, column) for column in self.columns]
        return [dict(zip(keys, row, strict=True)) for row in self.table.iter_rows()]


def parse_sources(
    sources: list[Source], log: ReadLog, options: ReadOptions | None = None
) -> list[Document]:
    """Every document in the files. An empty file is an error, unless it came with others."""
    documents, options = [], options or ReadOptions()
    for source in sources:
        with naming_file(source.name):
            found = _parse(source, options, log)
            if options.sheet and not _is_workbook(source) and len(sources) == 1:
                raise InputError(
                    f"It is no workbook, and has no sheets. Leave out {option('sheet')}."
                )
            if not found and (not source.is_member or len(sources) == 1):
                raise InputError("The file is empty. Export or save it again.")
        if not found:
            warn(f"The file {source.name!r} is empty, and was left out.")
        documents += found
    if not documents:
        with naming_file(sources[0].origin):
            raise InputError("Every file in it is empty. Export or save them again.")
    return documents


def annotator_names(documents: Sequence[Document]) -> list[str]:
    """Name each document's annotator by its sheet, its file or its folder, whichever differ."""
    choices = (
        [document.sheet or document.stem for document in documents],
        [document.source.path.parent.name for document in documents],
    )
    distinct = len({document.name for document in documents})
    for names in choices:
        if len(set(names)) == distinct:
            return names
    # As in ana/monday.csv, ana/tuesday.csv and bo/monday.csv, or the other way about.
    with naming_file(documents[0].source.origin):
        raise InputError(
            f"The tables have no annotator column, and their names ({show_some(choices[0], 8)}) "
            "do not tell the annotators apart. Name each file after its annotator, or add an "
            "'annotator' column."
        )


def _is_workbook(source: Source) -> bool:
    data = source.content
    return isinstance(data, bytes) and data.startswith((ZIP_MAGIC, OLD_EXCEL_MAGIC))


def _parse(source: Source, options: ReadOptions, log: ReadLog) -> list[Document]:
    data = source.content
    if isinstance(data, Path) or data.startswith(PARQUET_MAGIC):
        return [_scan_parquet(source)]
    if _is_workbook(source):
        sheets = list(read_sheets(data, options.sheet, header=not options.no_header))
        return [
            Document(source, restore(table), dropped, name if len(sheets) > 1 else None)
            for name, table, dropped in sheets
        ]
    text = to_utf8(data, source.name, options.encoding, log)
    if _NO_CELLS.fullmatch(text):
        return []
    if _WEB_PAGE.match(text):
        raise InputError(
            "This is a web page or XML, as a download that needs a sign-in can leave. "
            "Download the file again, as CSV, xlsx or JSON."
        )
    named_json = source.path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    if is_json(text) or (named_json and text[:100].lstrip().startswith((b"[", b"{"))):
        records = read_records(text)
        return [Document(source, records)] if any(records) else []
    dropped = ReadLog()
    table, separator = read_delimited(text, dropped, header=not options.no_header)
    table = restore(table) if b"'" in text else table
    unended = not text.endswith((b"\n", b"\r"))
    return [Document(source, table, dropped, separator=separator, ends_in_a_cell=unended)]


def _scan_parquet(source: Source) -> Document:
    with _reading_parquet():
        scan = pl.scan_parquet(source.content, glob=False, hive_partitioning=False)
        names = scan.collect_schema().names()
        scan = scan.with_columns(ordered_categories(source.content, scan.collect_schema()))
    for name, value in partition_columns(Path(source.name.removeprefix(source.origin))).items():
        if name not in names:
            scan = scan.with_columns(pl.lit(value, pl.String).alias(name))
    document = Document(source, scan)
    check_size(len(document), len(names))
    return document


@contextmanager
def _reading_parquet() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            "The Parquet file is truncated or damaged. Download or write it again."
        ) from error
