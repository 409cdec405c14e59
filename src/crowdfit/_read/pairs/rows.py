"""Rows of comparisons, and what each row's label says."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crowdfit._columns.cells import class_keys
from crowdfit._columns.encode import Encoded
from crowdfit._columns.ids import class_key, id_keys, id_texts, match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._read.tables.headers import name_key

# What a row says: the last two are no comparison.
LEFT, TIED, RIGHT, BLANK, MISSING = range(5)
_UNKNOWN = -1
# The annotator of a table that names none.
ANONYMOUS = "anonymous"


@dataclass(frozen=True)
class PairRows:
    """The comparisons of one table or export, before they are cleaned."""

    annotator: Encoded
    left: Encoded
    right: Encoded
    answers: Array  # LEFT, TIED, RIGHT, BLANK or MISSING
    # The winner and the loser of each pair whose answer the export marks as true.
    gold: list[tuple[Any, Any]] = field(default_factory=list)


def read_answers(
    left: Encoded,
    right: Encoded,
    label: Encoded,
    names: Sequence[tuple[Any, Any]],
    missing: Sequence[Any] = (),
    where: Callable[[int], str] = lambda row: f"data row {row + 1:,}",
) -> Array:
    """What each label says. ``names`` are further pairs of words for the two sides."""
    by_word = _words(label.values, names, missing).take(label.codes)
    is_left, is_right = (_names_the_item(label, side) for side in (left, right))
    # Arithmetic on masks is several times faster than selecting by them.
    answers = by_word * ~(is_left | is_right) + np.int8(LEFT) * is_left
    answers += np.int8(RIGHT) * (is_right & ~is_left)
    # A row that lacks an item is dropped whatever its label.
    complete = (left.codes >= 0) & (right.codes >= 0)
    unclear = (answers != by_word) & (by_word != _UNKNOWN) & (by_word < BLANK)
    unclear &= complete & ~(is_left & is_right)

    def describe(rows: Array) -> str:
        row = int(rows.argmax())
        said, *sides = (column.values[column.codes[row]] for column in (label, left, right))
        others = f" (and {rows.sum() - 1:,} more)" if rows.sum() > 1 else ""
        return f"The label {show_some([said])} in {where(row)}{others}, on {show_some(sides)},"

    if unclear.any():
        raise InputError(
            f"{describe(unclear)} is both an item's id and a word for another answer. Rename the "
            "item, or the column that has its name."
        )
    if (unknown := (answers == _UNKNOWN) & complete).any():
        words = dict.fromkeys(["left", "right", *(str(name) for pair in names for name in pair)])
        raise InputError(
            f"{describe(unknown)} names neither item. A label is the winner's id or one of "
            f"{show_some([*words, 'tie'], 8)}. If it means no answer, say so with "
            f"{option('missing')}."
        )
    return np.where(answers == _UNKNOWN, TIED, answers)


def _words(labels: Array, names: Sequence[tuple[Any, Any]], missing: Sequence[Any]) -> Array:
    """What each distinct label says as a word, and at the end what a blank does."""
    words = np.full(len(labels) + 1, _UNKNOWN, dtype=np.int8)
    words[-1] = BLANK
    meanings = {name_key(pair[0]): LEFT for pair in names} | {name_key(b): RIGHT for _, b in names}
    # A column called "right" that is given as the left side is still that column.
    meanings = {"left": LEFT, "right": RIGHT, "tie": TIED, "bothbad": TIED} | meanings
    meanings.pop("", None)
    markers = class_keys(missing)
    for position, label in enumerate(labels.tolist()):
        if markers and class_key(label) in markers:
            words[position] = MISSING
        elif isinstance(label, str) and not label.isdigit():
            # Arenas qualify their ties, as in "tie (bothbad)".
            word = "tie" if label.strip().lower().startswith(("tie (", "tie(")) else name_key(label)
            words[position] = meanings.get(word, _UNKNOWN)
    return words


def _names_the_item(label: Encoded, side: Encoded) -> Array:
    """Mark the rows whose label is the id on this side."""
    if not len(label.values) or not len(side.values):
        return np.zeros(len(label.codes), dtype=bool)
    # Both go through the labels' spellings, so that twins such as "a" and "a " all match.
    spellings = _keys(label.values)
    said = np.append(match_ids(spellings, spellings), -2).astype(np.int32)
    shown = np.append(match_ids(_keys(side.values), spellings), -1).astype(np.int32)
    return said.take(label.codes) == shown.take(side.codes)


def _keys(ids: Array) -> Array:
    return ids if ids.dtype.kind in "iu" else id_keys(id_texts(ids)).to_numpy()
