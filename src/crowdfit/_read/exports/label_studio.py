"""Label Studio: the full JSON export, and the flat JSON-MIN and CSV."""

from collections.abc import Iterator
from typing import Any

from crowdfit._columns.encode import is_blank
from crowdfit._read.exports.work import (
    PREDICTION,
    UNTOUCHED,
    Reading,
    Work,
    as_list,
    as_object,
    first_filled,
    is_true,
    keyword,
    objects,
    split_columns,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, cell_text, embedded_json
from crowdfit._read.tables.headers import name_key

_FLAT_FIELDS = ("id", "annotator", "annotation_id", "created_at", "updated_at", "lead_time")
_FLAT_EXTRAS = ("agreement", "state", "reviews", "updated_by")
# Controls other than choices that also give one class.
_OTHER_CONTROLS = ("taxonomy", "rating", "selected")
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
    if not _is_nested(document):
        yield from _read_flat(document, reading)
        return
    tasks = [_as_task(record) for record in document.records()]
    has_choices = any(
        "choices" in as_object(result.get("value"))
        for task in tasks
        for annotation in _annotations(task)
        for result in objects(annotation.get("result"))
    )
    controls: tuple[str, ...] = ("choices",) if has_choices else _OTHER_CONTROLS
    if reading.options.kind == "numeric":
        controls = ("number", "rating", "choices", "text")
    if reading.options.label is not None:
        controls = ("choices", *_OTHER_CONTROLS, "text", "number")
    for position, task in enumerate(tasks):
        yield from _read_task(task, first_filled(task.get("id"), position), controls)


def _as_task(record: Record) -> Record:
    """Cloud storage gets a file for each annotation, with its task inside."""
    if "result" in record and isinstance(record.get("task"), dict):
        return {**record["task"], "annotations": [record]}
    return record


def _annotations(task: Record) -> list[Record]:
    return objects(task.get("annotations") or task.get("completions"))


def _read_task(task: Record, item: Any, controls: tuple[str, ...]) -> Iterator[Work]:
    data = as_object(task.get("data"))
    for key, reason in (("drafts", "draft"), ("predictions", PREDICTION)):
        for _ in as_list(task.get(key)):
            yield Work(item, dropped=reason, data=data)
    annotations = _annotations(task)
    if not annotations:
        yield Work(item, dropped=UNTOUCHED, data=data)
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
        )


def _person(value: Any) -> Any:
    return first_filled(value.get("email"), value.get("id")) if isinstance(value, dict) else value


def _answers(annotation: Record, controls: tuple[str, ...]) -> Record:
    answers: dict[str, list[Any]] = {}
    for result in objects(annotation.get("result")):
        value = as_object(result.get("value"))
        for control in controls:
            if control in value:
                question = cell_text(result.get("from_name")) or control
                answers.setdefault(question, []).extend(map(_path, as_list(value[control])))
    return answers


def _path(choice: Any) -> Any:
    """A taxonomy gives the path from its root to the choice."""
    return " > ".join(map(str, choice)) if isinstance(choice, list) else choice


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
        person = first_filled(row.get("annotator"), row.get("annotation_id"))
        (untouched if person is None else touched).append(row)
    # A task that nobody has touched has data and no answers.
    data_only = [name for name in names if any(not is_blank(row.get(name)) for row in untouched)]
    controls = [name for name in names if name not in data_only]
    questions, data = split_columns(touched, "id", controls, reading.options.label)
    data += data_only
    for row in untouched:
        own = {name: row.get(name) for name in data}
        yield Work(row.get("id"), dropped=UNTOUCHED, data=own)
    # The newest annotation of a task is listed first.
    touched.reverse()
    for row in sorted(touched, key=_annotation_number):
        yield Work(
            row.get("id"),
            _person(row.get("annotator")),
            {name: _flat_answer(row.get(name), name) for name in questions},
            data={name: row.get(name) for name in data},
            fields=row,
        )


def _annotation_number(row: Record) -> tuple[int, str]:
    text = keyword(row.get("annotation_id"))
    return len(text), text


def _flat_answer(cell: Any, name: str) -> Any:
    """One choice is plain text; several choices, a rating or a taxonomy are JSON."""
    starts = ('{"choices"', '[{"rating"', '[{"number"', '[{"taxonomy"')
    if isinstance(cell, str) and cell.startswith(starts):
        cell = embedded_json(cell, f"the column {name!r}")
    value = as_object(cell[0] if isinstance(cell, list) and len(cell) == 1 else cell)
    for control in ("choices", *_OTHER_CONTROLS, "number"):
        if control in value:
            return [_path(choice) for choice in as_list(value[control])]
    return cell
