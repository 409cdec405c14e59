"""Layers whose weights are stacked by member. Activations are (member, unit, row)."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from crowdfit._core.arrays import Array

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "linear": lambda values: values,
    "tanh": torch.tanh,
    "relu": torch.relu,
    "selu": torch.selu,
    "elu": functional.elu,
    "gelu": functional.gelu,
    "sigmoid": torch.sigmoid,
}

# Where SELU saturates: what alpha dropout puts in a dropped unit (Klambauer et al. 2017).
_SATURATION = -1.7580993408473766


class Stacked(nn.Module):
    """A module whose parameters and buffers all have the member axis first.

    Construction only allocates. ``reset`` or a saved state gives the values.
    """

    def reset(self, rng: np.random.Generator) -> None:
        """Draw the starting values of this module's own parameters."""


def reset_all(module: nn.Module, rng: np.random.Generator) -> None:
    """Draw the starting values of every stacked part of ``module``."""
    with torch.no_grad():
        for part in module.modules():
            if isinstance(part, Stacked):
                part.reset(rng)


def parameter(*shape: int) -> nn.Parameter:
    """An uninitialised parameter, in single precision whatever torch's default is."""
    return nn.Parameter(torch.empty(shape, dtype=torch.float32))


def fill_normal(target: Tensor, deviation: float, rng: np.random.Generator) -> None:
    """Overwrite ``target`` with centred normal draws."""
    target.copy_(torch.from_numpy(deviation * rng.standard_normal(target.shape, np.float32)))


def pick(values: Tensor, positions: Tensor) -> Tensor:
    """Index the last axis. On a CPU this is several times as fast as ``values[..., positions]``."""
    return values.gather(-1, positions.expand(*values.shape[:-1], -1))


class Dense(Stacked):
    """A fully connected layer with Glorot's normal start. Members may share one input."""

    def __init__(self, members: int, n_inputs: int, n_outputs: int) -> None:
        super().__init__()
        self.weight = parameter(members, n_outputs, n_inputs)
        self.bias = parameter(members, n_outputs, 1)

    def reset(self, rng: np.random.Generator) -> None:
        fill_normal(self.weight, (2 / sum(self.weight.shape[1:])) ** 0.5, rng)
        self.bias.zero_()

    def forward(self, values: Tensor) -> Tensor:
        if len(values) > 1:
            return torch.baddbmm(self.bias, self.weight, values)
        outputs = torch.addmm(self.bias.flatten(0, 1), self.weight.flatten(0, 1), values[0])
        return outputs.unflatten(0, self.weight.shape[:2])


class BatchNorm(Stacked):
    """Batch normalisation that keeps the statistics of the last training batch alone.

    A running average is stale after a short fit, so the trainer ends with one large batch.
    """

    mean: Tensor
    variance: Tensor

    def __init__(self, members: int, width: int, epsilon: float) -> None:
        super().__init__()
        self.epsilon = epsilon
        self.scale = parameter(members, width)
        self.shift = parameter(members, width)
        self.register_buffer("mean", torch.empty_like(self.scale))
        self.register_buffer("variance", torch.empty_like(self.scale))

    def reset(self, rng: np.random.Generator) -> None:
        self.scale.fill_(1)
        self.variance.fill_(1)
        self.shift.zero_()
        self.mean.zero_()

    def forward(self, values: Tensor) -> Tensor:
        return functional.batch_norm(
            values.reshape(1, -1, values.shape[2]),
            self.mean.view(-1),
            self.variance.view(-1),
            self.scale.view(-1),
            self.shift.view(-1),
            self.training,
            momentum=1.0,
            eps=self.epsilon,
        ).view(values.shape)


class Dropout(Stacked):
    """Ordinary or alpha dropout, with stored masks for Monte-Carlo prediction.

    In training the members share each mask, since drawing costs more than the layer it feeds.
    A Monte-Carlo pass applies one stored mask to every row, so that a row's prediction depends
    neither on its position nor on its neighbours.
    """

    kept: Tensor

    def __init__(self, members: int, width: int, rate: float, alpha: bool, passes: int) -> None:
        super().__init__()
        self.rate, self.alpha = rate, alpha
        self.register_buffer("kept", torch.empty(members, width, passes, dtype=torch.bool))

    def reset(self, rng: np.random.Generator) -> None:
        # Stratified draws drop each unit in just its share of the passes, which cuts the error.
        members, width, passes = self.kept.shape
        strata = rng.permuted(np.tile(np.arange(passes), (members, width, 1)), axis=2)
        self.kept.copy_(torch.from_numpy(strata + rng.random(strata.shape) >= self.rate * passes))

    def forward(self, values: Tensor, rng: np.random.Generator | None, sample: bool) -> Tensor:
        """Drop at random given ``rng``; by the stored masks given ``sample``; else not at all.

        With ``sample``, the last axis holds every row once for each pass, pass by pass.
        """
        if self.rate == 0 or (rng is None and not sample):
            return values
        if rng is not None:
            kept: Array = rng.random(values.shape[1:], np.float32) >= self.rate
            return self._drop(values, torch.from_numpy(kept.astype(np.float32)).to(values))
        by_pass = values.unflatten(2, (self.kept.shape[2], -1))
        return self._drop(by_pass, self.kept[..., None].to(values)).flatten(2)

    def _drop(self, values: Tensor, kept: Tensor) -> Tensor:
        if not self.alpha:
            return values * (kept / (1 - self.rate))
        gain = ((1 - self.rate) * (1 + self.rate * _SATURATION**2)) ** -0.5
        return torch.addcmul((1 - self.rate - kept) * (gain * _SATURATION), values, kept * gain)


class Layer(Stacked):
    """Dense, then normalisation and activation in either order, then dropout.

    Without ``n_inputs`` there is no dense step: the layer only conditions a backbone's output.
    Members with ``member_widths`` below ``width`` have their spare units silenced.
    """

    live: Tensor | None

    def __init__(
        self,
        members: int,
        passes: int,
        *,
        n_inputs: int | None,
        width: int,
        activation: str,
        normalize_first: bool,
        dropout: float,
        alpha: bool,
        epsilon: float,
        member_widths: Sequence[int] | None = None,
    ) -> None:
        super().__init__()
        self.dense = None if n_inputs is None else Dense(members, n_inputs, width)
        self.norm = BatchNorm(members, width, epsilon)
        self.dropout = Dropout(members, width, dropout, alpha, passes)
        self.activation, self.normalize_first = activation, normalize_first
        self.member_widths = member_widths
        live = None if member_widths is None else torch.empty(members, width, 1, dtype=torch.bool)
        self.register_buffer("live", live)

    def reset(self, rng: np.random.Generator) -> None:
        if self.live is not None:
            units = torch.arange(self.live.shape[1])
            self.live[..., 0] = units < torch.tensor(self.member_widths)[:, None]

    def forward(
        self, values: Tensor, rng: np.random.Generator | None, sample: bool, copies: int
    ) -> Tensor:
        """As ``Dropout.forward``, the rows being repeated ``copies`` times just before it."""
        activate = ACTIVATIONS[self.activation]
        if self.dense is not None:
            values = self.dense(values)
        if self.normalize_first:
            values = activate(self.norm(values))
        else:
            values = self.norm(activate(values))
        values = self.dropout(values.repeat(1, 1, copies) if copies > 1 else values, rng, sample)
        return values if self.live is None else values * self.live
