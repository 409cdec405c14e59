"""What a column's values show about its role, whatever it is called.

Tables and exports share these checks. Each takes columns from ``encode``, all of one length.
"""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from crowdfit._columns.encode import Encoded
from crowdfit._columns.ids import id_texts
from crowdfit._columns.measured import is_marker, label_numbers
from crowdfit._core.arrays import Array, object_array

Name = TypeVar("Name")

# About how many rows of a long table the checks look at.
SAMPLE_ROWS = 20_000
_SAMPLE_NUMBERS = 1000
_WORDS_IN_A_SENTENCE = 4


def one_annotator(n_rows: int, name: str = "") -> Encoded:
    """The column of annotators that one person's table lacks."""
    return Encoded(np.zeros(n_rows, dtype=np.int32), object_array([name]))


def never_varies(column: Encoded) -> bool:
    """Whether every filled cell is the same, as a project's name or a form's language is."""
    return int(np.count_nonzero(column.counts())) <= 1


def mostly_distinct(column: Encoded, at_least: int = 10) -> bool:
    """Whether ``at_least`` cells are filled and nearly all differ, as ids and times do."""
    filled = column.count_filled()
    return filled >= at_least and int(np.count_nonzero(column.counts())) >= 0.8 * filled


def is_free_text(column: Encoded, at_least: int = 3) -> bool:
    """Whether the cells are sentences that seldom recur. A wordy class does recur."""
    values = column.values[:200].tolist()
    wordy = sum(len(str(value).split()) >= _WORDS_IN_A_SENTENCE for value in values)
    return wordy > len(values) / 2 and mostly_distinct(column, at_least)


def sample_numbers(column: Encoded) -> Array:
    """Evenly spread cells, less blanks and markers, as floats. A word is NaN."""
    codes = column.codes[column.codes >= 0]
    cells = column.values[codes[:: len(codes) // _SAMPLE_NUMBERS + 1]]
    numbers = label_numbers(cells, quiet=True)
    return numbers[~(np.isnan(numbers) & is_marker(id_texts(cells)))]


def holds_words(column: Encoded) -> bool:
    """Whether there is hardly a number among the cells."""
    numbers = sample_numbers(column)
    return bool(np.isnan(numbers).sum() > 0.8 * len(numbers))


def mostly_match(column: Encoded, pattern: str) -> bool:
    """Whether most of the first values are spelled so, as dates or addresses are."""
    matches = id_texts(column.values[:50]).str.contains(pattern)
    return bool(len(matches) and matches.sum() >= 0.8 * len(matches))


def belongs_to_item(item: Encoded, column: Encoded) -> bool:
    """Whether no item has two values, as with data that came with it and unlike answers."""
    filled = (item.codes >= 0) & (column.codes >= 0)
    items = item.codes[filled]
    return _count(_keys(items, column.codes[filled])) == _count(items)


def holds_answers(column: Encoded, owners: Sequence[Encoded]) -> bool:
    """Free text is no answer, and nor is what never differs within an item or an annotator."""
    fixed = any(not mostly_distinct(own, 1) and belongs_to_item(own, column) for own in owners)
    return not (fixed or is_free_text(column))


def sample_by_item(item: Encoded) -> Array:
    """The positions of all the rows of some items: about ``SAMPLE_ROWS``, or every row."""
    step = len(item.codes) // SAMPLE_ROWS
    if step < 2:
        return np.arange(len(item.codes))
    chosen = np.zeros(len(item.values) + 1, dtype=bool)
    chosen[:-1:step] = True
    return np.flatnonzero(chosen[item.codes])


def count_repeats(item: Encoded, annotator: Encoded) -> int:
    """How many rows have the item and the annotator of an earlier row."""
    filled = (item.codes >= 0) & (annotator.codes >= 0)
    return int(filled.sum()) - _count(_keys(item.codes[filled], annotator.codes[filled]))


def separating_fields(
    item: Encoded, annotator: Encoded, fields: Mapping[Name, Encoded]
) -> list[Name]:
    """The fields that make the repeats of an item and an annotator unique, if any do.

    Such a field is part of the item, as ``eye`` is beside ``patient``, or it names a question.
    The time or the id of a vote also differs between repeats, but no two annotators share it.
    """
    rows = (item.codes >= 0) & (annotator.codes >= 0)
    items = item.codes[rows]
    pairs = _keys(items, annotator.codes[rows])
    repeats = len(pairs) - _count(pairs)
    usual = repeats >= max(2, len(pairs) / 3)
    if repeats < 3 and not usual:
        return []
    repeated = np.bincount(pairs)[pairs] > 1
    several_annotators = _count(pairs) > 1.2 * _count(items)

    def shared(codes: Array) -> bool:
        cells = _keys(items, codes)
        by_others = np.bincount(cells)[cells] > np.bincount(own := _keys(pairs, codes))[own]
        few = _count(codes) <= min(len(codes) / 2, 2 * np.bincount(pairs).max())
        return bool(several_annotators and by_others[repeated].mean() >= 0.8) or (usual and few)

    def separates(names: list[Name]) -> bool:
        left = len(pairs) - _count(_keys(pairs, *(fields[name].codes[rows] for name in names)))
        return left <= 0.1 * repeats

    found = [name for name, field in fields.items() if shared(field.codes[rows])]
    if single := [name for name in found if separates([name])]:
        return [min(single, key=lambda name: _count(fields[name].codes[rows]))]
    if not separates(found):
        return []
    for name in found[::-1]:
        if separates(fewer := [other for other in found if other != name]):
            found = fewer
    return found


def _keys(*columns: Array) -> Array:
    """A code for each distinct combination of codes."""
    keys = np.zeros(len(columns[0]), dtype=np.int64)
    for codes in columns:
        keys = np.unique(keys * (int(codes.max(initial=0)) + 2) + codes, return_inverse=True)[1]
    return keys


def _count(codes: Array) -> int:
    return len(np.unique(codes))
