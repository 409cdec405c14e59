"""Agreement corrected for chance, ``1 - observed / expected`` disagreement, with intervals.

Alpha is from Krippendorff, Content Analysis, 2004; kappa from Fleiss, Psychological Bulletin
76(5), 1971; AC1 and AC2 from Gwet, Handbook of Inter-Rater Reliability, 2014.
"""

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._metrics.coincidences import Coincidences
from crowdfit._metrics.statistic import FEWEST_FOR_INTERVAL, WHY_NO_INTERVAL, Statistic

_RESAMPLES = 1000
_WHY_ALL_SAME = "every compared label is the same {}, so chance agreement is already perfect"
_ROUNDING = 1e-12


class Coefficients:
    """Each figure on the data and, if ``rng`` is given, on resamples of its items."""

    def __init__(self, sums: Coincidences, rng: np.random.Generator | None = None) -> None:
        self._sums, n_groups = sums, sums.n_groups
        # How often each group counts: once in the first row, and as drawn in the others.
        self._weights = np.ones((1, n_groups))
        if rng is not None and sums.n_items >= FEWEST_FOR_INTERVAL:
            draws = rng.integers(n_groups, size=(_RESAMPLES, n_groups))
            draws += n_groups * np.arange(_RESAMPLES)[:, None]
            drawn = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape)
            self._weights = np.concatenate([self._weights, drawn])
        self._items = self._weights @ sums.items
        self._raw = _ratio(self._weights @ sums.agreeing, self._items)

    def alpha(self, level: str) -> Statistic:
        disagreement = self._weights @ self._sums.disagreement[level]
        if level == "nominal":
            return self._figure(alpha_from_sums(self._weights @ self._sums.labels, disagreement))
        n_labels, total, squares = (self._weights @ self._sums.moments[level]).T
        expected = 2 * _beyond_rounding(n_labels * squares, total**2)
        return self._figure(1 - _ratio((n_labels - 1) * disagreement, expected))

    def raw(self) -> Statistic:
        return self._figure(self._raw)

    def fleiss_kappa(self) -> Statistic:
        """Every item weighs the same, however many labels it has."""
        return self._figure(1 - _ratio(1 - self._raw, self._diversity(self._sums.shares)))

    def per_class(self) -> list[Statistic]:
        shares = _ratio(self._weights @ self._sums.matching, self._weights @ self._sums.labels)
        return [self._figure(column, "no compared label names the class") for column in shares.T]

    def gwet_ac1(self) -> Statistic:
        """As Gwet defines it, items with one label count towards how common the classes are."""
        diversity = self._diversity(self._sums.shares + self._sums.lone)
        chance = _ratio(diversity, np.array(self._sums.labels.shape[1] - 1))
        return self._figure(1 - _ratio(1 - self._raw, 1 - chance))

    def gwet_ac2(self, places: Array) -> Statistic:
        """With the weights ``1 - (difference / range) ** 2`` between the classes' ``places``."""
        n_classes, width = len(places), np.ptp(places) ** 2
        mean_weight = 1 - _ratio(2 * np.var(places), width)
        diversity = self._diversity(self._sums.shares + self._sums.lone)
        return self._weighted(width, mean_weight * diversity * n_classes / max(n_classes - 1, 1))

    def gwet_ac2_of_numbers(self, values: Array) -> Statistic:
        """The limit of AC2 as classes fill the range of ``values`` ever more finely."""
        return self._weighted(np.ptp(values) ** 2 if len(values) else np.zeros(()), np.array(5 / 6))

    def _weighted(self, width: Array, chance: Array) -> Statistic:
        observed = _ratio(self._weights @ self._sums.distance, self._items * width)
        return self._figure(1 - _ratio(observed, 1 - chance))

    def _diversity(self, shares: Array) -> Array:
        """The chance that two labels, drawn from these (group, class) shares, differ."""
        totals = self._weights @ shares
        squared = totals.sum(axis=1) ** 2
        return _ratio(_beyond_rounding(squared, np.sum(totals**2, axis=1)), squared)

    def _figure(self, values: Array, why: str | None = None) -> Statistic:
        if not self._sums.n_items:
            return Statistic(None, why="no item has two labels to compare")
        if np.isnan(values[0]):
            same = "class" if self._sums.labels.size else "number"
            return Statistic(None, why=why or _WHY_ALL_SAME.format(same))
        if len(values) == 1:
            return Statistic(float(values[0]), why=WHY_NO_INTERVAL)
        # A resample that holds one class has no figure.
        low, high = np.nanquantile(values[1:], [0.025, 0.975]).tolist()
        return Statistic(float(values[0]), low, high)


def alpha_from_sums(labels: Array, disagreement: Array) -> Array:
    """Nominal alpha from (..., class) compared labels and their disagreement."""
    n_labels = labels.sum(axis=-1)
    expected = _beyond_rounding(n_labels**2, np.sum(labels**2, axis=-1))
    return 1 - _ratio((n_labels - 1) * disagreement, expected)


def _beyond_rounding(larger: Array, smaller: Array) -> Array:
    return np.where(larger - smaller > _ROUNDING * larger, larger - smaller, 0)


def _ratio(part: Array, whole: Array) -> Array:
    """NaN where ``whole`` is zero."""
    return part / np.where(whole > 0, whole, np.nan)
