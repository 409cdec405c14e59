"""Reads labels from plain tables: long, wide, or one for each annotator."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
import polars as pl

from crowdfit._columns.cells import as_text, decoded_text
from crowdfit._columns.encode import Encoded, concat, encode
from crowdfit._columns.ids import class_key, id_texts, match_ids, natural_order
from crowdfit._columns.measured import encode_labels
from crowdfit._core.errors import InputError, naming_file, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.batch import Batch
from crowdfit._read.files.documents import Document, annotator_names
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import (
    find_name,
    is_reference,
    name_key,
    names_items,
    ranked_names,
)
from crowdfit._read.tables.long import find_roles
from crowdfit._read.tables.reshape import question_column, select_question, stack_pairs, transpose
from crowdfit._read.tables.spans import holds_words
from crowdfit._read.tables.wide import WideTable, survey_wide

SHAPES = ("long", "wide", "per-annotator")

_STATUS_COLUMNS = ("status", "state", "assignmentstatus", "reviewstatus")
_NOT_VOTES = {"rejected", "skipped", "draft", "discarded", "cancelled", "canceled", "expired"}
_PERSONAL = re.compile(r"(user|client)?ip(address)?|e?mail(address)?|city|region|country")


@dataclass(eq=False)
class _Plan:
    """How one table is to be read."""

    document: Document
    shape: str
    log: ReadLog
    roles: dict[str, str] = field(default_factory=dict)
    wide: WideTable | None = None
    numbered: bool = False  # whether the document still has the file's rows


def read_plain(documents: list[Document], options: ReadOptions, log: ReadLog) -> list[Batch]:
    """The votes in each table."""
    several = len(documents) > 1 or options.input_format == "per-annotator"
    plans = _plan_all(documents, options, several=several)
    if options.input_format is None:
        _check_columns_are_annotators(plans)
    personal = [plan for plan in plans if plan.shape == "per-annotator"]
    names = dict(zip(personal, annotator_names([p.document for p in personal]), strict=True))
    if personal:
        log.note(f"Each table was read as one annotator's: {show_some(names.values())}.")
    batches = []
    for plan in plans:
        with naming_file(plan.document.name):
            if plan.wide is None:
                batch = _read_long(plan, names.get(plan), options)
            else:
                batch = _read_wide(plan, plan.wide, options, several=len(plans) > 1)
        log.absorb(plan.log)
        batches.append(batch)
    return batches


def _plan_all(documents: list[Document], options: ReadOptions, *, several: bool) -> list[_Plan]:
    """Plan each table. A workbook may have sheets that hold no labels; a file may not."""
    plans, failures = [], []
    for document in documents:
        try:
            with naming_file(document.name):
                plans.append(_plan(document, options, several=several))
        except InputError as error:
            if document.sheet is None:
                raise
            failures.append((document, error))
    with_names = [plan for plan in plans if plan.shape != "per-annotator"]
    left_out = [document for document, _ in failures]
    for plan in [plan for plan in plans if plan.shape == "per-annotator"]:
        document = plan.document
        if is_reference(document.sheet or document.stem) or (with_names and document.sheet):
            plans.remove(plan)
            left_out.append(document)
        elif with_names:
            with naming_file(document.name):
                raise InputError(
                    f"It has no annotator column, and {with_names[0].document.name!r} has. Name "
                    f"the column with {option('annotator')}, or give only the files that hold "
                    "crowd labels."
                )
    for document, failure in failures:
        if not any(plan.document.source is document.source for plan in plans):
            raise failure
    if options.input_format is None and len(plans) < 2 and not with_names:
        # One table without annotators is not enough to tell that it is one person's.
        alone = plans[0].document if plans else documents[0]
        with naming_file(alone.name):
            return [_plan(alone, options, several=False)]
    if left_out:
        names = ", ".join(repr(document.name) for document in left_out)
        warn(f"These hold no crowd labels that crowdfit can read, and were left out: {names}.")
    return plans


def _plan(document: Document, options: ReadOptions, *, several: bool) -> _Plan:
    log = ReadLog(dropped=document.log.dropped.copy())
    shape, whole = options.input_format, document
    if shape is None:
        document = stack_pairs(document, options, log)
    elif shape == "wide" and options.annotator is not None:
        document = transpose(document, options.annotator, options.kind)
    names = document.columns
    named = options.annotator is not None or bool(ranked_names(names, "annotator", sure=True))
    labelled = options.label is not None or bool(ranked_names(names, "label"))
    if shape == "wide" or (shape is None and not named and not labelled):
        wide = survey_wide(document, options.item, options.kind)
        if shape == "wide" or wide.is_plausible():
            return _Plan(document, "wide", log, wide=wide)
    if shape is None:
        unnamed = not named and not ranked_names(names, "annotator")
        shape = "per-annotator" if unnamed and several else "long"
    given = {"item": options.item, "annotator": options.annotator, "label": options.label}
    if shape == "per-annotator":
        del given["annotator"]
    question = question_column(document, options)
    if question is not None and options.label and find_name(names, options.label) is None:
        document, given["label"] = select_question(document, question, options.label, log), None
    roles = find_roles(document, given, log)
    return _Plan(document, shape, log, roles, numbered=document is whole and not log.dropped)


def _check_columns_are_annotators(plans: list[_Plan]) -> None:
    """Tables with the same columns and the same items are people's answers to several questions."""
    wide = [(plan.document, plan.wide) for plan in plans if plan.wide and plan.wide.id_name]
    for (_, first), (document, second) in pairwise(wide):
        shared = match_ids(second.ids.values, first.ids.values) >= 0
        if set(first.votes) == set(second.votes) and shared.mean() > 0.5:
            with naming_file(document.name):
                raise InputError(
                    f"Another table has the same items and columns ({show_some(first.votes)}). If "
                    f"each table is one annotator's, choose the question with {option('label')}; "
                    f"if the columns are annotators, use {option('input_format', 'wide')}."
                )


