"""Label Studio: the full JSON export, and the flat JSON-MIN and CSV."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from crowdfit._read.exports.work import (
    PREDICTION,
    UNTOUCHED,
    Form,
    Reading,
    Work,
    add_answer,
    as_list,
    as_object,
    data_columns,
    first_filled,
    flag,
    is_true,
    keyword,
    objects,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, cell_text
from crowdfit._read.tables.headers import name_key

_FLAT_FIELDS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")
_FLAT_EXTRAS = ("agreement", "state", "reviews", "updated_by")
# The key under which each control keeps its answer.
_CONTROLS = dict.fromkeys(("choices", "taxonomy", "rating"), Form.CHOICE) | {
    "selected": Form.PAIR,
    "number": Form.NUMBER,
    "text": Form.TEXT,
    "datetime": Form.TEXT,
    "ranker": Form.RANKING,
}
# An answer that has one of these is about a region, and not about the task.
_PLACES = ("start", "x", "points", "rle", "sequence", "ranges", "startOffset", "vertices")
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
        yield from _read_flat(document, reading)
        return
    reading.annotator_field = "completed_by"
    records = document.records()
    tasks = [_as_task(record) for record in records]
    controls = _controls(tasks, reading)
    for position, (record, task) in enumerate(zip(records, tasks, strict=True)):
        # A file in cloud storage is only a part of the export.
        export = None if task is record else document.source.path.parent
        yield from _read_task(task, first_filled(task.get("id"), position), controls, export)


def _control(value: Record) -> str | None:
    """The key of an answer about the whole task."""
    if any(key in _PLACES or key.endswith("labels") for key in value):
        return None
    return next((key for key in _CONTROLS if key in value), None)


def _results(annotation: Record) -> Iterator[tuple[str, str | None, Record]]:
    for result in objects(annotation.get("result")):
        if value := as_object(result.get("value")):
            control = _control(value)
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
        reading.forms[name] = _CONTROLS[control]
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
            _person(person),
            answers,
            dropped,
            gold=answers if is_gold else {},
            data=data,
            fields={
                **annotation,
                **{f"completed_by.{key}": value for key, value in as_object(person).items()},
                "completed_by": _person(person),
                "id": item,
                "inner_id": task.get("inner_id"),
            },
            stamp=(cell_text(annotation.get("id")), annotation.get("created_at")),
            edited=annotation.get("updated_at"),
            export=export,
        )


def _person(value: Any) -> Any:
    return first_filled(value.get("email"), value.get("id")) if isinstance(value, dict) else value


def _answers(annotation: Record, controls: dict[str, str | None]) -> Record:
    # An annotation that was submitted with no box ticked has no result for that control.
    answers: Record = {
        name: [] if control in ("choices", "taxonomy") else None
        for name, control in controls.items()
    }
    for name, control, value in _results(annotation):
        if control == controls[name]:
            add_answer(answers, name, _choices(value, control))
    return answers


def _choices(value: Record, control: str | None) -> list[Any]:
    """A taxonomy gives the path from its root to each choice."""
    given = [value] if control is None else as_list(value[control])
    if control == "ranker" and len(buckets := list(as_object(value[control]).values())) == 1:
        given = as_list(buckets[0])
    return [" > ".join(map(str, each)) if isinstance(each, list) else each for each in given]


def _why_dropped(annotation: Record) -> str | None:
    action = keyword(annotation.get("last_action"))
    if action == "skipped" or any(is_true(annotation.get(k)) for k in ("was_cancelled", "skipped")):
        return "skipped"
    reviews = sorted(objects(annotation.get("reviews")), key=lambda r: keyword(r.get("created_at")))
    refused = bool(reviews) and keyword(reviews[-1].get("accepted")) == "false"
    if action == "rejected" or (refused and action not in _AFTER_REVIEW):
        return "rejected"
    return None


def _read_flat(document: Document, reading: Reading) -> Iterator[Work]:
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
            _person(row.get("annotator")),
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
    if not is_control or (control := _control(results[0])) is None:
        return results
    # A task's own data can have a "text" too.
    if control != "text":
        reading.forms[name], reading.answered[name] = _CONTROLS[control], True
    return _choices(results[0], control)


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
