"""Makes whole multi-label answers of rows that are blank, or that name one class each."""

import json
from itertools import pairwise

import numpy as np

from crowdfit._columns.encode import Encoded, encode
from crowdfit._columns.ids import id_text
from crowdfit._columns.sets import EMPTY_SET, listed_classes, split_cells
from crowdfit._core.arrays import Array, object_array


def one_class_each(label: Encoded) -> bool:
    """A list is a whole answer, even with one member; so is each cell where any joins classes."""
    cells = label.values.tolist()
    if any(listed_classes(cell) for cell in cells):
        return False
    return all(len(own) <= 1 for own in split_cells(cells)[0])


def fill_blanks(label: Encoded, blanks: Array) -> Encoded:
    """Give the marked rows the answer that no class applies."""
    codes = np.where(blanks, len(label.values), label.codes).astype(np.int32)
    return Encoded(codes, object_array([*label.values.tolist(), EMPTY_SET])).used()


def join_rows(keys: Array, label: Encoded) -> tuple[Array, Encoded]:
    """Mark the first of the rows that share a key, and give each a list of all their labels."""
    kept = np.ones(len(keys), dtype=bool)
    rows = np.flatnonzero((keys >= 0) & (label.codes >= 0))
    rows = rows[np.lexsort((label.codes[rows], keys[rows]))]
    first = np.diff(keys[rows], prepend=-1) != 0
    if first.all():
        return kept, label
    kept[rows[~first]] = False
    codes = label.codes[rows].tolist()
    starts = [*np.flatnonzero(first).tolist(), len(rows)]
    groups = encode([tuple(codes[a:b]) for a, b in pairwise(starts)], sort=False)
    cells = ["" if listed_classes(cell) == [] else id_text(cell) for cell in label.values.tolist()]
    lists = [json.dumps([cells[code] for code in own], ensure_ascii=False) for own in groups.values]
    joined = label.codes.copy()
    joined[rows[first]] = groups.codes + len(label.values)
    return kept, Encoded(joined[kept], object_array(label.values.tolist() + lists)).used()
