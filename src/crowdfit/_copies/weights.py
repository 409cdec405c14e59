"""Makes labels that repeat one another count about once."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from crowdfit._annotators.one_sided import Sources
from crowdfit._annotators.shrunk import Shrinkage, VoteSummary
from crowdfit._copies.selection import Census
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.blocks import Block, LocalBlocks, Statistics
from crowdfit._em.counts import count_votes
from crowdfit._em.incidence import first_labels, given_counts, has_repeats, label_items
from crowdfit._em.remote import AnyPlace, blocks_of, with_any_gold
from crowdfit._labels.fitting import clamp_gold

# Below this many effective votes an item has one source, which nothing checks.
_CHECKED_FROM_VOTES = 1.5
# Below this many, its votes cannot outvote one another.
_SPARSE_BELOW_VOTES = 2.5
# A label of this weight decides the vote only on items that have no other kind.
_MUTED = 1e-3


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
    annotators = block.annotator_codes
    starts = first_labels(annotators, block.indptr) | (annotators >= redundancy.shape[0])
    weights = np.ones(len(annotators))
    if not starts.all():
        runs = np.cumsum(starts) - 1
        weights /= np.bincount(runs)[runs]
    if redundancy.nnz:
        copied = np.flatnonzero(np.append(np.diff(redundancy.indptr), 0)[annotators])
        places = (label_items(block)[copied], annotators[copied])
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


def checked_items(block: Block, least_votes: float = _CHECKED_FROM_VOTES) -> Array:
    """Marks the items whose labels can be compared with one another or with gold."""
    checked = effective_votes(block) >= least_votes
    return checked if block.gold_codes is None else checked | (block.gold_codes >= 0)


def weighted_shares(block: Block) -> Array:
    """Each item's share of effective votes by class; certain where there is gold."""
    return clamp_gold(normalize(count_votes(block, block.weights)), block.gold_codes)


def lone_votes(block: Block) -> Array:
    """The class of each item's lone vote, or -1 if it has none or a second opinion."""
    shares = normalize(count_votes(block, block.weights))
    lone = block.voted & (effective_votes(block) < _CHECKED_FROM_VOTES)
    # One annotator's repeats may be split.
    return np.where(lone & (shares.max(axis=1) > 0.5 + 1e-9), shares.argmax(axis=1), -1)


def _take_census(block: Block) -> Census:
    shares, checked = weighted_shares(block), checked_items(block)
    given = given_counts(block)
    log_sizes = float(np.log(np.diff(block.indptr)[block.voted]).sum())
    totals = np.stack([checked, block.voted & ~checked]).astype(float) @ shares
    return Census(totals[0], totals[1], given.astype(float), log_sizes)


def _weigh_items(lone_weights: Array, most_labels: float, sources: Array, block: Block) -> Block:
    weights = checked_items(block).astype(float)
    if (lone := block.voted & (weights == 0)).any():
        weights[lone] = weighted_shares(block)[lone] @ lone_weights
        if len(sources):  # they are judged by how often they speak, so all their items are needed
            weights[label_items(block)[np.isin(block.annotator_codes, sources)]] = 1
    weights /= np.maximum(np.diff(block.indptr) / most_labels, 1)
    return replace(block, item_weights=weights)


def item_weights(block: Block) -> Array:
    """How much each item counts in a fit. Unless they were weighed, the checked ones count."""
    return checked_items(block).astype(float) if block.item_weights is None else block.item_weights


def _muted(voices: Array | None, block: Block) -> Block:
    if voices is None:
        return block
    weights = voices[block.annotator_codes]
    return replace(block, weights=weights if block.weights is None else weights * block.weights)


def _summarize(voices: Array | None, block: Block) -> VoteSummary:
    shares, weights = weighted_shares(_muted(voices, block)), item_weights(block)
    each = np.ones(len(block.label_codes)) if voices is None else voices[block.annotator_codes]
    votes = sparse.csr_array((each, block.label_codes, block.indptr.astype("i4")), block.shape)
    pattern = (votes.T @ (shares * weights[:, None])).T
    sparse_items = float(weights @ ~checked_items(block, _SPARSE_BELOW_VOTES))
    left_out = block.voted * (1 - weights)
    compared = effective_votes(block) >= _CHECKED_FROM_VOTES
    unanimous = compared & (np.einsum("ik->i", np.minimum(count_votes(block), 1)) == 1)
    sizes = (sparse_items, float(compared.sum()), float(unanimous.sum()))
    return VoteSummary(pattern, weights @ shares, left_out @ shares, *sizes)


def with_label_weights(redundancy: sparse.csr_array, block: Block) -> Block:
    """The block with its ``label_weights``, unless they are all 1."""
    if not (redundancy.nnz or has_repeats(block)):
        return block
    weights = label_weights(block, redundancy)
    return replace(block, weights=weights) if (weights < 1).any() else block


class WeightedLabels:
    """Blocks, here or elsewhere, whose labels carry their ``label_weights``.

    To be fitted they need a ``shrinkage``, by which the items are weighed as ``selection`` says.
    """

    def __init__(
        self, y: AnyPlace, redundancy: sparse.csr_array, shrinkage: Shrinkage | None = None
    ) -> None:
        self.blocks = blocks_of(y).transformed(partial(with_label_weights, redundancy))
        self.redundancy, self.n_labels, self.has_gold = redundancy, y.n_labels, with_any_gold(y)
        self._voices: Array | None = None
        if shrinkage is not None:
            census = self.total(_take_census)
            self.most_labels = census.most_labels(shrinkage)
            self.sources = Sources.find(census.given, shrinkage.source_false_alarms)
            if self.sources.dominant:
                # They may be annotators who always give one class, and would capture the vote.
                self._voices = np.ones(len(y.annotators))
                self._voices[self.sources.annotators] = _MUTED
            weights = census.lone_weights(shrinkage)
            weigh = partial(_weigh_items, weights, self.most_labels, self.sources.annotators)
            self.blocks = self.blocks.transformed(weigh)

    def total(self, function: Callable[[Block], Statistics]) -> Statistics:
        """Sum the statistics that ``function`` gives for each block."""
        return self.blocks.total(function)

    @property
    def local(self) -> LocalBlocks:
        """The blocks, for work that needs a row for every item."""
        assert isinstance(self.blocks, LocalBlocks)
        return self.blocks

    def rows(self, function: Callable[[Block], Array]) -> Array:
        """Join the per-item rows that ``function`` gives for each block."""
        return self.local.rows(function)

    def vote(self, block: Block) -> Array:
        """The (item, class) shares of the weighted vote, from which a fit starts."""
        return weighted_shares(_muted(self._voices, block))

    @cached_property
    def summary(self) -> VoteSummary:
        """The labels counted against the weighted vote."""
        return self.total(partial(_summarize, self._voices))
