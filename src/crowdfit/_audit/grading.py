"""Each annotator's bias and noise on a scale of grades, and the verdict that follows from them.

    label = true grade + bias + noise

Both are measured from the consensus, or from gold. The consensus follows every label a little, so
whether someone follows the items at all is judged by the other annotators' labels alone.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._annotators.confusion import shrink
from crowdfit._audit.classes.skill import ratio
from crowdfit._audit.verdicts import Rule, decide
from crowdfit._checks.gold_sample import gold_sample
from crowdfit._columns.wording import percent
from crowdfit._core.arrays import Array
from crowdfit._em.remote import AnyPlace, Consensus, consensus_of, rows_where, total_of
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_gold
from crowdfit._labels.scales.ordinal import grade_values
from crowdfit._metrics.kappa import last_votes

_PRIOR_LABELS = 5.0
_FEWEST_CHECKED = 10
_AMPLE_CHECKED = 25
# A bias counts from this share of a step, and of the standard deviation of all labels.
_BIAS_STEPS, _BIAS_SPREAD = 0.35, 0.25
# Noise is low up to this share of that deviation, unless it is this many times the typical noise.
_NOISE_SPREAD, _NOISE_TYPICAL = 0.65, 1.8
# Noise under this share of a step is low on any data.
_NOISE_STEPS = 0.45
# Someone who agrees with the consensus and not with the others has only made the consensus.
_LEAST_CORRELATION = 0.35
# These verdicts on classes hold for grades too.
_KEPT = ("one-class", "near-copy")


class _Grading(NamedTuple):
    """Arrays with one value per annotator."""

    checked: Array  # labels that another annotator or gold can check
    bias: Array
    noise: Array
    correlation: Array  # with the others' grades of the same items
    within_one: Array  # the share of labels at most one step from the consensus
    by_gold: Array  # whether gold alone measured them


def judge_grading(
    annotators: pl.DataFrame, y: AnyPlace, proba: Consensus
) -> tuple[pl.DataFrame, Array]:
    """The table with verdicts that suit grades, and its rows from the smallest error up."""
    values = grade_values(y.classes)
    (used,) = total_of(y, lambda part: _Sums(np.bincount(part.label_codes, minlength=len(values))))
    step = float(np.median(np.abs(np.diff(values))))
    spread = float(np.sqrt(np.cov(values, ddof=0, fweights=used)))
    grading = _measure(y, proba, values, step)
    judged = pl.DataFrame(decide(_rules(grading, step, spread)))
    few = pl.col("labels") < _FEWEST_CHECKED
    kept, kept_quality = (few | pl.col(name).is_in(_KEPT) for name in ("verdict", "quality"))
    table = annotators.with_columns(
        verdict=pl.when(kept).then("verdict").otherwise(judged["verdict"]),
        quality=pl.when(kept_quality).then("quality").otherwise(judged["verdict"]),
        reason=pl.when(kept).then("reason").otherwise(judged["reason"]),
        **{
            name: pl.when(pl.Series(grading.checked > 1)).then(pl.Series(getattr(grading, name)))
            for name in ("bias", "noise", "within_one")
        },
    )
    # The high end of the error, so that luck on a few labels ranks low.
    error = np.hypot(grading.bias, grading.noise) + 2 * spread / np.sqrt(grading.checked + 1e-9)
    return table, np.argsort(error.round(9), kind="stable")


class _Sums(NamedTuple):
    rows: Array


class _Labels(NamedTuple):
    """Arrays with one value for each label that can be checked."""

    items: Array
    who: Array
    labels: Array
    gold: Array  # NaN where the item has none
    errors: Array
    near: Array


def _checked_labels(proba: Consensus, values: Array, y: Annotations) -> _Labels:
    items, who, codes = last_votes(y, np.arange(len(y.annotators)))
    gold = np.full(len(y), -1) if y.gold_codes is None else y.gold_codes
    checked = ((np.bincount(items, minlength=len(y)) > 1) | (gold >= 0))[items]
    items, who, codes, proba = items[checked], who[checked], codes[checked], consensus_of(proba, y)
    errors = values[codes] - np.where(gold >= 0, values[gold], proba @ values)[items]
    near = np.abs(codes - np.where(gold >= 0, gold, proba.argmax(axis=1))[items]) <= 1
    return _Labels(items, who, values[codes], np.append(values, np.nan)[gold][items], errors, near)


def _lone_errors(proba: Consensus, values: Array, n_annotators: int, y: Annotations) -> _Sums:
    """By annotator, the sum of the errors and the number of the labels that nothing checks."""
    items, who, codes = last_votes(y, np.arange(n_annotators))
    lone = ((np.bincount(items, minlength=len(y)) == 1) & ~has_gold(y))[items]
    errors = values[codes[lone]] - consensus_of(proba, y)[items[lone]] @ values
    return _Sums(np.stack([np.bincount(who[lone], row, n_annotators) for row in (errors, None)]))


def _judged_by_gold(y: AnyPlace) -> Array:
    """The consensus hides the errors that annotators share, so enough fair gold replaces it."""
    _, who, _ = last_votes(y[rows_where(y, has_gold)], np.arange(len(y.annotators)))
    by_gold = np.bincount(who, minlength=len(y.annotators)) >= _AMPLE_CHECKED
    return by_gold & (by_gold.any() and not gold_sample(y).fault)


def _measure(y: AnyPlace, proba: Consensus, values: Array, step: float) -> _Grading:
    checked = partial(_checked_labels, proba, values - values.mean())
    n_annotators = len(y.annotators)
    kept = checked(y) if isinstance(y, Annotations) else None
    by_gold = _judged_by_gold(y)

    def sums(terms: Callable[[_Labels], list[Array]]) -> Array:
        """(term, annotator) sums over their labels, or only those with gold if that is enough."""

        def of_part(part: Annotations) -> _Sums:
            own = kept or checked(part)
            counted = ~np.isnan(own.gold) | ~by_gold[own.who]
            rows = [np.bincount(own.who, row * counted, n_annotators) for row in terms(own)]
            return _Sums(np.stack(rows))

        return total_of(y, of_part).rows

    n_labels, errors, near = sums(lambda own: [np.ones(len(own.who)), own.errors, own.near])
    bias = ratio(errors, n_labels)
    (apart,) = sums(lambda own: [(own.errors - bias[own.who]) ** 2])
    # Where only high grades get a second look, the checked labels alone run high.
    lone_errors, n_lone = total_of(y, partial(_lone_errors, proba, values, n_annotators)).rows
    overall = np.where(by_gold, bias, ratio(errors + lone_errors, n_labels + n_lone))
    typical = ratio(apart.sum(), n_labels.sum()) + (step / 10) ** 2
    precision = 1 / shrink(apart, n_labels, typical, _PRIOR_LABELS)
    shift = bias * n_labels / (n_labels + _PRIOR_LABELS)

    def against_others(own: _Labels) -> list[Array]:
        items, who, labels, gold, errors, _ = own
        known, weights = ~np.isnan(gold), precision[who]
        item_weights = np.bincount(items, weights)[items]
        # The consensus has taken up each label's error in proportion to its weight.
        squares = (errors - bias[who]) ** 2 / np.where(known, 1, 1 - weights / item_weights)
        weighted = weights * (labels - shift[who])
        others = np.bincount(items, weighted)[items] - weighted
        others = np.where(known, gold, others / np.where(known, 1, item_weights - weights))
        return [squares, labels, others, labels**2, others**2, labels * others]

    squares, *moments = sums(against_others)
    mine, theirs, mine_squared, theirs_squared, product = ratio(np.stack(moments), n_labels)
    spreads = np.maximum(mine_squared - mine**2, 0) * np.maximum(theirs_squared - theirs**2, 0)
    correlation = ratio((product - mine * theirs) / step**2, np.sqrt(spreads) / step**2 + 1e-6)
    noise = np.sqrt(ratio(squares, n_labels - 1))
    return _Grading(
        n_labels.astype(np.int64), overall, noise, correlation, ratio(near, n_labels), by_gold
    )


def _rules(grading: _Grading, step: float, spread: float) -> list[Rule]:
    n_labels, bias, noise, correlation, within_one, by_gold = grading
    standard = np.where(by_gold, "the gold", "the consensus")
    # Fisher's z of the correlation, and its standard error.
    z, error = np.arctanh(correlation.clip(-0.999, 0.999)), np.maximum(n_labels - 3, 1) ** -0.5
    follows = z > 2.4 * error
    typical_noise, typical_z = (
        np.quantile(figure, 0.5, weights=n_labels + 1e-9, method="inverted_cdf")
        for figure in (noise, z)
    )
    most_noise = max(
        min(_NOISE_SPREAD * spread, _NOISE_TYPICAL * typical_noise), _NOISE_STEPS * step
    )
    # With few labels, noise must be clearly on one side of the bar.
    margin = np.where(n_labels >= _AMPLE_CHECKED, 1, 1 + error)
    steady = follows & (correlation >= _LEAST_CORRELATION) & (noise * margin <= most_noise)
    biased = np.abs(bias) >= np.maximum(
        max(_BIAS_STEPS * step, _BIAS_SPREAD * spread), 3 * noise * error
    )
    biased &= follows & (steady | (np.abs(bias) >= 0.75 * noise))
    guesses = (~follows | (z < 0.05)) & (z + 1.645 * error < max(0.3, 0.75 * typical_z))

    def near(at: int) -> str:
        return (
            f"within one grade of {standard[at]} on {percent(within_one[at])} of "
            f"{n_labels[at]:,} checked labels"
        )

    def leans(at: int) -> str:
        return (
            f"grades {abs(bias[at]):.2g} {'above' if bias[at] > 0 else 'below'} {standard[at]} on "
            f"average, with noise of {noise[at]:.2g} about that"
        )

    def follows_others(at: int) -> str:
        against = "the gold" if by_gold[at] else "the others'"
        return f"their grades have a correlation of {correlation[at]:z.2f} with {against}"

    return [
        (
            "too-few-labels",
            n_labels < _FEWEST_CHECKED,
            lambda at: "too few of their labels can be checked against other annotators or gold",
        ),
        (
            "swaps-classes",
            (z < -3 * error) & (correlation < -0.3) & (by_gold | (typical_z > 0)),
            lambda at: f"uses the scale upside down: {follows_others(at)}",
        ),
        ("random", guesses, follows_others),
        ("harsh", biased & (bias < 0), leans),
        ("lenient", biased, leans),
        ("reliable", steady, near),
        (
            "weak",
            noise > most_noise * margin,
            lambda at: f"noisy: {noise[at]:.2g}, where the bar is {most_noise:.2g}; {near(at)}",
        ),
        ("weak", n_labels >= _AMPLE_CHECKED, follows_others),
        ("too-few-labels", n_labels >= 0, lambda at: f"{near(at)}, which is too few to judge by"),
    ]
