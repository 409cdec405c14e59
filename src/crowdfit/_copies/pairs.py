"""How often pairs of annotators agree, among the busiest."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._copies.weights import label_weights, no_redundancy
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.blocks import Block
from crowdfit._em.incidence import cross_product, sum_by
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import busiest_annotators
from crowdfit._metrics.pairs import pair_tables

SEARCHED_ANNOTATORS = 1_000
# Fewer shared items than this cannot show copying.
MIN_SHARED = 12


def as_block(y: Annotations) -> Block:
    """All the labels as one block."""
    return Block(y.indptr, y.annotator_codes, y.label_codes, len(y.annotators), len(y.classes))


class Pairs(NamedTuple):
    """Tables over the ``busy`` annotators, with a last row and column for all the others.

    They count ordered pairs of labels on one item from two different annotators.
    """

    busy: Array
    shared: Array
    agreed: Array
    mix: Array  # (row, given label): the shares of each row's labels
    presence: sparse.csr_array  # (item, row)
    by_label: sparse.csr_array  # the same, with an entry for each label
    slots: Array  # (label,) its position in a flat (item, class) table


def busy_pairs(y: Annotations, most: int = SEARCHED_ANNOTATORS) -> Pairs:
    """Count shared items and agreements. An annotator's repeated labels share one vote."""
    n_classes, n_annotators = len(y.classes), len(y.annotators)
    busy = busiest_annotators(y, most, MIN_SHARED)
    row_of = np.full(n_annotators, len(busy))
    row_of[busy] = np.arange(len(busy))
    items, rows, n_rows = y.item_codes, row_of[y.annotator_codes], len(busy) + 1
    weights = label_weights(as_block(y), no_redundancy(n_annotators))
    tables = pair_tables(items, rows, y.label_codes, weights, (len(y), n_rows, n_classes))
    shared, agreed = (cross_product(table, table) for table in tables)
    for table in (shared, agreed):
        among_others = table[-1, -1] - weights[rows == len(busy)].sum()
        np.fill_diagonal(table, 0)
        table[-1, -1] = max(among_others, 0)
    mix = normalize(sum_by(rows * n_classes + y.label_codes, weights, (n_rows, n_classes)))
    by_label = sparse.csr_array((weights, rows, y.indptr), tables.presence.shape)
    slots = items * n_classes + y.label_codes
    return Pairs(busy, shared, agreed, mix, tables.presence, by_label, slots)
