"""Recognises and reads a table with a column for each class, holding counts of votes."""

from collections.abc import Collection, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from crowdfit._columns.cells import filled_text
from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import id_texts
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.read_log import ReadLog
from crowdfit._read import limits
from crowdfit._read.tables.headers import names_items
from crowdfit._read.tables.sample import Sample


def holds_counts(columns: Mapping[Any, Encoded], votes: list[Any]) -> list[Any]:
    """The columns that are counts, if they and not ``votes`` in words are what the table holds.

    Annotators' numbers rise and fall together. Counts rise at one another's cost.
    """
    sample = Sample.of(columns)
    words = [
        j for j, name in enumerate(sample.names) if name in votes and not sample.is_numeric([j])
    ]
    if sum(sample.share_within(j, [k for k in words[:20] if k != j]) > 0.5 for j in words[:20]) > 1:
        return []
    rising = np.logical_and(
        (np.diff(sample.numbers, axis=0) > 0).all(axis=0), len(sample.codes) >= 8
    )
    ids = [name for name, up in zip(sample.names, rising, strict=True) if up or names_items(name)]
    names = _whole_numbers(sample.only([name for name in sample.names if name not in ids]))
    shared = [name for name in names if name in votes]
    return next((own for own in (names, shared) if _compete(sample.only(own))), [])


def _compete(sample: Sample) -> bool:
    numbers = sample.numbers
    x = np.nan_to_num(numbers[np.isfinite(numbers).any(axis=1)])
    if len(x) < 4 or x.shape[1] < 2 or x.min() < 0 or not (apart := x.var(axis=0).sum()):
        return False
    totals, rest = x.sum(axis=1), np.delete(x, x.var(axis=0).argmax(), axis=1)
    if len(np.unique(rest)) == 2 and rest.sum(axis=1).var() > rest.var(axis=0).sum() + 1e-9:
        # Annotators of two classes, beside a count of the lower one.
        return False
    if np.ptp(totals) <= 0.02 * (totals.max() - x.min(axis=0).sum()):
        # Pivot tables leave a count of none blank.
        varied = len(np.unique(numbers[np.isfinite(numbers)])) > 1
        return varied and (len(x) >= 8 or (x.max() > 2 and x.min() == 0))
    pairs = list(combinations(range(min(x.shape[1], 8)), 2))
    # Even careless annotators of many classes give the same one more often than counts match.
    if len(x) < 10 or sample.as_classes().mean_accord(pairs) > 0.07:
        return False
    if np.isnan(numbers).mean() > 0.02:
        return _are_shared_out(sample)
    covariance = np.cov(x[:, :100].T)
    spreads = np.sqrt(np.diag(covariance))
    together = covariance > 0.2 * np.outer(spreads, spreads)
    if together[np.triu_indices_from(together, 1)].mean() >= 0.5:
        return False
    # Were the columns unrelated, this ratio would be near 1, and its cube root nearly normal.
    ratio, noise = totals.var() / apart, 2 / (9 * (len(x) - 1))
    if ratio < 0.7 and np.cbrt(ratio) < 1 - noise - 3 * noise**0.5:
        return True
    lopsided = np.mean(x.max(axis=1) / np.maximum(totals, 1)) > 0.5 + 0.6 / x.shape[1]
    # A measurement of the items is the largest number in every row.
    lopsided &= np.bincount(x.argmax(axis=1)).max() < 0.97 * len(x)
    return bool(ratio < 1.1 and lopsided and x.max() > 5 and np.mean(x == 0) > 0.15)


def _are_shared_out(sample: Sample) -> bool:
    """Where a blank is a count of none, the more cells a row fills the smaller they are."""
    x = sample.numbers[np.isfinite(sample.numbers).any(axis=1)]
    sizes, means = np.isfinite(x).sum(axis=1), np.nanmean(x, axis=1)
    if np.nanmin(x) != 1 or np.nanmax(x) < 3 or not (np.ptp(sizes) and np.ptp(means)):
        return False
    falling = np.corrcoef(sizes, means)[0, 1] < -max(0.25, 1.2 / len(x) ** 0.5)
    return bool(falling and sample.likeness(as_grades=True)[0] < 0.3)


