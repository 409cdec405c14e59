"""The E-step shared by every model in which labels are independent given a hidden state.

A state is a class, or one of several subtypes of a class: state ``s`` belongs to class
``s // (n_states // n_classes)``. Such a model is a ``Channel``, and ``Counts`` is all that its
M-step needs.
"""

from typing import NamedTuple

import numpy as np

from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._em.blocks import Block


class Channel(NamedTuple):
    """Log weights of each state, and of each label given the annotator and the state."""

    log_prior: Array  # (state,)
    log_table: Array  # (annotator, given label, state), contiguous: the order a pass reads it in

    @classmethod
    def from_logs(cls, log_prior: Array, log_confusion: Array) -> "Channel":
        """Build from logs with the axes (annotator, state, given label)."""
        return cls(log_prior, np.ascontiguousarray(log_confusion.transpose(0, 2, 1)))


class Counts(NamedTuple):
    """Expected counts under a posterior. Items with neither a vote nor gold do not count."""

    states: Array  # (state,)
    labels: Array  # (annotator, state, given label)
    log_likelihood: float


def add_newcomer(channel: Channel, confusion: Array) -> Channel:
    """Append the (state, given label) matrix that stands for every annotator not in the fit."""
    rows = np.concatenate([channel.log_table, safe_log(confusion).T[None]])
    return Channel(channel.log_prior, rows)


def count_labels(block: Block, posterior: Array, log_likelihood: float = 0.0) -> Counts:
    """The counts under any (item, state) posterior."""
    by_cell = block.incidence.T @ posterior
    labels = by_cell.reshape(block.n_annotators, block.n_classes, -1).transpose(0, 2, 1)
    return Counts(_has_evidence(block) @ posterior, labels, log_likelihood)


def vote_shares(block: Block) -> Array:
    """Each item's share of votes by class: certain where there is gold, uniform without votes."""
    items = np.repeat(np.arange(block.n_items), np.diff(block.indptr))
    cells = items * block.n_classes + block.label_codes
    votes = np.bincount(cells, minlength=block.n_items * block.n_classes)
    votes = votes.reshape(-1, block.n_classes)
    if block.gold_codes is not None:
        known = block.gold_codes >= 0
        votes[known] = block.gold_codes[known, None] == np.arange(block.n_classes)
    return normalize(votes)


def vote_counts(block: Block) -> Counts:
    """The counts when the vote shares stand for the posterior: the usual start of EM."""
    return count_labels(block, vote_shares(block))


def expected_counts(channel: Channel, block: Block) -> Counts:
    """The E-step: one pass that finds each item's posterior and adds it to the counts."""
    if block.compiled:
        from crowdfit._em.kernels import compiled_counts

        return Counts(*compiled_counts(channel.log_prior, channel.log_table, block))
    posterior, log_evidence = state_posterior(channel, block)
    return count_labels(block, posterior, float(_has_evidence(block) @ log_evidence))


def state_posterior(channel: Channel, block: Block) -> tuple[Array, Array]:
    """The (item, state) posterior and each item's log evidence."""
    n_states = len(channel.log_prior)
    per_class = n_states // block.n_classes
    table = channel.log_table[: block.n_annotators].reshape(-1, n_states)
    scores = block.incidence @ table + channel.log_prior
    if block.item_log_prior is not None:
        scores += np.repeat(block.item_log_prior, per_class, axis=1)
    if block.gold_codes is not None:
        gold = block.gold_codes[:, None]
        scores[(gold >= 0) & (gold != np.arange(n_states) // per_class)] = -np.inf
    peak = scores.max(axis=1, keepdims=True)
    weights = np.exp(scores - peak)
    totals = weights.sum(axis=1, keepdims=True)
    return weights / totals, (peak + np.log(totals)).ravel()


def class_posterior(channel: Channel, block: Block) -> Array:
    """The (item, class) posterior."""
    posterior, _ = state_posterior(channel, block)
    if posterior.shape[1] == block.n_classes:
        return posterior
    by_class: Array = posterior.reshape(block.n_items, block.n_classes, -1).sum(axis=2)
    return by_class


def _has_evidence(block: Block) -> Array:
    voted = np.diff(block.indptr) > 0
    return voted if block.gold_codes is None else voted | (block.gold_codes >= 0)
