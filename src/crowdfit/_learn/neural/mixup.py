"""Blends the examples of a batch in pairs (Zhang et al., "mixup", ICLR 2018).

Partners come from the same fold, so a member leaves out a blended pair whole or not at all.
Gold items join the batch unblended.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._learn.neural.batches import Batch, Labels

# Each triple passes through the whole network, so a crowded item gives a fresh sample each epoch.
_TRIPLES_PER_ITEM = 4


def blend_items(alpha: float, batch: Batch, rng: np.random.Generator) -> Batch:
    """Blend pairs of items. A blend takes the labels of both, each weighted by its share."""
    partners, shares = _draw_pairs(alpha, batch.folds, rng, batch.inputs.device)
    labels = batch.labels
    as_partner = partners.argsort()[labels.rows]
    both = Labels(
        torch.cat([labels.rows, as_partner]),
        labels.annotators.repeat(2),
        labels.given.repeat(2),
        labels.weights.repeat(1, 2) * torch.cat([shares[labels.rows], 1 - shares[as_partner]]),
    )
    return _with_gold(batch, _blend(batch.inputs, partners, shares), both)


def blend_triples(alpha: float, batch: Batch, rng: np.random.Generator) -> Batch:
    """Unroll the batch into (item, annotator, label) triples, and blend pairs of those."""
    labels, device = batch.labels, batch.inputs.device
    if len(labels.rows) < 2:
        return batch
    sample = rng.permutation(len(labels.rows))[: _TRIPLES_PER_ITEM * len(batch.inputs)]
    chosen = torch.from_numpy(sample).to(device)
    rows = labels.rows[chosen]
    partners, shares = _draw_pairs(alpha, batch.folds[rows.cpu().numpy()], rng, device)
    triples = Labels(
        torch.arange(len(rows), device=device),
        labels.annotators[chosen],
        labels.given[chosen],
        labels.weights[:, chosen] * (len(labels.rows) / len(rows)),
        partners,
        shares,
    )
    return _with_gold(batch, _blend(batch.inputs[rows], partners, shares), triples)


def _draw_pairs(
    alpha: float, folds: Array, rng: np.random.Generator, device: torch.device
) -> tuple[Tensor, Tensor]:
    """A permutation within each fold, and each example's share of its own blend."""
    first, second = np.argsort(folds + rng.random((2, len(folds))), axis=1)
    partners = np.empty_like(first)
    partners[first] = second
    shares = rng.beta(alpha, alpha, len(folds)).astype(np.float32)
    return torch.from_numpy(partners).to(device), torch.from_numpy(shares).to(device)


def _blend(inputs: Tensor, partners: Tensor, shares: Tensor) -> Tensor:
    if not inputs.is_floating_point():
        raise InputError("Whole-number inputs, such as token ids, cannot be blended. Set mixup=0.")
    return torch.lerp(inputs[partners], inputs, shares.view(-1, *[1] * (inputs.ndim - 1)))


def _with_gold(batch: Batch, blended: Tensor, labels: Labels) -> Batch:
    gold = batch.gold
    if gold is None:
        return replace(batch, inputs=blended, labels=labels)
    rows = len(blended) + torch.arange(len(gold.rows), device=blended.device)
    inputs = torch.cat([blended, batch.inputs[gold.rows]])
    return replace(batch, inputs=inputs, labels=labels, gold=replace(gold, rows=rows))
