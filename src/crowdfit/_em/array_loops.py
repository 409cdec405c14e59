"""The three loops of the E-step in NumPy and SciPy, for small jobs and for very many states.

A cell is ``annotator * n_classes + label``. Nothing here calls BLAS, whose sums depend on its
thread count.
"""

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block

# NumPy reduces short rows slowly, so it pays to transpose them first.
_SHORT_ROW = 24


def score_items(block: Block, table: Array, start: Array) -> tuple[Array, Array]:
    """Add to ``start``, one row or one for each item, the (cell, state) rows of each item's labels.

    Returns the (item, state) sums less each item's largest, and those largest.
    """
    scores = block.incidence @ table
    scores += start
    peaks = scores.T.copy().max(axis=0) if scores.shape[1] < _SHORT_ROW else scores.max(axis=1)
    scores -= peaks[:, None]
    return scores, peaks


def softmax_rows(scores: Array) -> Array:
    """Turn rows whose largest score is zero into shares, in place. Return each sum of exps."""
    np.exp(scores, out=scores)
    totals: Array = np.einsum("is->i", scores)
    scores /= totals[:, None]
    return totals


def count_cells(block: Block, posterior: Array) -> tuple[Array, Array]:
    """Sum an (item, state) posterior over the items with a vote, and over each cell's labels."""
    return np.einsum("i,is->s", block.voted, posterior), block.incidence.T @ posterior
