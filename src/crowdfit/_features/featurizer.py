"""Turns features into a scaled matrix, the same way at fitting and at prediction."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeGuard

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.numbers import type_columns
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._features import cells
from crowdfit._features.columns import Column, choose_columns
from crowdfit._features.embedding import Embedding
from crowdfit._features.images import ImageEmbedding
from crowdfit._features.join import ID_COLUMN, array_frame, as_table, has_ids
from crowdfit._features.scaling import BlockScaler, Standardizer
from crowdfit._features.table import SparseEncoder, Table, TableEncoder
from crowdfit._features.tfidf import Tfidf

# A wider sparse matrix is reduced by LSA, rather than filled in, for a method that needs an array.
_MAX_FILLED_COLUMNS = 2_000
# The class of each field, at any depth, that a model file holds as a dict or a list of dicts.
_PARTS: dict[str, type] = {
    "table": TableEncoder,
    "matrix": SparseEncoder,
    "tfidf": Tfidf,
    "embedding": Embedding,
    "images": ImageEmbedding,
    "columns": Column,
    "standardizer": Standardizer,
    "scaler": BlockScaler,
    "reducer": BlockScaler,
}


@dataclass(frozen=True)
class Featurizer:
    """What was learned from the training features. It holds only plain values.

    ``inputs`` names the training table's columns, and is None if it was a matrix of numbers.
    """

    n_inputs: int
    inputs: list[str] | None = None
    text: str | None = None
    table: TableEncoder | None = None
    matrix: SparseEncoder | None = None
    tfidf: Tfidf | None = None
    embedding: Embedding | None = None
    images: ImageEmbedding | None = None

    @classmethod
    def fit(
        cls,
        features: object,
        *,
        dense: bool,
        text: str | None = None,
        embed: str | None = None,
        image: str | None = None,
    ) -> Self:
        """Learn columns, levels, scales and terms.

        Parameters
        ----------
        features : data frame, array-like or sparse matrix of shape (n_items, n_inputs)
            An ``item`` column names the rows, and is no feature. One string an item is text.
        dense : bool
            Whether ``transform`` must give an array. Otherwise it gives a CSR matrix for sparse
            input and for text, whose TF-IDF and embedding rows then each have unit length.
        text : str, optional
            The column of text to learn from.
        embed : str, optional
            A sentence-transformers model whose embedding of ``text`` is added; or, given ``image``,
            the encoder of the images.
        image : str, optional
            The column of paths to images, whose embedding takes its place in the table.

        Returns
        -------
        Featurizer

        Raises
        ------
        InputError
            If no column can be used, or a cell does not fit its column.
        """
        if _is_one_column(features) and all(isinstance(cell, str) for cell in features):
            features = _one_column(features, image or text or "text")
            text = None if image else features.columns[0]
        table, locate = _read(features)
        if 0 in table.shape:
            raise InputError("The features are empty. Give a row for each item, with columns.")
        if image is not None:
            images = ImageEmbedding.fit(_with_column(table, "image", image)[image], embed)
            fitted = cls.fit(images.expand(as_table(features)), dense=dense, text=text)
            return replace(fitted, n_inputs=table.shape[1], images=images)
        if text is not None:
            _with_column(table, "text", text)
        elif embed is not None:
            raise InputError(
                f"{option('embed')} needs text to embed. Name its column with {option('text')}."
            )
        n_inputs = table.shape[1]
        if sparse.issparse(table) and (not dense or n_inputs > _MAX_FILLED_COLUMNS):
            return cls(n_inputs, matrix=SparseEncoder.fit(table, locate, dense=dense))
        if isinstance(table, np.ndarray) and _holds_objects(table):
            table = array_frame(table)
        if not isinstance(table, pl.DataFrame):
            return cls(n_inputs, table=TableEncoder.fit(table, None, locate))
        table = type_columns(table, [] if text is None else [text])
        others = [column for column in table if column.name != text]
        columns = choose_columns(others, locate, has_text=text is not None)
        encoder = TableEncoder.fit(table, columns, locate) if columns else None
        if text is None:
            return cls(n_inputs, table.columns, table=encoder)
        texts = cells.read_text(table[text])
        tfidf = Tfidf.fit(texts, text, dense=dense)
        embedding = None if embed is None else Embedding.fit(texts, embed, dense=dense)
        return cls(n_inputs, table.columns, text, encoder, tfidf=tfidf, embedding=embedding)

    def transform(self, features: object) -> Any:
        """The (item, feature) matrix. Each row depends on that item alone."""
        if (lone := self.image_column or self.text) and _is_one_column(features):
            features = _one_column(features, lone)
        table, locate = _read(features)
        if self.images is not None:
            table = self.images.expand(table if isinstance(table, pl.DataFrame) else pl.DataFrame())
        table = self._match(table)
        if isinstance(table, pl.DataFrame):
            table = type_columns(table, self.text_columns)
        parts = [part.transform(table, locate) for part in (self.table, self.matrix) if part]
        if self.text is not None and isinstance(table, pl.DataFrame):
            texts = cells.read_text(table[self.text])
            parts += [part.transform(texts) for part in (self.tfidf, self.embedding) if part]
        if any(map(sparse.issparse, parts)):
            return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    @property
    def blocks(self) -> dict[str, slice]:
        """The output columns of "table", "tfidf" and "embedding", for those that are present."""
        parts = {
            "table": self.table or self.matrix,
            "tfidf": self.tfidf,
            "embedding": self.embedding,
        }
        blocks, start = {}, 0
        for name, part in parts.items():
            if part:
                blocks[name] = slice(start, start := start + part.width)
        return blocks

    @property
    def text_columns(self) -> tuple[str, ...]:
        """The columns that a file's reader must leave as text: categories and the text."""
        return self._with_text(self.table.categories if self.table else [])

    @property
    def image_column(self) -> str | None:
        """The column of paths to images, if the model learned from images."""
        return self.images.column if self.images else None

    def to_state(self) -> dict[str, Any]:
        """Plain values for a model file."""
        return asdict(self)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The inverse of ``to_state``."""
        return _rebuild(cls, state)

    def _with_text(self, columns: list[Column]) -> tuple[str, ...]:
        names = tuple(column.name for column in columns)
        return names if self.text is None else (*names, self.text)

    def _match(self, table: Table) -> Table:
        """Columns are matched by name where both sides have names, and otherwise by position."""
        if self.inputs is not None and isinstance(table, pl.DataFrame):
            used = self._with_text((self.table and self.table.columns) or [])
            present = set(table.columns)
            if missing := [name for name in used if name not in present]:
                raise InputError(
                    f"The features lack columns that the model was trained on: "
                    f"{show_some(missing, 10)}. They have {show_some(table.columns, 10)}. "
                    "Add the missing columns under the same names."
                )
            return table
        if table.shape[1] != self.n_inputs:
            raise InputError(
                f"The features have {table.shape[1]:,} columns, and the model was trained on "
                f"{self.n_inputs:,}. Give the same columns in the same order."
            )
        if isinstance(table, pl.DataFrame) or (self.inputs is None and not _holds_objects(table)):
            return table
        return array_frame(table if isinstance(table, np.ndarray) else table.toarray(), self.inputs)


def _rebuild(kind: type, state: Any) -> Any:
    """Undo ``asdict``."""
    if isinstance(state, list):
        return [_rebuild(kind, each) for each in state]
    parts = {name: _rebuild(_PARTS[name], state[name]) for name in _PARTS if state.get(name)}
    return kind(**(state | parts))


def _read(features: object) -> tuple[Table, cells.Locate]:
    """A frame without its ids, a CSR matrix or a two-dimensional array; and its rows' names."""
    table = as_table(features)
    if has_ids(table):
        return table.drop(ID_COLUMN), partial(_name_items, table[ID_COLUMN])
    if len(table.shape) < 2:
        raise InputError(
            "The features must be a table with a row for each item. Use X.reshape(-1, 1) for one "
            "feature, X.reshape(1, -1) for one item, and a list of strings for text."
        )
    if isinstance(table, np.ndarray):
        table = table.reshape(len(table), int(np.prod(table.shape[1:])))
    return table, _name_rows


def _is_one_column(features: object) -> TypeGuard[Iterable[object]]:
    if isinstance(features, list | tuple):
        return all(cell is None or isinstance(cell, str | float | Path) for cell in features)
    return len(getattr(features, "shape", ())) == 1


def _one_column(cells: Iterable[object], name: str) -> pl.DataFrame:
    return array_frame(object_array(list(cells))[:, None], [name])


def _holds_objects(table: Table) -> bool:
    return isinstance(table, np.ndarray) and table.dtype.kind not in "biuf"


def _name_items(ids: pl.Series, rows: Array) -> str:
    return f"item{'s' * (len(rows) > 1)} {show_some(ids[rows[:6]])}"


def _name_rows(rows: Array) -> str:
    listed = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
    return f"row{'s' * (len(rows) > 1)} {listed} (counting from 0)"


def _with_column(table: Table, role: str, name: str) -> pl.DataFrame:
    if not isinstance(table, pl.DataFrame):
        raise InputError(
            f"{option(role, name)} names a column, so the features must be a data frame."
        )
    if name not in table.columns:
        raise InputError(
            f"There is no {role} column {name!r}. The features have {show_some(table.columns, 20)}."
        )
    return table
