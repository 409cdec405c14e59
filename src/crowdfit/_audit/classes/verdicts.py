"""Gives each annotator one verdict, and the reason for it in words."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from crowdfit._audit.classes.skill import Skill, ratio
from crowdfit._audit.classes.tally import Tally
from crowdfit._audit.verdicts import Rule, decide
from crowdfit._columns.wording import count, percent
from crowdfit._core.arrays import Array
from crowdfit._metrics.intervals import wilson

VERDICTS = (
    "reliable",
    "weak",
    "random",
    "one-class",
    "swaps-classes",
    "near-copy",
    "too-few-labels",
)
_FEWEST_LABELS = 10
_LEAST_EVIDENCE = 4
# With this much evidence the estimate decides between reliable and weak, whatever the interval.
_AMPLE_EVIDENCE = 25
# Of an annotator's items, about three must lie outside the commonest class.
_LEAST_VARIETY = 2.5
# Under this share outside it, that and not their accuracy is why they cannot be judged.
_LOPSIDED = 0.2
_FEWEST_MISSED = 3.5
_RELIABLE_ACCURACY = 2 / 3
_RELIABLE_INFORMEDNESS = 1 / 3
_FAR_BELOW_TYPICAL = 0.15


def judge(
    tally: Tally, skill: Skill, class_names: list[str], copy_reasons: Mapping[int, str]
) -> dict[str, list[str]]:
    """The columns ``verdict``, ``reason`` and ``quality``, the verdict with copying left aside."""
    copies = np.isin(np.arange(tally.n_annotators), list(copy_reasons))
    rules: list[Rule] = [
        ("too-few-labels", skill.labels < _FEWEST_LABELS, lambda at: _few(skill.labels[at])),
        _one_class(tally, skill, class_names),
        ("near-copy", copies, copy_reasons.__getitem__),
        ("too-few-labels", skill.evidence < _LEAST_EVIDENCE, lambda _: _unchecked(skill)),
        _swaps(tally, skill, class_names),
        _random(skill),
        *_by_accuracy(skill),
        *_undecided(tally, skill, class_names),
    ]
    decided = decide(rules)
    aside = decide([rule for rule in rules if rule[0] != "near-copy"]) if copy_reasons else decided
    return decided | {"quality": aside["verdict"]}


def trusted(annotators: pl.DataFrame) -> Array:
    """Mark the rows of an annotator table whose labels carry weight, accurate copies included."""
    accurate_copy = (pl.col("verdict") == "near-copy") & (pl.col("accuracy") >= _RELIABLE_ACCURACY)
    return (
        annotators.select((pl.col("verdict") == "reliable") | accurate_copy).to_series().to_numpy()
    )


def _few(labels: int) -> str:
    return f"only {count(labels, 'label')}; a verdict needs {_FEWEST_LABELS}"


def _unchecked(skill: Skill) -> str:
    reason = "too few of their labels can be checked against gold"
    if skill.never_differ:
        return f"{reason}, and annotators who never once differ cannot check one another"
    return f"{reason}, or against independent annotators who agree beyond chance"


def _one_class(tally: Tally, skill: Skill, names: list[str]) -> Rule:
    """One label nearly always, also on items of other classes, which a rare class can hide."""
    cell = tally.best_cells(tally.sizes)
    label = tally.label[cell]
    share = ratio(tally.sizes[cell].round(), skill.labels)
    others = np.maximum(skill.labels - tally.met[np.arange(len(cell)), label], 0)
    stuck = np.minimum(ratio(tally.sizes[cell] - tally.correct[cell], others), 1)
    crowd = tally.crowd
    crowd_stuck = ratio(crowd.sum(axis=0) - np.diag(crowd), crowd.sum() - crowd.sum(axis=1))
    surely_stuck, _ = wilson(stuck, others * ratio(skill.evidence, skill.labels))
    neglects_others = 1 - share < 0.4 * ratio(others, skill.labels)
    applies = (share >= 0.85) & (stuck >= 0.75) & neglects_others
    # Someone who swaps a common class with a rare one also gives one label nearly always.
    applies &= (tally.correct[cell] + 1) / (skill.labels - others + 1) >= 0.6
    # Missing the only few items of a rare class can happen to anyone.
    applies &= (surely_stuck > np.minimum(crowd_stuck[label], 0.5)) & (others >= _FEWEST_MISSED)
    # A rule that speaks mostly on its own class says something by where it speaks.
    selects = skill.informedness > np.clip(
        3 * skill.informedness_error, 0.1, _RELIABLE_INFORMEDNESS
    )
    applies &= ~(skill.one_sided & selects)
    return (
        "one-class",
        applies,
        lambda at: (
            f"answers {names[label[at]]} on {percent(share[at])} of items, though about "
            f"{others[at]:,.0f} of their {skill.labels[at]:,} belong to another class"
        ),
    )


def _swaps(tally: Tally, skill: Skill, names: list[str]) -> Rule:
    """Two classes, each of which mostly gets the other's label."""
    rows, classes = np.arange(tally.n_annotators)[:, None], np.arange(tally.n_classes)
    # At most one label can take more than half of a class's items.
    cell, true = np.nonzero(tally.counts > 0.5 * tally.met[tally.annotator] + 0.5)
    usual = np.tile(classes, (tally.n_annotators, 1))
    usual[tally.annotator[cell], true] = tally.label[cell]
    moved = np.zeros(usual.shape)
    moved[tally.annotator[cell], true] = tally.counts[cell, true]
    mutual = (usual != classes) & (usual[rows, usual] == classes)
    swapped = np.where(mutual, moved + moved[rows, usual], 0)
    first = swapped.argmax(axis=1)[:, None]
    second = usual[rows, first]
    met = (tally.met[rows, first] + tally.met[rows, second]).ravel()
    share = ratio(swapped[rows, first].ravel(), met)
    # A guesser would give the other label one time in ``n_classes``.
    surely, _ = wilson(share, met * ratio(skill.evidence, skill.labels), z=3)
    applies = (share >= 0.6) & (surely > max(1 / tally.n_classes, 0.35))
    return (
        "swaps-classes",
        applies,
        lambda at: (
            f"swaps {names[first[at, 0]]} and {names[second[at, 0]]} on {share[at]:.0%} of the "
            "items in those classes"
        ),
    )


