"""Settles the question, items and annotators of a platform's work, and makes rows of votes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import polars as pl

from crowdfit._columns.cells import as_values
from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.sets import EMPTY_SET
from crowdfit._core.errors import InputError, naming_file, option, show_some
from crowdfit._core.read_log import ReadLog, no_votes
from crowdfit._read.batch import Batch
from crowdfit._read.exports.annotators import (
    FILE,
    name_by_export,
    name_the_nameless,
    separate_installations,
)
from crowdfit._read.exports.items import settle_items
from crowdfit._read.exports.questions import choose_questions, question_key
from crowdfit._read.exports.work import (
    NOBODYS_WORK,
    Lost,
    Reading,
    Work,
    answer_text,
    as_list,
    data_of,
    field_names,
    flag,
    joined,
)
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import Record, cell_text
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import find_name, require_name
from crowdfit._read.values import count_repeats, separating_fields

Reader = Callable[[Document, Reading], Iterable[Work]]


class _Row(NamedTuple):
    """One answer, or work that is no vote on an item that stays in the results."""

    item: str | None
    work: Work
    question: str | None


def collect(
    platform: str, read: Reader, documents: list[Document], options: ReadOptions, log: ReadLog
) -> Batch:
    """Read all of one platform's documents."""
    reading = Reading(options, log, has_other_documents=len(documents) > 1)
    parts = [_read_document(document, read, reading) for document in documents]
    works = [work for part in parts for work in part]
    origins = list(dict.fromkeys(document.source.origin for document in documents))
    with naming_file(*origins[:3]):
        _take_named_fields(works, reading)
        for work in works:
            log.drop(work.dropped or "", work.dropped is not None)
        submitted = [work for work in works if work.dropped is None]
        if not submitted:
            raise no_votes(log)
        questions = choose_questions(submitted, platform, reading)
        answered = {*questions, *(name for name, known in reading.answered.items() if known)}
        for work in works if reading.answered else ():
            work.data = {name: cell for name, cell in work.data.items() if name not in answered}
        # The items of a comparison are its two sides, which the caller finds.
        if not options.item and options.kind != "pairwise":
            settle_items(parts, reading)
        name_the_nameless(documents, parts, reading)
        unsettled = options.annotator is None and options.repeats is None
        if unsettled and reading.local_annotators and reading.has_other_documents:
            separate_installations(submitted, questions[0], reading)
        rows = _rows(works, questions, reading)
        votes = [row for row in rows if row.question is not None]
        # An item whose work was all dropped stays in the results, to show that it needs labels.
        item = encode([row.item for row in votes + rows if row.work.dropped not in NOBODYS_WORK])
        item = Encoded(item.codes[: len(votes)], item.values)
        if options.kind != "pairwise":
            idle = {row.item: None for row in rows if row.work.dropped in NOBODYS_WORK}
            worked = {None, *item.values.tolist()}
            log.untouched += [str(name) for name in idle if name not in worked]
        annotator = encode([row.work.annotator for row in votes])
        _check_repeats(item, annotator, votes, reading)
    labels = [_label(row.work.answers.get(row.question or ""), options) for row in votes]
    log.note(
        f"Format: {platform}. The labels are the answers to {show_some(questions, 10)}, the items "
        f"are {reading.item_field!r} and the annotators {reading.annotator_field!r}."
    )
    gold = _gold(rows, questions, set(labels), whole=options.kind == "multi-label")
    data = _item_data(rows) if options.with_item_data else None
    voted = [row.work for row in votes]
    return Batch(origins, platform, item, annotator, encode(labels), gold, data, works=voted)


def _label(answer: Any, options: ReadOptions) -> str | None:
    """The one place where an answer becomes a label.

    Up to here several choices are a list, a submitted empty choice is ``[]`` and no answer is
    None. Several go on as a JSON list, for the scale to judge. An empty choice is no vote,
    unless the kind is multi-label. There a list stays one, to show that it is a whole answer.
    """
    if options.kind == "multi-label" and (isinstance(answer, list) or answer == EMPTY_SET):
        return cell_text(answer)
    return answer_text(answer)


def _read_document(document: Document, read: Reader, reading: Reading) -> list[Work]:
    reading.log.absorb(document.log)
    with naming_file(document.name):
        works = list(read(document, reading))
    path = document.source.path if document.sheet is None else document.source.path / document.sheet
    for work in works:
        work.item, work.annotator = _id(work.item), _id(work.annotator)
        work.export = work.export or path
    return works


