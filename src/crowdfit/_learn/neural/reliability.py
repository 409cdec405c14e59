"""RCDNN's reliability head and its three losses."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from crowdfit._learn.neural.batches import Labels
from crowdfit._learn.neural.layers import Dense, pick
from crowdfit._learn.neural.network import AnnotatorHead, of_labels

LOSSES = ("paper", "mixture", "gce")

# Scoring every annotator on every row is one matrix product. It beats looking up each label's
# weights until the table has about this many cells for each label.
_CELLS_PER_LABEL = 32
# The paper's loss drives reliabilities to 1, yet no single label should count as proof.
_MOST_TRUST = 0.8
# A logit firm enough that a crowd of adversaries cannot pull the classes their way.
_DISTRUST = -4.0


def label_costs(log_proba: Tensor, logits: Tensor, n_classes: int, loss: str, q: float) -> Tensor:
    """The cost of labels, from their class's log-probability and their reliability's logit."""
    log_classes = math.log(n_classes)
    if loss == "mixture":
        return functional.softplus(logits) - torch.logaddexp(
            logits + log_proba, logits.new_tensor(-log_classes)
        )
    if loss == "gce":
        trusted, guessed = -torch.expm1(q * log_proba) / q, -math.expm1(-q * log_classes) / q
    else:
        trusted, guessed = -log_proba, log_classes
    return guessed + logits.sigmoid() * (trusted - guessed)


class ReliabilityHead(AnnotatorHead):
    """One sigmoid for each annotator: the chance that the label is drawn from the classifier."""

    def __init__(
        self,
        members: int,
        width: int,
        n_classes: int,
        n_annotators: int,
        *,
        loss: str = "paper",
        q: float = 0.1,
    ) -> None:
        super().__init__()
        self.dense = Dense(members, width, n_annotators)
        self.n_classes, self.loss, self.q = n_classes, loss, q

    def logits(self, hidden: Tensor, rows: Tensor, annotators: Tensor) -> Tensor:
        """(member, label): the reliability logit of each label's annotator on its row."""
        weight, n_rows = self.dense.weight, hidden.shape[2]
        if weight.shape[1] * n_rows <= _CELLS_PER_LABEL * len(rows):
            return pick(self.dense(hidden).flatten(1), annotators * n_rows + rows)
        products = pick(weight.transpose(1, 2), annotators) * pick(hidden, rows)
        return products.sum(dim=1) + pick(self.dense.bias[..., 0], annotators)

    def costs(
        self, hidden: Tensor, log_proba: Tensor, labels: Labels, loss: str | None = None
    ) -> Tensor:
        """(member, label): the head's own loss, or the one named."""
        return label_costs(
            of_labels(log_proba, labels.rows, labels.given),
            self.logits(hidden, labels.rows, labels.annotators),
            self.n_classes,
            loss or self.loss,
            self.q,
        )

    def log_channel(self, hidden: Tensor, labels: Labels) -> Tensor:
        trust = _MOST_TRUST * self.logits(hidden, labels.rows, labels.annotators).sigmoid()[:, None]
        matches = torch.arange(self.n_classes, device=hidden.device)[:, None] == labels.given
        return (trust * matches + (1 - trust) / self.n_classes).log()

    def distrust(self, members: Tensor, opposed: Tensor) -> None:
        self.dense.weight[members] = 0
        self.dense.bias[members] = _DISTRUST * opposed[members, :, None].to(self.dense.bias)
