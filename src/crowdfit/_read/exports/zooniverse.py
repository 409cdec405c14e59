"""Zooniverse: the classifications CSV."""

from collections.abc import Iterator
from typing import Any

from crowdfit._read.exports.work import (
    Form,
    Lost,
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
from crowdfit._read.files.json_text import Record, cell_text, embedded_json

_COLUMNS = (
    *("user_name", "user_id", "workflow_id", "workflow_version", "created_at", "gold_standard"),
    *("metadata", "annotations", "subject_data", "subject_ids"),
)
# What the exporter writes for an answer that it cannot look up in the workflow.
_UNKNOWN = "unknown answer label"
_FORMS = {"single": Form.CHOICE, "multiple": Form.CHOICE, "text": Form.TEXT}


def detect(document: Document) -> bool:
    """Annotations beside subjects."""
    subjects = document.has("subject_ids") or document.has("subject_data")
    return subjects and document.has("annotations")


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each classification, earliest first."""
    reading.item_field, reading.annotator_field = "subject_ids", "user_name"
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
        answers: Record = {}
        for question, answer in _answers(tasks, row, reading):
            add_answer(answers, question, Lost(_UNKNOWN) if _UNKNOWN in as_list(answer) else answer)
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


def _answers(tasks: Any, row: Record, reading: Reading) -> Iterator[tuple[str, Any]]:
    for task in objects(tasks):
        value = task.get("value")
        members = objects(value) if isinstance(value, list | dict) else []
        shared = set.intersection(*map(set, members)) if members else set()
        form = _FORMS.get(keyword(first_filled(task.get("taskType"), task.get("task_type"))))
        if "task" in shared:
            yield from _answers(members, row, reading)
            continue
        if shared & {"select_label", "option"}:
            # Each dropdown of a task is a question. Its "value" is a code, or what was typed.
            for place, select in enumerate(members, 1):
                title = first_filled(select.get("select_label"), task.get("task_label"), "dropdown")
                title = title if "select_label" in select or place == 1 else f"{title} {place}"
                answer = first_filled(*map(select.get, ("label", "value", "selection")))
                yield _question(task, title, Form.CHOICE, reading), answer
            continue
        if "choice" in shared:
            value, form = [member["choice"] for member in members], Form.CHOICE
            if any(member.get("answers") for member in members):
                reading.log.note("A survey's follow-up answers, such as how many, were left out.")
        # A task's key can stand for another question in another workflow or version.
        wording = task.get("task_label")
        if not keyword(wording) and row.get("workflow_id") is not None:
            wording = f"workflow {row['workflow_id']}"
            # A survey's choices are names, which last. Other bare answers are places in a list.
            is_survey = "choice" in shared or value == []
            if not is_survey or " version " in (reading.options.label or ""):
                wording += f" version {row.get('workflow_version')}"
        yield _question(task, wording, form, reading), value


def _question(task: Record, wording: Any, form: Form | None, reading: Reading) -> str:
    """The key and the wording. A version that changes only case or emphasis keeps the name."""
    name = f"{task.get('task')}: {' '.join((cell_text(wording) or '').split())}".removesuffix(": ")
    name = reading.spellings.setdefault(name.casefold().replace("*", "").rstrip(" ?.!"), name)
    if form is not None:
        reading.forms[name] = form
    return name
