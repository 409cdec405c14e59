"""Joins known true labels to items."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
import polars as pl

from crowdfit._columns.encode import Encoded, encode, is_frame, is_pandas
from crowdfit._columns.ids import id_texts, match_ids
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._core.notices import warn
from crowdfit._labels.scales.base import LabelError, Scale
from crowdfit._read.tables.headers import find_name
from crowdfit._read.tables.long import require_column

AnyScale = TypeVar("AnyScale", bound=Scale)


def gold_columns(gold: Any, *, sort: bool = True) -> tuple[Encoded, Encoded]:
    """Encode the items and labels of a mapping, a pandas series or an ``item,label`` frame."""
    if isinstance(gold, Mapping):
        return encode(list(gold), sort=sort), encode(list(gold.values()))
    if is_frame(gold):
        items, labels = gold[require_column(gold, "item")], gold[require_column(gold, "label")]
        return encode(items, sort=sort), encode(labels)
    if is_pandas(gold):
        return encode(gold.index, sort=sort), encode(gold)
    raise InputError(
        "Gold is joined by id. Give a dict from item to label, a pandas series indexed by item, "
        "or a frame with the columns 'item' and 'label'."
    )


def join_gold(
    gold: Any, items: Array, scale: AnyScale, role: str = "gold"
) -> tuple[Array, AnyScale]:
    """Each item's gold value, blank where it has none, and the scale with what gold adds."""
    item, label = scale.whole_gold(*gold_columns(gold))
    rows = item.recode(match_ids(item.values, items), items).codes
    matched = (rows >= 0) & (label.codes >= 0)
    if not matched.any():
        raise InputError(
            f"No gold label matches an item: gold has ids such as {show_some(item.values, 3)}, "
            f"and the items are {show_some(items, 3)}. Use the same ids in both."
        )
    rows, label = rows[matched], label.rows(matched).used()
    try:
        scale, distinct = scale.parse_gold(label.values)
    except LabelError as error:
        at_fault = items[rows[label.codes == error.position]]
        raise InputError(f"In the {role} of item {show_some(at_fault[:1])}: {error}") from None
    given, values = distinct[label.codes], np.full(len(items), scale.blank, dtype=distinct.dtype)
    rows, given = rows[scale.known(given)], given[scale.known(given)]
    return with_values(values, rows, given, items, "labels"), scale


def with_values(earlier: Array, rows: Array, given: Array, items: Array, what: str) -> Array:
    """A copy with the ``given`` gold in its ``rows``. An item may recur only with the same."""
    values = earlier.copy()
    values[rows] = given
    if (conflicts := np.unique(rows[values[rows] != given])).size:
        raise InputError(
            f"Gold gives different {what} to one item: {show_some(items[conflicts])}. "
            "Keep one row for each."
        )
    return values


def join_probabilities(
    gold: Any, items: Array, known: Array, earlier: Array | None
) -> Array | None:
    """Each item's chance of being drawn for gold, from a frame's ``probability`` column.

    ``known`` marks the items to which the frame gives gold. The chance is NaN where none is given,
    and 0 where the cell is no probability.
    """
    if not is_frame(gold) or (name := find_name(gold.columns, "probability")) is None:
        return earlier
    item, cells = gold_columns(gold)[0], encode(gold[name])
    rows = item.recode(match_ids(item.values, items), items).codes
    stated = (rows >= 0) & known[rows] & (cells.codes >= 0)
    if not stated.any():
        return earlier
    cells = cells.rows(stated)
    numbers = parse_numbers(pl.Series("probability", id_texts(cells.values)))[cells.codes]
    if (bad := ~((numbers > 1e-12) & (numbers <= 1))).any():
        warn(
            f"The gold's 'probability' column holds {show_some(cells.values[cells.codes[bad]], 1)}"
            ", and an item's chance of being drawn is above 0 and at most 1. Restore the column "
            "if a spreadsheet rounded it, or rename it if it means something else."
        )
    chances = np.full(len(items), np.nan) if earlier is None else earlier.copy()
    chances[rows[stated]] = np.where(bad, 0, numbers)
    return chances
