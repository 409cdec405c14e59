"""Chooses the question in a platform's work, and turns that work into rows of votes."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import polars as pl

from crowdfit._columns.encode import Encoded, encode, is_blank
from crowdfit._core.errors import InputError, naming_file, option, show_some
from crowdfit._core.read_log import ReadLog, no_votes
from crowdfit._read.batch import Batch
from crowdfit._read.exports.work import NOBODYS_WORK, Reading, Work, as_list
from crowdfit._read.files.documents import Document, annotator_names
from crowdfit._read.files.json_text import cell_text
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import find_name, is_aside, name_key
from crowdfit._read.tables.spans import holds_words

Reader = Callable[[Document, Reading], Iterable[Work]]


def collect(
    platform: str, read: Reader, documents: list[Document], options: ReadOptions, log: ReadLog
) -> Batch:
    """Read all of one platform's documents."""
    reading = Reading(options, log, has_other_documents=len(documents) > 1)
    parts = []
    for document in documents:
        log.absorb(document.log)
        with naming_file(document.name):
            parts.append(list(read(document, reading)))
    works = [work for part in parts for work in part]
    origins = list(dict.fromkeys(document.source.origin for document in documents))
    with naming_file(*origins[:3]):
        _override(works, "item", options.item)
        _override(works, "annotator", options.annotator)
        submitted = []
        for work in works:
            if work.dropped is None:
                submitted.append(work)
            else:
                log.drop(work.dropped)
        if not submitted:
            raise no_votes(log)
        questions = _choose_questions(submitted, platform, options, log)
        _name_by_file(documents, parts, submitted, log)
        rows = _vote_rows(submitted, questions, log)
    # An item whose work was all dropped stays in the results, to show that it needs labels.
    worked_on = [cell_text(work.item) for work in works if work.dropped not in NOBODYS_WORK]
    item = encode([row[0] for row in rows] + worked_on)
    item = Encoded(item.codes[: len(rows)], item.values)
    annotator, label = encode([row[1] for row in rows]), encode([row[2] for row in rows])
    data = _item_data(works) if options.with_item_data else None
    return Batch(origins, platform, item, annotator, label, _gold(works, questions), data)


def _field_names(works: list[Work]) -> list[str]:
    return list(dict.fromkeys(name for work in works for name in (*work.data, *work.fields)))


def _override(works: list[Work], role: str, given: str | None) -> None:
    """Take the item or the annotator from the field that the user names."""
    if given is None:
        return
    names = _field_names(works)
    own = list(dict.fromkeys(name for work in works for name in work.data))
    name = given if given in names else find_name(own, given) or find_name(names, given)
    if name is None:
        raise InputError(
            f"There is no field {given!r} ({option(role)}). The fields are {show_some(names, 40)}."
        )
    for work in works:
        setattr(work, role, work.data.get(name, work.fields.get(name)))


def _name_by_file(
    documents: list[Document], parts: list[list[Work]], submitted: list[Work], log: ReadLog
) -> None:
    """Where no record names its annotator, each of several files is one annotator's."""
    if not all(is_blank(work.annotator) for work in submitted):
        return
    if len(documents) < 2:
        raise InputError(
            "The export does not say who gave each answer. Export it with the annotator or worker "
            f"id, give one file for each annotator, or name the field with {option('annotator')}. "
            f"The fields are {show_some(_field_names(submitted), 40)}."
        )
    names = annotator_names(documents)
    log.note(f"Each file was read as one annotator's: {show_some(names)}.")
    for name, part in zip(names, parts, strict=True):
        for work in part:
            work.annotator = name


def _label(answer: Any) -> str | None:
    """An answer as text. A list of several stays a list, for ``clean_classes`` to judge."""
    if isinstance(answer, list) and len(answer) < 2:
        answer = answer[0] if answer else None
    text = cell_text([answer] if isinstance(answer, dict) else answer)
    return None if is_blank(text) else text


def _choose_questions(
    works: list[Work], platform: str, options: ReadOptions, log: ReadLog
) -> list[str]:
    answers = defaultdict(list)
    for work in works:
        for question, answer in work.answers.items():
            if (label := _label(answer)) is not None:
                answers[question].append(label)
    if options.label is not None:
        return _named_questions(works, list(answers), options.label)
    suits = _holds_numbers if options.kind == "numeric" else _holds_classes
    plausible = [question for question in answers if suits(question, answers[question])]
    candidates = plausible or list(answers)
    if not candidates:
        wanted = "number" if options.kind == "numeric" else "choice of class"
        raise InputError(
            f"Read as {platform}, the export has no answer that is a {wanted}. Name the "
            f"question with {option('label')}, or the format with {option('input_format')}."
        )
    if len(candidates) > 1:
        raise InputError(
            f"The export has several questions: {show_some(candidates, 20)}. Choose one with "
            f"{option('label')}; the start of its name and * will do, and pools all that start so."
        )
    log.note(f"Format: {platform}. The labels are the answers to {candidates[0]!r}.")
    return candidates


def _named_questions(works: list[Work], questions: list[str], given: str) -> list[str]:
    if (exact := find_name(questions, given)) is not None:
        return [exact]
    pooled = [question for question in questions if question.startswith(given[:-1])]
    if given.endswith("*") and pooled:
        return pooled
    # A question may have a key and a wording, as in "T0: Any birds?".
    partial = [q for q in questions if name_key(given) in map(name_key, q.split(": ", 1))]
    if len(partial) > 1:
        raise InputError(
            f"{given!r} stands for different questions: {show_some(partial, 20)}. Give one of "
            f"these to {option('label')}; the start of its name and * will do, and pools all that "
            "start so."
        )
    if partial:
        return partial
    if (name := find_name(_field_names(works), given)) is not None:
        for work in works:
            work.answers = {name: work.fields.get(name, work.data.get(name))}
        return [name]
    raise InputError(
        f"Nobody answered a question {given!r} ({option('label')}). The questions are "
        f"{show_some(questions, 20)}."
    )


def _holds_classes(question: str, labels: list[str]) -> bool:
    """Whether these are not comments, timings or drawn regions."""
    free_text = len(labels) >= 10 and len(set(labels)) >= 0.9 * len(labels)
    return not (is_aside(question) or free_text or labels[0].startswith("[{"))


def _holds_numbers(question: str, labels: list[str]) -> bool:
    return not (is_aside(question) or holds_words(encode(labels, sort=False)))


def _vote_rows(works: list[Work], questions: list[str], log: ReadLog) -> list[tuple[Any, ...]]:
    rows = []
    for work in works:
        asked = [question for question in questions if question in work.answers]
        if work.answers and not asked:
            log.drop("answer to another question")
        else:
            label = _label(work.answers[asked[0]]) if asked else None
            rows.append((cell_text(work.item), cell_text(work.annotator), label))
    return rows


def _gold(works: list[Work], questions: list[str]) -> list[tuple[str, str]]:
    pairs = []
    for work in works:
        for question in questions:
            for answer in as_list(work.gold.get(question)):
                if (item := cell_text(work.item)) and (label := _label(answer)):
                    pairs.append((item, label))
    return pairs


def _item_data(works: list[Work]) -> pl.DataFrame:
    by_item: dict[str | None, dict[str, Any]] = {}
    for work in works:
        if work.data:
            by_item.setdefault(cell_text(work.item), work.data)
    names = dict.fromkeys(name for data in by_item.values() for name in data if name != "item")
    columns = {"item": list(by_item)} | {
        name: [cell_text(data.get(name)) for data in by_item.values()] for name in names
    }
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
