"""The annotator table: each one's bias and noise, a verdict, and its reason in words."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from crowdfit._aggregate.numeric.gold_noise import AMPLE_GOLD
from crowdfit._aggregate.numeric.values import student_stretch
from crowdfit._audit.numbers.findings import Reference, Tally
from crowdfit._audit.verdicts import Rule, decide
from crowdfit._columns.ids import id_series
from crowdfit._columns.wording import count, figure
from crowdfit._core.arrays import TINY, Z_95, Array

VERDICTS = ("reliable", "biased", "noisy", "other-scale", "random", "constant", "too-few-labels")
_FEWEST_LABELS, _FEWEST_CHECKED, _FEWEST_GOLD = 10, 5, 5
# A bias matters from this share of the typical noise, and a noise from this multiple of it...
_BIASED, _NOISY = 0.75, 1.8
# ...unless either is under this share of the items' own standard deviation.
_TRIFLING = 0.05
# Labels that rise this many times faster or slower than is typical are on another scale.
_OTHER_SCALE = 2
_LEAST_CORRELATION = 0.3
_MANY_OUTLIERS = 0.08


@dataclass(frozen=True)
class _Skill:
    """Figures by annotator, in the labels' own unit."""

    reference: Reference
    tally: Tally

    @cached_property
    def checked(self) -> Array:
        return self.tally.moments[0] + self.tally.gold_labels

    @cached_property
    def has_gold(self) -> bool:
        return self.reference.gold.shape[1] >= _FEWEST_GOLD

    @cached_property
    def shared(self) -> tuple[float, float]:
        """How far the crowd lies above gold, and the standard error of that."""
        if not self.has_gold:
            return 0.0, 0.0
        values, _, gold = self.reference.gold
        unit = self.reference.crowd.unit
        return np.mean(values - gold), np.std((values - gold) / unit) * unit / np.sqrt(
            len(gold) - 1
        )

    @cached_property
    def bias(self) -> Array:
        return self.reference.crowd.bias * self.reference.crowd.unit + self.shared[0]

    @cached_property
    def bias_error(self) -> Array:
        crowd = self.reference.crowd
        return np.hypot(np.sqrt(crowd.bias_variance) * crowd.unit, self.shared[1])

    @cached_property
    def offset(self) -> Array:
        """The bias from gold, or else from the median annotator, whom one other cannot move."""
        return self.bias if self.has_gold else self.bias - self.typical(self.bias)

    @cached_property
    def noise(self) -> Array:
        return np.sqrt(self.reference.crowd.variance) * self.reference.crowd.unit

    @cached_property
    def by_gold(self) -> Array:
        """Marks those whose labels follow ample gold clearly otherwise than they do the others'."""
        both = self.reference.gold_moments, self.tally.moments
        crowd, values, n = self.reference.crowd, self.reference.gold[0], both[0][0]
        on_gold, on_others = (np.arctanh(0.999 * _line(moments)[0]) for moments in both)
        # Gold from one part of the scale has a low correlation with anybody.
        spans = self.has_gold and np.var(values / crowd.unit) > crowd.total_variance / 5
        differs = np.abs(on_gold - on_others) * np.sqrt(np.maximum(n - 3, 0)) > 3
        return (n >= AMPLE_GOLD) & spans & differs

    @cached_property
    def moments(self) -> Array:
        return np.where(self.by_gold, self.reference.gold_moments, self.tally.moments)

    @cached_property
    def line(self) -> tuple[Array, Array]:
        return _line(self.moments)

    def typical(self, values: Array) -> float:
        """The median among those who can be judged, if there are any."""
        usable = ~np.isnan(values) & ~self.reference.crowd.constant
        judged = usable & (self.checked >= _FEWEST_CHECKED)
        return float(np.median(values[judged if judged.any() else usable])) if usable.any() else 1


def _line(moments: Array) -> tuple[Array, Array]:
    """The correlation and the slope of y on x; NaN if either is fixed."""
    n, x, y, xx, xy, yy = moments
    with np.errstate(all="ignore"):
        varies = (n > 2) & (xx - x * x / n > 1e-9 * xx) & (yy - y * y / n > 1e-9 * yy)
        xx, xy, yy = xx - x * x / n, np.where(varies, xy - x * y / n, np.nan), yy - y * y / n
        return np.clip(xy / np.sqrt(xx) / np.sqrt(yy), -1, 1), xy / xx


