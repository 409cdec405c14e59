"""The E-step shared by every model in which labels are independent given a hidden state.

A state is a class, or one of several subtypes of a class: state ``s`` belongs to class
``s // (n_states // n_classes)``. Such a model is a ``Channel``, and ``Counts`` is all that its
M-step needs.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from crowdfit._core.arrays import Array, safe_log
from crowdfit._em import array_loops
from crowdfit._em.blocks import Block
from crowdfit._labels.fitting import clamp_gold

# Wider rows no longer fit in registers, and SciPy's own loops over them are as fast.
_MOST_COMPILED_STATES = 64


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
    states, by_cell = _loops(block, posterior.shape[1]).count_cells(block, posterior)
    if block.gold_codes is not None:
        states += posterior[(block.gold_codes >= 0) & ~block.voted].sum(axis=0)
    labels = by_cell.reshape(block.n_annotators, block.n_classes, -1).transpose(0, 2, 1)
    return Counts(states, labels, log_likelihood)


def count_votes(block: Block) -> Array:
    """Votes as an (item, class) array."""
    size = block.n_items * block.n_classes
    cells = np.repeat(np.arange(0, size, block.n_classes), np.diff(block.indptr))
    cells += block.label_codes
    return np.bincount(cells, minlength=size).reshape(-1, block.n_classes)


def vote_shares(block: Block) -> Array:
    """Each item's share of votes by class: certain where there is gold, uniform without votes."""
    shares = count_votes(block) / np.maximum(np.diff(block.indptr), 1)[:, None]
    shares[~block.voted] = 1 / block.n_classes
    return clamp_gold(shares, block.gold_codes)


def vote_counts(block: Block) -> Counts:
    """The counts when the vote shares stand for the posterior: the usual start of EM."""
    return count_labels(block, vote_shares(block))


def expected_counts(channel: Channel, block: Block) -> Counts:
    """The E-step: one pass that finds each item's posterior and adds it to the counts."""
    posterior, log_evidence = state_posterior(channel, block)
    return count_labels(block, posterior, float(log_evidence.sum(where=_has_evidence(block))))


def state_posterior(channel: Channel, block: Block) -> tuple[Array, Array]:
    """The (item, state) posterior and each item's log evidence."""
    n_states = len(channel.log_prior)
    loops = _loops(block, n_states)
    table = channel.log_table[: block.n_annotators].reshape(-1, n_states)
    weights, peaks = loops.score_items(block, table, _state_log_prior(channel, block))
    totals = loops.softmax_rows(weights)
    peaks += np.log(totals, out=totals)
    return weights, peaks


def class_posterior(channel: Channel, block: Block) -> Array:
    """The (item, class) posterior."""
    posterior, _ = state_posterior(channel, block)
    if posterior.shape[1] == block.n_classes:
        return posterior
    by_class: Array = posterior.reshape(block.n_items, block.n_classes, -1).sum(axis=2)
    return by_class


def _state_log_prior(channel: Channel, block: Block) -> Array:
    """One row for all items, or a row each where a classifier or gold tells them apart."""
    log_prior = channel.log_prior
    per_class = len(log_prior) // block.n_classes
    if block.item_log_prior is not None:
        log_prior = log_prior + np.repeat(block.item_log_prior, per_class, axis=1)
    if block.gold_codes is not None and (known := np.flatnonzero(block.gold_codes >= 0)).size:
        log_prior = np.broadcast_to(log_prior, (block.n_items, len(channel.log_prior))).copy()
        allowed = block.gold_codes[known, None] == np.arange(log_prior.shape[1]) // per_class
        log_prior[known] = np.where(allowed, log_prior[known], -np.inf)
    return log_prior


def _loops(block: Block, n_states: int) -> ModuleType:
    if not block.compiled or n_states > _MOST_COMPILED_STATES:
        return array_loops
    from crowdfit._em import vector_loops

    return vector_loops


def _has_evidence(block: Block) -> Array:
    return block.voted if block.gold_codes is None else block.voted | (block.gold_codes >= 0)
