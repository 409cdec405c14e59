"""The E-step shared by every model in which labels are independent given a hidden state.

A state is a class, or one of several subtypes of a class: state ``s`` belongs to class
``s // (n_states // n_classes)``. Such a model is a ``Channel``, and ``Counts`` is all that its
M-step needs.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import TINY, Array, unsigned
from crowdfit._em.blocks import Block
from crowdfit._em.posterior import posterior, rule_out
from crowdfit._labels.fitting import clamp_gold

if TYPE_CHECKING:
    from crowdfit._em.kernels import Kernels

# Wider rows no longer fit in registers, and SciPy's own loops over them are as fast.
_MOST_COMPILED_STATES = 64
_NOTHING = np.empty(0)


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
    if kernels := _kernels(block, proba, block.n_items, proba.shape[1]):
        by_cell = np.zeros((block.n_cells, proba.shape[1]))
        kernels.count_rows(block.packed, np.ascontiguousarray(proba, dtype=float), by_cell)
    else:
        by_cell = block.incidence.T @ proba
    states = np.einsum("i,is->s", _has_evidence(block), proba)
    return Counts(states, _by_annotator(block, by_cell), log_likelihood)


def count_votes(block: Block, weights: Array | None = None) -> Array:
    """Votes as an (item, class) array, each label counting once or by its weight."""
    if block.compiled:
        from crowdfit._em.kernels import add_votes

        votes = np.zeros(block.shape, np.int32 if weights is None else float)
        add_votes(*map(unsigned, (block.indptr, block.label_codes)), weights, votes)
        return votes
    size = block.n_items * block.n_classes
    cells = np.repeat(np.arange(0, size, block.n_classes), np.diff(block.indptr))
    cells += block.label_codes
    return np.bincount(cells, weights, size).reshape(-1, block.n_classes)


def top_classes(block: Block, table: Array) -> tuple[Array, Array]:
    """Each item's first class with the largest value in an (item, class) table, and that value."""
    if not block.compiled:
        return table.argmax(axis=1), table.max(axis=1)
    from crowdfit._em.kernels import find_tops  # NumPy is slow on short rows

    classes, values = np.empty(len(table), np.intp), np.empty(len(table), table.dtype)
    find_tops(np.ascontiguousarray(table), classes, values)
    return classes, values


def leading_votes(block: Block) -> tuple[Array, Array]:
    """Each item's first class among those with most votes, and how many it has."""
    return top_classes(block, count_votes(block))


def vote_shares(block: Block) -> Array:
    """Each item's share of votes by class: certain where there is gold, uniform without votes."""
    shares = count_votes(block) / np.maximum(np.diff(block.indptr), 1)[:, None]
    shares[~block.voted] = 1 / block.n_classes
    return clamp_gold(shares, block.gold_codes)


def vote_counts(block: Block) -> Counts:
    """The counts when the vote shares stand for the posterior: the usual start of EM."""
    return count_labels(block, vote_shares(block))


def expected_counts(channel: Channel, block: Block) -> Counts:
    """The E-step: find each item's posterior and add it to the counts, by any ``item_weights``."""
    # The fused loop counts no item without a label.
    if block.compiled and (block.gold_codes is None or block.voted[block.gold_codes >= 0].all()):
        table = _cell_table(channel, block)
        counts = np.zeros((len(table) + 1, table.shape[1]))
        log_likelihood = multiply_out(block, table, channel.log_prior, counts=counts)
        if log_likelihood is not None:
            return Counts(counts[-1], _by_annotator(block, counts[:-1]), log_likelihood)
    return count_labels(block, *weigh_items(block, *state_posterior(channel, block)))


def weigh_items(block: Block, proba: Array, log_evidence: Array) -> tuple[Array, float]:
    """The posterior and the block's log-likelihood, each item counting by any ``item_weights``."""
    if block.item_weights is None:
        return proba, float(log_evidence.sum(where=_has_evidence(block)))
    proba *= block.item_weights[:, None]
    return proba, float(np.einsum("i,i", block.item_weights, log_evidence))


