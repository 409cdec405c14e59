"""Settles a wide table: which way round it is, and which of its columns hold votes."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded, concat, encode, is_frame, is_pandas
from crowdfit._columns.ids import id_text
from crowdfit._columns.measured import encode_labels
from crowdfit._core.arrays import object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.forks import check_not_forked
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables import forms
from crowdfit._read.tables.counts import count_columns, expand_counts, holds_counts
from crowdfit._read.tables.crossed import check_one_question
from crowdfit._read.tables.doubt import doubt_layout
from crowdfit._read.tables.headers import (
    LEVELS,
    name_key,
    names_for,
    names_items,
    names_objects,
)
from crowdfit._read.tables.repeats import check_repeats, select_question, separating_columns
from crowdfit._read.tables.sample import Sample
from crowdfit._read.tables.view import Table, unmerge, without_footer
from crowdfit._read.tables.wide import WideTable, propose_wide
from crowdfit._read.tables.wide_checks import (
    check_no_footer,
    check_no_subtotal,
    check_one_scale,
    computed_columns,
    metadata_columns,
)
from crowdfit._read.values import is_free_text, mostly_match

Columns = tuple[Encoded, Encoded, Encoded]  # item, annotator, label
# How much more alike a column's cells must be than a row's, to show that rows are annotators.
_CLEARLY = 0.15
_FEW_COLUMNS = 8
_FILE_NAME = r"(?i)\.(jpe?g|png|tiff?|gif|webp|bmp|dcm|wav|mp[34]|txt|pdf)$"


def wide_columns(table: Any, options: ReadOptions, log: ReadLog) -> Columns:
    """Encode a wide frame or array."""
    check_not_forked()
    if not is_frame(table):
        cells = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
        if cells.ndim != 2:
            raise InputError("A wide table needs one row per item and one column per annotator.")
        if options.columns or options.label or options.annotator:
            raise InputError("An array's columns have no names. Give a data frame.")
        ids, names = encode(np.arange(len(cells))), list(range(cells.shape[1]))
        if options.input_format == "counts":
            return expand_counts(ids, {name: encode(cells[:, name]) for name in names}, log)
        return _cells(ids, names, encode_labels(cells.T.ravel(), options.kind))
    given = {options.annotator, *(options.item if isinstance(options.item, tuple) else ())}
    if is_pandas(table) and (given - {None} - set(table.columns)) & set(table.index.names):
        table = table.reset_index()
    wide = survey_wide(without_footer(Table.of(table), log), options, log)
    check_not_counts(wide, options)
    return encode_wide(settle_wide(wide, options, log), options, log)


def survey_wide(table: Table, options: ReadOptions, log: ReadLog) -> WideTable:
    """Propose the columns, and keep only the rows of the question if a column names it."""
    wide = propose_wide(table, options, log)
    if options.label is None or wide.renamed:
        return wide
    item, found = _separating(wide)
    rows = unmerge(wide.table, [item] if found else [], log)
    if (chosen := select_question(rows, found, options.label, log)) is None:
        return wide
    kept = replace(chosen[0], columns=[name for name in rows.columns if name != chosen[1]])
    return replace(propose_wide(kept, replace(options, item=item), log), answers_question=True)


def _separating(wide: WideTable) -> tuple[Any | None, list[Any]]:
    """The column of ids that repeat, and the columns that tell its rows apart."""
    if wide.by_rows or (wide.id_name is not None and len(wide.ids.values) == len(wide.ids.codes)):
        return None, []
    others = [n for n in wide.columns if wide.overlap.get(n, 0) < 0.5]
    name = wide.id_name
    if name is None:
        # No column names the rows alone, so the item is the one that comes nearest.
        name = max(others, key=lambda other: len(wide.columns[other].values), default=None)
        if (
            name is None
            or wide.table.index is not None
            or not (names_items(name) or name == wide.table.columns[0])
        ):
            return None, []
    # A column of numbers, such as the visit, can share its values with the ratings.
    others += [other for other in list(wide.votes) if other not in others][: len(wide.votes) > 2]
    table = unmerge(wide.table, [name], ReadLog())
    others = [other for other in others if other != name]
    found = separating_columns(table, encode(table[name], sort=False), None, others)
    return name, found if len(set(wide.votes) - {name, *found}) > 1 else []


def check_one_row_each(wide: WideTable, options: ReadOptions, log: ReadLog) -> None:
    """Refuse to drop rows that another column tells apart, or to number them."""
    check_repeats(wide.table, *_separating(wide), options, log)


def check_not_counts(wide: WideTable, options: ReadOptions) -> None:
    """Ask about counts of votes, or warn if the table was declared to be wide."""
    if options.input_format == "counts" or wide.by_rows:
        return
    if counts := holds_counts(wide.proposed, list(wide.votes)):
        cause = (
            f"The columns {show_some(counts)} look like counts of votes for each class: one is "
            f"high where the others are low. If so, use {option('input_format', 'counts')}"
        )
        doubt_layout(cause, "they are annotators", "wide", settled=options.input_format is not None)


def settle_wide(wide: WideTable, options: ReadOptions, log: ReadLog) -> WideTable:
    """The table once its values have borne out, corrected or refused what was proposed."""
    chosen, declared = bool(options.columns), options.input_format is not None
    check_one_row_each(wide, options, log)
    if options.input_format == "counts":
        others = {n: c for n, c in wide.columns.items() if n != wide.id_name}
        found = count_columns(wide.proposed if wide.renamed else others, wide.proposed)
        return wide if chosen else wide.keeping(found)

    def sample() -> Sample:
        names = [n for n in wide.votes if id_text(wide.name_of(n)) not in excluded]
        return Sample.of({name: wide.votes[name] for name in names}, options.missing)

    excluded = set(map(id_text, options.exclude))
    may_turn = not wide.by_rows and options.item is None and not _names_annotators(wide)
    if may_turn and not declared and _may_be_form(wide):
        people, marked = forms.respondents(wide)
        marked &= not _may_be_dated_items(wide, people)
        wide = wide.turned(people) if marked and _leaning(wide, sample()) > 0 else wide
    if wide.by_rows and not chosen and not wide.renamed:
        wide = wide.keeping(forms.item_columns(wide, options.missing))
    cells = sample()
    if options.all_questions:
        # Measurements beside classes are not among the votes, and are a question all the same.
        texts = [name for name, column in wide.proposed.items() if is_free_text(column)]
        every = Sample.of(
            {n: c for n, c in wide.proposed.items() if n not in texts}, options.missing
        )
        check_one_question(
            cells if wide.by_rows else every, by_rows=wide.by_rows, chosen=chosen, every=True
        )
    if not wide.renamed:
        check_one_question(cells, by_rows=wide.by_rows, chosen=chosen)
    if options.label is not None and not (wide.renamed or wide.answers_question):
        warn(f"No column of the wide table is of a question {options.label!r}, so all were read.")
    named = replace(cells, names=[wide.name_of(name) for name in cells.names])
    computed = computed_columns(named, log, chosen=chosen, by_rows=wide.by_rows)
    wide = wide.keeping([name for name in wide.votes if wide.name_of(name) not in computed])
    if chosen or wide.by_rows:
        return wide
    wide = wide.checked_for_strangers(declared=declared, spared=excluded)
    cells = cells.only([name for name in cells.names if name in wide.votes])
    if wide.kind != "numeric":
        check_one_scale(cells, declared=declared)
    check_no_subtotal(cells, declared=declared)
    check_no_footer(wide.table, cells, declared=declared)
    metadata = metadata_columns(cells, declared=declared)
    wide = wide.keeping([name for name in wide.votes if name not in metadata])
    if may_turn:
        _check_rows_are_items(wide, _leaning(wide, cells), declared=declared)
    return wide


def _names_annotators(wide: WideTable) -> bool:
    stems = [re.sub(r"\d", "", str(wide.name_of(name))) for name in wide.votes]
    return len(names_for(stems, "annotator")) > len(stems) / 2


def _may_be_form(wide: WideTable) -> bool:
    """Respondents answer most of a form, and a crowd's workers each see few of the items."""
    if wide.id_name is not None and name_key(wide.id_name).startswith(("item", "task")):
        return False
    if names_objects(wide.id_name) and len(wide.table) >= len(wide.votes):
        return False
    if mostly_match(wide.ids, _FILE_NAME):
        return False
    filled = sum(column.count_filled() for column in wide.votes.values())
    return filled > 0.6 * len(wide.votes) * len(wide.ids.codes)


