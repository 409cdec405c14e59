"""The general form: a backbone, a class head, and an annotator head that brings the likelihood."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from crowdfit._learn.neural.batches import Batch, Labels
from crowdfit._learn.neural.layers import Dense, Dropout, Layer, Stacked, pick

# A batch, with the hidden units and the log-probabilities of its rows.
Output = tuple[Batch, Tensor, Tensor]


class AnnotatorHead(Stacked):
    """Explains each label from its item's hidden units and class probabilities.

    ``hidden`` is (member, unit, row) and ``log_proba`` is (member, class, row).
    """

    def costs(self, hidden: Tensor, log_proba: Tensor, labels: Labels) -> Tensor:
        """(member, label): the loss."""
        raise NotImplementedError

    def link(self, outputs: Tensor) -> Tensor:
        """What the last layer's outputs stand for: by default, log-probabilities of classes."""
        return outputs.log_softmax(dim=1)

    def supervised_costs(self, log_proba: Tensor, rows: Tensor, values: Tensor) -> Tensor:
        """(member, value): the loss of values that are taken to be true, such as gold."""
        return -of_labels(log_proba, rows, values)

    def log_channel(self, hidden: Tensor, labels: Labels) -> Tensor:
        """(member, class, label): the log-probability of the label if that class were true."""
        raise NotImplementedError

    def relabel(self, member: int, order: Tensor) -> None:
        """Follow the class head, whose class ``k`` is now what class ``order[k]`` was."""

    def distrust(self, members: Tensor, opposed: Tensor) -> None:
        """Start the marked members afresh, ignoring the (member, annotator) ``opposed``.

        Heads that can learn an annotator's swapped classes have no need to.
        """


class Network(nn.Module):
    """``members`` networks of one design that run as one program.

    Parameters
    ----------
    layers
        The keyword arguments of each ``Layer``.
    passes
        Monte-Carlo passes for each member.
    backbones
        One copy of the user's module for each member, or none.
    """

    def __init__(
        self,
        head: AnnotatorHead,
        backbones: Sequence[nn.Module],
        *,
        members: int,
        n_inputs: int,
        n_classes: int,
        input_dropout: float,
        layers: Sequence[dict[str, Any]],
        passes: int,
    ) -> None:
        super().__init__()
        self.members, self.passes = members, passes
        self.widest = max([n_inputs, n_classes, *(layer["width"] for layer in layers)])
        self.backbones = nn.ModuleList(backbones)
        self.input_dropout = Dropout(members, n_inputs, input_dropout, False, 0)
        self.layers = nn.ModuleList(Layer(members, passes, **layer) for layer in layers)
        self.classes = Dense(members, layers[-1]["width"] if layers else n_inputs, n_classes)
        self.head = head

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return self.classes.weight.device

    def train(self, mode: bool = True) -> Self:
        """A backbone with nothing to learn keeps its statistics, too, as they are."""
        super().train(mode)
        if not any(part.requires_grad for part in self.backbones.parameters()):
            self.backbones.eval()
        return self

    @torch.no_grad()
    def clear_heads(self, members: Tensor) -> None:
        """Start the marked members with no leaning to any class, nor to any annotator."""
        for part in (self.classes, *self.head.modules()):
            if isinstance(part, Dense):
                part.weight[members] = 0

    def embed(self, inputs: Tensor) -> Tensor:
        """The backbones' output, or else the inputs, which the members then share."""
        if not self.backbones:
            return inputs.T[None].contiguous().to(self.classes.weight.dtype)
        outputs = [backbone(inputs).reshape(len(inputs), -1).T for backbone in self.backbones]
        return torch.stack(outputs).to(self.classes.weight.dtype)

    def forward(
        self, embedded: Tensor, rng: np.random.Generator | None = None, *, sample: bool = False
    ) -> tuple[Tensor, Tensor]:
        """The last hidden layer and the classes' log-probabilities.

        ``rng`` turns dropout on. ``sample`` gives each row once for every Monte-Carlo pass.
        """
        hidden = self.input_dropout(embedded, rng, False)
        for depth, layer in enumerate(self.layers):
            hidden = layer(hidden, rng, sample, self.passes if sample and depth == 0 else 1)
        return hidden, self.head.link(self.classes(hidden))

    def batch_loss(
        self, batch: Batch, hidden: Tensor, log_proba: Tensor, trusting: Tensor | None = None
    ) -> Tensor:
        """(member,): the batch's summed cost. Members marked ``trusting`` believe every label."""
        labels, gold = batch.labels, batch.gold
        costs = self.head.costs(hidden, log_proba, labels)
        if trusting is not None:
            believed = self.head.supervised_costs(log_proba, labels.rows, labels.given)
            costs = torch.where(trusting[:, None], believed, costs)
        loss = (costs * labels.weights).sum(dim=1)
        if gold is None:
            return loss
        return loss + (
            self.head.supervised_costs(log_proba, gold.rows, gold.values) * gold.weights
        ).sum(dim=1)


def of_labels(values: Tensor, rows: Tensor, classes: Tensor) -> Tensor:
    """(member, label): the entries of (member, class, row) ``values`` at the given places."""
    return pick(values.flatten(1), classes * values.shape[2] + rows)
