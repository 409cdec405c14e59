"""Makes labels that repeat one another count about once."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from crowdfit._annotators.shrunk import VoteSummary
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._em.counts import count_votes
from crowdfit._em.incidence import label_items
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import clamp_gold

# Below this many effective votes an item has one source, which nothing checks.
_CHECKED_FROM_VOTES = 1.5


def no_redundancy(n_annotators: int) -> sparse.csr_array:
    """The redundancy of annotators who copy nobody."""
    return sparse.csr_array((n_annotators, n_annotators))


def label_weights(block: Block, redundancy: sparse.csr_array) -> Array:
    """How much each label counts.

    ``redundancy`` is symmetric, from 0 for independent annotators to 1 for identical ones. A label
    counts 1 / (1 + its annotator's redundancy with the others on the item), and an annotator's
    repeated labels share one vote. Codes past the end of ``redundancy`` stand for any number of
    newcomers, so they are not repeats.
    """
    items, annotators = label_items(block), block.annotator_codes
    known = annotators < redundancy.shape[0]
    starts = np.ones(len(items), dtype=bool)
    starts[1:] = (items[1:] != items[:-1]) | (annotators[1:] != annotators[:-1]) | ~known[1:]
    weights = np.ones(len(items))
    if not starts.all():
        runs = np.cumsum(starts) - 1
        weights /= np.bincount(runs)[runs]
    if redundancy.nnz:
        copied = np.flatnonzero(np.append(np.diff(redundancy.indptr), 0)[annotators])
        places = (items[copied], annotators[copied])
        present = sparse.csr_array((weights[copied], places), (block.n_items, redundancy.shape[0]))
        if len(copied):
            weights[copied] /= 1 + (present @ redundancy)[places]
    return weights


def annotator_weights(redundancy: sparse.csr_array) -> Array:
    """What each annotator's label counts on an item that all their near-copies labelled too."""
    return 1 / (1 + redundancy.sum(axis=1))


def effective_votes(block: Block) -> Array:
    """The sum of each item's weights."""
    if block.weights is None:
        return np.diff(block.indptr).astype(float)
    return np.bincount(label_items(block), block.weights, block.n_items)


def checked_items(block: Block) -> Array:
    """Marks the items whose labels can be compared with one another or with gold."""
    checked = effective_votes(block) >= _CHECKED_FROM_VOTES
    return checked if block.gold_codes is None else checked | (block.gold_codes >= 0)


def weighted_shares(block: Block) -> Array:
    """Each item's share of effective votes by class; certain where there is gold."""
    return clamp_gold(normalize(count_votes(block, block.weights)), block.gold_codes)


class WeightedLabels(LocalBlocks):
    """Blocks whose labels carry their ``label_weights``."""

    def __init__(self, y: Annotations, redundancy: sparse.csr_array) -> None:
        def weigh(block: Block) -> Block:
            weights = label_weights(block, redundancy)
            return replace(block, weights=weights) if (weights < 1).any() else block

        super().__init__(y)
        self.blocks, self.redundancy = list(self.map(weigh)), redundancy

    @cached_property
    def summary(self) -> VoteSummary:
        """The labels counted against the weighted vote."""

        def summarize(block: Block) -> VoteSummary:
            shares, checked = weighted_shares(block), checked_items(block)
            pattern = (sparse.csr_array(count_votes(block)[checked]).T @ shares[checked]).T
            lone = block.voted & ~checked
            return VoteSummary(pattern, shares[checked].sum(axis=0), shares[lone].sum(axis=0))

        return self.total(summarize)
