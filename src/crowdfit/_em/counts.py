"""The E-step shared by every model in which labels are independent given a hidden state.

A state is a class, or one of several subtypes of a class: state ``s`` belongs to class
``s // (n_states // n_classes)``. Such a model is a ``Channel``, and ``Counts`` is all that its
M-step needs.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block
from crowdfit._em.posterior import posterior, rule_out
from crowdfit._labels.fitting import clamp_gold

if TYPE_CHECKING:
    from crowdfit._em.kernels import Kernels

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


def count_labels(block: Block, proba: Array, log_likelihood: float = 0.0) -> Counts:
    """The counts under any (item, state) posterior."""
    if kernels := _kernels(block, proba, block.n_items):
        by_cell = np.zeros((block.n_cells, proba.shape[1]))
        kernels.count_rows(block.unsigned, np.ascontiguousarray(proba, dtype=float), by_cell)
    else:
        by_cell = block.incidence.T @ proba
    states = np.einsum("i,is->s", _has_evidence(block), proba)
    return Counts(states, _by_annotator(block, by_cell), log_likelihood)


def count_votes(block: Block, weights: Array | None = None) -> Array:
    """Votes as an (item, class) array, each label counting once or by its weight."""
    size = block.n_items * block.n_classes
    cells = np.repeat(np.arange(0, size, block.n_classes), np.diff(block.indptr))
    cells += block.label_codes
    return np.bincount(cells, weights, size).reshape(-1, block.n_classes)


def vote_shares(block: Block) -> Array:
    """Each item's share of votes by class: certain where there is gold, uniform without votes."""
    shares = count_votes(block) / np.maximum(np.diff(block.indptr), 1)[:, None]
    shares[~block.voted] = 1 / block.n_classes
    return clamp_gold(shares, block.gold_codes)


def vote_counts(block: Block) -> Counts:
    """The counts when the vote shares stand for the posterior: the usual start of EM."""
    return count_labels(block, vote_shares(block))


def expected_counts(channel: Channel, block: Block) -> Counts:
    """The E-step: find each item's posterior and add it to the counts."""
    counted = _has_evidence(block)
    table = _cell_table(channel, block)
    # The fused loop needs whole labels and products that only fall, and skips unlabelled items.
    kernels = _kernels(block, table, block.n_cells) if block.weights is None else None
    if kernels and table.max() <= 0 and np.array_equal(counted, block.voted):
        prior = np.exp(_state_log_prior(channel, block))
        counts = np.zeros((len(table) + 1, table.shape[1]))
        log_likelihood = kernels.fused_e_step(block.unsigned, np.exp(table), prior, counts)
        if not np.isnan(log_likelihood):
            return Counts(counts[-1], _by_annotator(block, counts[:-1]), log_likelihood)
    proba, log_evidence = state_posterior(channel, block)
    return count_labels(block, proba, float(log_evidence.sum(where=counted)))


def state_posterior(channel: Channel, block: Block) -> tuple[Array, Array]:
    """The (item, state) posterior and each item's log evidence."""
    table = _cell_table(channel, block)
    if kernels := _kernels(block, table, block.n_cells):
        scores = np.zeros((block.n_items, table.shape[1]))
        kernels.sum_rows(block.unsigned, block.weights, table, scores)
    else:
        labels = block.incidence
        if block.weights is not None:
            labels = sparse.csr_array((block.weights, labels.indices, labels.indptr), labels.shape)
        scores = labels @ table
    scores += _state_log_prior(channel, block)
    return posterior(scores)


def class_posterior(channel: Channel, block: Block) -> Array:
    """The (item, class) posterior."""
    return by_class(np.ascontiguousarray(state_posterior(channel, block)[0]), block)


def by_class(proba: Array, block: Block) -> Array:
    """An (item, state) posterior as one over the classes."""
    if proba.shape[1] == block.n_classes:
        return proba
    return proba.reshape(block.n_items, block.n_classes, -1).sum(axis=2)


def _state_log_prior(channel: Channel, block: Block) -> Array:
    """One row for all items, or a row each where a classifier or gold tells them apart."""
    log_prior = channel.log_prior[None]
    if block.item_log_prior is not None:
        per_class = log_prior.size // block.n_classes
        log_prior = log_prior + np.repeat(block.item_log_prior, per_class, axis=1)
    return rule_out(log_prior, block.gold_codes, block.n_classes)


def _cell_table(channel: Channel, block: Block) -> Array:
    table = np.ascontiguousarray(channel.log_table[: block.n_annotators])
    return table.reshape(-1, len(channel.log_prior))


def _by_annotator(block: Block, by_cell: Array) -> Array:
    return by_cell.reshape(block.n_annotators, block.n_classes, -1).transpose(0, 2, 1)


def _kernels(block: Block, rows: Array, n_rows: int) -> "Kernels | None":
    """The compiled loops, if they are worth it for this block and these (row, state) values."""
    if len(rows) != n_rows:  # compiled loops check no bounds
        raise ValueError(f"Expected {n_rows} rows, not an array of shape {rows.shape}.")
    if not block.compiled or rows.shape[1] > _MOST_COMPILED_STATES:
        return None
    from crowdfit._em.kernels import kernels

    return kernels(rows.shape[1])


def _has_evidence(block: Block) -> Array:
    return block.voted if block.gold_codes is None else block.voted | (block.gold_codes >= 0)
