"""Prodigy: the JSON Lines that ``db-out`` writes."""

import re
from collections.abc import Iterator

from crowdfit._read.exports.work import Reading, Work, as_object, first_filled, keyword
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, cell_text

_MARKS = {"_input_hash", "_task_hash", "_annotator_id", "_session_id", "_view_id"}
_NOT_DATA = {"answer", "accept", "label", "options", "config", "meta", "spans", "tokens", "score"}
_START_TIME = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")


def detect(document: Document) -> bool:
    """Decisions with Prodigy's hashes or session fields."""
    return "answer" in document.keys and bool(_MARKS.intersection(document.keys))


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each decision."""
    for record in document.records():
        annotator = first_filled(record.get("_annotator_id"), record.get("_session_id"))
        if reading.options.annotator is None and _START_TIME.fullmatch(str(annotator)):
            reading.warn(
                "Some Prodigy sessions are named by their start time, so one person may count as "
                "several annotators. Name sessions with ?session=NAME when annotating."
            )
        data = {k: v for k, v in record.items() if k not in _NOT_DATA and not k.startswith("_")}
        item = first_filled(*map(record.get, ("_input_hash", "text", "image", "_task_hash")))
        answers, dropped = _decision(record)
        data = as_object(record.get("meta")) | data
        yield Work(item, annotator, answers, dropped, data=data, fields=record)


def _decision(record: Record) -> tuple[Record, str | None]:
    answer = keyword(record.get("answer"))
    if answer not in ("accept", "reject"):
        return {}, "skipped"
    if record.get("accept") is not None or (record.get("options") and not record.get("label")):
        question = cell_text(record.get("label")) or "accept"
        return {question: record.get("accept")}, "rejected" if answer == "reject" else None
    # In the binary view each label is a question of its own, and reject means "no".
    return {cell_text(record.get("label")) or "answer": answer}, None
