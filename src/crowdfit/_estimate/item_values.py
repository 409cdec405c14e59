"""A value for every item, read in ways that work wherever the labels are.

The estimates need a model's values for the gold items, and only sums of those for the others.
"""

from collections.abc import Callable
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._em.remote import AnyPlace, total_of
from crowdfit._labels.annotations import Annotations

# An array with a row for every item, or a function that gives the rows of any run of items.
ItemValues: TypeAlias = Array | Callable[[Annotations], Array]


class Moments(NamedTuple):
    """What is kept of an (item, quantity) array. Those of several runs of items add up."""

    n_items: int
    total: Array
    squares: Array
    extremes: list[Array]  # the least and the greatest of each run

    @classmethod
    def of(cls, values: Array) -> Self:
        extremes = [values.min(axis=0), values.max(axis=0)] if len(values) else []
        return cls(len(values), values.sum(axis=0), np.square(values).sum(axis=0), extremes)

    @property
    def mean(self) -> Array:
        return self.total / self.n_items

    @property
    def deviation(self) -> Array:
        """The standard deviation, of values whose mean is not far from zero."""
        return np.sqrt(np.maximum(self.squares / self.n_items - self.mean**2, 0))


def values_at(values: ItemValues, y: AnyPlace, rows: Array) -> Array:
    """The values of the items at these rising positions."""
    return values[rows] if isinstance(values, np.ndarray) else values(y[rows])


def derived(function: Callable[..., Array], *inputs: ItemValues) -> ItemValues:
    """``function`` of each item's values. Arrays are worked out now, and need not be kept."""
    if all(isinstance(values, np.ndarray) for values in inputs):
        return function(*inputs)
    return lambda part: function(*(_values_in(values, part) for values in inputs))


def moments_over(
    y: AnyPlace,
    mark: Callable[[Annotations], Array],
    function: Callable[..., Array],
    *inputs: ItemValues,
) -> Moments:
    """The moments of ``function`` of the values of the items that ``mark`` marks."""

    def of_part(part: Annotations) -> Moments:
        marked = mark(part)
        return Moments.of(function(*(_values_in(values, part)[marked] for values in inputs)))

    return total_of(y, of_part)


def _values_in(values: ItemValues, part: Annotations) -> Array:
    return values if isinstance(values, np.ndarray) else values(part)
