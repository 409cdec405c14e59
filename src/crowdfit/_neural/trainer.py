"""The one training loop, and the steps that settle a network once it has run."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.progress import progress
from crowdfit._data.annotations import Annotations
from crowdfit._data.fitting import has_evidence
from crowdfit._neural.batches import Batch, Split, make_batch
from crowdfit._neural.inputs import read_rows
from crowdfit._neural.network import Network
from crowdfit._neural.optimizer import Optimizer

# Enough rows to fix the normalisation statistics, or to judge the classes against gold.
_SAMPLE_ROWS = 4096
# Gold joins after this share of training, so that it first tests the classes as an outsider.
_GOLD_FROM = 0.3
# Renaming the classes must explain the gold this many times better; one item is not enough.
_RENAMING_ODDS = 20
_GOLD_DOUBT = 0.2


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
        gold_step = int(max(_GOLD_FROM, schedule.warm_up) * n_steps)
        losses = torch.zeros(schedule.epochs, self.network.members, device=self.network.device)
        self.network.train()
        with progress("Training", schedule.epochs) as advance:
            for epoch in range(schedule.epochs):
                shuffled = np.array_split(self.rng.permutation(items), n_batches)
                for step, chosen in enumerate(shuffled, epoch * n_batches):
                    if step == gold_step and self.y.gold_codes is not None:
                        self._name_classes_by_gold()
                    batch = self._batch(chosen)
                    batch = batch if step >= gold_step else replace(batch, gold=None)
                    losses[epoch] += self._step(optimizer, batch, step / n_steps)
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
    def outputs(self, items: Array) -> Iterator[tuple[Batch, Tensor, Tensor]]:
        """Batches of ``items`` with their hidden units and log-probabilities, dropout off."""
        for chosen in self._in_batches(items):
            batch = self._batch(chosen)
            yield batch, *self.network(self.network.embed(batch.inputs))

    def sample(self) -> Array:
        """A bounded random sample of the training items."""
        return self.rng.permutation(self._items())[:_SAMPLE_ROWS]

    def _step(self, optimizer: Optimizer, batch: Batch, done: float) -> Tensor:
        if self.schedule.blend is not None:
            batch = self.schedule.blend(batch, self.rng)
        trusting = self._warming_members() if done < self.schedule.warm_up else None
        outputs = self.network(self.network.embed(batch.inputs), self.rng)
        loss = self.network.batch_loss(batch, *outputs, trusting)
        optimizer.step(loss.sum(), done)
        return loss.detach()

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

    @torch.no_grad()
    def _name_classes_by_gold(self) -> None:
        """Permute the classes of each member whose consensus the gold contradicts.

        The crowd alone fixes the classes only up to their names. Gradients from a few gold items
        cannot cross the barrier between a solution and its mirror image, but a permutation can.
        """
        assert self.y.gold_codes is not None
        items = self.rng.permutation(np.flatnonzero(self.y.gold_codes >= 0))[:_SAMPLE_ROWS]
        if not len(items):
            return
        self._freeze()
        evidence = np.sum([self._gold_evidence(*output) for output in self.outputs(items)], axis=0)
        # Each class that moves pays half the odds, so classes without gold keep their names.
        keeping = math.log(_RENAMING_ODDS) / 2 * np.eye(len(self.y.classes))
        for member, table in enumerate(evidence):
            unchanged, best = linear_sum_assignment(table + keeping, maximize=True)
            if (best != unchanged).any():
                order = torch.as_tensor(best, device=self.network.device)
                for weights in self.network.classes.parameters():
                    weights[member] = weights[member, order]
                self.network.head.relabel(member, order)
        self.network.train()

    def _gold_evidence(self, batch: Batch, hidden: Tensor, log_proba: Tensor) -> Array:
        """(member, gold class, own class): the summed log-posterior of the one given the other."""
        assert batch.gold is not None
        n_classes = log_proba.shape[1]
        channel = self.network.head.log_channel(hidden, batch.labels)
        posterior = log_proba.index_add(2, batch.labels.rows, channel).softmax(dim=1)
        doubted = ((1 - _GOLD_DOUBT) * posterior + _GOLD_DOUBT / n_classes).log()
        seen = doubted * (batch.gold.weights > 0)[:, None]
        table = seen.new_zeros(len(seen), n_classes, n_classes)
        return table.index_add_(2, batch.gold.classes, seen).transpose(1, 2).cpu().numpy()
