"""What gold says of a bias or a scale that all annotators share.

    gold_n = value_n + shift + stretch (value_n - centre) + error_n

Each coefficient is shrunk to zero unless it stands clear of its standard error, and the error
that the annotators' noise does not explain is added to every interval.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._aggregate.numeric.values import student_stretch
from crowdfit._core.arrays import TINY, Array
from crowdfit._em.blocks import Statistics
from crowdfit._em.number_blocks import ItemPrior, NumberBlock, NumberBlocks

Estimate = Callable[[NumberBlock], tuple[Array, Array]]

# The model's own variance counts for this many gold items.
_PRIOR_ITEMS = 2
_FEWEST_FOR_SCALE = 3
# The standard error of a stretch that gold cannot measure.
_UNSEEN = 0.15
_FEWEST_TO_DOUBT = 6
_FEWEST_CORRECTIONS = 8
_GROSS = 7
_MOST_DOUBTED = 20
# On skewed numbers both are extreme together, and one may be this many times further out.
_SKEW = 3


class GoldPairs(NamedTuple):
    parts: list[Array]  # each (3, item): the value, its standard error and the gold


@dataclass(frozen=True)
class Correction:
    """A line from the annotators' scale to gold's. By default it changes nothing."""

    centre: float = 0.0
    shift: float = 0.0
    stretch: float = 0.0
    # Standard errors: of the shift and what all annotators miss together, and of the stretch.
    error: float = 0.0
    stretch_error: float = 0.0

    def apply(self, values: Array, errors: Array) -> tuple[Array, Array]:
        """Values and their standard errors on gold's scale."""
        away = values - self.centre
        own = np.hypot((1 + self.stretch) * errors, self.stretch_error * away)
        return values + self.shift + self.stretch * away, np.hypot(own, self.error)


def gold_pairs(estimate: Estimate, blocks: NumberBlocks, unit: float) -> tuple[Array, int]:
    """The labelled gold items as in ``GoldPairs``, less those far off the line; and how many."""
    pairs = np.concatenate(blocks.total(partial(_pairs, estimate)).parts, axis=1)
    given = pairs.shape[1]
    if given >= _FEWEST_TO_DOUBT:
        pairs = pairs[:, ~_far_on_one_side(pairs[0], pairs[2])]
    for _ in range(min(pairs.shape[1] - _FEWEST_TO_DOUBT + 1, _MOST_DOUBTED)):
        if (worst := _off_the_line(*np.clip(pairs / unit, -1e70, 1e70))) is None:
            break
        pairs = np.delete(pairs, worst, axis=1)
    return pairs, given - pairs.shape[1]


def _pairs(estimate: Estimate, block: NumberBlock) -> GoldPairs:
    if block.gold is None or not (known := ~np.isnan(block.gold) & (block.sizes > 0)).any():
        return GoldPairs([np.empty((3, 0))])
    return GoldPairs([np.array([*estimate(block), block.gold])[:, known]])


def _far_on_one_side(values: Array, gold: Array) -> Array:
    """Marks where one of the two is extreme and the other is not.

    A few such items would draw the line to themselves, and so hide each other from a fit.
    """
    low, middle, high = np.quantile([values, gold], [0.1, 0.5, 0.9], axis=1)[:, :, None]
    if (high == low).any():
        return np.zeros(len(gold), dtype=bool)
    # In standard deviations, were they normal.
    away = np.abs(np.array([values, gold]) - middle) / (high - low) * 2.56
    return away.max(axis=0) > _GROSS + _SKEW * away.min(axis=0)


def _off_the_line(values: Array, errors: Array, gold: Array) -> int | None:
    """The item whose residual is gross beside a fit to the others, if there is one."""
    away = values - values.mean()
    slope, residuals = _regress(gold, away)
    free = np.maximum(1 - 1 / len(gold) - away**2 / max(away @ away, TINY), 1e-9)
    worst = int(np.argmax(residuals**2 / free))
    rest = np.arange(len(gold)) != worst
    slope, others = _regress(gold[rest], away[rest] - away[rest].mean())
    usual = max(others @ others / (len(others) - 2), (slope * errors[worst]) ** 2)
    return worst if residuals[worst] ** 2 / free[worst] > _GROSS**2 * usual else None


def scatter(pairs: Array, unit: float) -> float:
    """The variance of gold about its line on the values of ``gold_pairs``, in ``unit``."""
    values, _, gold = np.clip(pairs / unit, -1e70, 1e70)
    return float(np.mean(_regress(gold, values - values.mean())[1] ** 2))


