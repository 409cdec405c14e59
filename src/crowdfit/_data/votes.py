"""Cleans three encoded columns and sorts them into item-major arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._core.limits import MAX_CLASSES
from crowdfit._core.settings import check_choice
from crowdfit._data.encode import Encoded, encode
from crowdfit._data.ids import match_classes
from crowdfit._data.read_log import ReadLog

REPEAT_RULES = ("last", "first", "all")


@dataclass(frozen=True)
class Votes:
    """The arrays behind ``Annotations``, which documents them."""

    items: Array
    annotators: Array
    classes: Array
    indptr: Array
    annotator_codes: Array
    label_codes: Array
    gold_codes: Array | None = None


def build_votes(
    item: Encoded,
    annotator: Encoded,
    label: Encoded,
    *,
    classes: Sequence[Any] | None,
    repeats: str,
    log: ReadLog,
) -> Votes:
    """Drop blanks and repeats, counting them in ``log``, and group what is left by item."""
    check_choice("repeats", repeats, REPEAT_RULES)
    label = _declare_classes(label, classes)
    usable = np.ones(len(item.codes), dtype=bool)
    for reason, column in (("blank label", label), ("no item", item), ("no annotator", annotator)):
        blank = usable & (column.codes < 0)
        log.drop(reason, np.count_nonzero(blank))
        usable &= ~blank
    items, annotators, labels = item.codes[usable], annotator.codes[usable], label.codes[usable]
    if not len(items):
        raise InputError("There are no votes: every row lacks an item, an annotator or a label.")
    active = np.bincount(annotators, minlength=len(annotator.values)) > 0
    annotator = Encoded(annotators, annotator.values).keep(np.flatnonzero(active))
    pairs = items.astype(np.int64) * len(annotator.values) + annotator.codes
    order = np.argsort(pairs, kind="stable")
    if repeats != "all":
        order = order[_one_vote_each(pairs[order], labels[order], repeats, log)]
    per_item = np.bincount(items[order], minlength=len(item.values))
    indptr = np.concatenate([[0], np.cumsum(per_item)])
    return Votes(
        item.values, annotator.values, label.values, indptr, annotator.codes[order], labels[order]
    )


def _declare_classes(label: Encoded, classes: Sequence[Any] | None) -> Encoded:
    if classes is not None:
        declared = encode(list(classes), sort=False).values
        positions = match_classes(label.values, declared)
        if (positions < 0).any():
            raise InputError(
                f"The labels {show_some(label.values[positions < 0])} are not among the classes "
                f"{show_some(declared, 20)}. Add them to the classes, or correct the labels."
            )
        label = label.recode(positions, declared)
    if len(label.values) > MAX_CLASSES:
        raise InputError(
            f"The label column has {len(label.values):,} different values, and the limit is "
            f"{MAX_CLASSES:,} classes. Name the column that holds the class with --label."
        )
    return label


def _one_vote_each(pairs: Array, labels: Array, keep: str, log: ReadLog) -> Array:
    """Mark the vote that stands for each run of equal (item, annotator) pairs."""
    starts = np.concatenate([[True], pairs[1:] != pairs[:-1]])
    kept = starts if keep == "first" else np.roll(starts, -1)
    if not kept.all():
        conflicting = np.count_nonzero(labels != labels[kept][np.cumsum(starts) - 1])
        log.drop("conflicting repeat", conflicting)
        log.drop("exact repeat", np.count_nonzero(~kept) - conflicting)
    return kept
