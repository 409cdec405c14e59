"""Rearranges the rarer layouts of a plain table into a long or a wide one."""

import re

import numpy as np
import polars as pl

from crowdfit._columns.cells import as_text
from crowdfit._columns.encode import encode
from crowdfit._columns.ids import id_texts, match_classes
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.documents import Document
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import name_key, ranked_names
from crowdfit._read.tables.wide import survey_wide

_QUESTION_COLUMNS = ("question", "questionid", "criterion", "aspect", "dimension", "attribute")


def stack_pairs(document: Document, options: ReadOptions, log: ReadLog) -> Document:
    """Make a long table of one with the columns annotator_1, label_1, annotator_2, label_2."""
    if options.annotator or options.label:
        return document
    slots: dict[str, dict[str, str]] = {}
    for name in document.columns:
        stem, number = re.sub(r"\d", "", name), re.sub(r"\D", "", name)
        for role in ("annotator", "label"):
            if number and ranked_names([stem], role, sure=True):
                slots.setdefault(number, {})[role] = name
    pairs = [slot for slot in slots.values() if len(slot) == 2]
    if len(pairs) < 2:
        return document
    paired = {name for pair in pairs for name in pair.values()}
    shared = {name: document[name] for name in document.columns if name not in paired}
    parts = [
        pl.DataFrame(shared | {role: as_text(document[name]) for role, name in pair.items()})
        for pair in pairs
    ]
    log.note(f"Each row was read as {len(pairs)} pairs of an annotator and a label.")
    return Document(document.source, pl.concat(parts, how="diagonal"), sheet=document.sheet)


def transpose(document: Document, annotator: str, kind: str) -> Document:
    """Turn a table with a row per annotator, as a survey form writes it."""
    survey = survey_wide(document, annotator, kind)
    names = id_texts(survey.ids.values).to_list()
    if len(names) < len(survey.ids.codes) or "item" in names:
        raise InputError(f"The column {annotator!r} must name a different annotator on every row.")
    answers = pl.DataFrame({name: as_text(document[name]) for name in survey.votes})
    if answers.is_empty():
        raise InputError("No column holds votes. Give each item a column of labels.")
    turned = answers.transpose(include_header=True, header_name="item", column_names=names)
    return Document(document.source, turned, sheet=document.sheet)


def question_column(document: Document, options: ReadOptions) -> str | None:
    """A column that says which question a row answers, if another names the item."""
    for name in document.columns:
        others = [other for other in document.columns if other != name]
        asks = name_key(name) in _QUESTION_COLUMNS and name != options.item
        if asks and (options.item is not None or ranked_names(others, "item")):
            return name
    return None


def select_question(document: Document, column: str, question: str, log: ReadLog) -> Document:
    """Keep the rows that answer one question."""
    asked = encode(document[column])
    position = match_classes(np.array([question], dtype=object), asked.values)[0]
    if position < 0:
        raise InputError(
            f"There is no column or question {question!r} ({option('label')}). The columns are "
            f"{show_some(document.columns, 20)}, and the questions {show_some(asked.values, 20)}."
        )
    chosen = asked.codes == position
    log.drop("answer to another question", np.count_nonzero(~chosen))
    return Document(document.source, document.table.filter(chosen), sheet=document.sheet)
