"""How far annotators agree, from the labels alone. A missing vote is never a category."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.ids import id_series, id_text
from crowdfit._core.arrays import Array
from crowdfit._core.settings import Seed, check_choice, check_number, make_rng
from crowdfit._labels.annotations import as_annotations
from crowdfit._metrics.coincidences import LEVELS, Coincidences, sum_coincidences
from crowdfit._metrics.kappa import pairwise_kappa

_RESAMPLES = 1000
_FEWEST_RESAMPLED = 5


@dataclass(frozen=True)
class Statistic:
    """A value, its 95% interval if it has one, and ``why`` when either cannot be computed."""

    value: float | None
    low: float | None = None
    high: float | None = None
    why: str | None = None


@dataclass(frozen=True)
class Agreement:
    """The result of :func:`agreement`. Only items with two or more labels count.

    Attributes
    ----------
    items
        How many such items there are.
    alpha
        Krippendorff's alpha at each level: "nominal", "ordinal" and "interval".
    fleiss_kappa, raw
        ``raw`` is the share of an item's pairs of labels that agree, averaged over items.
    per_class
        ``class``, ``labels``, and ``agreement``: the chance that another label of the same item
        names the class too.
    pairs
        Cohen's kappa: ``annotator``, ``other``, ``items``, ``agreement``, ``kappa``, ``why``.
    """

    items: int
    alpha: dict[str, Statistic]
    fleiss_kappa: Statistic
    raw: Statistic
    per_class: pl.DataFrame
    pairs: pl.DataFrame

    def summary(self) -> dict[str, Any]:
        """Everything but the single pairs, as JSON values."""
        classes = map(id_text, self.per_class["class"])
        return {
            "items": self.items,
            "alpha": {level: asdict(alpha) for level, alpha in self.alpha.items()},
            "fleiss_kappa": asdict(self.fleiss_kappa),
            "raw": asdict(self.raw),
            "per_class": dict(zip(classes, self.per_class["agreement"], strict=True)),
            "median_cohen_kappa": self.pairs["kappa"].median(),
        }


def krippendorff_alpha(y: Any, level: str = "nominal") -> float | None:
    """Krippendorff's alpha, or None where it is undefined; :func:`agreement` then says why.

    "ordinal" takes the order of ``y.classes``. "interval" takes the classes' values if all are
    numbers, and equal steps in that order otherwise.

    >>> round(krippendorff_alpha([["a", "a", None], ["b", "b", "b"], ["a", "b", "b"]]), 3)
    0.533
    """
    check_choice("level", level, LEVELS)
    sums = sum_coincidences(as_annotations(y), make_rng(0))
    return None if _why_undefined(sums) else _alpha(sums, level, np.ones(sums.n_groups)).item()


def agreement(
    y: Any, *, max_annotators: int | None = 200, min_items: int = 5, random_state: Seed = 0
) -> Agreement:
    """Measure agreement in several ways.

    Parameters
    ----------
    max_annotators, min_items
        Cohen's kappa is given for pairs among the ``max_annotators`` busiest (None for all) who
        share at least ``min_items`` items. Beyond two million labels it is from a sample of items.
    random_state
        Seeds the bootstrap over items behind alpha's intervals.
    """
    check_number("max_annotators", max_annotators, 2, integer=True, also=[None])
    check_number("min_items", min_items, 1, integer=True)
    annotations, rng = as_annotations(y), make_rng(random_state)
    sums = sum_coincidences(annotations, rng)
    why = _why_undefined(sums)
    undefined = Statistic(None, why=why)
    return Agreement(
        items=sums.n_items,
        alpha=dict.fromkeys(LEVELS, undefined) if why else _resampled_alphas(sums, rng),
        fleiss_kappa=undefined if why else Statistic(_fleiss_kappa(sums)),
        raw=Statistic(sums.agreeing / sums.n_items) if sums.n_items else undefined,
        per_class=_per_class(sums, annotations.classes),
        pairs=pairwise_kappa(annotations, max_annotators, min_items, rng),
    )


def _why_undefined(sums: Coincidences) -> str | None:
    if not sums.n_items:
        return "no item has two labels to compare"
    if np.count_nonzero(sums.labels.sum(axis=0)) < 2:
        return "every compared label is the same class, so chance agreement is already perfect"
    return None


def _alpha(sums: Coincidences, level: str, weights: Array) -> Array:
    """Alpha when groups of items count (..., group) times each."""
    disagreement = weights @ sums.disagreement[level]
    return alpha_from_sums(weights @ sums.labels, disagreement, sums.scales.get(level))


def alpha_from_sums(labels: Array, disagreement: Array, scale: Array | None = None) -> Array:
    """Alpha from (..., class) paired labels and their disagreement (Krippendorff 2004)."""
    n_labels = labels.sum(axis=-1)
    if scale is None:
        expected = n_labels**2 - np.sum(labels**2, axis=-1)
    else:
        expected = 2 * (n_labels * (labels @ scale**2) - (labels @ scale) ** 2)
    return 1 - (n_labels - 1) * disagreement / expected


def _resampled_alphas(sums: Coincidences, rng: np.random.Generator) -> dict[str, Statistic]:
    values = {level: _alpha(sums, level, np.ones(sums.n_groups)).item() for level in LEVELS}
    if sums.n_items < _FEWEST_RESAMPLED:
        why = f"an interval needs {_FEWEST_RESAMPLED} items with two labels"
        return {level: Statistic(value, why=why) for level, value in values.items()}
    draws = rng.integers(sums.n_groups, size=(_RESAMPLES, sums.n_groups))
    draws += sums.n_groups * np.arange(_RESAMPLES)[:, None]
    weights = np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)
    # A resample that holds one class has no alpha.
    weights = weights[np.count_nonzero(weights @ sums.labels, axis=1) > 1]
    return {
        level: Statistic(value, *np.quantile(_alpha(sums, level, weights), [0.025, 0.975]).tolist())
        for level, value in values.items()
    }


def _fleiss_kappa(sums: Coincidences) -> float:
    """Every item weighs the same, however many labels it has."""
    chance = np.sum((sums.shares / sums.n_items) ** 2)
    return float((sums.agreeing / sums.n_items - chance) / (1 - chance))


def _per_class(sums: Coincidences, classes: Array) -> pl.DataFrame:
    labels = sums.labels.sum(axis=0)
    matched = sums.matching / np.where(labels > 0, labels, np.nan)
    return pl.DataFrame(
        [
            id_series("class", classes),
            pl.Series("labels", labels.astype(np.int64)),
            pl.Series("agreement", matched, nan_to_null=True),
        ]
    )
