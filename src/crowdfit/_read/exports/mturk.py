"""Amazon Mechanical Turk: the batch results CSV."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from crowdfit._core.errors import option, show_some
from crowdfit._read.exports.work import (
    Reading,
    Work,
    add_answer,
    flag,
    form_answers,
    joined,
    objects,
    prefixed,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, embedded_json
from crowdfit._read.tables.headers import find_name, name_key

_NUMBER = re.compile(r"[_-]?(?<!\d)(\d{1,5})(?!\d)[_-]?")
# Inputs that say where an item was posted, and not what was asked about it.
_POSTING = re.compile(r"(batch|hit|list|page|row|index|idx)(id|no|num|number|index|idx)?")
_NOT_MARKED = ("", "false", "0", "no")


def detect(document: Document) -> bool:
    """``Answer.`` columns beside a worker or a HIT."""
    has_ids = document.has("WorkerId") or document.has("HITId")
    return has_ids and not document.sample and bool(prefixed(document.keys, "answer."))


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each assignment, or for each item of a HIT that holds several."""
    inputs, outputs = prefixed(document.keys, "input."), prefixed(document.keys, "answer.")
    rows = document.records("HITId", "WorkerId", "AssignmentStatus", "Reject")
    reading.item_field, reading.annotator_field = "HITId", "WorkerId"
    forms = [_answers(row, outputs, number, reading) for number, row in enumerate(rows, 1)]
    questions = list(dict.fromkeys(question for form in forms for question in form))
    input_slots, answer_slots = _slots(inputs), _slots(questions)
    numbers = sorted(input_slots.keys() & answer_slots.keys())
    stems = {stem for number in numbers for stem in answer_slots[number]}
    label = reading.options.label or ""
    if len(numbers) < 2 or ("*" not in label and find_name(set(questions) - stems, label)):
        numbers = []
    numbered = [name for number in numbers for name in answer_slots[number].values()]
    placed = {name for number in numbers for name in input_slots[number].values()}
    shared = [name for name in inputs if name not in placed]
    context = [name for name in shared if not _POSTING.fullmatch(name_key(name))]
    about_hit = [name for name in questions if name not in numbered and name not in stems]
    if numbers:
        reading.item_field = inputs[next(iter(input_slots[numbers[0]].values()))] + ", ..."
        reading.secondary.update(about_hit)
        reading.warn(
            f"Inputs and answers are numbered alike, so each HIT was read as {len(numbers)} items. "
            f"If {show_some(numbered, 2)} are questions about one item, choose one with "
            f"{option('label')}."
        )
    for row, answers in zip(rows, forms, strict=True):
        data = {name: row.get(column) for name, column in inputs.items()}
        hit = row.get("HITId") if "HITId" in row else joined(data.values())
        worker, dropped = row.get("WorkerId"), _why_dropped(row)
        if not numbers:
            yield Work(hit, worker, answers, dropped, data=data, fields=row)
        for number in numbers:
            own = {stem: data[name] for stem, name in input_slots[number].items()}
            given = {stem: answers.get(name) for stem, name in answer_slots[number].items()}
            if (shown := joined(own.values())) is None:
                yield Work(None, dropped="unused place in a HIT")
                continue
            yield Work(
                shown if len(own) == 1 else f"{hit}-{number}",
                worker,
                given | {name: answers.get(name) for name in about_hit},
                dropped,
                data={name: data[name] for name in shared} | own,
                fields=row,
                context={name: data[name] for name in context},
            )


def _why_dropped(row: Record) -> str | None:
    # The Reject column is where a requester marks work before uploading the review.
    marked = flag(row.get("Reject")) not in _NOT_MARKED
    return "rejected" if marked or flag(row.get("AssignmentStatus")) == "rejected" else None


def _answers(row: Record, outputs: dict[str, str], number: int, reading: Reading) -> Record:
    """The form as it was submitted, from JSON or from columns such as Answer.topic.label."""
    form: Record = {}
    pages = [form]
    for name, column in outputs.items():
        question, dot, part = name.partition(".")
        # The platform writes {} for a box that was left empty.
        cell = None if row.get(column) == "{}" else row.get(column)
        if name_key(name) == "taskanswers":
            pages += objects(embedded_json(cell, f"{column!r} of data row {number:,}"))
        elif dot and isinstance(form.setdefault(question, {}), dict):
            form[question][part.lower() if part.lower() == "label" else part] = cell
        else:
            form[name] = cell
    answers: Record = {}
    for page in pages:
        for question, answer in form_answers(page, reading.forms).items():
            add_answer(answers, question, answer)
    return answers


def _slots(names: Iterable[str]) -> dict[int, dict[str, str]]:
    """Names such as "text1", "0_text" and "q1_text", by number and then by what is left."""
    readings = {
        name: [
            (f"{name[: found.start()]}_{name[found.end() :]}".strip("_"), int(found[1]))
            for found in _NUMBER.finditer(name)
        ]
        for name in sorted(names)
    }
    sizes = Counter(stem for own in readings.values() for stem, _ in own)
    slots: dict[int, dict[str, str]] = defaultdict(dict)
    for name, own in readings.items():
        # Of several numbers in a name, the place is the one that counts furthest, or the last.
        stem, number = max(reversed(own), key=lambda each: sizes[each[0]], default=("", 0))
        if own and sizes[stem] > 1:
            slots[number][stem or "answer"] = name
    return slots
