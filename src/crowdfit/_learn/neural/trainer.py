"""The one training loop, and the steps that settle a network once it has run."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.progress import progress
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import count_gold, has_evidence
from crowdfit._learn.neural.batches import Batch, Split, make_batch
from crowdfit._learn.neural.inputs import read_rows
from crowdfit._learn.neural.naming import name_classes
from crowdfit._learn.neural.network import Network, Output, of_labels
from crowdfit._learn.neural.optimizer import Optimizer

# Enough rows to fix the normalisation statistics, or to judge the classes against gold.
_SAMPLE_ROWS = 4096
# Gold joins after this share of training, so that it first tests the classes as an outsider.
_GOLD_FROM = 0.3
_PLAINLY_OPPOSED = -3.0


@dataclass(frozen=True)
class Schedule:
    """How long to train. ``warm_up`` is the share of steps in which every label is believed."""

    epochs: int
    batch_size: int
    warm_up: float = 0.0
    blend: Callable[[Batch, np.random.Generator], Batch] | None = None


@dataclass(frozen=True)
class Trainer:
    """Fits every member of ``network`` to the items that ``split`` gives it."""

    network: Network
    features: Any
    y: Annotations
    split: Split
    schedule: Schedule
    rng: np.random.Generator

    def run(self, optimizer: Optimizer) -> Array:
        """Train, and return the (member, epoch) loss per label."""
        items, schedule = self._items(), self.schedule
        # Equal batches, so that the last is never too small to normalise.
        n_batches = min(math.ceil(len(items) / schedule.batch_size), len(items) // 2)
        n_steps = schedule.epochs * n_batches
        warm_steps = int(schedule.warm_up * n_steps)
        gold_step = max(int(_GOLD_FROM * n_steps), warm_steps)
        losses = torch.zeros(schedule.epochs, self.network.members, device=self.network.device)
        if warm_steps:
            self.network.clear_heads(self._warming_members())
        self.network.train()
        with progress("Training", schedule.epochs) as advance:
            for epoch in range(schedule.epochs):
                shuffled = np.array_split(self.rng.permutation(items), n_batches)
                for step, chosen in enumerate(shuffled, epoch * n_batches):
                    if step == warm_steps > 0:
                        self._end_warm_up()
                    if step == gold_step and count_gold(self.y):
                        self._consult_gold()
                    batch = self._batch(chosen)
                    batch = batch if step >= gold_step else replace(batch, gold=None)
                    losses[epoch] += self._step(optimizer, batch, step / n_steps, step < warm_steps)
                advance()
        if not (losses.isfinite().all() and optimizer.weights.isfinite().all()):
            raise InputError(
                "Training diverged: the loss is no longer finite. Lower the learning rate, and "
                "scale any input that goes to a backbone."
            )
        self._freeze()
        n_labels = self.split.learned(np.arange(len(self.y))) @ self.y.labels_per_item()
        return losses.T.cpu().numpy() / np.maximum(n_labels, 1)[:, None]

    @torch.no_grad()
    def outputs(self, items: Array) -> Iterator[Output]:
        """Batches of ``items`` with their hidden units and log-probabilities, dropout off."""
        for chosen in self._in_batches(items):
            batch = self._batch(chosen)
            hidden, log_proba = self.network(self.network.embed(batch.inputs))
            yield batch, hidden, log_proba

    def gold_outputs(self) -> list[Output]:
        """The ``outputs`` of a bounded random sample of the gold items."""
        assert self.y.gold_codes is not None
        items = self.rng.permutation(np.flatnonzero(self.y.gold_codes >= 0))
        return list(self.outputs(items[:_SAMPLE_ROWS]))

    def sample(self) -> Array:
        """A bounded random sample of the training items."""
        return self.rng.permutation(self._items())[:_SAMPLE_ROWS]

    def _step(self, optimizer: Optimizer, batch: Batch, done: float, warming: bool) -> Tensor:
        if self.schedule.blend is not None:
            batch = self.schedule.blend(batch, self.rng)
        trusting = self._warming_members() if warming else None
        hidden, log_proba = self.network(self.network.embed(batch.inputs), self.rng)
        loss = self.network.batch_loss(batch, hidden, log_proba, trusting)
        optimizer.step(loss.sum(), done)
        return loss.detach()

    def _end_warm_up(self) -> None:
        """Set aside the annotators who plainly contradict what the vote has taught.

        Otherwise RCDNN's loss has a trap: predict one class everywhere, and trust on each item
        whoever names it, the honest on one class and a liar on the other.
        """
        self._freeze()
        self._distrust(self._warming_members(), below=_PLAINLY_OPPOSED)
        self.network.train()

    def _consult_gold(self) -> None:
        self._freeze()
        renamed = name_classes(self.network, self.gold_outputs())
        if renamed.any():
            self._distrust(torch.from_numpy(renamed).to(self.network.device), below=0)
        self.network.train()

    @torch.no_grad()
    def _distrust(self, members: Tensor, below: float) -> None:
        """Distrust those whose labels covary with the classifier at a standard score ``below``."""
        outputs = list(self.outputs(self.sample()))
        mean = torch.cat([log_proba for _, _, log_proba in outputs], dim=2).exp().mean(2, True)
        totals, variances = mean.new_zeros(2, self.network.members, len(self.y.annotators))
        for batch, _, log_proba in outputs:
            labels, centred = batch.labels, log_proba.exp() - mean
            at_label = of_labels(centred, labels.rows, labels.given)
            totals.index_add_(1, labels.annotators, at_label * labels.weights)
            variances.index_add_(1, labels.annotators, at_label**2 * labels.weights)
        self.network.head.distrust(members, totals < below * variances.sqrt())

    def _warming_members(self) -> Tensor:
        """Every other restart begins from the vote; the rest may find what the vote would hide."""
        warming = (np.arange(self.network.members) % 2 == 0) | (self.split.held_out >= 0)
        return torch.from_numpy(warming).to(self.network.device)

    def _items(self) -> Array:
        items = np.flatnonzero(has_evidence(self.y))
        return np.repeat(items, 2) if len(items) == 1 else items

    def _batch(self, items: Array) -> Batch:
        inputs = read_rows(self.features, items, self.network.device)
        return make_batch(inputs, self.y, items, self.split)

    def _in_batches(self, items: Array) -> list[Array]:
        return np.array_split(items, math.ceil(len(items) / self.schedule.batch_size))

    @torch.no_grad()
    def _freeze(self) -> None:
        """Take the normalisation statistics from one large batch, with dropout on."""
        network = self.network
        network.backbones.eval()
        chunks = self._in_batches(self.sample())
        parts = [network.embed(read_rows(self.features, rows, network.device)) for rows in chunks]
        network(torch.cat(parts, dim=2), self.rng)
        network.eval()
