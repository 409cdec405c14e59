"""Whether different annotators agree more often than chance."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import scipy
from scipy import sparse

from crowdfit._checks.sums import PairSums, pair_weights, sum_pairs, without_repeats
from crowdfit._core import sharing
from crowdfit._core.arrays import TINY, Array, normalize
from crowdfit._em.blocks import Block, Blocks
from crowdfit._em.counts import count_votes
from crowdfit._em.incidence import by_annotator, cross_product, given_counts, label_items
from crowdfit._em.remote import AnyPlace
from crowdfit._labels.scales.order import class_numbers
from crowdfit._metrics.pairs import pair_tables

# Standard errors above chance, which random labels reach about once in 2,000 crowds.
_ABOVE_CHANCE = 3.3
_SUGGESTIVE = 2.8
# Agreement is said to be at chance only where a kappa of this size is ruled out.
_USEFUL_KAPPA, _FEWEST_ITEMS = 0.3, 20
# Past this share of one class, good annotators who never met another class look the same.
_ONE_COMMON_CLASS = 0.85
# Perfect agreement is suspect once chance would have split this many items.
_SPLITS_EXPECTED = 40
# The chance that any pair among guessers is taken to agree.
_FALSE_PAIRS = 5e-4
# A team agrees less than the crowd if it trails by this many standard errors.
_CLEARLY_LESS = 3
# Pairs are tested among this many of the busiest annotators, and fewer with very many classes.
_MOST_TESTED, _MOST_CELLS = 200, 2**22

ChanceLevel = Literal["perfect", "above", "at", "unclear"]


class _Excess(NamedTuple):
    total: float
    squares: float


class _PairCounts(NamedTuple):
    agreed: Array  # (annotator, annotator)
    given: Array  # (annotator, label, annotator) the first one's labels on the items of both


def too_perfect(items: float, chance: float) -> bool:
    """Whether no split vote on so many shared items is suspect, given the ``chance`` of a match."""
    return bool(items * (1 - chance) >= _SPLITS_EXPECTED)


def class_order(classes: Array) -> Array:
    """Each class's place: by its number if all carry one, and else as they are listed."""
    numbers = class_numbers(classes)
    return np.arange(len(classes)) if numbers is None else numbers.argsort().argsort()


def pair_sums(y: AnyPlace, blocks: Blocks) -> PairSums:
    """The sums over the pairs in the ``blocks`` of ``y``, which a command's fit and audit share."""
    sum_block = partial(sum_pairs, class_order(y.classes).astype(float))
    return sharing.shared("pairs", partial(blocks.total, sum_block), y)


def chance_level(blocks: Blocks, pairs: PairSums) -> ChanceLevel:
    """Too perfect to believe, clearly above chance, at chance on ample labels, or unclear."""
    if not pairs.pairs or pairs.chance == 1:
        return "unclear"
    if not pairs.contested.any() and too_perfect(pairs.items, pairs.chance):
        return "perfect"
    # Few matches, as among many classes, have the long upper tail of a count.
    margin = pairs.kappa_error * (1 - pairs.chance) * _ABOVE_CHANCE
    if pairs.kappa * (1 - pairs.chance) > margin + margin**2 / (6 * pairs.chance):
        return "above"
    # Annotators who favour different classes pull kappa down, and can hide those who do agree.
    excess = blocks.total(partial(_excess, normalize(pairs.used)))
    if excess.total > _ABOVE_CHANCE * np.sqrt(excess.squares) + 1e-6:
        return "above"
    if excess.total > _SUGGESTIVE * np.sqrt(excess.squares) + 1e-6:
        return "unclear"
    clear = pairs.items >= _FEWEST_ITEMS and pairs.kappa + 1.645 * pairs.kappa_error < _USEFUL_KAPPA
    return "at" if clear and pairs.shares.max() <= _ONE_COMMON_CLASS else "unclear"


