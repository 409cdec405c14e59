"""MA-LFCR, linear regression from crowds (Raykar et al., JMLR 11, 2010).

y_nr ~ Normal(w . x_n + c, v_r)
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.learner import Matrix
from crowdfit._learn.regression.constant_noise import ConstantNoiseRegressor, Fitted


@dataclass(kw_only=True, eq=False, repr=False)
class MALFCR(ConstantNoiseRegressor):
    """A linear model, in which each label counts by its annotator's precision.

    It alternates weighted least squares with each annotator's mean squared residual. As published,
    it learns from every label, typos included, and knows of no bias.

    Parameters
    ----------
    penalty : float, default=1.0
        The precision of a Gaussian prior on each weight, with features and values standardised.
    max_iter : int, default=100
        The most rounds.
    tol : float, default=1e-3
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
    Raykar et al., "Learning from crowds", JMLR 11, 2010.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> X = np.linspace(0, 10, 200)[:, None]
    >>> y = simulate.numeric_annotators(3 * X[:, 0], [1, 4], random_state=0)
    >>> MALFCR().fit(X, y).scatter_.round().tolist()
    [1.0, 4.0]
    """

    _state_fields = ("_weights",)

    penalty: float = 1.0
    max_iter: int = 100
    tol: float = 1e-3

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_number("penalty", self.penalty)

    def _fit_function(self, points: Array, values: Array, variances: Array, first: bool) -> Fitted:
        design = np.column_stack([points, np.ones(len(points))])
        weighted = design / variances[:, None]
        prior = np.diag(np.append(np.full(points.shape[1], float(self.penalty)), 0))
        solved = weighted @ linalg.pinvh(design.T @ weighted + prior)
        self._weights = values @ solved
        mean, leverage = design @ self._weights, np.einsum("nf,nf->n", solved, design)
        return Fitted(mean, 0.0, values - (values - mean) / np.maximum(1 - leverage, 1e-9))

    def _predict(self, features: Matrix) -> Array:
        return np.asarray(features @ self._weights[:-1] + self._weights[-1])