def _random(skill: Skill) -> Rule:
    """Cannot be told from chance, and can be told from a useful annotator."""
    error = skill.informedness_error
    like_chance = (-3 * error < skill.informedness) & (skill.informedness < 2.4 * error)
    like_chance |= np.abs(skill.informedness) < 0.05
    return (
        "random",
        like_chance & (skill.informedness_high < 0.5),
        lambda at: (
            f"{_right(skill, at)}, no clear gain on the "
            f"{percent(skill.chance[at])} that guessing would give"
        ),
    )


def _by_accuracy(skill: Skill) -> list[Rule]:
    lags = (skill.accuracy < skill.typical - _FAR_BELOW_TYPICAL) & (skill.high < skill.typical)
    accurate = (skill.accuracy >= _RELIABLE_ACCURACY) & ~lags
    informed = (skill.informedness >= _RELIABLE_INFORMEDNESS) & (skill.variety >= _LEAST_VARIETY)
    ample = skill.evidence >= _AMPLE_EVIDENCE

    def short(at: int) -> str:
        if lags[at]:
            return f"{_right(skill, at)}; the typical annotator gets {percent(skill.typical)}"
        # Rounding must not lift the figure to the bar.
        return f"{_right(skill, at, 0.66)}; the bar for reliable is {_RELIABLE_ACCURACY:.0%}"

    return [
        (
            "reliable",
            accurate & informed & (ample | (skill.low > 0.5)),
            lambda at: _right(skill, at),
        ),
        (
            "weak",
            accurate & ample & (skill.informedness_high < 0.6),
            lambda at: f"{_right(skill, at)}, but guessing would give {percent(skill.chance[at])}",
        ),
        ("weak", lags | (~accurate & (ample | (skill.high < 0.8))), short),
    ]


def _undecided(tally: Tally, skill: Skill, names: list[str]) -> list[Rule]:
    """Where one class dominates, many labels can pass before the others have been met."""
    low, high = skill.interval
    common = np.where(skill.one_sided, tally.met.sum(axis=0).argmax(), tally.met.argmax(axis=1))
    lopsided = skill.variety < np.maximum(_LEAST_VARIETY, _LOPSIDED * skill.labels)
    return [
        (
            "too-few-labels",
            lopsided & ((skill.evidence >= _AMPLE_EVIDENCE) | (skill.low > 0.5)),
            lambda at: (
                f"about {skill.variety[at]:,.0f} of their {skill.labels[at]:,} items are not "
                f"{names[common[at]]}: too few to show that they tell the classes apart"
            ),
        ),
        (
            "too-few-labels",
            np.ones(len(low), dtype=bool),
            lambda at: f"accuracy could be anywhere from {low[at]:.0%} to {high[at]:.0%}",
        ),
    ]


def _right(skill: Skill, at: int, most: float = 1) -> str:
    share = percent(min(skill.accuracy[at], most))
    return f"right on {'about ' * share[0].isdigit()}{share} of {skill.labels[at]:,} labels"
