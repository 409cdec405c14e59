"""MA-GPR, Gaussian-process regression from crowds (Groot, Birlutiu & Heskes, ICANN 2011).

f ~ GP(0, k),   y_nr ~ Normal(f(x_n), v_r)
"""

from dataclasses import dataclass

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_choice, check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel.base import check_item_limit
from crowdfit._learn.kernel.kernel import Kernel, sample_rows
from crowdfit._learn.learner import Matrix, row_chunks
from crowdfit._learn.regression.constant_noise import ConstantNoiseRegressor, Fitted
from crowdfit._learn.regression.process import posterior, search_kernel, start_kernel


@dataclass(kw_only=True, eq=False, repr=False)
class MAGPR(ConstantNoiseRegressor):
    """A Gaussian process, in which each label counts by its annotator's precision.

    The squared-exponential kernel and the annotators' variances take turns to raise the evidence.
    As published, it learns from every label, typos included, and knows of no bias.

    Parameters
    ----------
    per_feature : bool, default=False
        Whether each feature has a length of its own.
    search_items : int, default=500
        The kernel is chosen on at most this many items.
    max_items : int, default=3000
        More labelled items are refused, since each round takes the cube of their number.
    max_iter : int, default=50
        The most rounds.
    tol : float, default=0.02
        The fit stops once a round changes no variance by more than this share.

    Attributes
    ----------
    scatter_ : ndarray of shape (annotator,)
        The standard deviation of each annotator's labels about the fitted function.
    n_iter_ : int
    converged_ : bool
    held_out_rmse_, constant_rmse_ : float
        The estimated error of ``predict`` on new items, and of a constant guess.
    items_, annotators_, labels_, intervals_, bias_, noise_, consensus_, n_gold_, warnings_
        As for :class:`AutoRegressor`.

    References
    ----------
    Groot, Birlutiu & Heskes, "Learning from multiple annotators with Gaussian processes",
    ICANN 2011. Rodrigues, Pereira & Ribeiro, ICML 2014, give the form for classes.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> X = np.linspace(0, 6, 100)[:, None]
    >>> y = simulate.numeric_annotators(20 * np.sin(X[:, 0]), [1, 4], random_state=0)
    >>> MAGPR().fit(X, y).scatter_.round().tolist()
    [1.0, 4.0]
    """

    _state_fields = ("_points", "_weights", "_kernel")

    per_feature: bool = False
    search_items: int = 500
    max_items: int = 3_000
    max_iter: int = 50
    tol: float = 0.02

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_choice("per_feature", self.per_feature, [False, True])
        check_number("search_items", self.search_items, 2, integer=True)
        check_item_limit(type(self).__name__, y, self.max_items)

    def _fit_function(self, points: Array, values: Array, variances: Array, first: bool) -> Fitted:
        rows = sample_rows(points, self.search_items)
        sample = points[rows], values[rows], variances[rows]
        if first:
            self._start = start_kernel(*sample, self.per_feature)
            self._kernel = self._start._asdict()
        kernel = search_kernel(*sample, Kernel(**self._kernel), centre=self._start)
        gram = kernel(points, points)
        _, weights, inverse = posterior(gram, values, variances)
        self._points, self._weights, self._kernel = points, weights, kernel._asdict()
        doubt = np.maximum(variances - variances**2 * inverse.diagonal(), 0)
        return Fitted(gram @ weights, doubt, values - weights / inverse.diagonal())

    def _predict(self, features: Matrix) -> Array:
        kernel, chunks = Kernel(**self._kernel), row_chunks(np.asarray(features, dtype=float))
        return np.concatenate([kernel(chunk, self._points) @ self._weights for chunk in chunks])
