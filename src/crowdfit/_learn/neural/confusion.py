"""Annotator heads that map true classes to given labels: the Crowd Layer's and Annot-Mix's."""

import math

import numpy as np
import torch
from torch import Tensor

from crowdfit._core.errors import InputError, option
from crowdfit._learn.neural.batches import Labels
from crowdfit._learn.neural.layers import Dense, fill_normal, parameter, pick
from crowdfit._learn.neural.network import AnnotatorHead

CROWD_MAPS = ("MW", "VW", "VB", "VW+B", "SW")

# Training holds about eight copies of each weight.
_MOST_WEIGHTS = 10**8
# Annot-Mix starts from annotators who are right this often.
_STARTING_ACCURACY = 0.9
_EMBEDDING = 32


class CrowdMaps(AnnotatorHead):
    """The Crowd Layer: each annotator's linear map of the class probabilities, then a softmax.

    The map is a matrix (MW), a weight for each class (VW), a bias (VB), both (VW+B) or one
    weight (SW). All start as the identity.
    """

    def __init__(
        self, members: int, width: int, n_classes: int, n_annotators: int, *, kind: str = "MW"
    ) -> None:
        super().__init__()
        self.n_classes, self.kind = n_classes, kind
        shape = {"MW": (n_classes, n_classes), "SW": (1,)}.get(kind, (n_classes,))
        _check_size((members, *shape, n_annotators), "Set kind='VW+B'")
        self.weight = None if kind == "VB" else parameter(members, *shape, n_annotators)
        self.bias = parameter(members, n_classes, n_annotators) if "B" in kind else None

    def reset(self, rng: np.random.Generator) -> None:
        if self.weight is not None:
            identity = torch.eye(self.n_classes)[..., None] if self.kind == "MW" else torch.ones(1)
            self.weight.copy_(identity)
        if self.bias is not None:
            self.bias.zero_()

    def forward(self, proba: Tensor, annotators: Tensor) -> Tensor:
        """(member, given label, label) logits from (member, class, label) probabilities."""
        logits = proba
        if self.weight is not None:
            weight = pick(self.weight, annotators)
            logits = (weight * proba[:, :, None]).sum(1) if self.kind == "MW" else weight * proba
        return logits if self.bias is None else logits + pick(self.bias, annotators)

    def costs(self, hidden: Tensor, log_proba: Tensor, labels: Labels) -> Tensor:
        return -self._log_likelihood(pick(log_proba.exp(), labels.rows), labels)

    def log_channel(self, hidden: Tensor, labels: Labels) -> Tensor:
        shape = (len(hidden), self.n_classes, len(labels.rows))
        certainties = torch.eye(self.n_classes).to(hidden)[..., None]
        return torch.stack([self._log_likelihood(c.expand(shape), labels) for c in certainties], 1)

    def relabel(self, member: int, order: Tensor) -> None:
        if self.weight is not None and self.kind == "MW":
            self.weight[member] = self.weight[member, order]

    def distrust(self, members: Tensor, opposed: Tensor) -> None:
        if self.weight is not None and self.kind != "MW":
            self.weight[members] = (~opposed[members, None]).to(self.weight)

    def _log_likelihood(self, proba: Tensor, labels: Labels) -> Tensor:
        return _of_given(self(proba, labels.annotators).log_softmax(dim=1), labels.given)


class ConfusionMatrices(AnnotatorHead):
    """One confusion matrix for each annotator, as an offset from the logits that all share."""

    def __init__(self, members: int, width: int, n_classes: int, n_annotators: int) -> None:
        super().__init__()
        _check_size((members, n_classes, n_classes, n_annotators), f"Raise {option('min_share')}")
        self.shared = parameter(members, n_classes, n_classes, 1)
        self.offsets = parameter(members, n_classes, n_classes, n_annotators)

    def reset(self, rng: np.random.Generator) -> None:
        self.shared.copy_(_starting_logits(self.shared.shape[1])[..., None])
        self.offsets.zero_()

    def log_confusion(self) -> Tensor:
        """(member, true class, given label, annotator)."""
        return (self.shared + self.offsets).log_softmax(dim=2)

    def log_channel(self, hidden: Tensor, labels: Labels) -> Tensor:
        cells = labels.given * self.offsets.shape[3] + labels.annotators
        return pick(self.log_confusion().flatten(2), cells)

    def costs(self, hidden: Tensor, log_proba: Tensor, labels: Labels) -> Tensor:
        return -(pick(log_proba, labels.rows) + self.log_channel(hidden, labels)).logsumexp(dim=1)

    def relabel(self, member: int, order: Tensor) -> None:
        for logits in (self.shared, self.offsets):
            logits[member] = logits[member, order]


