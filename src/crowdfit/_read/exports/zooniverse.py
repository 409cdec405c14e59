"""Zooniverse: the classifications CSV."""

from collections.abc import Iterator
from typing import Any

from crowdfit._read.exports.work import (
    Reading,
    Work,
    as_object,
    first_filled,
    is_true,
    keyword,
    objects,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, cell_text, embedded_json

_COLUMNS = (
    *("user_name", "user_id", "workflow_id", "workflow_version", "created_at", "gold_standard"),
    *("metadata", "annotations", "subject_data", "subject_ids"),
)


def detect(document: Document) -> bool:
    """Annotations beside subjects."""
    subjects = document.has("subject_ids") or document.has("subject_data")
    return subjects and document.has("annotations")


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each classification, earliest first."""
    rows = list(enumerate(document.records(*_COLUMNS), 1))
    # A spreadsheet rewrites times in forms that do not sort; the file's order is then the best.
    if all(keyword(row.get("created_at"))[4:5] == "-" for _, row in rows):
        rows.sort(key=lambda numbered: keyword(numbered[1].get("created_at")))
    for number, row in rows:
        tasks, metadata, subjects = (
            embedded_json(row.get(name), f"{name!r} of data row {number:,}")
            for name in ("annotations", "metadata", "subject_data")
        )
        annotator = first_filled(row.get("user_name"), row.get("user_id"))
        if keyword(annotator).startswith("not-logged-in"):
            reading.log.note(
                "Anonymous volunteers are told apart by network address, which several may share."
            )
        if as_object(metadata).get("live_project") is False:
            reading.log.note("Classifications from before the project went live were counted.")
        subjects = as_object(subjects)
        answers = dict(_answers(tasks, row))
        yield Work(
            first_filled(row.get("subject_ids"), ";".join(subjects)),
            annotator,
            answers,
            gold=answers if is_true(row.get("gold_standard")) else {},
            data={
                key: value
                for subject in subjects.values()
                for key, value in as_object(subject).items()
                if key != "retired"
            },
            fields=row,
        )


def _answers(tasks: Any, row: Record) -> Iterator[tuple[str, Any]]:
    for task in objects(tasks):
        value = task.get("value")
        members = objects(value) if isinstance(value, list) else []
        if members and all("task" in member for member in members):
            yield from _answers(members, row)
            continue
        if members and all("choice" in member for member in members):
            value = [member["choice"] for member in members]
        # A task's key can stand for another question in another workflow or version.
        wording = " ".join((cell_text(task.get("task_label")) or "").split())
        if not wording and row.get("workflow_id") is not None:
            wording = f"workflow {row['workflow_id']} version {row.get('workflow_version')}"
        yield f"{task.get('task')}: {wording}".removesuffix(": "), value
