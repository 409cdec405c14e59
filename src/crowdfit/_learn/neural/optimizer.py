"""The optimisers of ``torch.optim``, with the schedule of each method's learning rate."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch

# Too little to move a weight. It keeps the running means of idle weights from decaying into
# subnormal numbers, which are slow.
_DECAY = 1e-12


class Descent(NamedTuple):
    """How to build an optimiser, and the factor on its rates by the share of training done."""

    optimizer: Callable[..., torch.optim.Optimizer]
    rate: Callable[[float], float]


# With Keras's constants. The rate falls by a factor of 1.3 fifteen times over.
RMSPROP = Descent(
    partial(torch.optim.RMSprop, alpha=0.9, eps=1e-7, weight_decay=_DECAY),
    lambda done: 1.3 ** (-15 * done),
)
# The rate rises over the first twentieth of training and falls along a cosine.
ADAM = Descent(
    partial(torch.optim.Adam, weight_decay=_DECAY, fused=True),
    lambda done: min(1, 0.1 + 18 * done) * (1 + math.cos(math.pi * done)) / 2,
)
