"""What the neural regressors share. Each network leaves a fold out, and is judged on it."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn

from crowdfit._core.arrays import Array
from crowdfit._core.settings import check_number, make_rng
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._learn.learner import Matrix
from crowdfit._learn.neural.base import NeuralLearner, Plan
from crowdfit._learn.neural.batches import Batch
from crowdfit._learn.neural.design import Design, plain_layers
from crowdfit._learn.neural.layers import BatchNorm, fill_normal
from crowdfit._learn.neural.number_heads import NumberHead
from crowdfit._learn.neural.optimizer import ADAM
from crowdfit._learn.neural.trainer import SAMPLE_ROWS, Trainer
from crowdfit._learn.out_of_fold import random_folds
from crowdfit._learn.regression.base import CrowdRegressor

_FEWEST_FOLDS = 5
# The shares of training after which the networks are judged. Overfitting sets in early or never.
_CHECKS = np.geomspace(0.02, 0.85, 12)


@dataclass(frozen=True)
class StoppingTrainer(Trainer):
    """Ends with the weights under which the held-out labels are missed least."""

    best: dict[str, Any] = field(default_factory=dict)

    def run(self, penalties: dict[nn.Parameter, Tensor]) -> Array:
        with torch.no_grad():
            for part in self.network.layers.modules():
                if isinstance(part, BatchNorm):
                    # Otherwise every unit starts with its bend at the mean of the features.
                    fill_normal(part.shift, 1.0, self.rng)
        losses = super().run(penalties)
        self._judge(1.0)
        self.network.load_state_dict(self.best["weights"])
        return losses[:, : max(round(self.best["share"] * losses.shape[1]), 1)]

    def _loss_at(self, step: int, n_steps: int, batch: Batch) -> Tensor:
        if step and step in (_CHECKS * n_steps).astype(int):
            self._freeze()
            self._judge(step / n_steps)
            self.network.train()
        return self._loss(batch)

    @torch.no_grad()
    def _judge(self, share: float) -> None:
        held = np.flatnonzero(np.isin(self.split.folds, self.split.held_out))
        cost = 0.0
        for batch, hidden, means in self.outputs(held[:: len(held) // SAMPLE_ROWS + 1]):
            costs = cast(NumberHead, self.network.head).errors(hidden, means, batch.labels)
            cost += float((costs * (1 - batch.labels.weights)).sum())
        if not self.best or not self.best["cost"] < cost:
            self.best.update(cost=cost, share=share, weights=deepcopy(self.network.state_dict()))


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralRegressor(CrowdRegressor, NeuralLearner):
    """The mean of its networks' values."""

    _steps, _batch_rows, _n_init = 600, 128, _FEWEST_FOLDS
    _descent, _trainer = ADAM, StoppingTrainer

    width: int = 32
    depth: int = 2
    dropout: float = 0.1
    learning_rate: float = 0.02

    def _check(self, y: Annotations) -> None:
        super()._check(y)
        check_number("width", self.width, 1, integer=True)
        check_number("depth", self.depth, 1, 16, integer=True)

    def _n_outputs(self, y: Annotations) -> int:
        return 1

    def _plan_layers(self, n_inputs: int) -> Design:
        dropout = [0.0] * (self.depth - 1) + [self.dropout]
        return plain_layers(n_inputs, [int(self.width)] * self.depth, "gelu", dropout)

    def _fit_folds(self, features: Matrix, y: Annotations, plan: Plan | None = None) -> Array:
        """Train, and return each item's prediction by the network that left it out, or NaN."""
        n_members, known = self._n_members(), has_evidence(y)
        # With few items, a network's one fold would be too small to measure an error on.
        n_folds = max(n_members, _FEWEST_FOLDS if known.sum() >= 3 * _FEWEST_FOLDS else 2)
        folds = random_folds(known, n_folds, make_rng(self.random_state))
        self._train_folds(features, y, folds, n_members, plan)
        by_member = self._map_rows(features, lambda _, means: means[:, 0].mean(dim=1))
        own = by_member[np.arange(len(y)), np.minimum(folds, n_members - 1)]
        return np.where(folds < n_members, own, np.nan)

    def _predict(self, features: Matrix) -> Array:
        return self._map_rows(features, lambda _, means: means.mean(dim=(0, 1, 2)))
