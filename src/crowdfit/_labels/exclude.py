"""Leaves out the annotators whom the user names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded
from crowdfit._columns.ids import id_keys, id_text, id_texts
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.read_log import ReadLog


def kept_rows(annotator: Encoded, excluded: Sequence[Any], log: ReadLog) -> Array:
    """Mark the other annotators' rows, and count each excluded one's in ``log``."""
    keys, counts = id_keys(id_texts(annotator.values)), annotator.counts()
    kept = np.ones(len(counts) + 1, dtype=bool)
    for name in dict.fromkeys(map(id_text, excluded)):
        own = (keys == id_keys(id_texts(np.array([name], dtype=object)))[0]).to_numpy()
        log.drop(_reason(name), counts[own].sum())
        kept[:-1] &= ~own
    return kept[annotator.codes]


def without_excluded(
    item: Encoded, annotator: Encoded, label: Encoded, excluded: Sequence[Any], log: ReadLog
) -> tuple[Encoded, Encoded, Encoded]:
    """The other annotators' rows. Every item stays, and a class that only they gave does not."""
    if not excluded:
        return item, annotator, label
    kept = kept_rows(annotator, excluded, log)
    return item.rows(kept), annotator.rows(kept).used(), label.rows(kept).used()


def check_excluded(excluded: Sequence[Any], others: Array, log: ReadLog) -> None:
    """Refuse a name that was in none of the rows read, since a misspelling would do nothing."""
    if unknown := [name for name in map(id_text, excluded) if not log.dropped[_reason(name)]]:
        raise InputError(
            f"There is no annotator {show_some(unknown)} ({option('exclude')}). The annotators "
            f"are {show_some(others, 20)}."
        )


def _reason(name: str) -> str:
    return f"excluded annotator {name!r}"
