"""RCDNN, the regularised chained deep neural network (Gil-Gonzalez et al., 2021).

    cost of a label = -r * log proba(item)[label] + (1 - r) * log K

``r`` is the annotator's reliability on the item, from the same hidden layers as ``proba``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import product
from typing import Any, cast

import numpy as np
from sklearn.utils.validation import check_is_fitted
from torch import Tensor

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.settings import check_choice, check_number, make_rng
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.learner import FeaturesLike, Matrix, absolute_correlation
from crowdfit._learn.neural.batches import Split
from crowdfit._learn.neural.classifier import NeuralClassifier
from crowdfit._learn.neural.design import Design
from crowdfit._learn.neural.layers import ACTIVATIONS, Dense
from crowdfit._learn.neural.optimizer import RMSPROP
from crowdfit._learn.neural.reliability import LOSSES, ReliabilityHead
from crowdfit._learn.neural.selection import choose_restarts, held_out_scores
from crowdfit._learn.neural.trainer import Schedule, Trainer
from crowdfit._learn.out_of_fold import random_folds

# The first layer's width is rho times the number of features, counted within these bounds.
_FEATURES_COUNTED = (16, 64)
_ANNOTATORS_COUNTED = 32
_RHOS, _PENALTIES, _SEARCH_FOLDS = (0.5, 1.0, 1.5), (0.001, 0.01, 0.1), 3


@dataclass(kw_only=True, eq=False, repr=False)
class RCDNN(NeuralClassifier):
    """One network for both the class and each annotator's reliability on each item.

    A label costs ``-reliability * log proba[label] + (1 - reliability) * log n_classes``. The
    objective of a batch is the sum of those costs plus ``penalty * sum(|w| + w**2)``.

    Parameters
    ----------
    backbone : torch.nn.Module, optional
        Your own module, in place of the first layer. A copy of it is trained. With one,
        ``X`` may also be a torch ``Dataset`` or an array of images.
    loss, q : str and float, default="paper" and 0.1
        "paper" is the cost above. "mixture" is ``-log(reliability * proba[label] +
        (1 - reliability) / n_classes)``. "gce" is the generalised cross-entropy with exponent
        ``q`` (Triana-Martinez et al. 2023).
    rho : float, default=1.0
        The first layer has ``rho`` units a feature, counting at least 16 features and at most 64.
    penalty : float, default=0.01
        The strength of the l1 and l2 penalty on the dense weights.
    search : bool, default=False
        Choose ``rho`` and ``penalty`` from the paper's grid, by held-out crowd labels.
    width : int or "auto", default="auto"
        Units in the second layer. "auto" is one a class plus one an annotator, up to 32 of those.
    clip_widths : bool, default=True
        False counts every feature and every annotator in the two widths, as the paper does.
    first_activation, activation : str, default="linear" and "tanh"
        Of the two layers: "linear", "tanh", "relu", "selu", "elu", "gelu" or "sigmoid".
    dropout, passes : float and int, default=0.05 and 100
        The alpha-dropout rate, and the Monte-Carlo passes that a prediction averages. With
        ``passes=0`` prediction runs without dropout.
    input_dropout : float, default=0.1
        The share of the features that each training step hides.
    warm_up : float, default=0.05
        Every other restart believes all labels for this share of training, so that it begins from
        the vote and not from its mirror image.
    n_init : int or "auto", default="auto"
        Restarts; the better half are averaged. "auto" is 8, or 1 with a backbone.
    epochs, batch_size : int or "auto", default="auto"
        "auto" follows the size of the data.
    learning_rate, backbone_learning_rate : float, default=0.03 and 0.001
        RMSprop's starting rates. A backbone's rate of 0 keeps its weights fixed.
    cv : int or "auto", default="auto"
        Folds for the held-out predictions that calibrate the consensus and give ``held_out_``.
        They do not change the classifier. "auto" is 3, or with a backbone 0, which skips them.
    device : str, default="cpu"
        "cuda", any other torch device, or "auto" for a GPU where there is one.
    random_state : int, Generator or RandomState, optional
        A seed repeats a fit on one machine.

    Attributes
    ----------
    n_epochs_ : int
        The epochs that were run.
    rho_, penalty_ : float
        The values that were used.
    search_scores_ : list of dict
        For each cell of the grid, its ``rho``, ``penalty`` and held-out ``log_likelihood``.
    annotator_correlation_ : ndarray of shape (annotator, annotator)
        The absolute correlation of their reliability weights.
    items_, annotators_, classes_ : ndarray
        The ids and class values that other axes follow.
    labels_, proba_ : ndarray of shape (item,) and (item, class)
        The consensus of the training items: the classifier combined with the votes.
    confusion_ : ndarray of shape (annotator, true class, given label)
        The matrices with which labels are weighed. ``newcomer_confusion_`` stands for others.
    class_prior_ : ndarray of shape (class,)
        The share of each class.
    held_out_ : dict
        The estimated ``accuracy`` on new items, that of a ``constant_guess``, and the ``method``.
    n_gold_ : int
        How many gold labels matched an item.
    warnings_ : list of str
        The warnings that the fit gave.

    References
    ----------
    Gil-Gonzalez et al., "Regularized Chained Deep Neural Network Classifier for Multiple
    Annotators", Applied Sciences 11(12):5409, 2021.

    Examples
    --------
    >>> y = Annotations.from_wide([["a", "a", "b"], ["a", "a", "a"], ["b", "b", "a"], ["b"] * 3])
    >>> model = RCDNN(n_init=1, random_state=0).fit([[0.0], [1.0], [4.0], [5.0]], y)
    >>> model.predict_proba([[0.5], [4.5], [9.0]]).shape
    (3, 2)
    """

    _state_fields = ("rho_", "penalty_", "search_scores_")
    _steps, _batch_rows, _n_init, _descent = 200, 256, 8, RMSPROP

    loss: str = "paper"
    q: float = 0.1
    rho: float = 1.0
    penalty: float = 0.01
    search: bool = False
    width: int | str = "auto"
    clip_widths: bool = True
    first_activation: str = "linear"
    activation: str = "tanh"
    dropout: float = 0.05
    input_dropout: float = 0.1
    passes: int = 100
    warm_up: float = 0.05
    learning_rate: float = 0.03

    @property
    def annotator_correlation_(self) -> Array:
        """(annotator, annotator): the absolute correlation of their reliability weights."""
        check_is_fitted(self)
        weights = self._reliability_layer().weight.detach().cpu().numpy()
        return reduce(np.add, map(absolute_correlation, weights)) / len(weights)

    def predict_spread(self, X: FeaturesLike) -> Array:
        """Predict how uncertain the probabilities are.

        Parameters
        ----------
        X : data frame, array or Dataset
            Features like those of the fit.

        Returns
        -------
        ndarray of shape (item, class)
            The standard deviation of the probabilities over networks and Monte-Carlo passes.
        """
        features = self._features(X)
        return self._map_rows(features, lambda _, logs: logs.exp().std((0, 2), correction=0))

    def _predict_reliability(self, features: Matrix) -> Array:
        layer = self._reliability_layer()

        def mean(hidden: Tensor, _: Tensor) -> Tensor:
            return layer(hidden.flatten(2)).sigmoid().unflatten(2, hidden.shape[2:]).mean((0, 2))

        return self._map_rows(features, mean, len(self.annotators_))

    def _reliability_layer(self) -> Dense:
        return cast(ReliabilityHead, self._network.head).dense

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_choice("loss", self.loss, LOSSES)
        check_number("q", self.q, 0, 1, above=True)
        check_number("rho", self.rho, 0, 100, above=True)
        check_number("penalty", self.penalty)
        check_choice("search", self.search, [False, True])
        check_number("width", self.width, 1, integer=True, also=["auto"])
        check_choice("clip_widths", self.clip_widths, [False, True])
        check_choice("first_activation", self.first_activation, ACTIVATIONS)
        check_choice("activation", self.activation, ACTIVATIONS)
        check_number("input_dropout", self.input_dropout, 0, 0.95)
        check_number("passes", self.passes, 0, 10_000, integer=True)
        check_number("warm_up", self.warm_up, 0, 0.9)

    def _prepare(self, features: Matrix, y: Annotations) -> None:
        self.rho_, self.penalty_ = float(self.rho), float(self.penalty)
        self.search_scores_ = self._search(features, y) if self.search else []
        if self.search:
            best = max(self.search_scores_, key=lambda cell: cell["log_likelihood"])
            self.rho_, self.penalty_ = best["rho"], best["penalty"]

    def _search(self, features: Matrix, y: Annotations) -> list[dict[str, float]]:
        """Train every cell of the grid on every fold, all at once."""
        labelled = y.labels_per_item() > 0
        if labelled.sum() < _SEARCH_FOLDS:
            raise InputError(f"A search needs {_SEARCH_FOLDS} labelled items. Set search=False.")
        folds = random_folds(labelled, _SEARCH_FOLDS, make_rng(self.random_state))
        # A backbone takes the place of the layer that rho sizes.
        cells = list(product(_RHOS if self.backbone is None else [self.rho_], _PENALTIES))
        split = Split(folds, np.tile(np.arange(_SEARCH_FOLDS), len(cells)))
        by_member = [cell for cell in cells for _ in range(_SEARCH_FOLDS)]
        trainer, _, _ = self._train(features, y, split, partial(self._plan, cells=by_member))
        scores = held_out_scores(trainer).reshape(len(cells), -1).sum(axis=1) / y.n_labels
        return [
            {"rho": rho, "penalty": penalty, "log_likelihood": float(score)}
            for (rho, penalty), score in zip(cells, scores, strict=True)
        ]

    def _plan(
        self, n_inputs: int, y: Annotations, cells: Sequence[tuple[float, float]] = ()
    ) -> Design:
        """``cells`` gives each member a rho and a penalty of its own."""
        rhos, penalties = zip(*(cells or [(self.rho_, self.penalty_)]), strict=True)
        first: Design = {"n_inputs": None, "width": n_inputs, "activation": "linear"}
        counted, n_annotators = n_inputs, len(y.annotators)
        if self.clip_widths:
            counted = int(np.clip(counted, *_FEATURES_COUNTED))
            n_annotators = min(n_annotators, _ANNOTATORS_COUNTED)
        if self.backbone is None:
            widths = [max(round(rho * counted), 1) for rho in rhos]
            first = {
                "n_inputs": n_inputs,
                "width": max(widths),
                "member_widths": widths if cells else None,
                "activation": self.first_activation,
            }
        second = {
            "n_inputs": first["width"],
            "width": len(y.classes) + n_annotators if self.width == "auto" else int(self.width),
            "activation": self.activation,
        }
        regularised = {"normalize_first": False, "dropout": self.dropout, "alpha": True}
        return {
            "input_dropout": self.input_dropout,
            "layers": [first | regularised, second | regularised],
            "passes": math.ceil(self.passes / math.ceil(self._n_members() / 2)),
            "head": "reliability",
            "head_settings": {"loss": self.loss, "q": self.q},
            "penalty": list(penalties),
        }

    def _schedule(self, y: Annotations) -> Schedule:
        return replace(super()._schedule(y), warm_up=self.warm_up)

    def _choose_members(self, trainer: Trainer) -> Array:
        return choose_restarts(trainer, super()._choose_members(trainer))

    def _summary(self) -> dict[str, Any]:
        chosen = {"rho": self.rho_, "penalty": self.penalty_}
        return (
            super()._summary() | chosen | ({"search": self.search_scores_} if self.search else {})
        )
