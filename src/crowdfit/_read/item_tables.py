"""Reads feature, gold and prediction tables, which have one row per item."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.cells import (
    as_text,
    blank_cells,
    class_keys,
    decoded_text,
    unwrapped,
)
from crowdfit._columns.encode import encode
from crowdfit._columns.ids import class_key
from crowdfit._columns.numbers import type_columns
from crowdfit._core.errors import InputError, naming_file, option, show_some
from crowdfit._core.files import PathLike
from crowdfit._core.notices import note, warn
from crowdfit._core.read_log import ReadLog
from crowdfit._core.sharing import shared
from crowdfit._read.files.documents import Document, parse_sources
from crowdfit._read.files.json_text import limiting_depth
from crowdfit._read.files.sources import load_sources
from crowdfit._read.files.text import is_utf8
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import (
    find_name,
    is_incidental,
    is_index,
    is_text,
    name_key,
    names_for,
    ranked_names,
)
from crowdfit._read.tables.long import find_column
from crowdfit._read.tables.questions import gold_of_question
from crowdfit._read.tables.view import with_joined_item


def read_table(path: PathLike, *, encoding: str | None = None) -> pl.DataFrame:
    """Any table. Cells of text files stay text, and typed files keep their types."""
    return _read_parts(path, "table", encoding, lambda document: document.table)


def read_gold(
    path: PathLike,
    *,
    item: Any = None,
    label: str | None = None,
    missing: Sequence[object] = (),
    encoding: str | None = None,
    keep_empty: bool = False,
) -> pl.DataFrame:
    """The columns ``item`` and ``label``, for the rows that have a label, or with ``keep_empty``.

    ``item`` is a further name to try for that column, and ``label`` one for the labels' column or
    for the question of some rows. Labels in ``missing`` are no gold.
    A sample's ``probability`` column is kept.
    """

    def read(whole: Document) -> pl.DataFrame:
        own = None if label is None else gold_of_question(whole.table, label)
        document, named = _with_one_item(
            whole if own is None else replace(whole, content=own), item
        )
        label_name = _gold_column(document, named, label)
        others = [name for name in document.columns if name != label_name]
        chance = find_name(others, "probability")
        others = [name for name in others if name != chance]
        id_name = _id_column(document, others, named)
        if id_name is None and len(others) != 1:
            raise _no_ids(document)
        ids = document[others[0] if id_name is None else id_name]
        table = pl.DataFrame({"item": ids})
        if chance is not None:
            table = table.with_columns(probability=document[chance])
        return (_whole_cells if keep_empty else _gold_rows)(table, document[label_name], missing)

    return _read_parts(path, "gold", encoding, read)


def has_gold_for(path: PathLike, question: str, options: ReadOptions) -> bool:
    """Whether the file has a column or rows for this question, and some gold in them."""

    def read(document: Document) -> pl.DataFrame:
        own = gold_of_question(document.table, question)
        if own is None or "gold" not in own:
            return pl.DataFrame({"has": [own is not None]})
        cells = class_keys(encode(own["gold"]).values.tolist())
        return pl.DataFrame({"has": [bool(cells - class_keys(options.missing) - {""})]})

    return _read_parts(path, "gold", options.encoding, read)["has"].any()


def read_features(
    path: PathLike,
    *,
    item: Any = None,
    keep_text: tuple[str, ...] = (),
    need_ids: bool = True,
    encoding: str | None = None,
) -> pl.DataFrame:
    """The id column, named ``item``, and features; columns of numbers become numeric.

    ``item`` is a further name to try for the id column. Columns in ``keep_text`` stay text.
    """

    def read(whole: Document) -> pl.DataFrame:
        document, named = _with_one_item(whole, item)
        id_name = _feature_ids(document, named, keep_text, need_ids=need_ids)
        columns = {} if id_name is None else {"item": document[id_name]}
        wanted = {find_name(document.columns, name): name for name in keep_text}
        for column in document.table:
            if column.name in wanted:
                columns.setdefault(wanted[column.name], as_text(column))
            elif column.name != id_name and not _is_row_number(column):
                columns.setdefault(column.name, column)
        table = _with_ids(pl.DataFrame(columns), document)
        if table.is_empty():
            raise InputError("The table has no rows. Give one row for each item.")
        # Spreadsheets separate with semicolons where the comma is the decimal mark.
        return type_columns(table, {"item", *keep_text}, "," if document.separator == ";" else ".")

    how = (path, item, keep_text, need_ids, encoding)
    return shared("features", lambda: _read_parts(path, "features", encoding, read), how)


def read_item_ids(path: PathLike, options: ReadOptions) -> pl.Series:
    """The ids in a table with a row for each item."""

    def read(whole: Document) -> pl.DataFrame:
        document, named = _with_one_item(whole, options.item)
        if (name := _id_column(document, document.columns, named)) is None:
            raise _no_ids(document)
        return _with_ids(document[name].to_frame("item"), document)

    return _read_parts(path, "items", options.encoding, read)["item"]


def _read_parts(
    path: PathLike, kind: str, encoding: str | None, read: Callable[[Document], pl.DataFrame]
) -> pl.DataFrame:
    """Read a file, one sheet of a workbook, or a folder whose files continue one another."""
    documents = shared(("table", str(path)), lambda: _documents(path, encoding), encoding)
    if all(document.source is documents[0].source for document in documents):
        documents = [_choose_sheet(documents, kind)]
    parts = []
    for document in documents:
        with naming_file(document.name), limiting_depth():
            parts.append(read(document))
            for message in document.log.notes:
                note(f"{document.name}: {message}")
            if set(parts[-1].columns) != set(parts[0].columns):
                raise InputError(
                    f"Its columns are not those of {documents[0].name!r}. Give one file, or a "
                    "folder that holds only the parts of one table."
                )
    return parts[0] if len(parts) == 1 else pl.concat(parts, how="diagonal_relaxed")


def _documents(path: PathLike, encoding: str | None) -> list[Document]:
    log = ReadLog()
    sources = load_sources(path, log)
    # The name was given for all of a command's files, and this one may have been saved otherwise.
    in_utf8 = encoding is not None and all(is_utf8(source.content) for source in sources)
    documents = parse_sources(sources, log, ReadOptions(encoding="utf-8" if in_utf8 else encoding))
    for message in log.notes:
        warn(message)
    return documents


def _with_one_item(document: Document, item: Any) -> tuple[Document, str | None]:
    if not isinstance(item, list | tuple):  # A Parquet file can then stay on disk.
        return document, item
    table, name = with_joined_item(document.table, item)
    return replace(document, content=table), name


def _choose_sheet(sheets: list[Document], kind: str) -> Document:
    if len(sheets) == 1:
        return sheets[0]
    for sheet in sheets:
        if name_key(sheet.sheet) == kind or (kind == "gold" and ranked_names([sheet.sheet], kind)):
            return sheet
    tables = [sheet for sheet in sheets if ranked_names(sheet.columns, "item")] or sheets
    if len(tables) > 1:
        warn(
            f"The {kind} came from {tables[0].name!r}. To use another sheet, call it {kind!r} "
            "or save it as a file of its own."
        )
    return tables[0]


def _id_column(document: Document, names: list[str], item: str | None) -> str | None:
    """The id column among ``names``."""
    if item is not None and (given := find_name(names, item)) is not None:
        return str(given)
    if sure := ranked_names(names, "item", sure=True):
        return str(find_column(document, "item", taken=set(document.columns) - set(sure[0])))
    # A column called "subject" or "unit" can also be a feature, but then its values repeat.
    candidates = names_for(names, "item")
    candidates += [*filter(is_index, names), *filter(is_text, names)]
    return next((name for name in candidates if _holds_ids(document[name])), None)


def _feature_ids(
    document: Document, item: str | None, keep_text: tuple[str, ...], *, need_ids: bool
) -> str | None:
    names = document.columns
    if not need_ids:
        features = {find_name(names, name) for name in keep_text if name != item}
        names = [name for name in names if name not in features and not is_text(name)]
    if "id" in map(name_key, names):
        # Beside "id", a "task" that repeats is a feature.
        names = [name for name in names if name_key(name) != "task" or _holds_ids(document[name])]
    id_name = _id_column(document, names, item)
    if id_name is None and need_ids:
        raise _no_ids(document)
    return id_name


def _holds_ids(column: pl.Series) -> bool:
    ids = encode(column)
    return ids.values.dtype.kind != "f" and len(ids.values) >= 0.95 * ids.count_filled() > 0


def _no_ids(document: Document) -> InputError:
    return InputError(
        f"There is no 'item' column among {show_some(document.columns, 20)}. Add one with the ids "
        f"that the labels use, or give that column the name that {option('item')} gives."
    )


def _is_row_number(column: pl.Series) -> bool:
    """Whether this is the index that pandas or R saved with the table."""
    unnamed = is_index(column.name) and not column.dtype.is_nested()
    return (
        unnamed
        and column.n_unique() == len(column)
        and column.cast(pl.String).str.contains(r"^\d+$").all()
    )


def _with_ids(table: pl.DataFrame, document: Document) -> pl.DataFrame:
    """Leave out rows that have no id, such as one that gives the units."""
    if "item" not in table.columns:
        return table
    ids = table.get_column("item")
    if ids.dtype.is_float() or ids.dtype.is_nested():
        ids = as_text(ids)
    named = ~blank_cells(ids)
    if unnamed := len(table) - named.sum():
        warn(f"{unnamed:,} of the rows in {document.name!r} have no item id and were left out.")
    return table.with_columns(ids).filter(named)


def _gold_column(document: Document, item: str | None, label: str | None) -> str:
    # A label table with a gold column beside the votes is its own gold file.
    name = find_column(document, "gold")
    if name is None and label is not None:
        name = find_name(document.columns, label)
    if name is None:
        name = find_column(document, "label")
    if name is not None:
        return str(name)
    id_name = _id_column(document, document.columns, item)
    others = [name for name in document.columns if name != id_name and not is_incidental(name)]
    if id_name is None or len(others) != 1:
        raise InputError(
            f"There is no 'label' column among {show_some(document.columns, 20)}. Gold needs a "
            "header row with the columns 'item' and 'label'. If it has a column for each question, "
            f"name one with {option('label')}."
        )
    return others[0]


def _gold_rows(table: pl.DataFrame, labels: pl.Series, missing: Sequence[object]) -> pl.DataFrame:
    encoded = encode(labels)
    values = [unwrapped(value) for value in encoded.values.tolist()]
    markers = {"", *class_keys(missing)}
    known = np.array([class_key(value) not in markers for value in values] + [False])
    rows = np.flatnonzero(known[encoded.codes])
    if not len(rows):
        raise InputError("No row has a gold label. Give at least one item its true label.")
    cleaned = pl.Series(values, strict=False).gather(encoded.codes[rows])
    return table[rows].insert_column(1, cleaned.alias("label"))


def _whole_cells(table: pl.DataFrame, labels: pl.Series, missing: Sequence[object]) -> pl.DataFrame:
    """Blanks and lists stay as they are, since either may say which classes apply."""
    encoded, markers = encode(labels), class_keys(missing)
    known = np.array([class_key(value) not in markers for value in encoded.values] + [True])
    return table.with_columns(label=decoded_text(encoded)).filter(known[encoded.codes])
