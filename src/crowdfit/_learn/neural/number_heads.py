"""The heads that explain labels that are numbers. ``means`` is (member, 1, row)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from crowdfit._learn.neural.batches import Labels
from crowdfit._learn.neural.layers import Dense, parameter, pick
from crowdfit._learn.neural.network import AnnotatorHead

NUMBER_MAPS = ("B", "S", "S+B", "B+S")

# The likelihood has no maximum where a variance can reach zero, so its logarithm is bounded.
_LOG_REACH = 8.0
_LEAST_VARIANCE, _USUAL_RESIDUAL = 1e-4, 0.1
# The residual's logarithm has further to go than any weight, in as many steps.
_RESIDUAL_SPEED = 5.0
# A variance that changes from row to row needs this many times the labels that a constant does.
_LOCAL_STIFFNESS = 10.0


class NumberHead(AnnotatorHead):
    """The last layer gives each row's value."""

    def link(self, outputs: Tensor) -> Tensor:
        return outputs

    def errors(self, hidden: Tensor, means: Tensor, labels: Labels) -> Tensor:
        """(member, label): a loss that judges the means alone, and alike at every step."""
        return self.costs(hidden, means, labels)

    def supervised_costs(self, means: Tensor, rows: Tensor, values: Tensor) -> Tensor:
        return (values - pick(means[:, 0], rows)) ** 2 / 2


class NoiseHead(NumberHead):
    """One log-variance for each annotator on each row.

    An item's labels also share a residual, which is what the features do not explain. With none,
    a label costs ``(log variance + miss**2 / variance) / 2``.

    Parameters
    ----------
    variances, counts
        Where each annotator's variance starts, and how many labels they gave.
    """

    def __init__(
        self,
        members: int,
        width: int,
        n_outputs: int,
        n_annotators: int,
        *,
        variances: Sequence[float],
        counts: Sequence[int],
    ) -> None:
        super().__init__()
        self.dense = Dense(members, width, n_annotators)
        self.log_residual = parameter(members, 1)
        self.start = torch.tensor(np.log(np.add(variances, _LEAST_VARIANCE)), dtype=torch.float32)
        # A Gaussian prior on each change from the start, shared out among the annotator's labels.
        self.stiffness = 1 / torch.tensor(np.maximum(counts, 1), dtype=torch.float32)

    def reset(self, rng: np.random.Generator) -> None:
        self.log_residual.zero_()

    @property
    def residual(self) -> Tensor:
        """(member, 1): the variance of an item's value about the network's mean."""
        return (_RESIDUAL_SPEED * self.log_residual).exp() + _LEAST_VARIANCE

    def variances(self, hidden: Tensor) -> Tensor:
        """(member, annotator, row)."""
        return (self.start.to(hidden)[:, None] + _bounded(self.dense(hidden))).exp()

    def costs(self, hidden: Tensor, means: Tensor, labels: Labels) -> Tensor:
        rows, annotators = labels.rows, labels.annotators
        products = pick(self.dense.weight.mT, annotators) * pick(hidden, rows)
        local, level = products.sum(dim=1), pick(self.dense.bias[..., 0], annotators)
        log_variances = self.start.to(hidden)[annotators] + _bounded(local + level)
        misses = labels.given - pick(means[:, 0], rows)
        prior = self.stiffness.to(hidden)[annotators] * (level**2 + _LOCAL_STIFFNESS * local**2) / 8
        return (
            shared_residual_costs(misses, log_variances, self.residual, rows, means.shape[2])
            + prior
        )

    def errors(self, hidden: Tensor, means: Tensor, labels: Labels) -> Tensor:
        misses = labels.given - pick(means[:, 0], labels.rows)
        start = self.start.to(hidden)[labels.annotators].expand_as(misses)
        residual = misses.new_tensor(_USUAL_RESIDUAL)
        return shared_residual_costs(misses, start, residual, labels.rows, means.shape[2])

    def supervised_costs(self, means: Tensor, rows: Tensor, values: Tensor) -> Tensor:
        # Gold has no noise. Were it weighed so, a few gold items would bend the whole function.
        variance = self.residual.detach() + math.exp(self.start.min())
        return super().supervised_costs(means, rows, values) / variance


def shared_residual_costs(
    misses: Tensor, log_variances: Tensor, residual: Tensor, rows: Tensor, n_rows: int
) -> Tensor:
    """(member, label): summed over a row, -log Normal(misses | 0, residual + diag(variances)).

    The constant is left out.
    """

    def by_row(values: Tensor) -> Tensor:
        return pick(values.new_zeros(len(values), n_rows).index_add(1, rows, values), rows)

    precisions = (-log_variances).exp()
    total = by_row(precisions)
    shared = residual * by_row(precisions * misses) / (1 + residual * total)
    of_row = shared**2 / residual + torch.log1p(residual * total)
    return (log_variances + precisions * (misses - shared) ** 2 + precisions / total * of_row) / 2


def _bounded(values: Tensor) -> Tensor:
    return _LOG_REACH * torch.tanh(values / (2 * _LOG_REACH))


class NumberMaps(NumberHead):
    """The Crowd Layer: each annotator adds a bias to the value, scales it, or does both."""

    def __init__(
        self, members: int, width: int, n_outputs: int, n_annotators: int, *, kind: str
    ) -> None:
        super().__init__()
        self.kind = kind
        self.bias, self.scale = parameter(members, n_annotators), parameter(members, n_annotators)

    def reset(self, rng: np.random.Generator) -> None:
        self.bias.zero_()
        self.scale.fill_(1)

    def costs(self, hidden: Tensor, means: Tensor, labels: Labels) -> Tensor:
        expected = pick(means[:, 0], labels.rows)
        for step in self.kind.split("+"):
            if step == "B":
                expected = expected + pick(self.bias, labels.annotators)
            else:
                expected = expected * pick(self.scale, labels.annotators)
        return (labels.given - expected) ** 2 / 2
