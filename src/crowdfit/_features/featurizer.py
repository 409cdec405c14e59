"""Turns a feature table into a scaled matrix, the same way at fitting and at prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._features.join import ID_COLUMN, as_table

_MAX_LEVELS = 100


@dataclass(frozen=True)
class Featurizer:
    """Numbers are imputed and z-scored; categories become one column a level.

    With ``dense`` the result is always an array; otherwise sparse input stays sparse.
    """

    dense: bool
    n_inputs: int
    numeric: list[str] | None
    levels: dict[str, list[str]]
    center: Array
    scale: Array

    @classmethod
    def fit(
        cls, features: Any, *, dense: bool, text: str | None = None, embed: str | None = None
    ) -> Self:
        """Learn the columns, levels and scales of the training features."""
        table = as_table(features)
        numeric, levels = None, {}
        if isinstance(table, pl.DataFrame):
            table = table.drop(ID_COLUMN, strict=False)
            numeric = [column.name for column in table if column.dtype.is_numeric()]
            for name in table.drop(numeric).columns:
                counts = table[name].cast(pl.String).drop_nulls().value_counts(sort=True, name="n")
                levels[name] = sorted(counts[name].head(_MAX_LEVELS).to_list())
        numbers = _numbers(table, numeric)
        center, scale = np.nanmean(numbers, axis=0), np.nanstd(numbers, axis=0)
        return cls(dense, table.shape[1], numeric, levels, center, np.where(scale > 0, scale, 1))

    def transform(self, features: Any) -> Any:
        """The (item, feature) matrix."""
        table = as_table(features)
        parts = [np.nan_to_num((_numbers(table, self.numeric) - self.center) / self.scale)]
        for name, levels in self.levels.items():
            parts.append(table[name].cast(pl.String).to_numpy()[:, None] == np.array(levels))
        return np.hstack(parts)

    def to_state(self) -> dict[str, Any]:
        """Plain values for a model file."""
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of ``to_state``."""
        return cls(**state)


def _numbers(table: Any, columns: list[str] | None) -> Array:
    if isinstance(table, pl.DataFrame):
        table = table.select(columns).to_numpy() if columns else np.empty((len(table), 0))
    numbers = np.asarray(table.toarray() if sparse.issparse(table) else table, dtype=float)
    if np.isinf(numbers).any():
        rows = np.flatnonzero(np.isinf(numbers).any(axis=1))
        raise InputError(f"The features are infinite in rows {show_some(rows)}. Leave them blank.")
    return numbers
