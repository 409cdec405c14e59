"""Featurises a table once for all the questions that are about the same items."""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl

from crowdfit._core.sharing import is_sharing, shared
from crowdfit._features.featurizer import Featurizer


@dataclass(frozen=True, eq=False)
class _Input:
    """Equal to another that has the same cells, and the very same featurizer."""

    table: pl.DataFrame
    featurizer: Featurizer | None = None

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _Input)
            and self.featurizer is other.featurizer
            and self.table.schema == other.table.schema
            and self.table.equals(other.table)
        )

    __hash__ = None  # type: ignore[assignment]


def fit_once(table: object, **how: Any) -> Featurizer:
    """``Featurizer.fit``, or the last result if a loop gives the same table again."""
    fit = partial(Featurizer.fit, table, **how)
    if not isinstance(table, pl.DataFrame):
        return fit()
    return shared(("featurizer", *how.values()), fit, _Input(table))


def transform_once(featurizer: Featurizer, table: object) -> Any:
    """``featurizer.transform`` likewise. Each caller may change the matrix that it gets."""
    transform = partial(featurizer.transform, table)
    if not (is_sharing() and isinstance(table, pl.DataFrame)):
        return transform()
    return deepcopy(shared("matrix", transform, _Input(table, featurizer)))
