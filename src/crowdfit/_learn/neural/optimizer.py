"""RMSprop and Adam over one flat vector of weights.

A step is a handful of operations however many layers and members there are, and the l1 + l2
penalty joins the gradient without passing through autograd. ``torch.optim`` would spend longer
importing its compiler than a small fit takes.
"""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn


class Optimizer:
    """Moves the parameters that key ``rates``, each at its own peak learning rate.

    ``penalties`` gives some of them a strength, broadcast to their shape, that multiplies
    ``|w| + w**2``.
    """

    def __init__(
        self, rates: Mapping[nn.Parameter, float], penalties: Mapping[nn.Parameter, Tensor]
    ) -> None:
        self.parameters = list(rates)
        self.weights = torch.cat([part.detach().reshape(-1) for part in self.parameters])
        self.rates = torch.empty_like(self.weights)
        self.penalties = torch.zeros_like(self.weights) if penalties else None
        start = 0
        for part in self.parameters:
            span = slice(start, start := start + part.numel())
            part.data = self.weights[span].view(part.shape)
            self.rates[span] = rates[part]
            if self.penalties is not None and part in penalties:
                self.penalties[span].view(part.shape).copy_(penalties[part])
        self.mean_square = torch.zeros_like(self.weights)

    def step(self, loss: Tensor, progress: float) -> None:
        """Descend ``loss`` once, ``progress`` being the share of training that is done."""
        parts = torch.autograd.grad(loss, self.parameters, materialize_grads=True)
        gradient = torch.cat([part.to_dense().reshape(-1) for part in parts])
        if self.penalties is not None:
            gradient.addcmul_(self.penalties, self.weights.sign().add_(self.weights, alpha=2))
        self._move(gradient, progress)

    def _move(self, gradient: Tensor, progress: float) -> None:
        raise NotImplementedError

    def _spread(self, gradient: Tensor, memory: float, epsilon: float) -> Tensor:
        """Update the running mean square, and return its root over the learning rate."""
        self.mean_square.mul_(memory).addcmul_(gradient, gradient, value=1 - memory)
        # The floor keeps the squares of idle weights from decaying into slow subnormal numbers.
        return self.mean_square.clamp_(min=1e-30).sqrt().add_(epsilon).div_(self.rates)


class RMSprop(Optimizer):
    """With Keras's constants. The rate falls by a factor of 1.3 fifteen times over."""

    def _move(self, gradient: Tensor, progress: float) -> None:
        spread = self._spread(gradient, 0.9, 1e-7)
        self.weights.addcdiv_(gradient, spread, value=-(1.3 ** (-15 * progress)))


class Adam(Optimizer):
    """The rate rises over the first twentieth of training and falls along a cosine."""

    def __init__(
        self, rates: Mapping[nn.Parameter, float], penalties: Mapping[nn.Parameter, Tensor]
    ) -> None:
        super().__init__(rates, penalties)
        self.mean = torch.zeros_like(self.weights)
        self.steps = 0

    def _move(self, gradient: Tensor, progress: float) -> None:
        self.steps += 1
        self.mean.lerp_(gradient.add_(1e-20), 0.1)
        unbias = math.sqrt(1 - 0.999**self.steps)
        spread = self._spread(gradient, 0.999, 1e-8 * unbias)
        rate = min(1, 0.1 + 18 * progress) * (1 + math.cos(math.pi * progress)) / 2
        self.weights.addcdiv_(self.mean, spread, value=-rate * unbias / (1 - 0.9**self.steps))
