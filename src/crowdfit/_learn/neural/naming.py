"""Lets a few gold labels settle which class is which.

The crowd alone fixes the classes only up to their names. Gradients from a few gold items cannot
cross the barrier between a solution and its mirror image, but a permutation of the weights can.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from crowdfit._core.arrays import Array
from crowdfit._learn.neural.batches import Batch
from crowdfit._learn.neural.network import Network, Output

# Swapping two classes must explain the gold this many times better. With the doubt added to each
# posterior, one gold item gives odds of 9 at most, and so is never enough.
_RENAMING_ODDS = 20
_DOUBT = 0.125
_SLACK_PER_ITEM = 0.1


@torch.no_grad()
def name_classes(network: Network, on_gold: Sequence[Output]) -> Array:
    """Permute the classes of each member whose consensus the gold contradicts, and mark those."""
    renamed = np.zeros(network.members, dtype=bool)
    evidence = _gold_evidence(network, on_gold)
    # Each class that moves pays half the odds, so classes without gold keep their names.
    keeping = math.log(_RENAMING_ODDS) / 2 * np.eye(evidence.shape[1])
    for member, table in enumerate(evidence):
        unchanged, best = linear_sum_assignment(table + keeping, maximize=True)
        if (best != unchanged).any():
            order = torch.as_tensor(best, device=network.device)
            for weights in network.classes.parameters():
                weights[member] = weights[member, order]
            network.head.relabel(member, order)
            renamed[member] = True
    return renamed


@torch.no_grad()
def consistent_with_gold(network: Network, on_gold: Sequence[Output]) -> Array:
    """(member,): marks those whose consensus explains the gold about as well as any does."""
    scores = np.trace(_gold_evidence(network, on_gold), axis1=1, axis2=2)
    n_gold = sum(len(batch.inputs) for batch, _, _ in on_gold)
    return scores >= scores.max() - max(math.log(_RENAMING_ODDS), _SLACK_PER_ITEM * n_gold)


def _gold_evidence(network: Network, on_gold: Sequence[Output]) -> Array:
    """(member, gold class, own class): the summed log-posterior of the one given the other."""
    return np.sum([_batch_evidence(network, *output) for output in on_gold], axis=0)


def _batch_evidence(network: Network, batch: Batch, hidden: Tensor, log_proba: Tensor) -> Array:
    assert batch.gold is not None
    n_classes = log_proba.shape[1]
    channel = network.head.log_channel(hidden, batch.labels)
    posterior = log_proba.index_add(2, batch.labels.rows, channel).softmax(dim=1)
    seen = (posterior + _DOUBT).log() * (batch.gold.weights > 0)[:, None]
    table = seen.new_zeros(len(seen), n_classes, n_classes)
    return table.index_add_(2, batch.gold.classes, seen).transpose(1, 2).cpu().numpy()
