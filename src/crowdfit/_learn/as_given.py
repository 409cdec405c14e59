"""Features as the user gave them, for a scikit-learn estimator that prepares its own."""

import warnings
from typing import Any

import polars as pl
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing as take_rows
from sklearn.utils import get_tags

from crowdfit._columns.encode import is_frame, is_pandas
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, show_some
from crowdfit._features.join import ID_COLUMN, align_features, as_table, has_ids
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.out_of_fold import fit_soft


def align_given(X: Any, y: Annotations) -> Any:
    """One row for each item of ``y``, in the container that they came in."""
    table = as_table(X := container(X))
    # This refuses too few rows, missing items, and an item with two different rows.
    align_features(table, y)
    if not has_ids(table):
        return X
    numbered = table.select(ID_COLUMN).with_row_index("row").unique(ID_COLUMN, keep="first")
    return take_rows(X, align_features(numbered, y)["row"].to_numpy().astype(int))


def columns_to_read(X: Any, text: str | None) -> list[Any] | str:
    """A frame's columns without its ids, or the name of ``text`` if ``X`` holds nothing else."""
    if len((X := container(X)).shape) == 1:
        return text or "text"
    names = [name for name in X.columns if name != ID_COLUMN] if is_frame(X) else []
    return text if text is not None and names == [text] else names


def as_given(X: Any, columns: list[Any] | str) -> Any:
    """What the estimator receives: those columns of a frame, and anything else as it is."""
    if not is_frame(X := container(X)):
        if not X.shape:
            raise InputError("The features must have a row for each item. Put one text in a list.")
        return X
    names = [columns] if isinstance(columns, str) else columns or columns_to_read(X, None)
    if missing := [name for name in names if name not in X.columns]:
        raise InputError(
            f"The features lack columns that the model was trained on: {show_some(missing, 10)}. "
            "Add the missing columns under the same names."
        )
    return object_array(X[columns].to_list()) if isinstance(columns, str) else X[names]


def prepares_its_own(estimator: BaseEstimator, X: Any, given: Any, targets: Array) -> bool:
    """Whether the estimator is meant for ``given``, which was taken from ``X``, and can take it."""
    settings = estimator.get_params().values()
    parts = [estimator, *(part for part in settings if isinstance(part, BaseEstimator))]
    if any(isinstance(part, ColumnTransformer) for part in parts):
        return True
    if len(X.shape) == 1:
        if any(get_tags(part).input_tags.string for part in parts):
            return True
    elif not any(
        len(part) > 1 if isinstance(part, Pipeline) else get_tags(part).input_tags.positive_only
        for part in parts
    ):
        return False
    # A pipeline that only scales, say, still needs categories encoded and gaps filled.
    try:
        with warnings.catch_warnings(action="ignore"):
            fit_soft(estimator, given, targets)
    except (ValueError, TypeError):
        return False
    return True


def as_mappable(X: Any, text: str | None) -> tuple[Any, str | None]:
    """A table that crowdfit can featurise, and its column of text: one string a row is text."""
    if len((X := container(X)).shape) > 1:
        return X, text
    return pl.DataFrame({text or "text": [str(cell) for cell in X]}), text or "text"


def container(X: Any) -> Any:
    """``X`` as something with a shape, whose rows can be taken by position."""
    if sparse.issparse(X):
        return X.tocsr()
    if is_frame(X) or is_pandas(X):
        return X
    # An array of fixed-width strings would pad every text to the longest.
    is_text = isinstance(X, list | tuple) and all(isinstance(cell, str) for cell in X)
    return object_array(list(X)) if is_text else as_table(X)
