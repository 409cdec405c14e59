"""Lets a bloc of near-copies count as one annotator, for models that need whole labels.

A bloc is a connected group of confirmed pairs. Unlike the graded weights of ``weights``, these
leave an annotator's repeated labels as they are.
"""

import numpy as np
from scipy import sparse

from crowdfit._copies.search import near_copies, redundancy_of
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations, keep_labels


def find_blocs(y: Annotations, proba: Array) -> Array:
    """Each annotator's bloc, or -1 for the independent; the last entry is a newcomer's."""
    links = redundancy_of(near_copies(y, proba), len(y.annotators) + 1)
    _, blocs = sparse.csgraph.connected_components(links, directed=False)
    return np.where(np.bincount(blocs)[blocs] > 1, blocs, -1)


def bloc_weights(y: Annotations, blocs: Array) -> Array:
    """Weights under which a bloc's labels for one item add up to one label."""
    _, source, sizes = np.unique(_sources(y, blocs), return_inverse=True, return_counts=True)
    return 1 / sizes[source]


def one_label_a_bloc(y: Annotations, blocs: Array, rng: np.random.Generator) -> Annotations:
    """Of a bloc's labels for one item, keep one at random."""
    order, kept = rng.permutation(y.n_labels), np.zeros(y.n_labels, dtype=bool)
    kept[order[np.unique(_sources(y, blocs)[order], return_index=True)[1]]] = True
    return keep_labels(y, kept)


def _sources(y: Annotations, blocs: Array) -> Array:
    """A number for each label, which only the labels of one bloc for one item have in common."""
    bloc = blocs[y.annotator_codes]
    return np.where(bloc < 0, -1 - np.arange(y.n_labels), y.item_codes * len(blocs) + bloc)
