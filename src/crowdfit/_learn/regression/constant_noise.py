"""What MA-LFCR and MA-GPR share: one variance for each annotator, and no bias.

    y_nr ~ Normal(f(x_n), v_r)

An item's labels then act as one: their mean weighted by 1 / v_r, of variance 1 / sum_r (1 / v_r).
"""

from typing import ClassVar, NamedTuple

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn
from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._learn.learner import IterativeLearner, Matrix
from crowdfit._learn.regression.base import CrowdRegressor
from crowdfit._learn.regression.targets import Targets

_LEAST_VARIANCE = 1e-8


class Fitted(NamedTuple):
    """f at each training item."""

    mean: Array
    variance: Array | float
    held_out: Array


class ConstantNoiseRegressor(IterativeLearner, CrowdRegressor):
    """Alternates between f and the variances. Gold counts as the labels of one more annotator."""

    _state_fields: ClassVar[tuple[str, ...]] = ("_variances",)
    max_iter: int
    tol: float

    @property
    def scatter_(self) -> Array:
        """The standard deviation of each annotator's labels about the fitted function."""
        return np.sqrt(self._variances[: len(self.annotators_)]) * self._units.scale

    def _fit_function(self, points: Array, values: Array, variances: Array, first: bool) -> Fitted:
        """Fit f to one value for each item."""
        raise NotImplementedError

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_number("tol", self.tol)

    def _fit_targets(self, features: Matrix, targets: Targets) -> Array:
        known = np.flatnonzero(has_evidence(targets.y))
        items, annotators, labels = targets.of_items(known).with_gold_as_annotator()
        points = np.asarray(features[known], dtype=float)
        counts = np.bincount(annotators, minlength=len(targets.noise))
        variances = np.append(targets.noise, targets.noise.min())[: len(counts)] + _LEAST_VARIANCE
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            precision = np.bincount(items, 1 / variances[annotators])
            values = np.bincount(items, labels / variances[annotators]) / precision
            fitted = self._fit_function(points, values, 1 / precision, self.n_iter_ == 1)
            doubt = np.broadcast_to(fitted.variance, len(known))[items]
            squares = (labels - fitted.mean[items]) ** 2 + doubt
            # One typical label more keeps f from passing through a lone annotator's few.
            totals = np.bincount(annotators, squares, len(counts)) + np.median(squares)
            self._variances, variances = variances, totals / (counts + 1) + _LEAST_VARIANCE
            self.converged_ = bool(np.abs(np.log(variances / self._variances)).max() < self.tol)
            if self.converged_:
                break
        else:
            warn(f"The fit had not settled after {self.max_iter} rounds. Raise max_iter.")
        held_out = np.full(len(targets.y), np.nan)
        held_out[known] = fitted.held_out
        return held_out