def _may_be_dated_items(wide: WideTable, people: Any | None) -> bool:
    """Items have an id and a time too, so these do not mark a narrow sheet, or one of images."""
    named = people == wide.id_name and names_items(people) and name_key(people) != "recordid"
    few = len(wide.votes) <= min(len(wide.table), _FEW_COLUMNS)
    return named and (few or names_objects(people))


def _leaning(wide: WideTable, sample: Sample) -> float:
    return forms.leaning(sample.only([n for n in sample.names if wide.overlap.get(n, 0) >= 0.5]))


def _check_rows_are_items(wide: WideTable, leaning: float, *, declared: bool) -> None:
    """Annotators agree on an item more than one annotator's labels agree with each other."""
    people, marked = forms.respondents(wide)
    # Biased annotators look like items too, but a form seldom has far more rows than columns.
    settled = declared or not _may_be_form(wide) or len(wide.table) > 20 * len(wide.votes)
    # A form's marks are enough, unless the cells speak against them.
    if _may_be_dated_items(wide, people):
        marked &= leaning > 0
    elif len(wide.votes) >= len(wide.table):
        marked &= leaning > -_CLEARLY
    else:
        marked &= leaning >= 0 and people == wide.id_name is not None
    if leaning > _CLEARLY or (marked and not settled):
        cause = (
            "Each row may be an annotator's, and each column an item. If so, name the column of "
            f"annotators with {option('annotator')}"
        )
        doubt_layout(cause, "the rows are items", "wide", settled=settled)


