"""Parts of the feature space, in which simulated annotators can differ."""

from contextlib import suppress
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._features.join import ID_COLUMN, as_table, has_ids

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    from scipy import sparse

_Features: TypeAlias = "ArrayLike | pl.DataFrame | pd.DataFrame | sparse.sparray"


def clusters(
    X: _Features, n_clusters: int = 5, *, scale: bool = True, random_state: Seed = None
) -> Array:
    """Each item's k-means cluster, numbered at random.

    Parameters
    ----------
    X : array-like, sparse matrix or data frame
        The features, with a row for each item.
    n_clusters : int, default 5
        How many clusters to find.
    scale : bool, default True
        Prepare the features as a classifier does. Otherwise they must be plain numbers.
    random_state : int, Generator or RandomState, optional
        Fixes the draw.

    Returns
    -------
    ndarray of int, of shape (item,)
        Numbers from 0 to ``n_clusters - 1``, to give as ``regions``.

    Examples
    --------
    >>> regions = clusters([[0], [1], [10], [11]], 2, random_state=0)
    >>> (regions == regions[0]).tolist()
    [True, True, False, False]
    """
    from sklearn.cluster import KMeans

    points, rng = _points(X, scale), make_rng(random_state)
    check_number("The number of clusters", n_clusters, 1, len(points), integer=True)
    found = KMeans(n_clusters, n_init=3, random_state=rng.integers(2**31)).fit_predict(points)
    numbered: Array = rng.permutation(n_clusters)[found]
    return numbered


def _points(X: _Features, scale: bool) -> Array:
    from sklearn.preprocessing import StandardScaler

    from crowdfit._features.featurizer import Featurizer

    table = as_table(X)
    numeric = isinstance(table, np.ndarray) and table.dtype.kind in "biuf" and table.ndim == 2
    if scale and numeric and table.size and np.isfinite(table).all():
        return StandardScaler().fit_transform(table.astype(float))
    if scale:
        return Featurizer.fit(table, dense=True).transform(table)
    with suppress(TypeError, ValueError):
        points = np.asarray(table.drop(ID_COLUMN) if has_ids(table) else table).astype(float)
        if points.ndim == 2 and points.size and np.isfinite(points).all():
            return points
    raise InputError("Unscaled features must be a table of numbers with no gaps. Scale them.")
