"""Measures how far the columns of a wide table use each other's values."""

from collections import Counter
from typing import Any

from crowdfit._columns.encode import Encoded
from crowdfit._columns.ids import class_key
from crowdfit._columns.sets import class_overlap
from crowdfit._core.limits import MAX_CLASSES
from crowdfit._read.tables.spans import span_overlap


def overlap_of(columns: dict[Any, Encoded], kind: str) -> dict[Any, float]:
    """For each column that has cells, the share of them whose value another column has too."""
    if kind == "numeric":
        return span_overlap(columns)
    if kind == "multi-label":
        return class_overlap(columns)
    keys = {
        name: [class_key(value) for value in column.values[: 2 * MAX_CLASSES].tolist()]
        for name, column in columns.items()
    }
    holders = Counter(key for own in keys.values() for key in set(own))
    shares = {}
    for name, own in keys.items():
        counts = columns[name].counts()[: len(own)]
        if counts.any():
            shares[name] = float(counts[[holders[key] > 1 for key in own]].sum() / counts.sum())
    return shares