def _totals(numbers: Array) -> Array:
    """Mark the columns that are the sum of the others."""
    x = np.nan_to_num(numbers)
    return (2 * x == x.sum(axis=1, keepdims=True)).all(axis=0) & (x.shape[1] > 2)


def count_columns(columns: Mapping[Any, Encoded], proposed: Collection[Any]) -> list[Any]:
    """The columns of counts: those proposed that hold whole numbers, less any total.

    If one column more or fewer would give every item as many votes, that settles it.
    """
    sample = Sample.of(columns)
    whole = _whole_numbers(sample)
    names = _whole_numbers(sample.only([name for name in columns if name in proposed]))
    choices = [[n for n in whole if (n in names) != (n == other)] for other in whole[:50]]
    for own in [names, *choices] if len(sample.codes) >= 5 else []:
        x = np.nan_to_num(sample.only(own).numbers)
        if len(own) > 1 and not np.ptp(x.sum(axis=1)) and np.ptp(x, axis=0).any():
            return own
    return names


def _whole_numbers(sample: Sample) -> list[Any]:
    numeric = [
        name
        for j, name in enumerate(sample.names)
        if sample.is_numeric([j]) or not len(sample.classes(j))
    ]
    x = sample.only(numeric).numbers
    whole = ~(np.nan_to_num(x) % 1).any(axis=0)
    if whole.sum() > 1:
        numeric, x = [name for name, kept in zip(numeric, whole, strict=True) if kept], x[:, whole]
    return [name for name, total in zip(numeric, _totals(x), strict=True) if not total]


def expand_counts(
    ids: Encoded, columns: Mapping[Any, Encoded], log: ReadLog
) -> tuple[Encoded, Encoded, Encoded]:
    """A row for each vote. The annotators are places: an item's first vote, its second, ..."""
    classes = encode(object_array(list(columns)))
    counts = np.zeros((len(ids.codes), len(classes.values)))
    for code, (name, column) in zip(classes.codes, columns.items(), strict=True):
        counts[:, code] += _counts(name, column)
    if counts.sum() > limits.MAX_COUNTED_VOTES:
        raise InputError(
            f"The counts add up to {counts.sum():,.0f} votes, and the limit is "
            f"{limits.MAX_COUNTED_VOTES:,}. Choose the columns of counts with {option('columns')}."
        )
    cells = np.repeat(np.arange(counts.size), counts.astype(np.int64).ravel())
    rows, labels = np.divmod(cells, len(classes.values))
    items = ids.codes[rows]
    # Shuffled, so that no place leans to a class.
    order = np.argsort(items + np.random.default_rng(0).random(len(items)) / 2)
    items, labels = items[order], labels[order].astype(np.int32)
    places = (np.arange(len(items)) - np.searchsorted(items, items)).astype(np.int32)
    names = object_array([f"anonymous {n + 1}" for n in range(places.max(initial=-1) + 1)])
    log.anonymous = True
    log.note("The votes are anonymous, so no annotator is judged.")
    return (
        Encoded(items, ids.values),
        Encoded(places, names),
        Encoded(labels, classes.values),
    )


def _counts(name: Any, column: Encoded) -> Array:
    texts = id_texts(column.values)
    numbers = np.where(filled_text(texts).is_null().to_numpy(), 0, parse_numbers(texts, quiet=True))
    if (wrong := ~((numbers >= 0) & (numbers < 2**53) & (numbers == numbers.round()))).any():
        raise InputError(
            f"The column {name!r} holds {show_some(column.values[wrong], 3)}, and counts of votes "
            f"are whole numbers. Choose the columns of counts with {option('columns')}."
        )
    return np.append(numbers, 0)[column.codes]
