"""The annotator table: each one's recall and precision, a verdict, and its reason in words."""

from typing import Literal

import numpy as np
import polars as pl

from crowdfit._aggregate.sets.constant import contradicted, one_answer
from crowdfit._annotators.detection import Tally, tally
from crowdfit._audit.verdicts import Rule, decide
from crowdfit._checks.sets import measure_accord
from crowdfit._columns.ids import id_series
from crowdfit._columns.wording import count, percent, quote
from crowdfit._core.arrays import Array
from crowdfit._em.set_blocks import SetBlocks
from crowdfit._labels.annotations import Annotations

VERDICTS = (
    *("reliable", "misses-classes", "adds-classes", "weak"),
    *("random", "constant", "too-few-labels"),
)
_FEWEST_LABELS, _FEWEST_CLASSES, _AMPLE_CLASSES = 10, 5, 30
# Recall and precision are good from here. With few labels, either must be clearly on one side.
_GOOD = 0.7
# Answers that correlate with the others' by less than this share of what is usual are unrelated.
_UNRELATED = 0.5


def tally_of(y: Annotations, proba: Array, items: Array) -> Tally:
    """The counts on the marked items, under the (item, class) consensus."""
    proba = np.nan_to_num(proba[items])
    return SetBlocks(y[items]).total(lambda block: tally(block, block.rows_of(proba)))


def share(part: Array, whole: Array) -> Array:
    """NaN where there is less than half a case to count."""
    return part / np.where(whole >= 0.5, whole, np.nan)


def annotator_table(y: Annotations, checked: Tally, on_gold: Tally) -> pl.DataFrame:
    """One row for each annotator who has a label, the best first."""
    found, applied, named = totals(checked, "annotator")
    gold_found, gold_applied, gold_named = totals(on_gold, "annotator")
    table = pl.DataFrame(
        {
            "annotator": id_series("annotator", y.annotators),
            "labels": y.labels_per_annotator(),
            "recall": share(found, applied),
            "precision": share(found, named),
            **decide(_rules(y, checked)),
            "checked": checked.answers.astype(np.int64),
            "gold_labels": on_gold.answers.astype(np.int64),
            "gold_recall": share(gold_found, gold_applied),
            "gold_precision": share(gold_found, gold_named),
        },
        nan_to_null=True,
    )
    # F1 less its doubt, so that luck on a few labels does not lead.
    lowest = _bounds(found, (applied + named) / 2, 2)[0]
    return table[np.argsort(-lowest.round(9), kind="stable")].filter(pl.col("labels") > 0)


def totals(counts: Tally, by: Literal["annotator", "class"]) -> list[Array]:
    """How often a class was found, applied and was named."""
    axis = 1 if by == "annotator" else 0
    return [sums.sum(axis) for sums in (counts.found, counts.applied, counts.named)]


def _bounds(part: Array, whole: Array, z: float) -> tuple[Array, Array]:
    """Agresti and Coull's interval of a share."""
    centre = (part + z**2 / 2) / (whole + z**2)
    margin = z * np.sqrt(np.maximum(centre * (1 - centre), 0) / (whole + z**2))
    return centre - margin, centre + margin


def _side(part: Array, whole: Array) -> Array:
    """1 for a share that is good, -1 for one that is not, and 0 if there is too little to say."""
    (low, high), ample = _bounds(part, whole, 1.645), whole >= _AMPLE_CLASSES
    good = (part >= _GOOD * whole) & (ample | (low >= _GOOD - 0.1))
    return np.where(good, 1, np.where((part < _GOOD * whole) & (ample | (high < _GOOD)), -1, 0))


def _rules(y: Annotations, checked: Tally) -> list[Rule]:
    found, applied, named = totals(checked, "annotator")
    correlation, error = measure_accord(SetBlocks(y)).correlation(1)
    finds, is_right = _side(found, applied), _side(found, named)
    labels, measured = y.labels_per_annotator(), np.isfinite(error)
    usual = np.average(correlation, weights=checked.answers * measured + 1e-9)
    # The consensus follows everyone a little, so only the others can show that someone follows.
    follows = (correlation > 3 * error) & (correlation > 0.1)
    unrelated = ~follows & (correlation + 1.645 * error < max(_UNRELATED * usual, 0.2))
    # One answer throughout is right if the items were alike.
    constant = one_answer(y)
    constant &= (applied + named - 2 * found >= _FEWEST_CLASSES) | contradicted(y, constant)

    def both(at: int) -> str:
        return (
            f"finding {percent(found[at] / max(applied[at], 1e-9))} of the classes that apply, and "
            f"right about {percent(found[at] / max(named[at], 1e-9))} of those they name"
        )

    def worst(errors: Array, at: int) -> str:
        return quote(y.classes[np.argmax(errors[at] - checked.found[at])])

    def too_few(at: int) -> str:
        return (
            f"{count(int(checked.answers[at]), 'answer')} that another annotator or gold can "
            "check cannot show enough"
        )

    return [
        ("too-few-labels", checked.answers < _FEWEST_LABELS, too_few),
        ("constant", constant, lambda at: "they give the same answer to every item"),
        (
            "random",
            unrelated,
            lambda at: (
                f"their answers hardly follow the others' (correlation {correlation[at]:z.2f})"
            ),
        ),
        ("weak", (finds < 0) & (is_right < 0), both),
        (
            "misses-classes",
            finds < 0,
            lambda at: f"{both(at)}; they most often miss {worst(checked.applied, at)}",
        ),
        (
            "adds-classes",
            is_right < 0,
            lambda at: f"{both(at)}; they most often add {worst(checked.named, at)}",
        ),
        ("reliable", (finds > 0) & (is_right > 0) & follows & (found >= _FEWEST_CLASSES), both),
        ("too-few-labels", labels >= 0, too_few),
    ]
