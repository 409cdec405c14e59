"""Judges RCDNN's members without gold: restarts by their fit, grid cells by held-out labels."""

import math
from typing import cast

import numpy as np
import torch

from crowdfit._core.arrays import Array
from crowdfit._core.errors import warn
from crowdfit._data.fitting import count_gold
from crowdfit._neural.reliability import ReliabilityHead
from crowdfit._neural.trainer import Trainer

# A fit has collapsed when no class probability varies this much, or nobody is this reliable.
_LEAST_SPREAD = 0.01
_LEAST_RELIABILITY = 0.05
# Predictions that correlate below this are mirror images of one another.
_MIRRORED = -0.3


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
def choose_restarts(trainer: Trainer) -> Array:
    """The better half of the restarts, best first, less any that mirror the best.

    Warns if the best has collapsed, or if it may be inverted.
    """
    head, y = cast(ReliabilityHead, trainer.network.head), trainer.y
    items = trainer.sample()
    losses, probas, trust = [], [], []
    for batch, hidden, log_proba in trainer.outputs(items):
        losses.append(trainer.network.batch_loss(batch, hidden, log_proba))
        probas.append(log_proba.exp())
        trust.append(head.logits(hidden, batch.labels.rows, batch.labels.annotators).sigmoid())
    ranked = torch.stack(losses).sum(dim=0).argsort(stable=True).cpu().numpy()
    better = ranked[: math.ceil(len(ranked) / 2)]
    proba = torch.cat(probas, dim=2).cpu().numpy()[better]
    trusted = (torch.cat(trust, dim=1)[better[0]] > _LEAST_RELIABILITY).any()
    if proba[0].std(axis=1).max() < _LEAST_SPREAD or not (trusted or count_gold(y)):
        warn(
            "RCDNN collapsed: it predicts about the same for every item, or trusts no annotator. "
            "The features may say little about the labels. Try a lower penalty or loss='mixture'."
        )
        return better
    varying = (proba - proba.mean(axis=2, keepdims=True)).reshape(len(better), -1)
    lengths = np.linalg.norm(varying, axis=1)
    mirrored = varying @ varying[0] < _MIRRORED * lengths * lengths[0]
    if not count_gold(y) and (mirrored.any() or _contradicts(proba[0].T, y[items].vote_counts())):
        warn(
            "RCDNN may be inverted: its restarts mirror one another, or it goes against most "
            "votes. A few gold labels (--gold) will settle which way round the classes are."
        )
    return better[~mirrored]


def _contradicts(proba: Array, votes: Array) -> bool:
    """Whether the predicted classes get fewer votes than chance, by two standard errors."""
    chance, n_votes = 1 / votes.shape[1], votes.sum()
    agreeing = votes[np.arange(len(votes)), proba.argmax(axis=1)].sum()
    return bool(agreeing < chance * n_votes - 2 * math.sqrt(chance * (1 - chance) * n_votes))
