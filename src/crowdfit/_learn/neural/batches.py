"""Labels as tensors, a batch of items at a time. Only the labels that exist are held."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations, votes_of

# A gold label weighs twice its item's crowd labels, counting five at most: any more, and a few
# gold items bend the classifier around themselves.
_GOLD_WEIGHT, _LABELS_COUNTED = 2, 5


@dataclass(frozen=True)
class Labels:
    """For each label: its row in the batch, who gave it, its value and its (member) weight.

    Where triples were mixed, label ``i`` has ``shares[i]`` of itself and the rest of
    label ``partners[i]``.
    """

    rows: Tensor
    annotators: Tensor
    given: Tensor
    weights: Tensor
    partners: Tensor | None = None
    shares: Tensor | None = None


@dataclass(frozen=True)
class Gold:
    """The rows of a batch that have gold, their values, and their (member, gold) weights."""

    rows: Tensor
    values: Tensor
    weights: Tensor


@dataclass(frozen=True)
class Batch:
    """Some items' inputs, row first, and what is known of their labels."""

    inputs: Tensor
    labels: Labels
    gold: Gold | None
    folds: Array


@dataclass(frozen=True)
class Split:
    """Member ``m`` does not learn from the items whose fold is ``held_out[m]``."""

    folds: Array
    held_out: Array

    @classmethod
    def none(cls, n_items: int, members: int) -> Self:
        """Every member learns from every item."""
        return cls(np.zeros(n_items, dtype=np.int64), np.full(members, -1))

    def learned(self, items: Array) -> Array:
        """(member, item): 1 where the member learns from the item."""
        return (self.folds[items] != self.held_out[:, None]).astype(np.float32)


def make_batch(inputs: Tensor, y: Annotations, items: Array, split: Split) -> Batch:
    """Attach the labels and gold of ``items`` to their ``inputs``, on the same device."""

    def tensor(values: Array) -> Tensor:
        dtype = torch.float32 if values.dtype.kind == "f" else torch.int64
        return torch.as_tensor(values, dtype=dtype, device=inputs.device)

    votes, starts = votes_of(y), y.indptr[items]
    counts = y.indptr[items + 1] - starts
    rows = np.repeat(np.arange(len(items)), counts)
    positions = (starts - np.cumsum(counts) + counts)[rows] + np.arange(len(rows))
    learned = split.learned(items)
    labels = Labels(
        tensor(rows),
        tensor(y.annotator_codes[positions]),
        tensor(votes.values[positions]),
        tensor(np.repeat(learned, counts, axis=1)),
    )
    gold = None
    truth = None if votes.gold_values is None else votes.gold_values[items]
    if truth is not None and (known := np.flatnonzero(votes.scale.known(truth))).size:
        weights = learned[:, known] * _GOLD_WEIGHT * np.clip(counts[known], 1, _LABELS_COUNTED)
        gold = Gold(tensor(known), tensor(truth[known]), tensor(weights))
    return Batch(inputs, labels, gold, split.folds[items])
