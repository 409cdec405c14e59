"""Finds the column that names the rows of a wide table."""

from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded
from crowdfit._columns.ids import class_key
from crowdfit._core.limits import MAX_CLASSES
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import (
    is_aside,
    is_incidental,
    is_index,
    is_text,
    names_for,
    ranked_names,
)
from crowdfit._read.tables.overlap import overlap_of
from crowdfit._read.tables.view import Table
from crowdfit._read.values import (
    holds_words,
    is_free_text,
    mostly_distinct,
    mostly_match,
    sample_numbers,
)

# Fewer cells than this can all differ by chance.
_FEW = 5
_DATE = r"^\d+[-/.]\d+[-/.]\d+"


def find_ids(
    table: Table, columns: dict[Any, Encoded], taken: set[Any], options: ReadOptions
) -> Any | None:
    """The column of ids. One that is ``taken`` for labels is it only if its name says so."""
    if sure := ranked_names(columns, "item", sure=True):
        return max(sure[0], key=lambda name: len(columns[name].values))
    if table.index is not None:
        return None
    named = names_for(columns, "item")
    plain = {name: columns[name] for name in columns if not is_incidental(name)}
    first = list(plain)[:1] if len(plain) > 1 and _starts_with_ids(plain, options.kind) else []
    candidates = [*named, *first, *filter(is_index, columns), *filter(is_text, columns)]
    if options.input_format is None or taken:
        # Any other column of names will do, where row numbers would only be a guess.
        overlap = overlap_of(columns, options.kind)
        spare = [
            n
            for n, c in columns.items()
            if overlap.get(n, 1) < 0.1 and mostly_distinct(c, _FEW) and holds_words(c)
        ]
        candidates += sorted(spare, key=lambda name: (is_aside(name), is_free_text(columns[name])))
    candidates += [name for name in list(columns)[:1] if mostly_match(columns[name], _DATE)]
    free = [name for name in candidates if name not in taken]
    return next((name for name in free if mostly_distinct(columns[name], 1)), None)


def _starts_with_ids(columns: dict[Any, Encoded], kind: str) -> bool:
    name, first = next(iter(columns.items()))
    if not isinstance(name, str) or not mostly_distinct(first, 1):
        return False
    overlap = overlap_of(columns, kind).get(name, 0)
    if kind == "numeric":
        return _numbers_items(first, overlap)
    if len(first.codes) < 4:
        return overlap == 0 and len(columns) > 2
    keys = [class_key(value) for value in first.values[:MAX_CLASSES].tolist()]
    counting = any(keys == list(map(str, range(start, start + len(keys)))) for start in (0, 1))
    others = [len(column.values) for column in list(columns.values())[1:]]
    return overlap < 0.5 or (counting and len(keys) > max(others))


def _numbers_items(column: Encoded, overlap: float) -> bool:
    """Whether a first column, whose cells mostly differ, holds ids and not an annotator's."""
    numbers = sample_numbers(column)
    if np.isnan(numbers).sum() > len(numbers) / 2:
        return True
    if not np.all(numbers == numbers.round()):
        return False
    return overlap < 0.5 or (len(numbers) > 2 and bool(np.all(np.diff(numbers) > 0)))