def _regress(target: Array, centred: Array) -> tuple[float, Array]:
    slope = float(centred @ (target - target.mean()) / max(centred @ centred, TINY))
    return slope, target - target.mean() - slope * centred


def fit_correction(pairs: Array, unit: float, total_variance: float) -> Correction:
    """The line through ``gold_pairs``. ``total_variance`` is that of all values, in ``unit``."""
    values, errors, gold = np.clip(pairs / unit, -1e70, 1e70)
    n_gold, away, misses = len(gold), values - values.mean(), gold - values
    # Gold from one end of the scale, such as controls that are all 0, shows nothing of its slope.
    scaled = n_gold >= _FEWEST_FOR_SCALE and np.ptp(gold) > 0 and away.var() > total_variance / 5
    scaled = scaled and not _only_corrections(misses, away)
    stretch, residuals = _regress(misses, away if scaled else np.zeros(n_gold))
    expected = (1 + stretch) ** 2 * np.mean(errors**2)
    dof = _PRIOR_ITEMS + n_gold - 1 - scaled
    variance = (_PRIOR_ITEMS * expected + residuals @ residuals) / dof
    unexplained = _shrunk(max(variance - expected, 0), expected**2 / dof)
    of_shift, of_stretch = variance / n_gold, _UNSEEN**2
    if scaled:
        # Extreme items decide the slope, and of sizes and counts they are the noisiest.
        noisier = np.average(errors**2, weights=away**2) / max(np.mean(errors**2), TINY)
        of_stretch = variance * max(noisier, 1) / (away @ away)
    widen = student_stretch(dof)
    return Correction(
        float(values.mean() * unit),
        _shrunk(misses.mean(), of_shift) * unit,
        _shrunk(stretch, of_stretch),
        float(np.sqrt(widen * (of_shift + unexplained)) * unit),
        float(np.sqrt(widen * of_stretch)),
    )


def _only_corrections(misses: Array, away: Array) -> bool:
    """Whether gold was kept only where the value is far off, to either side and not by its scale.

    High values are then mostly too high and low ones too low, which looks like a slope.
    """
    sizes = np.abs(misses)
    none_near = len(sizes) >= _FEWEST_CORRECTIONS and sizes.min() > 0.4 * np.median(sizes)
    both_sides = 0.1 < np.mean(misses > 0) < 0.9
    return bool(none_near and both_sides and _regress(misses, away)[1].var() > 0.2 * misses.var())


def _shrunk(estimate: float, variance: float) -> float:
    """Zero within 1.4 standard errors of it, and nearly the estimate when far beyond."""
    return float(estimate - 2 * variance / estimate) if estimate**2 > 2 * variance else 0.0


@dataclass
class GoldAsPrior:
    """Blocks whose gold items are believed to be near their gold, on the annotators' scale.

    Fitted to these, the model also learns from gold which annotators are biased or noisy.
    """

    blocks: NumberBlocks
    pairs: Array
    unit: float

    def __post_init__(self) -> None:
        self.n_labels, self.n_annotators = self.blocks.n_labels, self.blocks.n_annotators
        values, errors, gold = self.pairs / self.unit
        slope, residuals = _regress(values, gold - gold.mean())
        # What annotators miss together is not the noise of any one of them.
        variance = residuals @ residuals / (len(gold) - 2)
        shared = max(variance - np.mean(errors**2), variance / len(gold), 1e-12)
        offset = (values.mean() - slope * gold.mean()) * self.unit
        self._line = (offset, slope, shared * self.unit**2)

    def total(self, function: Callable[[NumberBlock], Statistics]) -> Statistics:
        """Sum the statistics that ``function`` gives for each block."""
        return self.blocks.total(partial(_with_prior, self._line, self.pairs[2], function))


def _with_prior(
    line: tuple[float, float, float],
    sound: Array,
    function: Callable[[NumberBlock], Statistics],
    block: NumberBlock,
) -> Statistics:
    if block.gold is None:
        return function(block)
    offset, slope, variance = line
    usable = np.isin(block.gold, sound) & (block.sizes > 0)
    rest = block.prior or ItemPrior(block.gold, np.full(block.n_items, np.inf))
    prior = ItemPrior(
        np.where(usable, offset + slope * block.gold, rest.mean),
        np.where(usable, max(variance, TINY), rest.variance),
    )
    return function(replace(block, prior=prior))
