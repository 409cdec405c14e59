"""Finds the column that tells a table's repeats apart: a part of the item, or the question."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import id_text, match_classes
from crowdfit._core.arrays import object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.read_log import ReadLog
from crowdfit._read.options import ReadOptions, SeveralQuestions
from crowdfit._read.tables.view import Table
from crowdfit._read.values import count_repeats, one_annotator, sample_by_item, separating_fields

_MOST_FIELDS, MOST_QUESTIONS = 40, 50


def separating_columns(
    table: Table, item: Encoded, annotator: Encoded | None, others: Sequence[Any]
) -> list[Any]:
    """Those of ``others`` that make the repeats unique. Without annotators, one is assumed."""
    if not others:
        return []
    rows = sample_by_item(item)
    item = item.rows(rows)
    who = one_annotator(len(rows)) if annotator is None else annotator.rows(rows)
    if not count_repeats(item, who):
        return []
    sample = table.take(rows)
    fields = {name: encode(sample[name], sort=False) for name in others[:_MOST_FIELDS]}
    return separating_fields(item, who, fields)


def check_repeats(
    table: Table, item_name: Any, found: Sequence[Any], options: ReadOptions, log: ReadLog
) -> None:
    """Refuse to drop, as repeats, rows that the columns ``found`` tell apart."""
    if not found:
        return
    cause = f"An annotator has several rows for one item, which differ in {show_some(found)}"
    if options.repeats is not None:
        log.note(f"{cause}. They were read as repeats.")
        return
    parts = [*(options.item if isinstance(options.item, tuple) else [item_name]), *found]
    advice = (
        f"If that is part of the item, use {_item_options(parts)}; if the rows are true repeats, "
        f"say which count with {option('repeats')}."
    )
    values = encode(table[found[0]], sort=False).values
    if len(found) > 1 or not 1 < len(values) <= MOST_QUESTIONS:
        raise InputError(f"{cause}. {advice}")
    questions = [id_text(value) for value in values.tolist()]
    doubt = (
        f"The values of {show_some(found)} were taken for questions. If that column is part of "
        f"the item, use {_item_options(parts)}."
    )
    raise SeveralQuestions(
        questions, f"{cause}. It may name several questions", advice, doubt=doubt
    )


def _item_options(names: Sequence[Any]) -> str:
    """The option that makes an item of these columns."""
    if option("item").endswith("="):
        return option("item", list(names))
    return " ".join(option("item", repr(name) if " " in str(name) else name) for name in names)


def select_question(
    table: Table, candidates: Sequence[Any], question: str, log: ReadLog
) -> tuple[Table, Any] | None:
    """The rows that have ``question`` in the first column that holds it, and that column."""
    for name in candidates[:_MOST_FIELDS]:
        asked = encode(table[name], sort=False)
        if len(asked.values) > 20 * MOST_QUESTIONS:
            continue
        if (position := match_classes(object_array([question]), asked.values)[0]) >= 0:
            chosen = asked.codes == position
            log.drop("answer to another question", np.count_nonzero(~chosen))
            log.note(f"Only the rows whose {name!r} is {question!r} were read.")
            return table.take(np.flatnonzero(chosen)), name
    return None
