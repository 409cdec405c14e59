"""Whether annotators of several classes follow each other, or gold, more than chance explains."""

from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._annotators.detection import Detection, tally, vote_shares
from crowdfit._columns.wording import listing
from crowdfit._core.arrays import TINY, Array
from crowdfit._core.errors import option
from crowdfit._em.set_blocks import SetBlock, SetBlocks
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import count_gold

# Agreement is at chance if it is under this many standard errors, and surely under this much.
_CLEAR, _LITTLE, _LITTLE_FOR_A_CLASS = 3.0, 0.4, 0.15
# With fewer namings a class shows nothing, since its pairs are too rare to count.
_FEWEST_NAMINGS = 30
# In standard errors, for the best of many annotators.
_STANDS_OUT = 4.5
# Recall less the rate of false alarms.
_LEAST_SKILL = 0.2


class Accord(NamedTuple):
    """Sums by (annotator, class) over pairs of their answer and another's, or gold.

    Each answer is taken less its annotator's habit: how often they name the class at all.
    """

    products: Array
    variance: Array  # of that sum, if the answers were unrelated
    most: Array  # what it would be if they were the same
    checked: Array  # (annotator,) items with another annotator or gold
    named: Array  # on any item

    def correlation(self, axis: int | None) -> tuple[Array, Array]:
        """Summed along ``axis``: the correlation of paired answers, and its standard error."""
        products, variance, most = (np.sum(sums, axis=axis) for sums in self[:3])
        # Over all annotators, each pair is counted from both sides.
        variance = variance * (1 if axis == 1 else 2)
        error = np.where(variance > 1e-9, np.sqrt(np.abs(variance)) / (most + TINY), np.inf)
        return products / np.maximum(most, 1e-9), error


def measure_accord(
    blocks: SetBlocks, weights: Array | None = None, *, one_habit: bool = False
) -> Accord:
    """Compare each annotator's answers with the others' on the same items, under any weights."""
    counts = blocks.total(lambda block: tally(block, vote_shares(block)))
    habit = counts.named / np.maximum(counts.answers, 1)[:, None]
    if one_habit:
        habit[:] = counts.named.sum(axis=0) / max(counts.answers.sum(), 1)
    gold = np.concatenate([block.gold for block in blocks.blocks])
    weights = np.ones(len(habit)) if weights is None else weights
    return blocks.total(partial(_accord, habit, gold.sum(axis=0) / max(len(gold), 1), weights))


def classes_at_chance(blocks: SetBlocks, accord: Accord) -> Array:
    """Mark the classes of which the answers show nothing.

    Many guessers can hide a few who agree, so those who follow others best are also asked apart.
    """
    own, error = accord.correlation(1)
    stands_out = (own > _STANDS_OUT * error) & (accord.checked >= _FEWEST_NAMINGS)
    if _at_chance(*accord.correlation(None), _LITTLE) and not stands_out.any():
        return np.ones(blocks.n_classes, dtype=bool)
    marked = _at_chance(*accord.correlation(0), _LITTLE_FOR_A_CLASS)
    marked &= accord.named.sum(axis=0) >= _FEWEST_NAMINGS
    if marked.any() and (weights := np.maximum(own - error, 0)).any():
        correlation, error = measure_accord(blocks, weights / weights.max()).correlation(0)
        marked &= correlation < _CLEAR * error
    if marked.any():
        # A class that all of one team's items have, and none of another's, looks like a habit.
        marked &= measure_accord(blocks, one_habit=True).correlation(0)[0] < _LITTLE
    return marked


def accord_warnings(y: Annotations, accord: Accord, at_chance: Array) -> list[str]:
    """Why the consensus of ``y`` should not be believed, if there is a reason."""
    test = f"test them on gold ({option('gold')})"
    if at_chance.any():
        where = "" if at_chance.all() else f" on {listing(y.classes[at_chance].tolist())}"
        return [
            f"The annotators agree no more often than chance{where}, so the consensus{where} may "
            "be no better than a guess. Check that the item ids line up between annotators and "
            f"that they all mean the same by each class, or {test}."
        ]
    if not accord.checked.any():
        return [
            "No item has answers from two annotators, so their misses and false alarms cannot be "
            "measured from the labels, and the confidence rests on assumed rates. Have them share "
            f"some items, or {test}."
        ]
    return []


def two_voices_warnings(y: Annotations, rates: Detection) -> list[str]:
    """Two annotators leave the rates open, and guessers beside them then tip the fit."""
    telling = (rates.recall - rates.false_alarm)[:-1].mean(axis=1) > _LEAST_SKILL
    if count_gold(y) or telling.all() or telling.sum() != 2:
        return []
    return [
        f"Only the answers of {listing(y.annotators[telling].tolist())} tell items apart. Two "
        "annotators cannot show whether a class that one names was missed or added, so the "
        f"confidence may be too high. Leave out the others ({option('exclude')}), and add a third "
        f"annotator or gold ({option('gold')})."
    ]


def _at_chance(correlation: Array, error: Array, little: float) -> Array:
    return (correlation < _CLEAR * error) & (correlation + 2 * error < little)


def _accord(habit: Array, gold_share: Array, weights: Array, block: SetBlock) -> Accord:
    answered, rows, weight = block.answered, block.gold_rows, weights[:, None]
    spread = weight**2 * habit * (1 - habit)
    # Sums over each item's voices, of which gold is one.
    centred = block.by_item(weights[block.cells // block.shape[1]]) - answered @ (weight * habit)
    spreads, voices = answered @ spread, block.sizes.copy()
    centred[rows] += block.gold - gold_share
    spreads[rows] += gold_share * (1 - gold_share)
    voices[rows] += 1
    answers = answered.sum(axis=0)[:, None]
    with_all = block.by_annotator(centred.ravel()[block.slots]) - habit * (answered.T @ centred)
    with_self = block.by_annotator(block.shares) - 2 * habit * block.named + answers * habit**2
    others = answered.T @ spreads - answers * spread
    pairs = (answered.T @ (voices - 1))[:, None]
    return Accord(
        weight * (with_all - weight * with_self),
        spread * others,
        (pairs * spread + others) / 2,
        answered.T @ (voices > 1),
        block.named,
    )
