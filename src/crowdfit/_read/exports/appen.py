"""Appen, once Figure Eight and CrowdFlower: the full report."""

from collections.abc import Iterator
from typing import Any

from crowdfit._core.errors import InputError
from crowdfit._read.exports.work import Reading, Work, data_columns, flag, is_true
from crowdfit._read.files.documents import Document
from crowdfit._read.tables.headers import find_name

_SYSTEM = (
    *("_unit_id", "_created_at", "_golden", "_id", "_missed", "_started_at", "_tainted"),
    *("_channel", "_trust", "_worker_id", "_country", "_region", "_city", "_ip"),
)
_AGGREGATED = ("_unit_state", "_trusted_judgments")


def detect(document: Document) -> bool:
    """A unit id among the platform's own columns."""
    marked = "_unit_id" in map(str.lower, document.keys) or document.has("_tainted")
    return marked and document.has("_unit_id")


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each judgment. The worker's address and place stay out of the item's data."""
    if not document.has("_worker_id") and any(map(document.has, _AGGREGATED)):
        raise InputError(
            "This is Appen's aggregated report, which does not say who gave each answer. "
            "Download the full report instead."
        )
    # The user's own "id" or "country" is not the platform's, unless all have lost their "_".
    underscored = {key.lower() for key in document.keys if key.startswith("_")}
    rows = document.records(*(name for name in _SYSTEM if name in underscored or not underscored))
    own = [name for name in (rows[0] if rows else ()) if not name.startswith(("_", "orig__"))]
    twins = {name: twin for name in own if (twin := find_name(own, f"{name}_gold")) is not None}
    names = [name for name in own if not name.lower().endswith(("_gold", "_gold_reason"))]
    names = [name for name in names if name not in twins.values()]
    reading.item_field, reading.annotator_field = "_unit_id", "_worker_id"
    data = data_columns(rows, "_unit_id", names, reading)
    # A hidden field has a twin too, so only a twin that holds gold proves a question.
    reading.answered |= {
        name: True for name, twin in twins.items() if any(flag(row.get(twin)) for row in rows)
    }
    reading.secondary |= {name for name in data if twins and name not in twins}
    for row in rows:
        is_test = is_true(row.get("_golden", True))
        yield Work(
            row.get("_unit_id"),
            row.get("_worker_id"),
            {name: _checked(row.get(name)) for name in names},
            "tainted" if is_true(row.get("_tainted")) else None,
            gold={name: _checked(row.get(twin)) for name, twin in twins.items() if is_test},
            data={name: row.get(name) for name in data},
            fields=row,
        )


def _checked(cell: Any) -> Any:
    """Several checked boxes, or several acceptable gold answers, are a line each."""
    return cell.strip().splitlines() if isinstance(cell, str) and "\n" in cell else cell
