"""Prodigy: the JSON Lines that ``db-out`` writes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from crowdfit._read.exports.work import (
    Form,
    Reading,
    Work,
    as_object,
    first_filled,
    keyword,
    objects,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, cell_text

_MARKS = {"_input_hash", "_task_hash", "_annotator_id", "_session_id", "_view_id"}
_NOT_DATA = {"answer", "accept", "label", "options", "config", "meta", "spans", "tokens", "score"}
_REGION_KEYS = ("spans", "audio_spans", "relations")
_START_TIME = re.compile(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d")


def detect(document: Document) -> bool:
    """Decisions with Prodigy's hashes or session fields."""
    return "answer" in document.keys and bool(_MARKS.intersection(document.keys))


def read(document: Document, reading: Reading) -> Iterator[Work]:
    """A work for each decision."""
    reading.item_field, reading.annotator_field = "_input_hash", "_annotator_id"
    reading.local_annotators = True
    if all(record.get("_annotator_id") is None for record in document.sample):
        reading.annotator_field = "_session_id"
    records = document.records()
    edited, offered = _differences(records)
    typed = _typed_fields(records)
    for record in records:
        annotator = _annotator(record)
        if reading.options.annotator is None and _START_TIME.fullmatch(str(annotator)):
            reading.warn(
                "Some Prodigy sessions are named by their start time, so one person may count as "
                "several annotators. Name sessions with ?session=NAME when annotating."
            )
        view = keyword(record.get("_view_id"))
        # The manual views need tokens. The others show spans that the annotator cannot change.
        may_draw = view in ("blocks", "review", "") and (edited or "tokens" in record)
        drawn = may_draw or view.endswith("_manual") or view == "relations"
        made: Record = {"spans": _regions(record)} if drawn else {}
        if view == "text_input" or "user_input" in record:
            made["user_input"] = record.get(cell_text(record.get("field_id")) or "user_input")
        elif view in ("blocks", "") and "label" not in record:
            made |= {name: record.get(name) for name in typed}
        reading.forms |= {name: Form.REGIONS if name == "spans" else Form.TEXT for name in made}
        answers, dropped = _decision(record, is_vote=not made)
        reading.forms |= dict.fromkeys(answers, Form.CHOICE)
        item = first_filled(*map(record.get, ("_input_hash", "text", "image", "_task_hash")))
        context = {} if drawn else _shown(record)
        if cell_text(item) in offered or (drawn and view == "blocks"):
            context = {"task": record.get("_task_hash")}
        skipped = (*_NOT_DATA, *_REGION_KEYS, *made)
        data = {k: v for k, v in record.items() if k not in skipped and not k.startswith("_")}
        yield Work(
            item,
            annotator,
            made | answers,
            dropped,
            data=as_object(record.get("meta")) | data,
            fields=record,
            context=context,
            stamp=record.get("_timestamp"),
        )


def _annotator(record: Record) -> Any:
    return first_filled(record.get("_annotator_id"), record.get("_session_id"))


def _regions(record: Record) -> list[Record]:
    return [region for key in _REGION_KEYS for region in objects(record.get(key))]


def _differences(records: list[Record]) -> tuple[bool, set[str | None]]:
    """Whether people changed a task's spans, and the inputs that one met with other options."""
    spans, options = defaultdict(set), defaultdict(set)
    for record in records:
        if (task := cell_text(record.get("_task_hash"))) is not None:
            spans[task].add(cell_text(_regions(record)))
        asked = record.get("_input_hash"), _annotator(record), record.get("label")
        offer = frozenset(map(cell_text, objects(record.get("options"))))
        options[tuple(map(cell_text, asked))].add(offer)
    edited = any(len(own) > 1 for own in spans.values())
    return edited, {asked[0] for asked, own in options.items() if len(own) > 1}


def _typed_fields(records: list[Record]) -> list[str]:
    """The text that differs between annotators of one task. A block's box can have any name."""
    texts = defaultdict(set)
    for record in records:
        task = cell_text(record.get("_task_hash"))
        for name, value in record.items() if task is not None else ():
            if isinstance(value, str) and name not in _NOT_DATA and not name.startswith("_"):
                texts[name, task].add(value)
    return list(dict.fromkeys(name for (name, _), own in texts.items() if len(own) > 1))


def _shown(record: Record) -> Record:
    """The mention that was asked about. A binary question is also about the label that it had."""
    regions = _regions(record)
    places = (each.get("points") or f"{each.get('start')}-{each.get('end')}" for each in regions)
    labels = [] if "accept" in record else [each.get("label") for each in regions]
    return {"place": " ".join(map(str, places)), "label": " ".join(map(str, labels))}


def _decision(record: Record, is_vote: bool) -> tuple[Record, str | None]:
    """The choice, or else accept or reject, unless that only submits other work."""
    answer = keyword(record.get("answer"))
    if answer not in ("accept", "reject"):
        return {}, "skipped"
    label, dropped = cell_text(record.get("label")), "rejected" if answer == "reject" else None
    if record.get("accept") is not None or (record.get("options") and not label):
        return {label or "accept": record.get("accept")}, dropped
    # In the binary view each label is a question of its own, and reject means "no".
    if is_vote or (label and keyword(record.get("_view_id")) in ("blocks", "review", "")):
        return {label or "answer": answer}, None
    return {}, dropped
