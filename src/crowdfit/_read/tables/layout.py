"""Decides whether one table of a file is long, wide or one annotator's."""

from dataclasses import dataclass, replace

import polars as pl

from crowdfit._columns.encode import concat, encode
from crowdfit._core.errors import InputError, option
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.documents import Document
from crowdfit._read.files.header_rows import DIGIT
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.crossed import question_columns
from crowdfit._read.tables.forms import leaning
from crowdfit._read.tables.headers import (
    find_name,
    is_aside,
    name_key,
    names_items,
    ranked_names,
    require_name,
)
from crowdfit._read.tables.long import LongTable, propose_long
from crowdfit._read.tables.reshape import stack_pairs
from crowdfit._read.tables.sample import Sample
from crowdfit._read.tables.settle_wide import check_not_counts, check_one_row_each, survey_wide
from crowdfit._read.tables.view import Table, without_footer
from crowdfit._read.tables.wide import WideTable
from crowdfit._read.values import count_repeats, holds_words, mostly_distinct, sample_by_item

# No form has so many respondents, and a long table this size is not worth a second look.
_MOST_RESPONDENTS = 100_000
_ENOUGH_ROWS = 10


@dataclass(eq=False)
class Plan:
    """How one table is to be read."""

    document: Document
    shape: str
    layout: LongTable | WideTable
    log: ReadLog


def plan_table(document: Document, options: ReadOptions, *, several: bool) -> Plan:
    """Propose a layout. ``several`` says that the table may be one of a set of annotators'."""
    log, shape = ReadLog(), options.input_format
    log.absorb(document.log)
    table = Table.of(stack_pairs(document, options, log) if shape is None else document)
    if shape in (None, "wide", "counts"):
        own = ReadLog()
        # Text files and sheets lost their footers when they were parsed.
        typed = not isinstance(document.content, pl.DataFrame)
        if (wide := _as_wide(table, options, own, typed=typed)) is not None:
            log.absorb(own)
            return Plan(document, shape or "wide", wide, log)
    if options.no_header and len(table.columns) == 3:
        options = _in_usual_order(table, options)
    if shape is None:
        named = options.annotator is not None or ranked_names(table.columns, "annotator")
        shape = "per-annotator" if several and not named else "long"
    return Plan(document, shape, propose_long(table, options, log, annotated=shape == "long"), log)


def _as_wide(table: Table, options: ReadOptions, log: ReadLog, *, typed: bool) -> WideTable | None:
    """The table as a wide one, if the options say that it is or the cells show it."""
    declared, names = options.input_format is not None, table.columns
    people = ranked_names(names, "annotator", sure=True)
    if options.input_format == "counts" and people and not options.columns:
        raise InputError(
            f"The column {people[0][0]!r} names annotators, and a table of counts has none. Leave "
            f"out {option('input_format')}, or choose the counts with {option('columns')}."
        )
    if not declared and (options.annotator is not None or people):
        return _as_form(table, replace(options, annotator=options.annotator or people[0][0]), log)
    if not declared and (_has_label_column(names, options.label) or _has_row_per_vote(table)):
        return None
    wide = survey_wide(without_footer(table, log) if typed else table, options, log)
    if isinstance(table.frame, Document) and not (typed or options.no_header or options.columns):
        _check_has_header(wide, table.frame, options)
    check_not_counts(wide, options)
    if not declared and options.label is not None and not (wide.renamed or wide.answers_question):
        if wide.is_plausible():
            raise InputError(
                f"No column is of a question {options.label!r} ({option('label')}). Leave the "
                f"option out to see the questions, or choose columns with {option('columns')}."
            )
        return None
    if declared or wide.is_plausible() or (len(wide.renamed) > 1 and wide.id_name is None):
        return wide
    if wide.shares_classes() and not ranked_names(names, "annotator"):
        check_one_row_each(wide, options, ReadLog())
    return None


def _has_label_column(names: list[str], label: str | None) -> bool:
    if label is None:
        return bool(ranked_names(names, "label"))
    crossed = [rest for rest in question_columns(names, label).values() if not is_aside(rest)]
    return find_name(names, label) is not None and len(crossed) < 2


def _has_row_per_vote(table: Table) -> bool:
    """Whether items and people, such as "case" and "user", both recur but never as one pair."""
    named = [ranked_names(table.columns, role) for role in ("item", "annotator")]
    if not all(named) or len(table) < _ENOUGH_ROWS:
        return False
    item, people = (encode(table[groups[0][0]], sort=False) for groups in named)
    if (
        mostly_distinct(item)
        or mostly_distinct(people)
        or min(item.codes.min(), people.codes.min()) < 0
    ):
        return False
    rows = sample_by_item(item)
    return not count_repeats(item.rows(rows), people.rows(rows))


def _as_form(table: Table, options: ReadOptions, log: ReadLog) -> WideTable | None:
    """A table that names its annotators is wide if each has one row, with a column per item."""
    names = table.columns
    if options.item is not None or len(names) < 3 or _has_label_column(names, options.label):
        return None
    if len(table) > _MOST_RESPONDENTS:
        return None
    if not mostly_distinct(encode(table[require_name(names, options.annotator, "annotator")]), 2):
        return None
    wide = survey_wide(table, options, log)
    if not wide.shares_classes():
        return None
    shared = {name: wide.votes[name] for name in wide.sharing}
    has_items = ranked_names(
        [name for name in wide.columns if name not in (*shared, wide.id_name)], "item"
    )
    return wide if not has_items or leaning(Sample.of(shared)) > 0 else None


def _check_has_header(wide: WideTable, document: Document, options: ReadOptions) -> None:
    """Refuse to take a row of votes for the annotators' names."""
    if len(wide.votes) < 2 or (wide.id_name is not None and names_items(wide.id_name)):
        return
    names = [name_key(name) for name in wide.votes]
    if wide.kind == "numeric":
        cells = encode([name.partition("(")[0] for name in wide.votes])
        classes = set() if holds_words(cells) else set(names)
    else:
        classes = {name_key(value) for value in concat(list(wide.votes.values())).values.tolist()}
    numbered = any(names == list(map(str, range(first, first + len(names)))) for first in (0, 1))
    if numbered or not set(names) <= classes | {""}:
        return
    cause = (
        f"The first row holds labels, not the annotators' names. Use {option('no_header', True)}"
    )
    if (
        options.input_format is None
        or len(set(names)) < len(names)
        or document.log.dropped["title row"]
        or DIGIT.search(str(wide.id_name))
    ):
        raise InputError(
            f"{cause} or, if those are their names, name them with {option('columns')}."
        )
    if options.input_format != "counts":
        warn(f"{cause} unless those are their names.")


def _in_usual_order(table: Table, options: ReadOptions) -> ReadOptions:
    """Three columns without names are item, annotator and label, if their sizes allow it."""
    if options.item or options.annotator or options.label:
        return options
    items, annotators, labels = (len(encode(table[name]).values) for name in table.columns)
    if items < annotators or (labels > items and options.kind != "numeric"):
        raise InputError(
            "The columns may not be item, annotator and label, in that order. Give their numbers, "
            f"from 1, to {option('item')}, {option('annotator')} and {option('label')}."
        )
    return replace(options, item="1", annotator="2", label="3")
