"""One pass over the items with two or more labels, giving every sum that agreement needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.ids import id_text
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations

LEVELS = ("nominal", "ordinal", "interval")
# Items are dealt at random into at most this many groups. Resampling groups is then as good as
# resampling items, at a cost that does not grow with the data.
_MOST_GROUPS = 500
_RUN_ITEMS = 2**16


@dataclass
class Coincidences:
    """Sums over the compared items."""

    n_items: int
    # For the ordinal and interval levels, each class's place on a line.
    scales: dict[str, Array]
    labels: Array  # (group, class)
    disagreement: dict[str, Array]  # level -> (group,) sum of coincidences times distance
    matching: Array  # (class,) the diagonal of the coincidence matrix
    shares: Array  # (class,) sum of each item's share of the vote
    agreeing: float = 0.0  # sum of each item's share of agreeing pairs

    @property
    def n_groups(self) -> int:
        return len(self.labels)


def sum_coincidences(y: Annotations, rng: np.random.Generator) -> Coincidences:
    """Take the sums. ``rng`` decides only which group an item falls in."""
    n_items, n_classes = int(np.count_nonzero(y.labels_per_item() > 1)), len(y.classes)
    n_groups = min(n_items, _MOST_GROUPS)
    sums = Coincidences(
        n_items,
        _scales(y),
        np.zeros((n_groups, n_classes)),
        {level: np.zeros(n_groups) for level in LEVELS},
        np.zeros(n_classes),
        np.zeros(n_classes),
    )
    dealt = 0
    for sizes, labels in _compared_runs(y):
        _add_run(sums, sizes, labels, (dealt + rng.permutation(len(sizes))) % n_groups)
        dealt += len(sizes)
    return sums


def class_numbers(classes: Array) -> Array | None:
    """The classes as numbers, if all are distinct finite ones."""
    text = pl.Series([id_text(value) for value in classes.tolist()], dtype=pl.String)
    numbers = text.cast(pl.Float64, strict=False).to_numpy()
    usable = np.isfinite(numbers).all() and len(np.unique(numbers)) == len(numbers)
    return numbers if usable else None


def _compared_runs(y: Annotations) -> Iterator[tuple[Array, Array]]:
    """For each run of items, the sizes of those with two or more labels, and their labels."""
    for start in range(0, len(y), _RUN_ITEMS):
        indptr = y.indptr[start : start + _RUN_ITEMS + 1]
        sizes = np.diff(indptr)
        if (paired := sizes > 1).any():
            yield sizes[paired], y.label_codes[indptr[0] : indptr[-1]][np.repeat(paired, sizes)]


def _scales(y: Annotations) -> dict[str, Array]:
    totals = np.zeros(len(y.classes))
    for _, labels in _compared_runs(y):
        totals += np.bincount(labels, minlength=len(totals))
    numbers = class_numbers(y.classes)
    places = {
        # Krippendorff's ordinal distance is the gap between two classes' mid-ranks.
        "ordinal": np.cumsum(totals) - totals / 2,
        "interval": np.arange(len(totals), dtype=float) if numbers is None else numbers,
    }
    # Centred, so that sums of squares do not cancel on values such as years.
    return {level: line - line[totals.argmax()] for level, line in places.items()}


def _add_run(sums: Coincidences, sizes: Array, labels: Array, groups: Array) -> None:
    n_classes = len(sums.shares)
    cells = np.repeat(groups, sizes) * n_classes + labels
    sums.labels += np.bincount(cells, minlength=sums.labels.size).reshape(sums.labels.shape)
    indptr = np.concatenate([[0], np.cumsum(sizes)])
    counts = sparse.csr_array((np.ones(len(labels)), labels, indptr), (len(sizes), n_classes))
    counts.sum_duplicates()
    pairs = counts.copy()
    pairs.data *= pairs.data - 1
    matching = pairs @ np.ones(n_classes) / (sizes - 1)
    sums.agreeing += float(np.sum(matching / sizes))
    sums.matching += pairs.T @ (1 / (sizes - 1))
    sums.shares += counts.T @ (1 / sizes)
    by_item = {"nominal": sizes - matching}
    for level, scale in sums.scales.items():
        spread = sizes * (counts @ scale**2) - (counts @ scale) ** 2
        by_item[level] = 2 * np.maximum(spread, 0) / (sizes - 1)
    for level, values in by_item.items():
        sums.disagreement[level] += np.bincount(groups, values, sums.n_groups)
