"""What a regressor learns from: the labels on gold's scale, in standard units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from crowdfit._aggregate.numeric.gold import Correction, fit_correction, gold_pairs
from crowdfit._aggregate.numeric.rule import Rule, fit_rule
from crowdfit._annotators.gaussian import voices, weigh
from crowdfit._core.arrays import Z_95, Array
from crowdfit._em.number_blocks import ItemPrior, LocalNumberBlocks
from crowdfit._labels.annotations import Annotations, keep_labels, rebuild, votes_of
from crowdfit._labels.fitting import count_gold

# In standard units. Its square is safe in single precision.
_LARGEST = 1e6
_MAX_ITER, _TOL = 200, 1e-5
# However many labels check each other, the Gaussian model is only so true.
_LEAST_NOISE_DOUBT = 0.05


@dataclass(frozen=True)
class Units:
    """Standard units, in which the items' values have a mean near 0 and a spread near 1."""

    centre: float
    scale: float

    def standard(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.clip((values - self.centre) / self.scale, -_LARGEST, _LARGEST)

    def native(self, values: Array) -> Array:
        return self.centre + self.scale * values

    def from_intervals(self, rows: Array) -> tuple[Array, Array]:
        """Values and their variances, from the (item, 3) rows of ``Rule.consensus``."""
        with np.errstate(over="ignore"):
            errors = (rows[:, 2] - rows[:, 1]) / (2 * Z_95 * self.scale)
        return self.standard(rows[:, 0]), np.minimum(errors, _LARGEST) ** 2


@dataclass(frozen=True)
class Targets:
    """Labels under a fitted rule. Every array is in ``units``."""

    rule: Rule
    units: Units
    y: Annotations  # on gold's scale, without any gold that is grossly off it
    values: Array  # (item,) the consensus of the labels, or gold; NaN with neither
    variances: Array  # (item,) of those values
    noise_doubt: float  # the relative standard error that those variances share
    why: list[str]

    @classmethod
    def fit(
        cls, y: Annotations, units: Units | None = None, prior: ItemPrior | None = None
    ) -> Self:
        """Learn the annotators, also from how they differ from a ``prior`` on their own scale."""
        blocks, informed = LocalNumberBlocks(y), prior and LocalNumberBlocks(y, prior)
        rule, run, why = fit_rule("auto", blocks, count_gold(y), _MAX_ITER, _TOL, informed)
        crowd, gold = rule.crowd, votes_of(y).gold_values
        pairs, _ = gold_pairs(rule.estimate, blocks, crowd.unit)
        if pairs.shape[1]:
            rule = replace(rule, correction=_unbiased_line(pairs, crowd.unit, crowd.total_variance))
        if gold is not None:
            gold = np.where(np.isin(gold, pairs[2]) | (y.labels_per_item() == 0), gold, np.nan)
        if units is None:
            spread = np.sqrt(crowd.total_variance) * crowd.unit * abs(1 + rule.correction.stretch)
            centre = _on_gold_scale(rule, np.array(crowd.mean * crowd.unit))
            units = Units(float(centre), float(spread))
        sound, sums = rebuild(y, gold_values=gold), run.statistics
        # Doubt about the slope is no noise of single items, and must not lighten the extremes.
        firm = replace(rule, correction=replace(rule.correction, stretch_error=0.0))
        values, variances = units.from_intervals(LocalNumberBlocks(sound).rows(firm.consensus))
        # Each annotator's share of the consensus, and how well the others measure their noise.
        shares = (y.labels_per_annotator() - sums.outliers - sums.dof) / sums.moments[0]
        doubt = np.sum(2 * shares**2 / np.maximum(sums.information, 1e-4))
        standard = rebuild(
            y,
            values=units.standard(_on_gold_scale(rule, votes_of(y).values)),
            gold_values=None if gold is None else units.standard(gold),
        )
        noise_doubt = float(np.sqrt(doubt + _LEAST_NOISE_DOUBT**2))
        return cls(rule, units, standard, values, variances, noise_doubt, why[:1])

    @property
    def noise(self) -> Array:
        """(annotator,): the variance of their labels about the item's value and their bias."""
        return self.rule.crowd.variance * self._step**2

    def cleaned(self) -> Annotations:
        """``y`` less its biases, its outliers, and annotators who always give one number."""
        crowd, values = self.rule.crowd, votes_of(self.y).values
        given = rebuild(self.y, values=on_label_scale(self.rule, self.units.native(values)))
        blocks = LocalNumberBlocks(given)
        trust = blocks.rows(lambda block: voices(crowd, block, weigh(crowd, block).trust))
        unbiased = values - crowd.bias[self.y.annotator_codes] * self._step
        return keep_labels(rebuild(self.y, values=unbiased), (trust > 0.5) | (trust.max() <= 0.5))

    def prior(self, predicted: Array, variance: Array) -> ItemPrior:
        """Predictions, or NaN, and their errors' variances, on the annotators' own scale."""
        native = variance * (self.rule.crowd.unit / self._step) ** 2
        variances = np.where(np.isnan(predicted), np.inf, np.maximum(native, np.finfo(float).tiny))
        return ItemPrior(on_label_scale(self.rule, self.units.native(predicted)), variances)

    def with_gold_as_annotator(self) -> tuple[Array, Array, Array]:
        """Each label's item, annotator and value, gold being the labels of one more annotator."""
        y, votes = self.y, votes_of(self.y)
        gold = np.full(len(y), np.nan) if votes.gold_values is None else votes.gold_values
        known = np.flatnonzero(~np.isnan(gold))
        annotators = np.append(y.annotator_codes, np.full(len(known), len(y.annotators)))
        return np.append(y.item_codes, known), annotators, np.append(votes.values, gold[known])

    def of_items(self, rows: Array) -> Self:
        """The same for some of the items."""
        return replace(
            self, y=self.y[rows], values=self.values[rows], variances=self.variances[rows]
        )

    @property
    def _step(self) -> float:
        """The crowd's unit, in standard units."""
        return self.rule.crowd.unit * (1 + self.rule.correction.stretch) / self.units.scale


def on_label_scale(rule: Rule, values: Array) -> Array:
    """What the average annotator would say of items with these true values."""
    line = rule.correction
    return line.centre + (values - line.centre - line.shift) / (1 + line.stretch)


def _on_gold_scale(rule: Rule, labels: Array) -> Array:
    return rule.correction.apply(labels, np.zeros_like(labels))[0]


def _unbiased_line(pairs: Array, unit: float, total_variance: float) -> Correction:
    """The inverse of the line from gold to the consensus.

    The aggregator's line, from the consensus to gold, draws noisy values towards the mean. A
    regressor averages that noise away, and would be left with a slope that is too flat.
    """
    values, errors, gold = pairs
    if len(gold) < 3 or not np.ptp(gold) or np.var(values / unit) < total_variance / 5:
        return fit_correction(pairs, unit, np.inf)
    away = (gold - gold.mean()) / np.ptp(gold)
    rough = max(abs(away @ values / (away @ away) / np.ptp(gold)), 1e-30)
    line = fit_correction(np.array([gold, errors / rough, values]), unit, 0)
    if (slope := abs(1 + line.stretch)) <= 3 * line.stretch_error and line.stretch:
        # A slope that may be zero cannot be inverted, so only the level is corrected.
        return fit_correction(pairs, unit, np.inf)
    return Correction(
        line.centre + line.shift,
        -line.shift,
        1 / (1 + line.stretch) - 1,
        line.error / slope,
        line.stretch_error / slope**2,
    )
