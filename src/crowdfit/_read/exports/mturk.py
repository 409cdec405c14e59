"""Amazon Mechanical Turk: the batch results CSV."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from crowdfit._core.errors import option, show_some
from crowdfit._read.exports.work import (
    Reading,
    Work,
    form_answers,
    joined,
    keyword,
    objects,
    prefixed,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, embedded_json
from crowdfit._read.tables.headers import find_name, name_key

_NUMBERED = re.compile(r"(.*?)[_-]?(\d+)")


def detect(document: Document) -> bool:
    """``Answer.`` columns beside a worker or a HIT."""
    has_ids = document.has("WorkerId") or document.has("HITId")
    return has_ids and not document.sample and bool(prefixed(document.keys, "answer."))


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each assignment, or for each item of a HIT that holds several."""
    inputs, outputs = prefixed(document.keys, "input."), prefixed(document.keys, "answer.")
    rows = document.records("HITId", "WorkerId", "AssignmentStatus", "Reject")
    forms = [_answers(row, outputs, number) for number, row in enumerate(rows, 1)]
    input_slots = _slots(inputs)
    answer_slots = _slots({question for form in forms for question in form})
    numbers = sorted(input_slots.keys() & answer_slots.keys())
    numbered = [name for slot in answer_slots.values() for name in slot.values()]
    if reading.options.label is not None and find_name(numbered, reading.options.label):
        numbers = []
    if len(numbers) > 1:
        reading.warn(
            f"Inputs and answers are numbered alike, so each HIT was read as {len(numbers)} items. "
            f"If {show_some(numbered, 2)} are questions about one item, choose one with "
            f"{option('label')}."
        )
    for row, answers in zip(rows, forms, strict=True):
        data = {name: row.get(column) for name, column in inputs.items()}
        hit = row.get("HITId") if "HITId" in row else joined(data)
        worker, dropped = row.get("WorkerId"), _why_dropped(row)
        if len(numbers) < 2:
            yield Work(hit, worker, answers, dropped, data=data, fields=row)
            continue
        for number in numbers:
            own = {stem: data[name] for stem, name in input_slots[number].items()}
            given = {stem: answers.get(name) for stem, name in answer_slots[number].items()}
            if joined(own) is None:
                yield Work(None, dropped="unused place in a HIT")
            else:
                item = joined(own) if len(own) == 1 else f"{hit}-{number}"
                yield Work(item, worker, given, dropped, data=own, fields=row)


def _why_dropped(row: Record) -> str | None:
    # The Reject column is where a requester marks work before uploading the review.
    rejected = keyword(row.get("AssignmentStatus")) == "rejected" or keyword(row.get("Reject"))
    return "rejected" if rejected else None


def _answers(row: Record, outputs: dict[str, str], number: int) -> Record:
    """The form as it was submitted, from JSON or from columns such as Answer.topic.label."""
    form: Record = {}
    for name, column in outputs.items():
        question, dot, part = name.partition(".")
        if name_key(name) == "taskanswers":
            parsed = embedded_json(row.get(column), f"{column!r} of data row {number:,}")
            for page in objects(parsed):
                form |= page
        elif dot and isinstance(form.setdefault(question, {}), dict):
            form[question][part.lower() if part.lower() == "label" else part] = row.get(column)
        else:
            form[name] = row.get(column)
    return form_answers(form)


def _slots(names: Iterable[str]) -> dict[int, dict[str, str]]:
    """Names such as "text1" and "text2", by number and then by stem."""
    slots: dict[int, dict[str, str]] = defaultdict(dict)
    for name in sorted(names):
        if (match := _NUMBERED.fullmatch(name)) and len(match[2]) < 6:
            slots[int(match[2])][match[1] or "answer"] = name
    return slots
