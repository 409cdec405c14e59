"""Cleans three encoded columns and sorts them into item-major arrays."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import id_keys, id_texts
from crowdfit._core.arrays import Array, unsigned
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog, no_votes
from crowdfit._labels.exclude import check_excluded, without_excluded
from crowdfit._labels.scales.base import LabelError, Scale, scale_type
from crowdfit._read.options import ReadOptions


@dataclass(frozen=True)
class Layout:
    """Who labelled what, item by item as in a CSR matrix. It is the same for every kind."""

    items: Array
    annotators: Array
    indptr: Array
    annotator_codes: Array


@dataclass(frozen=True)
class Votes(Layout):
    """The layout, a value for each label and each item's gold, and what the values mean."""

    values: Array
    scale: Scale
    gold_values: Array | None = None
    # Each gold item's chance of being drawn, where the gold says: else NaN, and 0 if unreadable.
    gold_probability: Array | None = None


def build_votes(
    item: Encoded,
    annotator: Encoded,
    label: Encoded,
    options: ReadOptions,
    log: ReadLog,
    *,
    numbered: bool = False,
) -> Votes:
    """Drop blanks and repeats, counting them in ``log``, and group what is left by item.

    ``numbered`` says that the rows are those of the user's table, so a message may number them.
    """
    given = (item.codes, annotator.codes, label.codes) if numbered and not options.exclude else None
    options = replace(options, column_order=label.order)
    item, annotator, label = without_excluded(item, annotator, label, options.exclude, log)
    check_excluded(options.exclude, annotator.values, log)
    item, annotator = merge_ids(item, "item", log), merge_ids(annotator, "annotator", log)
    whole = scale_type(options.kind).whole_labels(item, annotator, label, options, log)
    item, annotator, label = drop_blanks(*whole, log)
    try:
        scale, distinct = scale_type(options.kind).parse(label.values, label.counts(), options, log)
    except LabelError as error:
        raise locate(error, item, annotator, label, given) from None
    unchanged = distinct.dtype == np.int32 and np.array_equal(distinct, np.arange(len(distinct)))
    values = label.codes if unchanged else distinct[label.codes]
    if not scale.known(distinct).all():
        voted = scale.known(values)
        item, annotator, values = item.rows(voted), annotator.rows(voted), values[voted]
    if not len(values):
        raise no_votes(log)
    votes = group_by_item(item, annotator.used(), values, scale, options.repeats, log)
    warn_of_votes(votes.annotators, len(votes.values), log)
    return votes


def locate(
    error: LabelError,
    item: Encoded,
    annotator: Encoded,
    label: Encoded,
    given: tuple[Array, ...] | None = None,
) -> InputError:
    """The error, led by the first row that has the label. ``given`` are the codes with blanks."""
    row = int(np.argmax(label.codes == error.position))
    ids = [show_some([column.values[column.codes[row]]]) for column in (item, annotator)]
    where = f"item {ids[0]}, annotator {ids[1]}"
    if given is None:
        return InputError(f"At {where}: {error}")
    number = np.flatnonzero(np.min(given, axis=0) >= 0)[row] + 1
    return InputError(f"In data row {number} ({where}): {error}")


def group_by_item(
    item: Encoded,
    annotator: Encoded,
    values: Array,
    scale: Scale,
    repeats: str | None,
    log: ReadLog,
) -> Votes:
    """Sort rows that have no blank by item, and drop repeats: by default all but the last."""
    # A pair is one integer: the item in the high bits and the annotator in the low ones.
    bits = len(annotator.values).bit_length()
    if (unrepeated := _sort_unrepeated(item, annotator, values, bits)) is not None:
        pairs, labels = unrepeated
    else:
        pairs, labels = _sort_stably(item, annotator, values, bits)
        if repeats != "all" and (dropped := _repeats(pairs, labels, repeats, log)).size:
            pairs, labels = np.delete(pairs, dropped), np.delete(labels, dropped)
    indptr = np.searchsorted(pairs, np.arange(len(item.values) + 1, dtype=pairs.dtype) << bits)
    pairs &= (1 << bits) - 1
    return Votes(item.values, annotator.values, indptr, pairs.astype(np.int32), labels, scale)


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
            f"{conflicting:,} of {given:,} labels were dropped because their annotator gave the "
            f"same item another label. Check that {option('item')} names the right column and that "
            f"the rows answer one question, or count them all with {option('repeats', 'all')}. "
            f"If each row is one of several classes, use {option('kind', 'multi-label')}."
        )
    _warn_of_case(annotators)


def _warn_of_case(annotators: Array) -> None:
    if annotators.dtype != object:
        return
    texts = id_texts(annotators)
    keys = texts.str.normalize("NFKC").str.to_lowercase().str.strip_suffix(".")
    if (twins := keys.is_duplicated()).any():
        warn(
            f"The annotators {show_some(texts.filter(twins))} differ only in case or form, and "
            "were read as different people. If they are not, spell each name one way."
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


def _pairs(item: Encoded, annotator: Encoded, bits: int, dtype: type = np.int64) -> Array:
    pairs = np.left_shift(item.codes, bits, dtype=dtype, casting="unsafe")
    return np.bitwise_or(pairs, annotator.codes, out=pairs, dtype=dtype, casting="unsafe")


def _sort_unrepeated(
    item: Encoded, annotator: Encoded, codes: Array, bits: int
) -> tuple[Array, Array] | None:
    """The sorted pairs and their labels, if those are codes and no pair is repeated.

    The order of the rows then means nothing, so the label itself can ride in the low bits.
    """
    if codes.dtype != np.int32 or codes.ndim > 1 or codes.min(initial=0) < 0:
        return None
    low = int(codes.max(initial=0)).bit_length()
    if (size := len(item.values).bit_length() + bits + low) > 63:
        return None
    keys = _pairs(item, annotator, bits, np.uint32 if size <= 32 else np.int64)
    keys <<= low
    keys |= unsigned(codes)
    keys.sort()
    labels = np.bitwise_and(keys, (1 << low) - 1, out=np.empty_like(codes), casting="unsafe")
    keys >>= low
    return None if (keys[1:] == keys[:-1]).any() else (keys, labels)


def _sort_stably(
    item: Encoded, annotator: Encoded, values: Array, bits: int
) -> tuple[Array, Array]:
    """The sorted pairs and their labels, with repeats in the order of the rows."""
    pairs = _pairs(item, annotator, bits)
    if len(item.values).bit_length() + bits + len(pairs).bit_length() < 64:
        return pairs, values[_sort_in_place(pairs)]
    order = _sort_in_place(annotator.codes.astype(np.int64))
    order = order[_sort_in_place(item.codes[order].astype(np.int64))]
    return pairs[order], values[order]


def _sort_in_place(keys: Array) -> Array:
    """Sort ``keys`` stably, and return where each came from.

    The row number rides in the low bits, since NumPy sorts integers several times faster than it
    argsorts them.
    """
    order = np.arange(len(keys), dtype=np.min_scalar_type(len(keys)))
    if not (keys[1:] >= keys[:-1]).all():
        bits = len(keys).bit_length()
        keys <<= bits
        keys |= order
        keys.sort()
        np.bitwise_and(keys, (1 << bits) - 1, out=order, casting="unsafe")
        keys >>= bits
    return order


def _repeats(pairs: Array, labels: Array, keep: str | None, log: ReadLog) -> Array:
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
