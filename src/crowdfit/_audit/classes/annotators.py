"""The annotator table."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from crowdfit._audit.classes.skill import (
    Skill,
    commonest_confusions,
    confusion_shares,
    spammer_scores,
)
from crowdfit._audit.classes.tally import Tally
from crowdfit._audit.classes.verdicts import judge
from crowdfit._columns.ids import id_series
from crowdfit._columns.wording import quote
from crowdfit._core.arrays import Array


def ranking(skill: Skill) -> Array:
    """Annotators by the low end of their interval, so that luck on a few labels ranks low."""
    return np.lexsort((-skill.labels, -skill.interval[0].round(9)))


def describe_annotators(
    ids: Array, classes: Array, tally: Tally, skill: Skill, copy_reasons: Mapping[int, str]
) -> pl.DataFrame:
    """One row per annotator, in the order of ``ids``."""
    judged = judge(tally, skill, [quote(name) for name in classes], copy_reasons)
    true, given, mistakes = commonest_confusions(tally)
    class_ids = id_series("class", classes)
    confusion = pl.DataFrame(
        {
            "confused_class": class_ids.gather(true),
            "confused_with": class_ids.gather(given),
            "confused_share": confusion_shares(tally, true, given, mistakes),
        }
    ).select(pl.when(pl.Series(mistakes >= 0.5)).then(pl.all()))
    table = pl.DataFrame(
        {
            "annotator": id_series("annotator", ids),
            "labels": skill.labels,
            "accuracy": skill.accuracy,
            "accuracy_low": skill.interval[0],
            "accuracy_high": skill.interval[1],
            "verdict": judged["verdict"],
            "reason": judged["reason"],
            "spammer_score": pl.Series(spammer_scores(tally), nan_to_null=True),
        }
    )
    return table.hstack(confusion).with_columns(quality=pl.Series(judged["quality"]))
