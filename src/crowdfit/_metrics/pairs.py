"""How often pairs of annotators label the same item, and how often they agree on it."""

from typing import NamedTuple

from scipy import sparse

from crowdfit._core.arrays import Array


class PairCounts(NamedTuple):
    shared: sparse.csr_array  # (annotator, annotator) items that both labelled
    agreed: sparse.csr_array  # those on which they gave the same label
    presence: sparse.csr_array  # (item, annotator)
    choices: sparse.csr_array  # (item * n_classes + given label, annotator)


def count_pairs(
    items: Array, annotators: Array, labels: Array, weights: Array, shape: tuple[int, int, int]
) -> PairCounts:
    """Count over weighted labels. ``shape`` holds the numbers of items, annotators and classes."""
    n_items, n_annotators, n_classes = shape
    presence = sparse.csr_array((weights, (items, annotators)), (n_items, n_annotators))
    slots = items * n_classes + labels
    choices = sparse.csr_array((weights, (slots, annotators)), (n_items * n_classes, n_annotators))
    shared, agreed = ((table.T @ table).tocsr() for table in (presence, choices))
    return PairCounts(shared, agreed, presence, choices)