def encode_wide(wide: WideTable, options: ReadOptions, log: ReadLog) -> Columns:
    """The item, annotator and label of every vote in a table that is settled."""
    if not wide.votes:
        raise InputError(
            f"No column holds votes: {show_some(wide.left_out, 20)} hold ids, text or numbers "
            "that differ on every row. A wide table needs a column of labels per annotator, and "
            f"{option('columns')} names them."
        )
    if wide.unsure_of_ids:
        warn(
            f"The first column, {wide.id_name!r}, was taken for item ids, since its values "
            "all differ. If it is an annotator, add a column called 'item'."
        )
    ids, votes = wide.id_names, list(wide.votes)
    names = [wide.name_of(name) for name in votes]
    if len({str(name).rpartition(LEVELS)[2] for name in names}) == 1 < len(names):
        names = [str(name).rpartition(LEVELS)[0] for name in names]
    if options.input_format == "counts":
        log.take({"item": ids, "count": votes}, wide.left_out)
        return expand_counts(wide.ids, dict(zip(names, wide.votes.values(), strict=True)), log)
    rows, columns, labels = _cells(wide.ids, names, concat(list(wide.votes.values())))
    if wide.by_rows:
        log.take({"item": votes, "annotator": ids, "label": votes}, wide.left_out)
        return columns, rows, labels
    log.take({"item": ids, "annotator": votes, "label": votes}, wide.left_out)
    return rows, columns, labels


def _cells(ids: Encoded, names: list[Any], labels: Encoded) -> Columns:
    """Spread ids and names over labels that are listed column by column."""
    annotators = encode(object_array(names), sort=False)
    return (
        Encoded(np.tile(ids.codes, len(names)), ids.values),
        Encoded(np.repeat(annotators.codes, len(ids.codes)), annotators.values),
        labels,
    )
