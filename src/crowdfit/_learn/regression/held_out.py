"""What a regressor's held-out predictions say of its error. Variances are in standard units."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array
from crowdfit._em.number_blocks import ItemPrior
from crowdfit._labels.annotations import votes_of
from crowdfit._labels.fitting import has_gold
from crowdfit._learn.regression.spread import (
    Spread,
    beats_a_constant,
    centred,
    most_spread,
    prediction_spread,
    spread_trend,
)
from crowdfit._learn.regression.targets import Targets

# Gold items, or labels of one annotator, from which a variance is worth estimating.
_ENOUGH = 20


@dataclass(frozen=True)
class HeldOutError:
    spread: Spread
    trend: Array  # as from ``spread_trend``
    constant: float  # the likely variance of a constant guess's error
    helps: bool  # whether the predictions are clearly better than that guess

    @classmethod
    def measure(cls, first: Targets, final: Targets, held_out: Array) -> Self:
        """Compare predictions, or NaN, with the consensus of the labels.

        The ``final`` noises were fitted to these very errors, so only the ``first``, from the
        labels alone, can say how much of an error is the labels'.
        """
        rows = ~np.isnan(first.values + final.values + held_out)
        before, after, predicted = first.of_items(rows), final.of_items(rows), held_out[rows]

        def spread(guesses: Array) -> Spread:
            most = most_spread(after.values - guesses, after.variances)
            gaps = before.values - guesses
            return prediction_spread(gaps, before.variances, first.noise_doubt, most)

        own = spread(predicted)
        weights = 1 / (own.high + after.variances)
        mean = after.values - centred(after.values, weights)
        # Where no label is checked, the variances are a guess, and the trend is in all the error.
        checked = first.noise_doubt < 1
        variances = before.variances if checked else np.full(len(predicted), own.low)
        trend = spread_trend(predicted, after.values, variances, own.likely)
        helps = beats_a_constant(after.values, predicted, weights)
        constant = spread(mean).likely
        if helps and trend.shape[1] > 1:
            # The items with the surest labels are then the easiest to guess too.
            errors = own.likely * np.interp(predicted, *trend).mean()
            constant = max(constant, float(np.var(predicted) + errors))
        return cls(own, trend, constant, helps)

    def as_prior(self, targets: Targets, held_out: Array) -> ItemPrior:
        """The predictions as beliefs, firm enough that every annotator is left some noise."""
        least, y = self.spread.low, targets.y
        if targets.noise_doubt >= 1:
            # The spread still holds the annotators' biases, which the labels could not show.
            misses = votes_of(y).values - held_out[y.item_codes]
            table = pl.DataFrame({"by": y.annotator_codes, "miss": misses}).drop_nans()
            own = table.group_by("by").agg(pl.len(), pl.col("miss").var())
            variances = own.filter(pl.col("len") >= _ENOUGH)["miss"].to_numpy()
            least = min(least, 0.2 * variances.min(initial=np.inf))
        return targets.prior(held_out, least * np.interp(held_out, *self.trend))

    def with_gold(self, targets: Targets, held_out: Array) -> tuple[float, float, Array]:
        """The likely mean squared errors, a constant's second; and an interval's variances.

        Those are (2, knot), like ``trend``.
        """
        (knots, factors), spread = self.trend, self.spread
        usual = float(np.nanmean(np.interp(held_out, knots, factors)))
        known = has_gold(targets.y) & ~np.isnan(held_out)
        gold, exact = targets.values[known], np.zeros(np.count_nonzero(known))
        # The features may have learned an error that all annotators share.
        likely = high = (targets.rule.correction.error / targets.units.scale) ** 2
        constant = self.constant + likely
        if len(gold) >= _ENOUGH:
            by_gold = prediction_spread(gold - held_out[known], exact, 0)
            guessed = prediction_spread(gold - np.nanmean(targets.values), exact, 0)
            constant = max(self.constant, guessed.likely)
            likely = max(by_gold.likely - spread.likely * usual, 0)
            high = max(by_gold.high - spread.high * usual, 0)
        return (
            spread.likely * usual + likely,
            constant,
            np.array([knots, spread.high * factors + high]),
        )
