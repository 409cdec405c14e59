"""Label Studio: the full JSON export, and the flat JSON-MIN and CSV."""

from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from crowdfit._read.exports.label_studio_controls import CONTROLS, choices_of, control_of, person_of
from crowdfit._read.exports.label_studio_flat import read_flat
from crowdfit._read.exports.work import (
    PREDICTION,
    UNTOUCHED,
    Form,
    Reading,
    Work,
    add_answer,
    as_list,
    as_object,
    first_filled,
    is_true,
    keyword,
    objects,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, cell_text

# A review that came before one of these actions no longer stands.
_AFTER_REVIEW = ("updated", "accepted", "fixed_and_accepted")


def detect(document: Document) -> bool:
    """Tasks with annotations, or rows with Label Studio's own columns."""
    if _is_nested(document):
        return True
    if not document.has("id", "annotator") or document.has("item"):
        return False
    return document.has("annotation_id") or document.has("lead_time")


def _is_nested(document: Document) -> bool:
    return any(
        "result" in annotation
        for record in document.sample
        for annotation in _annotations(_as_task(record))
    ) or any(
        "annotations" in r and isinstance(r.get("data"), dict) and "drafts" in r
        for r in document.sample
    )


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """The work in any of the three forms."""
    reading.local_items = reading.local_annotators = True
    if not _is_nested(document):
        yield from read_flat(document, reading)
        return
    reading.annotator_field = "completed_by"
    records = document.records()
    tasks = [_as_task(record) for record in records]
    controls = _controls(tasks, reading)
    for position, (record, task) in enumerate(zip(records, tasks, strict=True)):
        # A file in cloud storage is only a part of the export.
        export = None if task is record else document.source.path.parent
        yield from _read_task(task, first_filled(task.get("id"), position), controls, export)


def _results(annotation: Record) -> Iterator[tuple[str, str | None, Record]]:
    for result in objects(annotation.get("result")):
        if value := as_object(result.get("value")):
            control = control_of(value)
            yield cell_text(result.get("from_name")) or control or "regions", control, value


def _controls(tasks: list[Record], reading: Reading) -> dict[str, str | None]:
    """Each question's control, or None if it is only ever about regions."""
    found = dict.fromkeys(
        (name, control)
        for task in tasks
        for annotation in _annotations(task)
        for name, control, _ in _results(annotation)
    )
    controls = {name: None for name, _ in found} | {name: own for name, own in found if own}
    preferred = {"numeric": "number", "pairwise": "selected"}.get(reading.options.kind, "choices")
    for name, control in controls.items():
        if control is None:
            reading.forms.setdefault(name, Form.REGIONS)
            continue
        reading.forms[name] = CONTROLS[control]
        if control != preferred and (control, preferred) != ("rating", "number"):
            reading.secondary.add(name)
        if (name, None) in found:
            reading.log.note(f"Answers to {name!r} that are about one region were left out.")
    return controls


def _as_task(record: Record) -> Record:
    """Cloud storage gets a file for each annotation, with its task inside."""
    if "result" in record and isinstance(record.get("task"), dict):
        return {**record["task"], "annotations": [record]}
    return record


def _annotations(task: Record) -> list[Record]:
    return objects(task.get("annotations") or task.get("completions"))


def _read_task(
    task: Record, item: Any, controls: dict[str, str | None], export: PurePath | None
) -> Iterator[Work]:
    data = as_object(task.get("data"))
    for key, reason in (("drafts", "draft"), ("predictions", PREDICTION)):
        for _ in as_list(task.get(key)):
            yield Work(item, dropped=reason, data=data, fields={"id": item})
    annotations = _annotations(task)
    if not annotations:
        yield Work(item, dropped=UNTOUCHED, data=data, fields={"id": item})
    for annotation in sorted(annotations, key=lambda own: keyword(own.get("created_at"))):
        answers = _answers(annotation, controls)
        dropped = _why_dropped(annotation)
        is_gold = is_true(annotation.get("ground_truth")) and dropped is None
        person = annotation.get("completed_by")
        yield Work(
            item,
            person_of(person),
            answers,
            dropped,
            gold=answers if is_gold else {},
            data=data,
            fields={
                **annotation,
                **{f"completed_by.{key}": value for key, value in as_object(person).items()},
                "completed_by": person_of(person),
                "id": item,
                "inner_id": task.get("inner_id"),
            },
            stamp=(cell_text(annotation.get("id")), annotation.get("created_at")),
            edited=annotation.get("updated_at"),
            export=export,
        )


def _answers(annotation: Record, controls: dict[str, str | None]) -> Record:
    # An annotation that was submitted with no box ticked has no result for that control.
    answers: Record = {
        name: [] if control in ("choices", "taxonomy") else None
        for name, control in controls.items()
    }
    for name, control, value in _results(annotation):
        if control == controls[name]:
            add_answer(answers, name, choices_of(value, control))
    return answers


def _why_dropped(annotation: Record) -> str | None:
    action = keyword(annotation.get("last_action"))
    if action == "skipped" or any(is_true(annotation.get(k)) for k in ("was_cancelled", "skipped")):
        return "skipped"
    reviews = sorted(objects(annotation.get("reviews")), key=lambda r: keyword(r.get("created_at")))
    refused = bool(reviews) and keyword(reviews[-1].get("accepted")) == "false"
    if action == "rejected" or (refused and action not in _AFTER_REVIEW):
        return "rejected"
    return None