def _read_long(plan: _Plan, annotator_name: str | None, options: ReadOptions) -> Batch:
    document, roles = plan.document, plan.roles
    item = encode(document[roles["item"]])
    if annotator_name is None:
        annotator = encode(document[roles["annotator"]])
    else:
        annotator = Encoded(np.zeros_like(item.codes), encode([annotator_name]).values)
        if options.input_format is None and item.count_filled() >= 1.5 * len(item.values) > 0:
            raise InputError(
                f"There is no annotator column among {show_some(document.columns, 20)}, and items "
                f"have several rows. Name the column with {option('annotator')} or, if the whole "
                f"file is one person's, use {option('input_format', 'per-annotator')}."
            )
    others = [name for name in document.columns if name not in roles.values()]
    question = question_column(document, options)
    if question in others:
        _check_one_question(item, annotator, encode(document[question]), question)
    _warn_of_unused(document, others, plan.log)
    data = None
    if options.with_item_data:
        data = _item_data(document, item, [roles["item"], *others])
    label = encode_labels(document[roles["label"]], options.kind)
    at_end = document.ends_in_a_cell and roles["label"] == document.columns[-1]
    if at_end and options.kind != "numeric":
        _warn_if_cut(label, document.name)
    origins = [document.source.origin]
    return Batch(origins, plan.shape, item, annotator, label, [], data, plan.numbered)


def _warn_if_cut(label: Encoded, name: str) -> None:
    """A file that was cut inside its last label is still a valid table."""
    if not len(label.codes) or label.codes[-1] < 0 or label.counts()[label.codes[-1]] > 1:
        return
    texts = id_texts(label.values)
    last = texts[int(label.codes[-1])]
    if texts.str.starts_with(last).sum() > 1:
        warn(f"{name!r} may be truncated: it ends with {last!r}, the start of another label.")


def _check_one_question(item: Encoded, annotator: Encoded, asked: Encoded, name: str) -> None:
    rows = pl.DataFrame({"item": item.codes, "annotator": annotator.codes, "asked": asked.codes})
    if rows.n_unique() > rows.drop("asked").n_unique():
        raise InputError(
            f"The rows answer several questions about each item: the column {name!r} has "
            f"{show_some(asked.values, 20)}. Choose one with {option('label')} or, if that column "
            f"names the items, say so with {option('item')}."
        )


def _warn_of_unused(document: Document, others: list[str], log: ReadLog) -> None:
    for name in others:
        if ranked_names([name], "gold"):
            log.note(
                f"The column {name!r} was not used. To use it, give this file to {option('gold')} "
                "too."
            )
        elif name_key(name) in _STATUS_COLUMNS:
            states = encode(document[name]).values.tolist()
            if found := [state for state in states if class_key(state) in _NOT_VOTES]:
                warn(
                    f"Rows whose {name!r} is {show_some(found)} were counted as votes. "
                    "Remove them if they should not count."
                )


def _read_wide(plan: _Plan, wide: WideTable, options: ReadOptions, *, several: bool) -> Batch:
    document = plan.document
    if wide.id_name is None and several:
        raise InputError(
            f"Each of several wide tables needs item ids. Name the column with {option('item')}."
        )
    if options.input_format is None:
        wide = wide.without_strangers()
        _check_has_header(wide)
    item, annotator, label = wide.encode(plan.log)
    item, annotator = (ids.keep(natural_order(ids.values)) for ids in (item, annotator))
    plan.log.note("The table is wide, so each annotator's cell counts as a row.")
    _warn_of_unused(document, wide.left_out, plan.log)
    data = None
    if options.with_item_data:
        ids = [] if wide.id_name is None else [wide.id_name]
        data = _item_data(document, wide.ids, [*ids, *wide.left_out])
    return Batch([document.source.origin], "wide", item, annotator, label, item_data=data)


def _check_has_header(wide: WideTable) -> None:
    """Refuse to take a row of votes for the annotators' names."""
    if wide.id_name is not None and names_items(wide.id_name):
        return
    names = [name_key(name) for name in wide.votes]
    if wide.kind == "numeric":
        classes = set() if holds_words(encode(list(wide.votes))) else set(names)
    else:
        classes = {name_key(value) for value in concat(list(wide.votes.values())).values.tolist()}
    numbered = any(names == list(map(str, range(first, first + len(names)))) for first in (0, 1))
    if set(names) <= classes | {""} and not numbered:
        raise InputError(
            "The first row holds labels, not the annotators' names. Add a header row or, if those "
            f"are their names, use {option('input_format', 'wide')}."
        )


def _item_data(document: Document, item: Encoded, names: list[str]) -> pl.DataFrame:
    """The columns that have one value for each item, as text."""
    ids = decoded_text(item)
    columns = {"item": ids}
    for name in names:
        if name == "item" or _PERSONAL.fullmatch(name_key(name)) or is_reference(name):
            continue
        cells = as_text(document[name])
        pairs = pl.DataFrame(
            {"item": item.codes, "cell": cells.str.strip_chars().replace("", None)}
        )
        distinct = pairs.drop_nulls().unique()
        # A stray edit must not hide an item's text, but a column that varies is the vote's.
        if len(distinct) <= 1.02 * distinct["item"].n_unique():
            columns[name] = cells
    return pl.DataFrame(columns)
