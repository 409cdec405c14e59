"""Toloka: the results TSV."""

from collections.abc import Iterator

from crowdfit._read.exports.work import Reading, Work, joined, keyword, prefixed
from crowdfit._read.files.documents import Document

_COUNTED = ("approved", "accepted", "submitted", "")


def detect(document: Document) -> bool:
    """``OUTPUT:`` columns beside ``INPUT:`` or ``ASSIGNMENT:`` ones."""
    found = [bool(prefixed(document.keys, start)) for start in ("output:", "input:", "assignment:")]
    return found[0] and any(found[1:])


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each row. Without task ids, an item is all its inputs together."""
    inputs, outputs, golden = (
        prefixed(document.keys, start) for start in ("input:", "output:", "golden:")
    )
    for row in document.records("ASSIGNMENT:task_id", "ASSIGNMENT:worker_id", "ASSIGNMENT:status"):
        data = {name: row.get(column) for name, column in inputs.items()}
        status = keyword(row.get("ASSIGNMENT:status"))
        yield Work(
            row["ASSIGNMENT:task_id"] if "ASSIGNMENT:task_id" in row else joined(data),
            row.get("ASSIGNMENT:worker_id"),
            {name: row.get(column) for name, column in outputs.items()},
            None if status in _COUNTED else _reason(status),
            gold={name: row.get(column) for name, column in golden.items()},
            data=data,
            fields=row,
        )


def _reason(status: str) -> str:
    return status if status in ("rejected", "skipped", "expired") else "not submitted"
