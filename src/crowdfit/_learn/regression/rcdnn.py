"""RCDNN for regression: a chained network with a mean head and a noise head.

    y_nr ~ Normal(t_n + b_r, exp g_r(x_n)),   t_n ~ Normal(mean(x_n), tau^2)

With b and tau at zero, this is the likelihood in the RCDNN authors' code (RCDNN_MA on GitHub). It
is the regression form of Gil-Gonzalez et al., Applied Sciences 11(12):5409, 2021.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
from torch import Tensor

from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.learner import FeaturesLike, Matrix
from crowdfit._learn.neural.design import Design
from crowdfit._learn.neural.number_heads import NoiseHead
from crowdfit._learn.regression.neural import NeuralRegressor
from crowdfit._learn.regression.targets import Targets


@dataclass(kw_only=True, eq=False, repr=False)
class RCDNNRegressor(NeuralRegressor):
    """One network for both an item's value and each annotator's noise on that item.

    It maximises the Gaussian likelihood of the labels, less their annotators' biases and without
    their outliers, which are found as by :class:`NumericAggregator`.

    Parameters
    ----------
    backbone : torch.nn.Module, optional
        Your own module, ahead of the hidden layers. A copy of it is trained. With one,
        ``X`` may also be a torch ``Dataset`` or an array of images.
    width, depth : int, default=32 and 2
        The units in each hidden layer, and the number of those layers.
    penalty : float, default=0.05
        The strength of the l1 and l2 penalty on the dense weights.
    dropout, passes : float and int, default=0.1 and 100
        The last hidden layer's dropout rate, and the Monte-Carlo passes that a prediction
        averages. With ``passes=0`` prediction runs without dropout.
    n_init : int or "auto", default="auto"
        How many networks are averaged. "auto" is 5, or 1 with a backbone. Each leaves out its own
        fifth of the items or less, which stop the training and measure the error.
    epochs, batch_size : int or "auto", default="auto"
        "auto" follows the size of the data.
    learning_rate, backbone_learning_rate : float, default=0.02 and 0.001
        Adam's peak rates. A backbone's rate of 0 keeps its weights fixed.
    device : str, default="cpu"
        "cuda", any other torch device, or "auto" for a GPU where there is one.
    random_state : int, Generator or RandomState, optional
        A seed repeats a fit on one machine.

    Attributes
    ----------
    n_epochs_ : int
        The epoch whose weights were kept.
    held_out_rmse_, constant_rmse_ : float
        The estimated error of ``predict`` on new items, and of a constant guess.
    items_, annotators_, labels_, intervals_, bias_, noise_, consensus_, n_gold_, warnings_
        As for :class:`AutoRegressor`.

    References
    ----------
    Gil-Gonzalez et al., "Regularized Chained Deep Neural Network Classifier for Multiple
    Annotators", Applied Sciences 11(12):5409, 2021, and the authors' code for regression.

    Examples
    --------
    >>> from crowdfit import simulate
    >>> X = np.linspace(0, 10, 100)[:, None]
    >>> y = simulate.numeric_annotators(3 * X[:, 0], [1, 1, 5], random_state=0)
    >>> model = RCDNNRegressor(epochs=50, random_state=0).fit(X, y)
    >>> model.predict_noise([[2.0], [8.0]]).argmax(axis=1).tolist()
    [2, 2]
    """

    _tags = NeuralRegressor._tags._replace(predicts_noise=True)

    penalty: float = 0.05
    passes: int = 100

    def predict_noise(self, X: FeaturesLike) -> Array:
        """Predict how far each annotator's label would stray on each row.

        Parameters
        ----------
        X : data frame, array or Dataset
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item, annotator)
            Standard deviations about the item's value and the annotator's bias, in the labels'
            unit. Columns follow ``annotators_``.
        """
        features = self._features(X)
        head = cast(NoiseHead, self._network.head)

        def mean(hidden: Tensor, _: Tensor) -> Tensor:
            return head.variances(hidden.flatten(2)).unflatten(2, hidden.shape[2:]).mean((0, 2))

        variances = self._map_rows(features, mean, len(self.annotators_))
        return np.sqrt(variances) * self._units.scale / abs(1 + self._rule.correction.stretch)

    def predict_spread(self, X: FeaturesLike) -> Array:
        """Predict how unsure the networks are of their own mean.

        Parameters
        ----------
        X : data frame, array or Dataset
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item,)
            The standard deviation of the prediction over networks and Monte-Carlo passes. It ranks
            rows by doubt; for the likely error, use ``predict_interval``.
        """
        features = self._features(X)
        spread = self._map_rows(features, lambda _, means: means.std((0, 1, 2), correction=0))
        return spread * self._units.scale

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_number("penalty", self.penalty)
        check_number("passes", self.passes, 0, 10_000, integer=True)

    def _fit_targets(self, features: Matrix, targets: Targets) -> Array:
        return self._fit_folds(features, targets.cleaned(), partial(self._plan_from, targets.noise))

    def _plan_from(self, variances: Array, n_inputs: int, y: Annotations) -> Design:
        return self._plan_layers(n_inputs) | {
            "passes": math.ceil(self.passes / self._n_members()),
            "penalty": float(self.penalty),
            "head": "noise",
            "head_settings": {"variances": variances, "counts": y.labels_per_annotator()},
        }
