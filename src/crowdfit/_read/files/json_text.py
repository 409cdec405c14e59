"""Reads JSON and JSON Lines, and lays records out as a table."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl

from crowdfit._columns.encode import plain_cell
from crowdfit._columns.ids import id_text
from crowdfit._core.errors import InputError, show_some
from crowdfit._read import limits
from crowdfit._read.files.grid import check_size
from crowdfit._read.tables.headers import count_roles, ranked_names

Record = dict[str, Any]

_STARTS_AS_JSON = re.compile(rb'\s*(?://[^\r\n]*[\r\n]\s*)*(\{\s*["}]|\[\s*[\[{\]])')
_BETWEEN_VALUES = re.compile(r"(?:[\s,]+|//[^\r\n]*)*+")
# An escaped backslash, a whole surrogate pair, or half of one.
_SURROGATE = re.compile(r"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_DECODER = json.JSONDecoder(strict=False)


def is_json(data: bytes) -> bool:
    """Whether the text starts as JSON records do."""
    return _STARTS_AS_JSON.match(data) is not None


def read_records(data: bytes) -> list[Record]:
    """The objects in a JSON array, or in JSON Lines."""
    records = []
    for value in _values(data.decode()):
        records += value if isinstance(value, list) else [value]
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(
                f"Record {number:,} is {show_some([record])}, not an object. "
                "Give a list of JSON objects, or one object a line."
            )
    return records


def embedded_json(cell: Any, place: str) -> Any:
    """The value of a cell that holds JSON text. A blank is None."""
    if not isinstance(cell, str):
        return cell
    try:
        values = list(_values(cell))
    except InputError as error:
        raise InputError(f"In {place}: {error}") from error
    return values[0] if values else None


def _values(text: str) -> Iterator[Any]:
    if "\\ud" in text or "\\uD" in text:
        # Text cut in the middle of an emoji leaves half a character, which UTF-8 cannot hold.
        text = _SURROGATE.sub(lambda match: r"\ufffd" if match[1] else match[0], text)
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        try:
            value, position = _DECODER.raw_decode(text, gap.end())
        except json.JSONDecodeError as error:
            raise InputError(
                f"The JSON is truncated or malformed at line {error.lineno:,}, column "
                f"{error.colno:,} ({error.msg.removesuffix(' at')}). Correct it there, or export "
                "the file again."
            ) from error
        except (ValueError, RecursionError) as error:
            raise InputError("The JSON has a value too long or too deep to read.") from error
        yield value


@contextmanager
def limiting_depth() -> Iterator[None]:
    """Refuse records that could be parsed, but are nested too deep to walk through."""
    try:
        yield
    except RecursionError as error:
        raise InputError("The JSON is nested too deep to read. Flatten it.") from error


def records_table(records: list[Record]) -> pl.DataFrame:
    """Records as a table. A nested key is named by its path, as in "meta.source"."""
    if len(records) == 1:
        records = _rows_of_object(records[0])
    rows = [_flatten(row) for record in records for row in _unnest_votes(record)]
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_size(len(rows), len(names), limits.MAX_PADDING_CELLS + sum(map(len, rows)))
    return pl.DataFrame({name: _column([row.get(name) for row in rows]) for name in names})


def _rows_of_object(whole: Record) -> list[Record]:
    """The rows of a file that is one object: columns by name, or a row for each item."""
    values = list(whole.values())
    by_column = count_roles(whole) >= 2
    if values and all(isinstance(value, dict) for value in values):
        if not by_column:
            return [{**cells, "item": item} for item, cells in whole.items()]
        index = dict.fromkeys(key for column in values for key in column)
        return [{name: column.get(key) for name, column in whole.items()} for key in index]
    if by_column and all(isinstance(v, list) and len(v) == len(values[0]) for v in values):
        return [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)]
    if not count_roles(whole) and not any(isinstance(value, list | dict) for value in values):
        return [{"item": item, "label": label} for item, label in whole.items()]
    return [whole]


def _unnest_votes(record: Record) -> list[Record]:
    """A row for each vote of a record that lists them, as in {"id": 1, "votes": [{...}]}."""
    for key, votes in record.items():
        listed = isinstance(votes, list) and votes and all(isinstance(v, dict) for v in votes)
        if listed and ranked_names(votes[0], "annotator"):
            shared = {name: value for name, value in record.items() if name != key}
            # The vote's own id must not replace the item's.
            ids = {"id": shared["id"]} if "id" in shared else {}
            return [shared | vote | ids for vote in votes]
    return [record]


def _flatten(record: Record, prefix: str = "") -> Record:
    if not prefix and dict not in map(type, record.values()):
        return record
    flat = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat.update(_flatten(value, f"{prefix}{key}."))
        else:
            flat[prefix + key] = value
    return flat


def _column(cells: list[Any]) -> pl.Series:
    """Numbers, truth values and vectors keep their type if the whole column shares it."""
    kinds = set(map(type, cells)) - {type(None)}
    filled = [cell for cell in cells if cell is not None]
    if kinds <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if kinds == {bool}:
        return pl.Series(cells, dtype=pl.Boolean)
    if kinds == {int} and max(map(abs, filled)) < 2**63:
        return pl.Series(cells, dtype=pl.Int64)
    if _are_floats(filled):
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    if kinds == {list} and all(len(cell) > 1 and _are_floats(cell) for cell in filled):
        vectors = [cell and list(map(float, cell)) for cell in cells]
        return pl.Series(vectors, dtype=pl.List(pl.Float64))
    return pl.Series([cell_text(cell) for cell in cells], dtype=pl.String)


def _are_floats(cells: list[Any]) -> bool:
    return all(type(cell) is float or (type(cell) is int and abs(cell) < 2**53) for cell in cells)


def cell_text(cell: Any) -> str | None:
    """Any JSON value as text; null and NaN are None."""
    if cell is None or isinstance(cell, str):
        return cell
    return None if cell != cell else id_text(plain_cell(cell))
