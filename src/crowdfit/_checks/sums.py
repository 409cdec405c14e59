"""What the check needs to know of labels and a consensus, as sums that add across blocks.

A pair is two labels that different annotators gave one item. With ``p`` the classes' shares of all
labels, a pair ``(a, b)`` agrees beyond chance by

    [a == b] - p[a] - p[b] + sum(p ** 2)

On random labels that has mean zero whichever labels came before it, so the sum over pairs stays
near zero even where the first labels decided whether more were bought. Pairs are uncorrelated, and
each has the null variance of Fleiss, Nee & Landis, Psychological Bulletin 86(5), 1979.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdfit._core.arrays import Array, normalize
from crowdfit._em.blocks import Block
from crowdfit._em.counts import count_votes, leading_votes, top_classes
from crowdfit._em.incidence import by_annotator, first_labels, given_counts

# Each label counts as compared with at most this many, so that no one item decides.
_MOST_PARTNERS = 10


class PairSums(NamedTuple):
    """Sums over pairs, weighted so that a much-labelled item counts for less."""

    used: Array  # (annotator, label) counts, with an annotator's repeats on an item left out
    paired: Array  # (annotator,) their labels on items that someone else labelled too
    contested: Array  # (annotator,) those of them that another label contradicts
    items: int  # that have a pair
    pairs: float
    squared_weights: float
    agreeing: float
    ends: Array  # (class,) how often each is one of a pair's two labels
    squared_steps: float  # between the places of a pair's labels in the order of the classes

    @property
    def shares(self) -> Array:
        return normalize(self.used.sum(axis=0).astype(float))

    @property
    def chance(self) -> float:
        """How often two labels would match by chance."""
        return float(self.shares @ self.shares)

    @property
    def expected(self) -> float:
        """How many of the pairs chance would make agree, given which labels are in pairs."""
        return float(self.ends @ self.shares) - self.pairs * self.chance

    @property
    def kappa(self) -> float:
        return (self.agreeing - self.expected) / max(self.pairs * (1 - self.chance), 1e-9)

    @property
    def kappa_error(self) -> float:
        """The standard error of ``kappa`` on random labels."""
        variance = self.chance + self.chance**2 - 2 * np.sum(self.shares**3)
        return float(np.sqrt(variance * self.squared_weights) / (self.pairs * (1 - self.chance)))


class ConsensusSums(NamedTuple):
    """Sums over the items that have labels and no gold."""

    consensus: Array  # (class,) items
    vote: Array  # (class,) items on which it has over half of the labels
    labels: Array  # (class,) its share of each item's labels
    unanimous: int  # items on which two or more annotators all agree
    overturned: int  # those of them whose consensus is another class


def sum_pairs(places: Array, block: Block) -> PairSums:
    """``places`` is each class's place in their order."""
    block = without_repeats(block)
    sizes, votes = np.diff(block.indptr), count_votes(block).astype(float)
    partners = np.maximum(sizes - 1, 0)
    weights = pair_weights(block)
    pairs, matching = sizes * partners / 2, np.einsum("ik,ik->i", votes, votes)
    first, second = votes @ places, votes @ places**2
    present, split = by_annotator(block).T, matching < sizes**2
    return PairSums(
        used=given_counts(block).astype(float),
        paired=present @ (sizes > 1),
        contested=present @ split,
        items=int(np.count_nonzero(partners)),
        pairs=float(np.einsum("i,i", weights, pairs)),
        squared_weights=float(np.einsum("i,i,i", weights, weights, pairs)),
        agreeing=float(np.einsum("i,i", weights, matching - sizes) / 2),
        ends=(weights * partners) @ votes,
        squared_steps=float(np.einsum("i,i", weights, sizes * second - first**2)),
    )


def sum_consensus(proba: Callable[[Block], Array], block: Block) -> ConsensusSums:
    """``proba`` gives a block's (item, class) consensus."""
    counted = block.voted if block.gold_codes is None else block.voted & (block.gold_codes < 0)
    chosen, block = top_classes(block, proba(block))[0], without_repeats(block)
    sizes, (leader, lead) = np.diff(block.indptr), leading_votes(block)
    unanimous = counted & (sizes > 1) & (lead == sizes)
    shares = counted / np.maximum(sizes, 1)
    return ConsensusSums(
        consensus=np.bincount(chosen, counted, block.n_classes),
        vote=np.bincount(leader, counted & (2 * lead > sizes), block.n_classes),
        labels=np.bincount(block.label_codes, shares.repeat(sizes), block.n_classes),
        unanimous=int(np.count_nonzero(unanimous)),
        overturned=int(np.count_nonzero(unanimous & (chosen != leader))),
    )


def pair_weights(block: Block) -> Array:
    """(item,) how much each of its pairs counts."""
    return _MOST_PARTNERS / np.maximum(np.diff(block.indptr) - 1, _MOST_PARTNERS)


def label_shares(block: Block) -> Array:
    """(label,) 1, or ``1 / n`` for each of the ``n`` labels that one annotator gave one item."""
    if (first := first_labels(block.annotator_codes, block.indptr)).all():
        return np.ones(len(first))
    runs = np.diff(np.flatnonzero(first), append=len(first))
    return np.repeat(1 / runs, runs)


def without_repeats(block: Block) -> Block:
    """The block with one label for each annotator of an item."""
    if (kept := first_labels(block.annotator_codes, block.indptr)).all():
        return block
    return replace(
        block,
        indptr=np.append(0, np.cumsum(kept))[block.indptr],
        annotator_codes=block.annotator_codes[kept],
        label_codes=block.label_codes[kept],
    )
