"""Label Studio's JSON-MIN and CSV, which have a row for each annotation."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from crowdfit._read.exports.label_studio_controls import CONTROLS, choices_of, control_of, person_of
from crowdfit._read.exports.work import (
    UNTOUCHED,
    Form,
    Reading,
    Work,
    as_list,
    as_object,
    data_columns,
    flag,
    keyword,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, cell_text
from crowdfit._read.tables.headers import name_key

_FLAT_FIELDS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")
_FLAT_EXTRAS = ("agreement", "state", "reviews", "updated_by")


def read_flat(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each annotation."""
    reading.log.note(
        "Label Studio's CSV and JSON-MIN do not mark rejected work or ground truth; "
        "its full JSON export does."
    )
    rows = document.records(*_FLAT_FIELDS)
    system = {name_key(name) for name in (*_FLAT_FIELDS, *_FLAT_EXTRAS)}
    keys = dict.fromkeys(name for row in rows for name in row)
    names = [name for name in keys if name_key(name) not in system]
    touched: list[Record] = []
    untouched: list[Record] = []
    for row in rows:
        by_someone = flag(row.get("annotator")) or flag(row.get("annotation_id"))
        (touched if by_someone else untouched).append(row)
    # A task that nobody has touched has data and no answers.
    known = {name for row in untouched for name in names if flag(row.get(name))}
    constant = data_columns(touched, "id", [n for n in names if n not in known], reading)
    known |= set(_listed_first(document)).intersection(constant)
    questions = [name for name in names if name not in known]
    data = [name for name in names if name in known or name in constant]
    for row in untouched:
        own = {name: row.get(name) for name in data}
        yield Work(row.get("id"), dropped=UNTOUCHED, data=own, fields=row)
    # The newest annotation of a task is listed first.
    touched.reverse()
    touched.sort(key=_annotation_number)
    results = {name: [_flat_results(row.get(name)) for row in touched] for name in questions}
    answers = [
        {name: _flat_answer(own[place], name, reading) for name, own in results.items()}
        for place in range(len(touched))
    ]
    _find_per_region(results, reading)
    for row, given in zip(touched, answers, strict=True):
        yield Work(
            row.get("id"),
            person_of(row.get("annotator")),
            given,
            data={name: row.get(name) for name in data},
            fields=row,
            stamp=(cell_text(row.get("annotation_id")), row.get("created_at")),
            edited=row.get("updated_at"),
        )


def _listed_first(document: Document) -> list[str]:
    """JSON-MIN lists a task's data, then its id, then the answers, then the annotator."""
    orders = [list(record) for record in document.sample] or [[]]
    keys = max(orders, key=len)
    in_order = {"id", "annotator"} <= set(keys) and keys.index("annotator") > keys.index("id") + 1
    return keys[: keys.index("id")] if in_order else []


def _annotation_number(row: Record) -> tuple[int, str]:
    text = keyword(row.get("annotation_id"))
    return len(text), text


def _flat_results(cell: Any) -> list[Any]:
    """One choice is plain text. Several choices, several results and other controls are JSON."""
    if isinstance(cell, str) and cell.strip():
        if not cell.startswith(("{", "[")):
            return [cell]
        with suppress(ValueError):
            cell = json.loads(cell)
    return as_list(cell)


def _flat_answer(results: list[Any], name: str, reading: Reading) -> Any:
    is_control = len(results) == 1 and isinstance(results[0], dict)
    if not is_control or (control := control_of(results[0])) is None:
        return results
    # A task's own data can have a "text" too.
    if control != "text":
        reading.forms[name], reading.answered[name] = CONTROLS[control], True
    return choices_of(results[0], control)


def _find_per_region(cells: dict[str, list[list[Any]]], reading: Reading) -> None:
    """A choice made for each region loses its place here, and shows only as several results."""
    drawn = [
        name
        for name, own in cells.items()
        if any(key.endswith("labels") for each in own for key in as_object(each and each[0]))
    ]
    for name, own in cells.items():
        several = any(len(each) > 1 and isinstance(each[0], str) for each in own)
        if name in drawn or (drawn and several and reading.answered[name]):
            reading.forms[name] = Form.REGIONS