def multiply_out(
    block: Block,
    log_table: Array,
    log_prior: Array,
    rows: Array | None = None,
    *,
    proba: Array = _NOTHING,
    counts: Array = _NOTHING,
) -> float | None:
    """Run the fused loop and return the log-likelihood, or None if logarithms must do the work.

    ``log_table`` has a row for each cell, or else int32 ``rows`` give each cell's row. The loop
    fills an (item, state) ``proba``, and ``counts`` that have the table's rows and then one more
    for all items with a label. Both must be C-contiguous.
    """
    kernels = _kernels(block, log_table if rows is None else rows, block.n_cells, len(log_prior))
    # It needs products that only fall.
    if not kernels or log_table.max() > 0:
        return None
    table, prior = np.exp(log_table), np.exp(_state_log_prior(log_prior, block))
    if (weights := block.weights) is not None:
        # A power costs more than an exponential. And a factor that has underflowed would not have,
        # had it been raised to its weight first.
        if np.sum(weights != 1) > block.n_items / 2 or table.min() < TINY:
            return None
        weights = np.ascontiguousarray(weights, float)
    by_item = (
        _NOTHING if block.item_weights is None else np.ascontiguousarray(block.item_weights, float)
    )
    flat = map(np.ravel, (table, prior, proba, counts))
    found = kernels.fused_e_step(block.packed, rows, weights, by_item, *flat)
    return None if np.isnan(found) else found


def state_posterior(channel: Channel, block: Block) -> tuple[Array, Array]:
    """The (item, state) posterior and each item's log evidence."""
    table = _cell_table(channel, block)
    if kernels := _kernels(block, table, block.n_cells, table.shape[1]):
        scores = np.zeros((block.n_items, table.shape[1]))
        kernels.sum_rows(block.packed, block.weights, table, scores)
    else:
        labels = block.incidence
        if block.weights is not None:
            labels = sparse.csr_array((block.weights, labels.indices, labels.indptr), labels.shape)
        scores = labels @ table
    scores += _state_log_prior(channel.log_prior, block)
    return posterior(scores)


def class_posterior(channel: Channel, block: Block) -> Array:
    """The (item, class) posterior."""
    proba = np.empty((block.n_items, len(channel.log_prior)))
    if multiply_out(block, _cell_table(channel, block), channel.log_prior, proba=proba) is None:
        proba[:] = state_posterior(channel, block)[0]
    if proba.shape[1] == block.n_classes:
        return proba
    return proba.reshape(block.n_items, block.n_classes, -1).sum(axis=2)


def _state_log_prior(log_prior: Array, block: Block) -> Array:
    """One row for all items, or a row each where a classifier or gold tells them apart."""
    log_prior = log_prior[None]
    if block.item_log_prior is not None:
        per_class = log_prior.size // block.n_classes
        log_prior = log_prior + np.repeat(block.item_log_prior, per_class, axis=1)
    return rule_out(log_prior, block.gold_codes, block.n_classes)


def _cell_table(channel: Channel, block: Block) -> Array:
    table = np.ascontiguousarray(channel.log_table[: block.n_annotators])
    return table.reshape(-1, len(channel.log_prior))


def _by_annotator(block: Block, by_cell: Array) -> Array:
    return by_cell.reshape(block.n_annotators, block.n_classes, -1).transpose(0, 2, 1)


def _kernels(block: Block, rows: Array, n_rows: int, n_states: int) -> "Kernels | None":
    """The compiled loops, if they are worth it for this block, which will index ``rows``."""
    if len(rows) != n_rows:  # compiled loops check no bounds
        raise ValueError(f"Expected {n_rows} rows, not an array of shape {rows.shape}.")
    if not block.compiled or n_states > _MOST_COMPILED_STATES:
        return None
    from crowdfit._em.kernels import kernels

    return kernels(n_states)


def _has_evidence(block: Block) -> Array:
    return block.voted if block.gold_codes is None else block.voted | (block.gold_codes >= 0)
