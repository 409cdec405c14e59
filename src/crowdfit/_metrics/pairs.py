"""Who labelled which item, and how, as matrices whose products count pairs of labels."""

from typing import NamedTuple

from scipy import sparse

from crowdfit._core.arrays import Array


class PairTables(NamedTuple):
    """``table.T @ table`` counts, for two annotators, shared items or the agreements on them."""

    presence: sparse.csr_array  # (item, annotator)
    choices: sparse.csr_array  # (item * n_classes + given label, annotator)


def pair_tables(
    items: Array, annotators: Array, labels: Array, weights: Array, shape: tuple[int, int, int]
) -> PairTables:
    """From weighted labels. ``shape`` holds the numbers of items, annotators and classes."""
    n_items, n_annotators, n_classes = shape
    presence = sparse.csr_array((weights, (items, annotators)), (n_items, n_annotators))
    slots = items * n_classes + labels
    choices = sparse.csr_array((weights, (slots, annotators)), (n_items * n_classes, n_annotators))
    return PairTables(presence, choices)
