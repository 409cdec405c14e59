"""Encodes the columns of a table, and matrices that are too sparse to be treated as one."""

from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.encode import encode
from crowdfit._columns.ids import match_classes
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._core.notices import warn
from crowdfit._features import cells
from crowdfit._features.columns import MAX_LEVELS, Column
from crowdfit._features.scaling import BlockScaler, Matrix, Standardizer

Table: TypeAlias = "pl.DataFrame | Matrix"


@dataclass(frozen=True)
class TableEncoder:
    """Gives z-scored numbers, then markers of missing ones, then a column for each category level.

    ``columns`` is None for an array of numbers, whose columns have no names.
    """

    columns: list[Column] | None
    standardizer: Standardizer

    @classmethod
    def fit(cls, table: Table, columns: list[Column] | None, locate: cells.Locate) -> Self:
        """Learn the scale of each of ``columns`` that is no category."""
        return cls(columns, Standardizer.fit(_numbers(table, columns, locate)))

    def transform(self, table: Table, locate: cells.Locate) -> Array:
        """The (row, feature) array."""
        scores = self.standardizer.transform(_numbers(table, self.columns, locate))
        if not (self.categories and isinstance(table, pl.DataFrame)):
            return scores
        return np.hstack([scores, *(_one_hot(table[c.name], c.levels) for c in self.categories)])

    @property
    def categories(self) -> list[Column]:
        """The columns that are one-hot encoded."""
        return [column for column in self.columns or [] if column.kind == "category"]

    @property
    def width(self) -> int:
        """The number of output columns."""
        return self.standardizer.width + sum(len(column.levels) for column in self.categories)


@dataclass(frozen=True)
class SparseEncoder:
    """Shrinks columns into [-1, 1], which leaves TF-IDF and one-hot columns as they are."""

    inverse_scale: Array
    reducer: BlockScaler | None

    @classmethod
    def fit(cls, matrix: Table, locate: cells.Locate, *, dense: bool) -> Self:
        """Learn each column's scale and, if the output must be ``dense``, the reducer."""
        matrix = _finite_sparse(matrix, locate)
        inverse_scale = 1 / np.maximum(abs(matrix).max(axis=0).toarray().ravel(), 1)
        shrunk = matrix @ sparse.diags_array(inverse_scale)
        return cls(inverse_scale, BlockScaler.fit(shrunk) if dense else None)

    def transform(self, matrix: Table, locate: cells.Locate) -> Matrix:
        """The shrunk matrix, or its LSA components if there is a reducer."""
        shrunk = _finite_sparse(matrix, locate) @ sparse.diags_array(self.inverse_scale)
        return self.reducer.transform(shrunk) if self.reducer else shrunk

    @property
    def width(self) -> int:
        """The number of output columns."""
        return len(self.reducer.center if self.reducer else self.inverse_scale)


def _numbers(table: Table, columns: list[Column] | None, locate: cells.Locate) -> Array:
    """The (row, number) matrix of all but the categories, NaN where a value is missing."""
    if not isinstance(table, pl.DataFrame):
        numbers = np.asarray(table if isinstance(table, np.ndarray) else table.toarray(), float)
        if np.isinf(numbers).any():
            position = int(np.isinf(numbers).any(axis=0).argmax())
            _refuse_infinite(f"column {position}", np.isinf(numbers[:, position]), locate)
        return numbers
    if columns is None:
        columns = [Column(name, "number") for name in table.columns]
    parts = [np.empty((len(table), 0))]
    for column in columns:
        if column.kind == "category":
            continue
        if column.kind == "vector":
            part = cells.read_vectors(table[column.name], locate, column.width)
        elif column.kind == "time":
            part = cells.read_times(table[column.name], locate, column.day_first)[:, None]
        else:
            part = cells.read_numbers(table[column.name], locate)[:, None]
        if np.isinf(part).any():
            _refuse_infinite(repr(column.name), np.isinf(part).sum(axis=1), locate)
        parts.append(part)
    return np.hstack(parts)


def _finite_sparse(matrix: Table, locate: cells.Locate) -> sparse.csr_array:
    if not sparse.issparse(matrix):
        matrix = _numbers(matrix, None, locate)
    matrix = sparse.csr_array(matrix, dtype=float, copy=True)
    if (infinite := np.isinf(matrix.data)).any():
        position = matrix.indices[infinite].min()
        _refuse_infinite(f"column {position}", np.isinf(matrix[:, [position]].toarray()), locate)
    np.nan_to_num(matrix.data, copy=False)
    return matrix


def _refuse_infinite(feature: str, infinite: Array, locate: cells.Locate) -> None:
    raise InputError(
        f"The feature {feature} is infinite for {locate(np.flatnonzero(infinite))}. "
        "Give a finite number, or leave the cell blank."
    )


def _one_hot(column: pl.Series, levels: list[str]) -> Array:
    found = encode(cells.read_text(column), sort=False)
    positions = match_classes(found.values, np.array(levels, dtype=object))
    # A column that was cut to its commonest levels had others at fitting too.
    if (positions < 0).any() and len(levels) < MAX_LEVELS:
        warn(
            f"The feature {column.name!r} has categories that the model was not trained on: "
            f"{show_some(found.values[positions < 0])}. They count as none of the known ones."
        )
    blank = levels.index("") if "" in levels else -1
    return np.append(positions, blank)[found.codes, None] == np.arange(len(levels))