def _id(value: Any) -> str | None:
    text = cell_text(value)
    return text if text and text.strip() else None


def _take_named_fields(works: list[Work], reading: Reading) -> None:
    """Take the item and the annotator from the fields that the user names."""
    item, annotator = reading.options.item, reading.options.annotator
    if item:
        names = [_field(works, given, "item") for given in as_values(item)]
        reading.item_field = ", ".join(names)
        for work, data in zip(works, data_of(works, works), strict=True):
            own = work.fields | data
            work.item = joined(map(own.get, dict.fromkeys(names)))
    if annotator == FILE and FILE not in field_names(works):
        name_by_export(works, reading)
    elif annotator is not None:
        reading.annotator_field = name = _field(works, annotator, "annotator")
        for work in works:
            work.annotator = _id(work.data.get(name, work.fields.get(name)))


def _field(works: list[Work], given: str, role: str) -> str:
    names = field_names(works)
    own = list(dict.fromkeys(name for work in works for name in work.data))
    if given in names:
        return given
    return find_name(own, given) or require_name(names, given, role, "field")


def _rows(works: list[Work], questions: list[str], reading: Reading) -> list[_Row]:
    """A row for each answer to the questions. Those that are no votes are counted."""
    apart = _are_about_different_things(works, questions)
    if apart:
        reading.log.note(
            "An annotator answered several of the pooled questions about one item, so each item "
            "and question together is an item."
        )
    rows = []
    for work in works:
        asked = [question for question in questions if question in work.answers]
        if work.dropped is None and work.answers and not asked:
            reading.log.drop("answer to another question")
            continue
        if not apart:
            # Of pooled questions, a form that shows them all leaves the others blank.
            asked = ([q for q in asked if answer_text(work.answers[q])] or asked or questions)[:1]
        for question in asked or questions:
            item = f"{work.item} | {question_key(question)}" if apart and work.item else work.item
            answer = work.answers.get(question)
            if lost := work.dropped is None and isinstance(answer, Lost):
                reading.log.drop(answer.reason)
            rows.append(_Row(item, work, None if lost or work.dropped else question))
    return rows


def _are_about_different_things(works: list[Work], questions: list[str]) -> bool:
    """Whether pooled questions are places on a page, rather than versions of one question."""
    keys: dict[tuple[str, str], set[str]] = defaultdict(set)
    for work in works if len(questions) > 1 else ():
        given = [question for question in questions if answer_text(work.answers.get(question))]
        keys[work.item, work.annotator].update(map(question_key, given))
    return any(len(own) > 1 for own in keys.values())


def _check_repeats(item: Encoded, annotator: Encoded, rows: list[_Row], reading: Reading) -> None:
    """Refuse to drop as repeats the votes that a field of the items' data tells apart."""
    options = reading.options
    if (
        options.repeats is not None
        or options.kind == "pairwise"
        or not count_repeats(item, annotator)
    ):
        return
    names = dict.fromkeys(name for row in rows for name in row.work.data)
    fields = {name: encode([cell_text(row.work.data.get(name)) for row in rows]) for name in names}
    if found := separating_fields(item, annotator, fields):
        items = [*as_values(options.item or reading.item_field), *found]
        raise InputError(
            f"Annotators labelled the same {reading.item_field!r} several times, each time with "
            f"another {show_some(found)}. If those are different items, give {option('item')} "
            f"each of {show_some(items)}; if they are repeats, say which count with "
            f"{option('repeats')}."
        )


def _gold(
    rows: list[_Row], questions: list[str], labels: set[str | None], *, whole: bool
) -> list[tuple[str, str]]:
    """Each acceptable answer, or the ``whole`` list. An "NA" that nobody gave is an empty cell."""
    return [
        (row.item, label)
        for row in rows
        if row.item and row.work.gold
        for question in ([row.question] if row.question else questions[: len(questions) == 1])
        for given in [row.work.gold.get(question)]
        for answer in ([given] if whole else as_list(given))
        if (label := cell_text(answer) if whole else answer_text(answer))
        and (flag(label) or label in labels)
    ]


def _item_data(rows: list[_Row]) -> pl.DataFrame:
    by_item: dict[str | None, Record] = {}
    for row in rows:
        if row.work.data:
            by_item.setdefault(row.item, row.work.data)
    names = dict.fromkeys(name for data in by_item.values() for name in data if name != "item")
    columns = {"item": list(by_item)} | {
        name: [cell_text(data.get(name)) for data in by_item.values()] for name in names
    }
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