def agreeing_annotators(blocks: Blocks, pairs: PairSums) -> Array:
    """Those who clearly agree with someone. A few can be lost in the crowd's average."""
    most = min(_MOST_TESTED, int(np.sqrt(_MOST_CELLS / blocks.n_classes)))
    tested = np.sort(np.argsort(-pairs.paired, kind="stable")[:most])
    agreed, given = blocks.total(partial(_count_pairs, tested))
    shared = given.sum(axis=1)
    first, second = np.nonzero(np.triu(shared, 1))
    shared, agreed = (table[first, second].astype(int) for table in (shared, agreed))
    chance = np.sum(given[first, :, second] * given[second, :, first], axis=1) / shared**2
    clear = scipy.special.bdtrc(agreed - 1, shared, chance) * len(shared) < _FALSE_PAIRS
    return tested[np.union1d(first[clear], second[clear])]


def guessers_among_guessers(block: Block) -> Array:
    """Marks the annotators who agree only by chance, as do all their colleagues on most items.

    Someone agrees by chance if Cohen's kappa on their items, or on those of everyone to whom shared
    items link them, is not clearly above 0 and is clearly below the crowd's.
    """
    block = without_repeats(block)
    shares, present = normalize(given_counts(block).astype(float)), by_annotator(block)
    sizes, weights, expected = np.diff(block.indptr), pair_weights(block), present @ shares
    pairs = weights * sizes * (sizes - 1) / 2
    matches = weights * (np.sum(expected**2, axis=1) - present @ np.sum(shares**2, axis=1)) / 2
    by_item = np.column_stack([_item_excess(shares, block), pairs - matches, pairs])
    crowd_kappa = by_item[:, 0].sum() / max(by_item[:, 1].sum(), TINY)

    def by_chance(sums: Array) -> Array:
        excess, room, n_pairs = sums.T
        kappa, precision = excess / np.maximum(room, TINY), np.sqrt(n_pairs)
        trails = (crowd_kappa - kappa) * precision > _CLEARLY_LESS
        return trails & (np.abs(kappa) * precision < _ABOVE_CHANCE)

    links = sparse.block_array([[None, present.T], [present, None]])
    n_groups, groups = sparse.csgraph.connected_components(links, directed=False)
    of_annotator, of_item = np.split(groups, [block.n_annotators])
    by_group = np.column_stack([np.bincount(of_item, sums, n_groups) for sums in by_item.T])
    guessing = by_chance(present.T @ by_item) | by_chance(by_group)[of_annotator]
    # A source with one class is judged by where it speaks.
    guessing &= shares.max(axis=1) < 1
    unchecked = present @ ~guessing == 0
    return 2 * (present.T @ (unchecked & (sizes > 1))) > present.T @ (sizes > 1)


def _count_pairs(tested: Array, block: Block) -> _PairCounts:
    block = without_repeats(block)
    kept = np.isin(block.annotator_codes, tested)
    items, labels = label_items(block)[kept], block.label_codes[kept]
    who, ones = np.searchsorted(tested, block.annotator_codes[kept]), np.ones(len(items))
    n_items, n_tested, n_classes = shape = (block.n_items, len(tested), block.n_classes)
    presence, choices = pair_tables(items, who, labels, ones, shape)
    cells = sparse.csr_array(
        (ones, (who * n_classes + labels, items)), (n_tested * n_classes, n_items)
    )
    given = (cells @ presence).toarray().reshape(n_tested, n_classes, n_tested)
    return _PairCounts(cross_product(choices, choices), given)


def _excess(own_shares: Array, block: Block) -> _Excess:
    excess = _item_excess(own_shares, without_repeats(block))
    return _Excess(float(excess.sum()), float(np.sum(excess**2)))


def _item_excess(own_shares: Array, block: Block) -> Array:
    """Each item's agreement beyond what its annotators' (annotator, label) shares would give."""
    who, residuals = block.annotator_codes, count_votes(block) - by_annotator(block) @ own_shares
    alone = 1 - 2 * own_shares[who, block.label_codes] + np.sum(own_shares**2, axis=1)[who]
    excess = np.sum(residuals**2, axis=1) - np.bincount(label_items(block), alone, block.n_items)
    return excess * pair_weights(block) / 2
