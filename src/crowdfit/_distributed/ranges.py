"""Cuts the order in which one machine lists the items into a range for each partition.

An item then has the same position on a cluster as on one machine, so samples are the same too.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from crowdfit._columns.encode import Encoded
from crowdfit._columns.ids import are_numbers, id_keys, id_texts, text_order
from crowdfit._core.arrays import Array, object_array

_SAMPLED_ROWS = 1_000


class IdSample(NamedTuple):
    """The item ids of some of a piece's rows."""

    ids: Array
    n_rows: int
    numbers: bool  # whether every id of the piece is a number
    any_id: bool  # even one without a label

    @classmethod
    def of(cls, item: Encoded) -> Self:
        n_rows = len(item.codes)
        rows = np.random.default_rng(0).choice(n_rows, min(n_rows, _SAMPLED_ROWS), replace=False)
        numbers = item.values.dtype.kind in "iuf" or are_numbers(id_texts(item.values))
        return cls(item.values[item.codes[rows]], n_rows, numbers, len(item.values) > 0)


class Ranges(NamedTuple):
    """Ranges of ids that hold about equally many labels."""

    dtype: np.dtype[np.generic] | None  # that holds every piece's ids, or None if only text does
    numbers: bool
    bounds: Array  # the last id of each range but the last

    @classmethod
    def cut(cls, samples: Sequence[IdSample], n_ranges: int) -> Self:
        ranges = cls(_common_type(samples), all(each.numbers for each in samples), np.empty(0))
        if not (samples := [each for each in samples if each.n_rows]):
            return ranges
        ids = np.concatenate([ranges._keys(ranges.typed(each.ids)) for each in samples])
        rows = np.concatenate([np.full(len(ids), n_rows / len(ids)) for ids, n_rows, *_ in samples])
        order = ranges.order(ids)
        shares = np.cumsum(rows[order]) / rows.sum()
        last = np.searchsorted(shares, np.arange(1, n_ranges) / n_ranges)
        return ranges._replace(bounds=ids[order[last]])

    def typed(self, ids: Array) -> Array:
        """A piece's ids in the type that all pieces share."""
        if self.dtype is None:
            return object_array(id_texts(ids).to_list())
        return ids.astype(self.dtype, copy=False)

    def order(self, ids: Array) -> Array:
        """Positions that sort some ids as they are sorted among all."""
        if ids.dtype != object:
            return np.argsort(ids, kind="stable")
        return text_order(id_texts(ids), as_numbers=self.numbers)

    def homes(self, ids: Array) -> Array:
        """The range of each of the ``typed`` ids."""
        if ids.dtype != object or not len(self.bounds):
            return np.searchsorted(self.bounds, ids)
        # The sort is stable, so an id comes before a bound that equals it.
        order = self.order(np.concatenate([self._keys(ids), self.bounds]))
        homes = np.empty(len(order), dtype=np.int64)
        homes[order] = np.cumsum(order >= len(ids))
        return homes[: len(ids)]

    def _keys(self, ids: Array) -> Array:
        """Spellings of one id, which are merged later, must meet in one partition."""
        if ids.dtype != object:
            return ids
        return id_keys(id_texts(ids)).to_numpy()


def _common_type(samples: Sequence[IdSample]) -> np.dtype[np.generic] | None:
    present = {each.ids.dtype for each in samples if each.any_id}
    if len(present) == 1:
        return present.pop()
    if present and all(dtype.kind in "iu" and dtype != np.uint64 for dtype in present):
        return np.result_type(*present)
    return None