class ConfusionNetwork(AnnotatorHead):
    """Annot-Mix's second network: a confusion matrix from the item and the annotator.

    No gradient flows from it into the classifier's hidden layers.
    """

    def __init__(self, members: int, width: int, n_classes: int, n_annotators: int) -> None:
        super().__init__()
        _check_size((members, n_classes, n_classes, _EMBEDDING), "Lower n_init")
        self.n_classes = n_classes
        self.annotators = parameter(members, _EMBEDDING, n_annotators)
        self.items = Dense(members, width, _EMBEDDING)
        self.joint = Dense(members, 2 * _EMBEDDING, _EMBEDDING)
        self.output = Dense(members, _EMBEDDING, n_classes**2)
        self.start = parameter(members, n_classes**2, 1)

    def reset(self, rng: np.random.Generator) -> None:
        fill_normal(self.annotators, 0.1, rng)
        self.start.copy_(_starting_logits(self.n_classes).view(-1, 1))

    def log_confusion(
        self,
        hidden: Tensor,
        annotators: Tensor,
        partners: Tensor | None = None,
        shares: Tensor | None = None,
    ) -> Tensor:
        """(member, true class, given label, label), from (member, unit, label) ``hidden``."""
        who = pick(self.annotators, annotators)
        if partners is not None and shares is not None:
            who = torch.lerp(pick(who, partners), who, shares.to(who))
        joint = self.joint(torch.cat([self.items(hidden.detach()), who], dim=1)).relu()
        logits = self.start + self.output(joint)
        return logits.unflatten(1, (self.n_classes, self.n_classes)).log_softmax(dim=2)

    def log_channel(self, hidden: Tensor, labels: Labels) -> Tensor:
        log_confusion = self.log_confusion(pick(hidden, labels.rows), labels.annotators)
        return _of_given(log_confusion, labels.given)

    def costs(self, hidden: Tensor, log_proba: Tensor, labels: Labels) -> Tensor:
        log_confusion = self.log_confusion(
            pick(hidden.detach(), labels.rows), labels.annotators, labels.partners, labels.shares
        )
        log_proba = pick(log_proba, labels.rows)
        return mixup_costs(log_proba, log_confusion, labels.given, labels.partners, labels.shares)

    def relabel(self, member: int, order: Tensor) -> None:
        for weights in (self.start, self.output.weight, self.output.bias):
            by_class = weights[member].unflatten(0, (self.n_classes, self.n_classes))
            by_class.copy_(by_class[order])


def mixup_costs(
    log_proba: Tensor,
    log_confusion: Tensor,
    given: Tensor,
    partners: Tensor | None,
    shares: Tensor | None,
) -> Tensor:
    """(..., label): the cross-entropy of ``proba @ confusion``, against blended labels if any."""

    def costs(labels: Tensor) -> Tensor:
        return -(log_proba + _of_given(log_confusion, labels)).logsumexp(dim=-2)

    if partners is None or shares is None:
        return costs(given)
    return shares * costs(given) + (1 - shares) * costs(given[partners])


def _of_given(values: Tensor, given: Tensor) -> Tensor:
    """Reduce (..., given label, label) to each label's own entry."""
    return values.gather(-2, given.expand(*values.shape[:-2], 1, -1)).squeeze(-2)


def _starting_logits(n_classes: int) -> Tensor:
    odds = _STARTING_ACCURACY * (n_classes - 1) / (1 - _STARTING_ACCURACY)
    return math.log(odds) * torch.eye(n_classes)


def _check_size(shape: tuple[int, ...], mend: str) -> None:
    if (count := math.prod(shape)) > _MOST_WEIGHTS:
        raise InputError(
            f"With this many classes and annotators, the annotator model needs {count:,} weights, "
            f"and the limit is {_MOST_WEIGHTS:,}. {mend}, or use RCDNN."
        )
