"""The compiled form of the shared E-step. Importing this module imports Numba."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, without the GIL, and cache on disk where a folder is writable."""
    try:
        return numba.njit(nogil=True, cache=True)(function)
    except RuntimeError:
        return numba.njit(nogil=True)(function)


@kernel
def _count_pass(
    indptr: Array,
    annotators: Array,
    labels: Array,
    gold: Array,
    item_log_prior: Array,
    log_prior: Array,
    log_table: Array,
    state_counts: Array,
    label_counts: Array,
) -> float:
    n_states = len(log_prior)
    per_class = n_states // log_table.shape[1]
    weights = np.empty(n_states)
    log_likelihood = 0.0
    for item in range(len(indptr) - 1):
        known = gold[item] if len(gold) else -1
        if indptr[item] == indptr[item + 1] and known < 0:
            continue
        for state in range(n_states):
            weights[state] = log_prior[state]
        for at in range(indptr[item], indptr[item + 1]):
            for state in range(n_states):
                weights[state] += log_table[annotators[at], labels[at], state]
        peak = -np.inf
        for state in range(n_states):
            if len(item_log_prior):
                weights[state] += item_log_prior[item, state // per_class]
            if known >= 0 and state // per_class != known:
                weights[state] = -np.inf
            peak = max(peak, weights[state])
        total = 0.0
        for state in range(n_states):
            weights[state] = np.exp(weights[state] - peak)
            total += weights[state]
        log_likelihood += peak + np.log(total)
        for state in range(n_states):
            weights[state] /= total
            state_counts[state] += weights[state]
        for at in range(indptr[item], indptr[item + 1]):
            for state in range(n_states):
                label_counts[annotators[at], labels[at], state] += weights[state]
    return log_likelihood


def compiled_counts(log_prior: Array, log_table: Array, block: Block) -> tuple[Array, Array, float]:
    """The fields of ``Counts`` for one block."""
    state_counts = np.zeros(len(log_prior))
    label_counts = np.zeros((block.n_annotators, block.n_classes, len(log_prior)))
    log_likelihood = _count_pass(
        block.indptr,
        block.annotator_codes,
        block.label_codes,
        np.empty(0, np.int32) if block.gold_codes is None else block.gold_codes,
        np.empty((0, 0)) if block.item_log_prior is None else block.item_log_prior,
        log_prior,
        log_table,
        state_counts,
        label_counts,
    )
    return state_counts, label_counts.transpose(0, 2, 1), log_likelihood