def annotator_table(ids: Array, reference: Reference, tally: Tally) -> pl.DataFrame:
    """One row for each annotator who has a label, the least expected error first."""
    skill = _Skill(reference, tally)
    unknown = np.where(skill.checked > 0, 1, np.nan)
    gold_labels = np.where(tally.gold_labels > 0, tally.gold_labels, np.nan)
    table = pl.DataFrame(
        {
            "annotator": id_series("annotator", ids),
            "labels": tally.labels.astype(np.int64),
            "bias": skill.bias * unknown,
            "noise": skill.noise * unknown,
            **decide(_rules(skill)),
            "bias_low": (skill.bias - Z_95 * skill.bias_error) * unknown,
            "bias_high": (skill.bias + Z_95 * skill.bias_error) * unknown,
            "correlation": skill.line[0],
            "outliers": tally.outliers,
            "gold_labels": tally.gold_labels.astype(np.int64),
            "gold_mae": tally.gold_errors / gold_labels,
        },
        nan_to_null=True,
    )
    # Doubt counts against an annotator, so that luck on a few labels does not lead.
    noise = skill.noise * np.sqrt(student_stretch(reference.crowd.dof))
    error = np.hypot(np.hypot(skill.offset, noise), Z_95 * skill.bias_error)
    order = np.argsort(np.where(reference.crowd.constant, np.inf, error), kind="stable")
    return table[order[tally.labels[order] > 0]]


def _rules(skill: _Skill) -> list[Rule]:
    crowd, tally, noise, offset = skill.reference.crowd, skill.tally, skill.noise, skill.offset
    usual, spread = skill.typical(noise), np.sqrt(crowd.total_variance) * crowd.unit
    biased = np.abs(offset) > np.maximum(
        max(_BIASED * usual, _TRIFLING * spread), 2.5 * skill.bias_error
    )
    noisy = noise > np.maximum(usual * (1 + 2 / np.sqrt(2 * crowd.dof)), _NOISY * usual)
    noisy &= noise > _TRIFLING * spread
    # In a crowd that is noisy throughout, nobody stands out and nobody is reliable.
    margin = 1 / np.sqrt(np.maximum(skill.moments[0] - 3, 1))
    noisy |= (skill.line[0] + margin < 0.5) & (noise > spread)
    slips = (tally.outliers >= 3) & (tally.outliers >= _MANY_OUTLIERS * tally.labels)

    def bias_words(at: int) -> str:
        side = "above" if offset[at] > 0 else "below"
        against = "gold" if skill.has_gold else "the typical annotator's"
        return f"their labels run {figure(abs(offset[at]))} {side} {against}"

    def noise_words(at: int) -> str:
        return f"their labels scatter by {figure(noise[at])}, against a typical {figure(usual)}"

    def both(first: Callable[[int], str], second: Callable[[int], str]) -> Callable[[int], str]:
        return lambda at: f"{first(at)}; also, {second(at)}"

    return [
        (
            "too-few-labels",
            tally.labels < _FEWEST_LABELS,
            lambda at: f"{count(int(tally.labels[at]), 'label')} cannot show much",
        ),
        (
            "constant",
            crowd.constant & ~(np.abs(skill.line[0]) - margin > 0.7),
            lambda at: "they give nearly the same number to every item",
        ),
        (
            "too-few-labels",
            skill.checked + tally.outliers < _FEWEST_CHECKED,
            lambda at: "too few of their labels can be checked against other annotators or gold",
        ),
        *_by_line(skill, margin),
        (
            "noisy",
            slips,
            lambda at: f"{tally.outliers[at]:,} of their labels are far from the others'",
        ),
        ("biased", biased & ~noisy, lambda at: f"{bias_words(at)}, and steadily so"),
        ("biased", biased & (np.abs(offset) > noise), both(bias_words, noise_words)),
        ("noisy", noisy & biased, both(noise_words, bias_words)),
        ("noisy", noisy, noise_words),
        (
            "reliable",
            np.ones(len(noise), dtype=bool),
            lambda at: f"with a bias of {figure(skill.bias[at])} and noise of {figure(noise[at])}",
        ),
    ]


def _by_line(skill: _Skill, margin: Array) -> list[Rule]:
    """The verdicts on labels that do not follow the others' one for one."""
    correlation, slope = skill.line
    lowest, highest = (np.tanh(np.arctanh(correlation * 0.999) + z * margin) for z in (-2, 2))
    typical = skill.typical(slope)
    ratio = slope / max(typical, TINY) if typical > 0.2 else np.ones(len(slope))
    apart = (lowest > 0.6) & ((ratio > _OTHER_SCALE) | (ratio < 1 / _OTHER_SCALE))
    unrelated = (lowest < 0.1) & (
        highest < max(_LEAST_CORRELATION, skill.typical(correlation) - 0.2)
    )
    standard = np.where(skill.by_gold, "the gold", "the others'")

    def words(at: int) -> str:
        return f"their labels move {figure(slope[at])} for each step of 1 in {standard[at]}"

    return [
        ("other-scale", highest < -_LEAST_CORRELATION, lambda at: f"reversed: {words(at)}"),
        ("other-scale", apart, words),
        (
            "random",
            unrelated,
            lambda at: (
                f"their labels hardly follow {standard[at]} (correlation {correlation[at]:z.2f})"
            ),
        ),
    ]
