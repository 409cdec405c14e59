"""Cleans three encoded columns and sorts them into item-major arrays."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some, warn
from crowdfit._core.settings import check_choice
from crowdfit._data.classes import clean_classes
from crowdfit._data.encode import Encoded, encode
from crowdfit._data.ids import id_keys, id_texts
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
    classes: Sequence[Any] | None,
    repeats: str,
    log: ReadLog,
    missing: Sequence[Any] = (),
    multi_label: str = "error",
) -> Votes:
    """Drop blanks and repeats, counting them in ``log``, and group what is left by item."""
    check_choice("repeats", repeats, REPEAT_RULES)
    item, annotator = merge_ids(item, "item", log), merge_ids(annotator, "annotator", log)
    item, annotator, label = drop_blanks(item, annotator, label, log)
    cleaned = clean_classes(
        label.values,
        label.counts(),
        classes=classes,
        missing=missing,
        multi_label=multi_label,
        log=log,
    )
    label = label.recode(cleaned.codes, cleaned.values)
    if (cleaned.codes < 0).any():
        voted = label.codes >= 0
        item, annotator, label = item.rows(voted), annotator.rows(voted), label.rows(voted)
    if not len(label.codes):
        raise no_votes(log)
    votes = group_by_item(item, annotator.used(), label, repeats, log)
    warn_of_votes(votes.annotators, len(votes.label_codes), log)
    return votes


def group_by_item(
    item: Encoded, annotator: Encoded, label: Encoded, repeats: str, log: ReadLog
) -> Votes:
    """Sort rows that have no blank by item, and drop repeats."""
    # A pair is one integer: the item in the high bits and the annotator in the low ones.
    bits = len(annotator.values).bit_length()
    pairs = np.left_shift(item.codes, bits, dtype=np.int64)
    pairs |= annotator.codes
    if len(item.values).bit_length() + bits + len(pairs).bit_length() < 64:
        labels = label.codes[_sort_in_place(pairs)]
    else:
        order = _sort_in_place(annotator.codes.astype(np.int64))
        order = order[_sort_in_place(item.codes[order].astype(np.int64))]
        pairs, labels = pairs[order], label.codes[order]
    if repeats != "all" and (dropped := _repeats(pairs, labels, repeats, log)).size:
        pairs, labels = np.delete(pairs, dropped), np.delete(labels, dropped)
    indptr = np.searchsorted(pairs, np.arange(len(item.values) + 1, dtype=np.int64) << bits)
    pairs &= (1 << bits) - 1
    return Votes(
        item.values, annotator.values, label.values, indptr, pairs.astype(np.int32), labels
    )


def no_votes(log: ReadLog) -> InputError:
    """The error for input in which nothing counts as a vote."""
    reasons = ", ".join(f"{reason}: {rows:,}" for reason, rows in log.dropped.items())
    if not reasons:
        return InputError("There are no votes: the table has no rows. Give at least one label.")
    return InputError(
        f"There are no votes: every row was dropped ({reasons}). Check that --item, --annotator "
        "and --label name the right columns."
    )


def merge_ids(column: Encoded, role: str, log: ReadLog) -> Encoded:
    """Merge ids that look the same, such as "ana" and "ana ", or 7 and "7"."""
    if column.values.dtype != object:
        return column
    with suppress(TypeError):
        # Most ids are ASCII without spaces, and so can have no twins.
        whole = "".join(column.values.tolist())
        if ".0" in whole:
            _note_decimal_twins(id_texts(column.values), role, log)
        if whole.isascii() and whole.isprintable() and " " not in whole:
            return column
    texts = id_texts(column.values)
    keys = id_keys(texts)
    if keys.n_unique() == len(keys):
        return column
    twins = keys.is_duplicated()
    log.note(
        f"Spellings of one {role} id that differ only in outer spaces, type or how an accent is "
        f"stored were merged: {show_some(texts.filter(twins).sort())}."
    )
    merged = encode(keys.zip_with(twins, texts), sort=False)
    return column.recode(merged.codes, merged.values)


def _note_decimal_twins(texts: pl.Series, role: str, log: ReadLog) -> None:
    if (twins := texts.str.strip_suffix(".0").is_duplicated()).any():
        log.note(
            f"Ids are text, so the {role}s {show_some(texts.filter(twins))} are all different. "
            'If they are not, write them all without ".0".'
        )


def warn_of_votes(annotators: Array, n_labels: int, log: ReadLog) -> None:
    """Warn of what looks wrong, once every row has been kept or dropped."""
    for role in ("item", "annotator"):
        if orphans := log.dropped[f"no {role}"]:
            warn(
                f"{orphans:,} of the labels have no {role} and were left out. Fill in the {role} "
                "on every row; merged cells leave all but their first row blank."
            )
    conflicting = log.dropped["conflicting repeat"]
    given = n_labels + conflicting + log.dropped["exact repeat"]
    if conflicting >= max(10, 0.2 * given):
        warn(
            f"{conflicting:,} of {given:,} labels were dropped because their annotator gave "
            "the same item another label. Check that --item names the right column and that the "
            "rows answer one question, or count them all with --repeats all."
        )
    _warn_of_case(annotators)


def _warn_of_case(annotators: Array) -> None:
    if annotators.dtype != object:
        return
    texts = id_texts(annotators)
    if (twins := texts.str.to_lowercase().is_duplicated()).any():
        warn(
            f"The annotators {show_some(texts.filter(twins))} differ only in case, and were read "
            "as different people. If they are not, spell each name one way."
        )


def drop_blanks(
    item: Encoded, annotator: Encoded, label: Encoded, log: ReadLog
) -> tuple[Encoded, Encoded, Encoded]:
    """Keep the rows that have all three, and count the others in ``log``."""
    if all(column.codes.min(initial=0) >= 0 for column in (item, annotator, label)):
        return item, annotator, label
    usable = label.codes >= 0
    log.drop("blank label", np.count_nonzero(~usable))
    for role, column in (("item", item), ("annotator", annotator)):
        if orphans := np.count_nonzero(usable & (column.codes < 0)):
            log.drop(f"no {role}", orphans)
            usable &= column.codes >= 0
            label = Encoded(np.where(usable, label.codes, -1), label.values).used()
    return item.rows(usable), annotator.rows(usable), label.rows(usable)


def _sort_in_place(keys: Array) -> Array:
    """Sort ``keys`` stably, and return where each came from.

    The row number rides in the low bits, since NumPy sorts integers several times faster than it
    argsorts them.
    """
    order = np.arange(len(keys), dtype=np.int64)
    if not (keys[1:] >= keys[:-1]).all():
        bits = len(keys).bit_length()
        keys <<= bits
        keys |= order
        keys.sort()
        np.bitwise_and(keys, (1 << bits) - 1, out=order)
        keys >>= bits
    return order


def _repeats(pairs: Array, labels: Array, keep: str, log: ReadLog) -> Array:
    """The rows to drop so that one vote stands for each run of equal pairs."""
    dropped = np.flatnonzero(pairs[1:] == pairs[:-1])
    if keep == "first":
        dropped += 1
        standing = np.searchsorted(pairs, pairs[dropped], "left")
    else:
        standing = np.searchsorted(pairs, pairs[dropped], "right") - 1
    conflicting = np.count_nonzero(labels[dropped] != labels[standing])
    log.drop("conflicting repeat", conflicting)
    log.drop("exact repeat", len(dropped) - conflicting)
    return dropped
