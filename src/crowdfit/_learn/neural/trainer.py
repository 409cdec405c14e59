"""The one training loop. It knows nothing of what a label means."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.progress import progress
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._learn.neural.batches import Batch, Split, make_batch
from crowdfit._learn.neural.inputs import read_rows
from crowdfit._learn.neural.network import Network, Output
from crowdfit._learn.neural.optimizer import Descent

# Enough rows to fix the normalisation statistics, or to judge the classes against gold.
SAMPLE_ROWS = 4096


@dataclass(frozen=True)
class Schedule:
    """How long to train. ``warm_up`` is the share of steps in which every label is believed."""

    epochs: int
    batch_size: int
    descent: Descent
    learning_rate: float
    backbone_learning_rate: float
    warm_up: float = 0.0
    mixup: Callable[[Batch, np.random.Generator], Batch] | None = None


@dataclass(frozen=True)
class Trainer:
    """Fits every member of ``network`` to the items that ``split`` gives it."""

    network: Network
    features: Any
    y: Annotations
    split: Split
    schedule: Schedule
    rng: np.random.Generator

    def run(self, penalties: dict[nn.Parameter, Tensor]) -> Array:
        """Train, and return the (member, epoch) loss per label.

        ``penalties`` gives some parameters a strength that multiplies ``|w| + w**2``.
        """
        network, items, schedule = self.network, self._items(), self.schedule
        # Equal batches, so that the last is never too small to normalise.
        n_batches = min(math.ceil(len(items) / schedule.batch_size), len(items) // 2)
        n_steps = schedule.epochs * n_batches
        borrowed = dict.fromkeys(network.backbones.parameters())
        own = [part for part in network.parameters() if part not in borrowed]
        groups = [{"params": own}, {"params": [*borrowed], "lr": schedule.backbone_learning_rate}]
        optimizer = schedule.descent.optimizer(groups, lr=schedule.learning_rate)
        scheduler = LambdaLR(optimizer, lambda step: schedule.descent.rate(step / n_steps))
        losses = torch.zeros(schedule.epochs, network.members, device=network.device)
        network.train()
        with progress("Training", schedule.epochs) as advance:
            for epoch in range(schedule.epochs):
                shuffled = np.array_split(self.rng.permutation(items), n_batches)
                for step, chosen in enumerate(shuffled, epoch * n_batches):
                    optimizer.zero_grad()
                    loss = self._loss_at(step, n_steps, self._batch(chosen))
                    loss.sum().backward()
                    _finish_gradients(borrowed, penalties)
                    optimizer.step()
                    scheduler.step()
                    losses[epoch] += loss.detach()
                advance()
        if not all(values.isfinite().all() for values in (losses, *network.parameters())):
            raise InputError(
                "Training diverged: the loss is no longer finite. Lower the learning rate, and "
                "scale any input that goes to a backbone."
            )
        self._freeze()
        n_labels = self.split.learned(np.arange(len(self.y))) @ self.y.labels_per_item()
        return losses.T.cpu().numpy() / np.maximum(n_labels, 1)[:, None]

    @torch.no_grad()
    def outputs(self, items: Array) -> Iterator[Output]:
        """Batches of ``items`` with their hidden units and outputs, dropout off."""
        for chosen in self._in_batches(items):
            batch = self._batch(chosen)
            hidden, outputs = self.network(self.network.embed(batch.inputs))
            yield batch, hidden, outputs

    def sample(self) -> Array:
        """A bounded random sample of the training items."""
        return self.rng.permutation(self._items())[:SAMPLE_ROWS]

    def _loss_at(self, step: int, n_steps: int, batch: Batch) -> Tensor:
        """(member,): the loss of one step. A subclass may also act on the network here."""
        return self._loss(batch)

    def _loss(self, batch: Batch, trusting: Tensor | None = None) -> Tensor:
        if self.schedule.mixup is not None:
            batch = self.schedule.mixup(batch, self.rng)
        hidden, outputs = self.network(self.network.embed(batch.inputs), self.rng)
        return self.network.batch_loss(batch, hidden, outputs, trusting)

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


def _finish_gradients(
    borrowed: Iterable[nn.Parameter], penalties: dict[nn.Parameter, Tensor]
) -> None:
    """Make a backbone's sparse gradients dense, and add the penalty's without autograd."""
    for part in borrowed:
        part.grad = None if part.grad is None else part.grad.to_dense()
    for part, strength in penalties.items():
        assert part.grad is not None
        part.grad.addcmul_(strength, part.data.sign().add_(part.data, alpha=2))
