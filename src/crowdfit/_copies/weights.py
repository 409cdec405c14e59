"""Makes labels that repeat one another count about once."""

from functools import cached_property, partial

import numpy as np
from scipy import sparse

from crowdfit._annotators.shrunk import VoteSummary
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._em.counts import count_votes
from crowdfit._em.incidence import by_label, label_items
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


def _surplus(redundancy: sparse.csr_array, block: Block) -> sparse.csr_array | None:
    weights = label_weights(block, redundancy)
    if not (reduced := weights < 1).any():
        return None
    places = (label_items(block)[reduced], block.cells[reduced])
    shape = (block.n_items, block.n_cells)
    return sparse.csr_array((1 - weights[reduced], places), shape)


class WeightedLabels:
    """Blocks of labels, and the part of each label that does not count."""

    def __init__(self, y: Annotations, redundancy: sparse.csr_array) -> None:
        self.blocks, self.redundancy = LocalBlocks(y), redundancy
        found = self.blocks.map(partial(_surplus, redundancy))
        starts = (block.first_item for block in self.blocks.blocks)
        self._surplus = dict(zip(starts, found, strict=True))

    def surplus(self, block: Block) -> sparse.csr_array | None:
        """What to take from ``block.incidence``; None if every label counts in full."""
        return self._surplus[block.first_item]

    def votes(self, block: Block) -> Array:
        """Each item's effective number of votes."""
        votes, surplus = np.diff(block.indptr).astype(float), self.surplus(block)
        return votes if surplus is None else votes - surplus.sum(axis=1)

    def checked(self, block: Block) -> Array:
        """Marks the items whose labels can be compared with one another or with gold."""
        checked = self.votes(block) >= _CHECKED_FROM_VOTES
        return checked if block.gold_codes is None else checked | (block.gold_codes >= 0)

    def shares(self, block: Block) -> Array:
        """Each item's share of effective votes by class; certain where there is gold."""
        votes = count_votes(block).astype(float)
        if (surplus := self.surplus(block)) is not None:
            votes -= by_label(surplus, surplus.data, block.n_classes)
        return clamp_gold(normalize(np.maximum(votes, 0)), block.gold_codes)

    @cached_property
    def summary(self) -> VoteSummary:
        """The labels counted against the weighted vote."""

        def summarize(block: Block) -> VoteSummary:
            shares, checked = self.shares(block), self.checked(block)
            pattern = (sparse.csr_array(count_votes(block)[checked]).T @ shares[checked]).T
            lone = block.voted & ~checked
            return VoteSummary(pattern, shares[checked].sum(axis=0), shares[lone].sum(axis=0))

        return self.blocks.total(summarize)
