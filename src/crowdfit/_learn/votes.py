"""The labels as the learners count them: by item, and by annotator."""

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array, normalize
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold


def vote_shares(y: Annotations) -> Array:
    """Each item's share of votes by class, certain where there is gold."""
    return clamp_gold(normalize(y.vote_counts()), y.gold_codes)


def vote_start(y: Annotations) -> Array:
    """Each item's shares of the vote, with half a vote spread over all the classes."""
    return normalize(y.vote_counts() + 0.5 / len(y.classes))


def majority(y: Annotations) -> Array:
    """Mark each item's gold or most voted classes, as an (item, class) array."""
    shares = vote_shares(y)
    return shares == shares.max(axis=1, keepdims=True)


def sum_by_item(y: Annotations, values: Array) -> Array:
    """Add up (label, class) values over each item's labels."""
    ones, labels = np.ones(y.n_labels), np.arange(y.n_labels)
    return sparse.csr_array((ones, labels, y.indptr), shape=(len(y), y.n_labels)) @ values


def labels_by_annotator(y: Annotations) -> list[Array]:
    """For each annotator, the positions of their labels among all labels."""
    order = np.argsort(y.annotator_codes, kind="stable")
    return np.split(order, np.cumsum(y.labels_per_annotator())[:-1])
