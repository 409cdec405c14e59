"""A coarse map of feature space, on which an annotator's accuracy may vary."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise_distances_argmin
from threadpoolctl import threadpool_limits

from crowdfit._core.arrays import Array
from crowdfit._learn.learner import Matrix
from crowdfit._learn.tuning import Tuning

_MIN_ITEMS_PER_CELL = 10
_MAX_PLAIN_COLUMNS = 64
_N_COMPONENTS = 32
_MAX_FITTED_ITEMS = 5_000


@dataclass(frozen=True)
class Regions:
    """A few coordinates, and k-means partitions of them from coarse to fine."""

    projection: Array | None  # (feature, coordinate); None keeps the features as they are
    center: Array
    spread: Array
    centroids: list[Array]  # (cell, coordinate) for each partition
    steepness: float  # of the steps in ``basis``

    @classmethod
    def fit(cls, features: Matrix, rng: np.random.Generator, tuning: Tuning) -> Self:
        """Map the training features. Labels play no part."""
        sample = features[np.sort(rng.permutation(features.shape[0])[:_MAX_FITTED_ITEMS])]
        projection, seed = None, int(rng.integers(2**31))
        sizes = [n for n in tuning.partition_sizes if n * _MIN_ITEMS_PER_CELL <= sample.shape[0]]
        # Threads would sum the centroids in a varying order. Repeated rows only leave cells empty.
        with threadpool_limits(1, "openmp"), warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore", ConvergenceWarning)
            if sample.shape[1] > _MAX_PLAIN_COLUMNS:
                svd = TruncatedSVD(min(_N_COMPONENTS, sample.shape[0]), random_state=seed)
                projection = svd.fit(sample).components_.T
            points = _project(sample, projection)
            searches = (KMeans(size, n_init=3, random_state=seed + size) for size in sizes)
            centroids = [search.fit(points).cluster_centers_ for search in searches]
        spread = points.std(axis=0) + 1e-9
        return cls(projection, points.mean(axis=0), spread, centroids, tuning.step_steepness)

    def coordinates(self, features: Matrix) -> Array:
        """(item, coordinate)."""
        return _project(features, self.projection)

    def cells(self, coordinates: Array) -> list[Array]:
        """Each item's cell, in each partition."""
        return [pairwise_distances_argmin(coordinates, centres) for centres in self.centroids]

    def basis(self, features: Matrix) -> Array:
        """(item, function): a constant, a soft step along each coordinate, and every cell."""
        points = self.coordinates(features)
        steps = np.tanh(self.steepness * (points - self.center) / self.spread)
        partitions = zip(self.centroids, self.cells(points), strict=True)
        indicators = [np.eye(len(centres))[cells] for centres, cells in partitions]
        return np.hstack([np.ones((len(points), 1)), steps, *indicators])

    def groups(self) -> Array:
        """For each function of the basis: 0 the constant, 1 a step, and from 2 its partition."""
        sizes = [1, len(self.center), *map(len, self.centroids)]
        return np.repeat(np.arange(len(sizes)), sizes)


def _project(features: Matrix, projection: Array | None) -> Array:
    if projection is not None:
        return np.asarray(features @ projection, dtype=float)
    return np.asarray(
        features if isinstance(features, np.ndarray) else features.toarray(), dtype=float
    )
