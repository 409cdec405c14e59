"""Toloka: the results TSV."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from crowdfit._read.exports.work import Reading, Work, flag, form_answers, joined, keyword, prefixed
from crowdfit._read.files.documents import Document

# Why a row with each status is no vote.
_DROPPED = dict.fromkeys(("approved", "accepted", "submitted", "")) | {
    status: status for status in ("rejected", "skipped", "expired")
}
_TASK, _WORKER, _PAGE = (f"ASSIGNMENT:{name}_id" for name in ("task", "worker", "assignment"))
_VERDICT = "ACCEPT:verdict"


def detect(document: Document) -> bool:
    """``OUTPUT:`` columns beside ``INPUT:`` or ``ASSIGNMENT:`` ones."""
    found = [bool(prefixed(document.keys, start)) for start in ("output:", "input:", "assignment:")]
    return found[0] and any(found[1:])


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each row. Without task ids, an item is all its inputs together."""
    inputs, outputs, golden = (
        prefixed(document.keys, start) for start in ("input:", "output:", "golden:")
    )
    rows = document.records(_TASK, _WORKER, _PAGE, "ASSIGNMENT:status", _VERDICT)
    reading.item_field = _TASK if document.has(_TASK) else ", ".join(inputs.values())
    reading.annotator_field = _WORKER
    # A requester marks work in this column before uploading the review. It rejects a whole page.
    refused = {flag(row.get(_PAGE)) for row in rows if keyword(row.get(_VERDICT)) == "-"} - {""}
    for row in rows:
        data = {name: row.get(column) for name, column in inputs.items()}
        status, verdict = flag(row.get("ASSIGNMENT:status")), keyword(row.get(_VERDICT))
        if verdict == "-" or (verdict != "+" and flag(row.get(_PAGE)) in refused):
            status = "rejected"
        if status not in (*_DROPPED, "active"):
            reading.warn(
                "Rows whose ASSIGNMENT:status is none of Toloka's were left out as not submitted. "
                "Write APPROVED or SUBMITTED on those that count."
            )
        yield Work(
            row[_TASK] if flag(row.get(_TASK)) else joined(data.values()),
            row.get(_WORKER),
            {name: _answer(row.get(column)) for name, column in outputs.items()},
            _DROPPED.get(status, "not submitted"),
            gold={name: _answer(row.get(column)) for name, column in golden.items()},
            data=data,
            fields=row,
        )


def _answer(cell: Any) -> Any:
    """A group of checkboxes is an object of true and false, whose commas may be escaped."""
    if isinstance(cell, str) and cell.startswith('{"'):
        with suppress(ValueError):
            return form_answers({"": json.loads(cell.replace("\\,", ","))}, {}).get("", cell)
    return cell
