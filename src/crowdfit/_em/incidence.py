"""Views of a block's labels, for models that need no table of (annotator, class, class)."""

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array, unsigned
from crowdfit._em.blocks import COMPILE_FROM_LABELS, Block


def label_items(block: Block) -> Array:
    """For each label, the position of its item in the block."""
    return np.repeat(np.arange(block.n_items), np.diff(block.indptr))


def label_slots(block: Block) -> Array:
    """For each label, its position in a flat (class, item) table."""
    return block.label_codes.astype(np.intp) * block.n_items + label_items(block)


def given_counts(block: Block) -> Array:
    """How often each annotator gave each label."""
    if not block.compiled:
        return np.bincount(block.cells, minlength=block.n_cells).reshape(-1, block.n_classes)
    from crowdfit._em.kernels import add_given

    add_given(block.packed[1], given := np.zeros(block.n_cells, np.intp))
    return given.reshape(-1, block.n_classes)


def first_labels(annotator_codes: Array, indptr: Array) -> Array:
    """Mark each annotator's first label on an item. Their repeats follow it."""
    first = np.ones(len(annotator_codes) + 1, dtype=bool)
    np.not_equal(annotator_codes[1:], annotator_codes[:-1], out=first[1:-1])
    first[indptr] = True
    return first[:-1]


def has_repeats(block: Block) -> bool:
    """Whether an annotator labelled one of the items twice."""
    return not first_labels(block.annotator_codes, block.indptr).all()


def by_annotator(block: Block, values: Array | None = None) -> sparse.csr_array:
    """Label counts, or the sums of a value for each, as a sparse (item, annotator) matrix."""
    values = np.ones(len(block.label_codes)) if values is None else values
    # With 32-bit offsets, SciPy takes the codes as they are.
    parts = (values, block.annotator_codes, block.indptr.astype(np.int32))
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
    sides = [(unsigned(side.indptr), unsigned(side.indices), side.data) for side in (left, right)]
    add_outer_products(*sides, sums)
    return sums
