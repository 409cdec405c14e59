"""Lays items out on a plane, and evaluates a model all over it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.decomposition import PCA

from crowdfit._columns.encode import is_pandas
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.errors import InputError
from crowdfit._core.figures import plain
from crowdfit._core.notices import collecting_warnings
from crowdfit._core.settings import check_number
from crowdfit._features.featurizer import Featurizer
from crowdfit._features.join import ID_COLUMN, as_table
from crowdfit._learn.learner import featurizer_of

_MAX_ITEMS = 5_000
_NEIGHBOURS = 8
_MARGIN = 0.06
_ROWS_PER_CALL = 2_048

# From features, in the form that the model takes, to one row of values for each item.
Predict = Callable[[Any], Array]


@dataclass(frozen=True)
class Plane:
    """``points`` places the items at ``rows`` of the user's features, which ``sample`` holds.

    With two numeric features the plane is the feature space itself. Otherwise it is ``projected``
    on two principal components, where a point stands for no one item.
    """

    n_items: int
    rows: Array
    sample: Any
    points: Array
    axis_names: list[str]
    projected: bool
    resolution: int

    @classmethod
    def of(cls, model: Any, X: Any, resolution: int) -> Self:
        check_number("resolution", resolution, 2, 2_000, integer=True)
        table = as_table(X)
        if not table.shape or table.shape[0] == 0:
            raise InputError("There are no items to plot. Give features with at least one row.")
        n_items = table.shape[0]
        rows = np.sort(np.random.default_rng(0).permutation(n_items)[:_MAX_ITEMS])
        table = table[rows]
        sample = X.iloc[rows] if is_pandas(X) else table
        featurizer = featurizer_of(model)
        if names := _two_numeric_features(table, featurizer):
            points = table[names].to_numpy() if isinstance(table, pl.DataFrame) else table
            if np.isfinite(points := points.astype(float)).all():
                return cls(n_items, rows, sample, points, names, False, resolution)
        names = ["first principal component", "second principal component"]
        return cls(n_items, rows, sample, _project(table, featurizer), names, True, resolution)

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """Left, right, bottom and top."""
        low, high = self.points.min(axis=0), self.points.max(axis=0)
        margin = np.where(high > low, _MARGIN * (high - low), 1.0)
        (left, bottom), (right, top) = low - margin, high + margin
        return left, right, bottom, top

    def evaluate(self, predict: Predict) -> Array:
        """A (y, x, value) image. On a projection, a pixel averages the items nearest to it."""
        left, right, bottom, top = self.extent
        centres = (np.arange(self.resolution) + 0.5) / self.resolution
        across, up = np.meshgrid(left + (right - left) * centres, bottom + (top - bottom) * centres)
        pixels = np.column_stack([across.ravel(), up.ravel()])
        if self.projected:
            values = self._spread(predict(self.sample), pixels)
        else:
            chunks = np.array_split(pixels, -(-len(pixels) // _ROWS_PER_CALL))
            values = np.vstack([predict(self._as_features(chunk)) for chunk in chunks])
        return values.reshape(self.resolution, self.resolution, -1)

    def per_item(self, values: Any, name: str) -> Array:
        """The rows of ``values`` that belong to the items drawn."""
        array = np.asarray(values)
        if array.shape[:1] != (self.n_items,):
            raise InputError(f"{name} must have one row for each of the {self.n_items:,} items.")
        return array[self.rows]

    def draw(self, axes: Any, image: Array, **style: Any) -> Any:
        return axes.imshow(image, extent=self.extent, origin="lower", aspect="auto", **style)

    def name_axes(self, figure: Any) -> None:
        figure.supxlabel(plain(self.axis_names[0]), fontsize="medium")
        figure.supylabel(plain(self.axis_names[1]), fontsize="medium")

    def _spread(self, values: Array, pixels: Array) -> Array:
        ranks = np.arange(1, min(_NEIGHBOURS, len(values)) + 1)
        distances, nearest = KDTree(self.points).query(pixels, ranks)
        weights = normalize(1 / (distances**2 + 1e-12))
        return np.asarray(sum(weights[:, [k]] * values[nearest[:, k]] for k in ranks - 1))

    def _as_features(self, pixels: Array) -> Any:
        if isinstance(self.sample, np.ndarray):
            return pixels
        names = self.axis_names
        return type(self.sample)(dict(zip(names, pixels.T, strict=True)))


def _two_numeric_features(table: Any, featurizer: Featurizer | None) -> list[str] | None:
    if isinstance(table, np.ndarray):
        numeric = table.shape[1:] == (2,) and table.dtype.kind in "iuf"
        return ["first feature", "second feature"] if numeric else None
    if not isinstance(table, pl.DataFrame):
        return None
    names = table.drop(ID_COLUMN, strict=False).columns
    if featurizer is not None:
        if featurizer.text_columns:
            return None
        if featurizer.table and featurizer.table.columns:
            names = [column.name for column in featurizer.table.columns]
    numeric = all(name in table.columns and table[name].dtype.is_numeric() for name in names)
    return names if len(names) == 2 and numeric else None


def _project(table: Any, featurizer: Featurizer | None) -> Array:
    """The first two principal components of the scaled features."""
    with collecting_warnings(quietly=True):
        matrix = (featurizer or Featurizer.fit(table, dense=False)).transform(table)
    if min(matrix.shape) > 2:
        return np.asarray(PCA(2, random_state=0).fit_transform(matrix))
    matrix = matrix.toarray() if sparse.issparse(matrix) else matrix
    left, lengths, _ = np.linalg.svd(matrix - matrix.mean(axis=0), full_matrices=False)
    return np.pad(left * lengths, ((0, 0), (0, 2 - len(lengths))))
