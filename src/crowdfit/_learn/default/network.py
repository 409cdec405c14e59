"""Annot-Mix as a family of the ensemble: one network for each fold, averaged."""

import timeit
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations, rebuild
from crowdfit._learn.default.budget import Budget

_DRAWS_PER_ITEM = 4
# A network cut to less than this share of its epochs is not worth the time.
_FEWEST_EPOCHS = 0.2


@dataclass(frozen=True)
class FoldNetworks:
    """Holds a fitted ``AnnotMix``."""

    estimator: Any
    floor: float

    @classmethod
    def fit(
        cls, model: Any, features: Array, y: Annotations, folds: Array, budget: Budget, floor: float
    ) -> tuple[Self, Array] | None:
        """Also return out-of-fold scores; or None if the budget allows too few epochs."""
        width = int(np.clip(4 * max(features.shape[1], len(y.classes)), 64, 256))
        model.set_params(annotator_model="matrix", width=width)
        if np.isfinite(budget.left):
            planned, trial = model._schedule(y).epochs, model.set_params(epochs=1)._fit_folds
            # The first trial also pays for torch's lazy imports.
            seconds = min(timeit.repeat(lambda: trial(features, y, folds), number=1, repeat=2))
            affordable = int(budget.left / seconds)
            if affordable < _FEWEST_EPOCHS * planned:
                return None
            model.set_params(epochs=min(planned, affordable))
        return cls(model, floor), np.log(model._fit_folds(features, y, folds) + floor)

    def scores(self, features: Array) -> Array:
        """(item, class) log-probabilities."""
        return np.log(self.estimator._predict_proba(features) + self.floor)


def check_device(device: str) -> None:
    """Refuse a missing device before any work, since the network is trained last."""
    if device != "cpu":
        from crowdfit._learn.neural.backbone import require_device

        require_device(device)


def consensus_as_labels(y: Annotations, targets: Array, rng: np.random.Generator) -> Annotations:
    """Labels from one stand-in annotator, a few an item, in the proportions of ``targets``."""
    quantiles = (np.arange(_DRAWS_PER_ITEM) + rng.random((len(y), 1))) / _DRAWS_PER_ITEM
    labels = np.sum(quantiles[:, :, None] > targets.cumsum(axis=1)[:, None, :-1], axis=2)
    return rebuild(
        y,
        annotators=np.zeros(1, dtype=int),
        indptr=np.arange(len(y) + 1) * _DRAWS_PER_ITEM,
        annotator_codes=np.zeros(labels.size, dtype=np.int32),
        values=labels.ravel().astype(np.int32),
    )
