"""Judges RCDNN's members without gold: restarts by their fit, grid cells by held-out labels."""

import math
from typing import cast

import numpy as np
import torch

from crowdfit._annotators.label_switching import is_contested, mirror_the_first, vote_support
from crowdfit._core.arrays import Array
from crowdfit._core.errors import option
from crowdfit._core.notices import warn
from crowdfit._labels.fitting import count_gold
from crowdfit._learn.neural.reliability import ReliabilityHead
from crowdfit._learn.neural.trainer import Trainer

# A fit has collapsed when no label is given this much reliability.
_LEAST_RELIABILITY = 0.05
# Taken off a restart's loss for each vote that it wins: the prior that most annotators are honest.
_VOTE_CREDIT = 0.6


@torch.no_grad()
def held_out_scores(trainer: Trainer) -> Array:
    """(member,): the log-likelihood of the labels that each member did not learn from.

    The mixture scores them whatever the training loss, since only it is a probability.
    """
    head = cast(ReliabilityHead, trainer.network.head)
    scores = np.zeros(trainer.network.members)
    for batch, hidden, log_proba in trainer.outputs(np.flatnonzero(trainer.y.labels_per_item())):
        costs = head.costs(hidden, log_proba, batch.labels, "mixture")
        scores -= (costs * (1 - batch.labels.weights)).sum(dim=1).cpu().numpy()
    return scores


@torch.no_grad()
def choose_restarts(trainer: Trainer, eligible: Array) -> Array:
    """The best ``eligible`` restarts, up to half of all, less any that mirror the very best.

    Warns if the fit has collapsed, or if it may be inverted.
    """
    head, y = cast(ReliabilityHead, trainer.network.head), trainer.y
    items = trainer.sample()
    losses, probas, trust = [], [], []
    for batch, hidden, log_proba in trainer.outputs(items):
        losses.append(trainer.network.batch_loss(batch, hidden, log_proba))
        probas.append(log_proba.exp())
        trust.append(head.logits(hidden, batch.labels.rows, batch.labels.annotators).sigmoid())
    proba, sampled = torch.cat(probas, dim=2).cpu().numpy(), y[items]
    costs = torch.stack(losses).sum(dim=0).cpu().numpy()
    costs = costs - [
        _VOTE_CREDIT * vote_support(member.argmax(axis=0), sampled) for member in proba
    ]
    better = eligible[np.argsort(costs[eligible], kind="stable")][: math.ceil(len(costs) / 2)]
    proba = proba[better]
    mirrored = mirror_the_first(proba)
    predicted = proba[~mirrored].mean(axis=0).argmax(axis=0)
    trusted = (torch.cat(trust, dim=1)[better[0]] > _LEAST_RELIABILITY).any()
    if np.ptp(predicted) == 0 or not (trusted or count_gold(y)):
        warn(
            "RCDNN collapsed: it predicts one class for every item, or trusts no annotator. The "
            "features may say little about the labels. Try a lower penalty, or add gold labels."
        )
    elif not count_gold(y) and (mirrored.any() or is_contested(predicted, sampled)):
        warn(
            "RCDNN may be inverted: its restarts mirror one another, or annotators firmly "
            f"contradict it. A few gold labels ({option('gold')}) will settle which class is which."
        )
    return better[~mirrored]
