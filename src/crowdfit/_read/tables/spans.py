"""Tells annotators from other columns in a wide table of numbers, which seldom repeat."""

from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded
from crowdfit._columns.ids import id_texts
from crowdfit._columns.measured import is_marker, label_numbers
from crowdfit._core.arrays import Array
from crowdfit._core.notices import collecting_warnings

_SAMPLE = 1000


def sample_numbers(column: Encoded) -> Array:
    """Evenly spread cells, less blanks and markers, as floats. A word is NaN."""
    codes = column.codes[column.codes >= 0]
    cells = column.values[codes[:: len(codes) // _SAMPLE + 1]]
    with collecting_warnings(quietly=True):
        numbers = label_numbers(cells)
    return numbers[~(np.isnan(numbers) & is_marker(id_texts(cells)))]


def holds_words(column: Encoded) -> bool:
    """Whether there is hardly a number among the cells."""
    numbers = sample_numbers(column)
    return bool(np.isnan(numbers).sum() > 0.8 * len(numbers))


def span_overlap(columns: dict[Any, Encoded]) -> dict[Any, float]:
    """For each column that has cells, the share of them in or near another column's range."""
    samples = {name: cells for name in columns if len(cells := sample_numbers(columns[name]))}
    spans = {name: _span(cells) for name, cells in samples.items()}
    lows, highs = np.sort(np.reshape(list(spans.values()), (-1, 2)), axis=0).T
    shares = {}
    for name, cells in samples.items():
        holders = np.searchsorted(lows, cells, "right") - np.searchsorted(highs, cells, "left")
        own = (cells >= spans[name][0]) & (cells <= spans[name][1])
        shares[name] = float(np.mean((holders > own) & ~np.isnan(cells)))
    return shares


def numbers_items(column: Encoded, overlap: float) -> bool:
    """Whether a first column, whose cells mostly differ, holds ids and not an annotator's."""
    numbers = sample_numbers(column)
    if np.isnan(numbers).sum() > len(numbers) / 2:
        return True
    if not np.all(numbers == numbers.round()):
        return False
    return overlap < 0.5 or (len(numbers) > 2 and bool(np.all(np.diff(numbers) > 0)))


def _span(cells: Array) -> tuple[float, float]:
    """The bulk of the numbers, widened to allow for a bias."""
    if not len(numbers := cells[np.isfinite(cells)]):
        return np.inf, np.inf
    low, high = np.quantile(numbers, [0.05, 0.95], method="nearest")
    margin = max(high - low, 0.25 * abs(high))
    return low - margin, high + margin
