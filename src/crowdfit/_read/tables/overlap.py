"""Measures how far the columns of a wide table use each other's values."""

from collections import Counter
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded
from crowdfit._columns.ids import class_key
from crowdfit._columns.sets import named_keys
from crowdfit._core.arrays import Array
from crowdfit._core.limits import MAX_CLASSES
from crowdfit._read.values import sample_numbers


def overlap_of(columns: dict[Any, Encoded], kind: str) -> dict[Any, float]:
    """For each column that has cells, the share of them whose classes other columns name too."""
    if kind == "numeric":
        return _range_overlap(columns)
    keys = {
        name: [
            named_keys(cell) if kind == "multi-label" else {class_key(cell)}
            for cell in column.values[: 2 * MAX_CLASSES].tolist()
        ]
        for name, column in columns.items()
    }
    holders = Counter(key for own in keys.values() for key in set().union(*own))
    common = {key for key, count in holders.items() if count > 1}
    shares = {}
    for name, own in keys.items():
        if (counts := columns[name].counts()[: len(own)]).any():
            shares[name] = float(counts[[cell <= common for cell in own]].sum() / counts.sum())
    return shares


def _range_overlap(columns: dict[Any, Encoded]) -> dict[Any, float]:
    """Numbers seldom repeat, so those in or near another column's range count as shared."""
    samples = {name: cells for name in columns if len(cells := sample_numbers(columns[name]))}
    spans = {name: _span(cells) for name, cells in samples.items()}
    lows, highs = np.sort(np.reshape(list(spans.values()), (-1, 2)), axis=0).T
    shares = {}
    for name, cells in samples.items():
        holders = np.searchsorted(lows, cells, "right") - np.searchsorted(highs, cells, "left")
        own = (cells >= spans[name][0]) & (cells <= spans[name][1])
        shares[name] = float(np.mean((holders > own) & ~np.isnan(cells)))
    return shares


def _span(cells: Array) -> tuple[float, float]:
    """The bulk of the numbers, widened to allow for a bias."""
    if not len(numbers := cells[np.isfinite(cells)]):
        return np.inf, np.inf
    low, high = np.quantile(numbers, [0.05, 0.95], method="nearest")
    margin = max(high - low, 0.25 * abs(high))
    return low - margin, high + margin
