"""Views of a block's labels, for models that need no table of (annotator, class, class)."""

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import COMPILE_FROM_LABELS, Block


def label_items(block: Block) -> Array:
    """For each label, the position of its item in the block."""
    return np.repeat(np.arange(block.n_items), np.diff(block.indptr))


def label_slots(block: Block) -> Array:
    """For each label, its position in a flat (class, item) table."""
    return block.label_codes.astype(np.intp) * block.n_items + label_items(block)


def given_counts(block: Block) -> Array:
    """How often each annotator gave each label."""
    return np.bincount(block.cells, minlength=block.n_cells).reshape(-1, block.n_classes)


def by_annotator(block: Block) -> sparse.csr_array:
    """Label counts as a sparse (item, annotator) matrix."""
    parts = (np.ones(len(block.label_codes)), block.annotator_codes, block.indptr)
    return sparse.csr_array(parts, shape=(block.n_items, block.n_annotators))


def sum_by(positions: Array, weights: Array, shape: tuple[int, ...]) -> Array:
    """Add each weight to its flat position in a table of zeros."""
    totals = np.bincount(positions, weights, int(np.prod(shape)))
    return totals.astype(float, copy=False).reshape(shape)


def cross_product(left: sparse.csr_array, right: sparse.csr_array) -> Array:
    """``left.T @ right`` as an array, for two matrices that have an entry for each label."""
    if left.nnz < COMPILE_FROM_LABELS:
        return (left.T @ right).toarray()
    from crowdfit._em.kernels import add_outer_products

    sums = np.zeros((left.shape[1], right.shape[1]))
    add_outer_products(*((side.indptr, side.indices, side.data) for side in (left, right)), sums)
    return sums
