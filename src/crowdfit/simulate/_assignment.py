"""What every simulator shares: who labels which item, and the ids of the result."""

from contextlib import suppress

import numpy as np
from numpy.typing import ArrayLike

from crowdfit._columns.encode import Encoded
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option
from crowdfit._core.read_log import ReadLog
from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.scales.base import Scale
from crowdfit._labels.votes import group_by_item

_MAX_REDRAWS = 100


def assign(
    n_items: int, n_annotators: int, per_item: int | None, tail: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Each label's item and annotator, drawn without replacement and without a dense table."""
    check_number(option("labels_per_item"), per_item, 1, n_annotators, integer=True, also=[None])
    check_number(option("tail"), tail, 0, 3)
    if per_item is None:
        if tail:
            raise InputError(
                f"{option('tail')} shares out sparse labels, so it needs "
                f"{option('labels_per_item')} too."
            )
        return np.divmod(np.arange(n_items * n_annotators), n_annotators)
    weights = np.arange(1.0, n_annotators + 1) ** -tail
    assigned = np.empty((n_items, per_item), dtype=np.int64)
    for slot in range(per_item):
        rows = np.arange(n_items)
        for _ in range(_MAX_REDRAWS):
            assigned[rows, slot] = rng.choice(n_annotators, len(rows), p=weights / weights.sum())
            rows = rows[(assigned[rows, :slot] == assigned[rows, slot, None]).any(axis=1)]
            if not len(rows):
                break
        # Where those already drawn hold nearly all the weight, redrawing might never end.
        for row in rows:
            left = weights.copy()
            left[assigned[row, :slot]] = 0
            assigned[row, slot] = rng.choice(n_annotators, p=left / left.sum())
    return np.repeat(np.arange(n_items), per_item), assigned.ravel()


def numbered(items: Array, annotators: Array, values: Array, scale: Scale) -> Annotations:
    """The labels, with the numbers that ``assign`` gave as their ids."""
    item, annotator = (Encoded(codes, np.arange(codes.max() + 1)) for codes in (items, annotators))
    return Annotations(group_by_item(item, annotator.used(), values, scale, "all", ReadLog()))


def probabilities(values: ArrayLike) -> Array:
    """The values as an array, or one without axes if they are not all from 0 to 1."""
    with suppress(TypeError, ValueError):
        array = np.asarray(values, dtype=float)
        if array.size and np.all((array >= 0) & (array <= 1)):
            return array
    return np.empty(())
