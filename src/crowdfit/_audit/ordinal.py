"""Assesses a model of ordered grades: a near miss is near, and bias is not noise."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from crowdfit._annotators.ordinal import OrdinalModel, OrdinalTuning
from crowdfit._annotators.shrunk import Shrinkage
from crowdfit._audit.classes.audit import ClassAudit, Rejudge, audit_classes
from crowdfit._audit.classes.review import REASONS, SURE
from crowdfit._audit.grading import judge_grading
from crowdfit._audit.result import verdict_counts, workings_of
from crowdfit._columns.ids import id_text
from crowdfit._copies.teams import team_evidence
from crowdfit._copies.weighted_em import WeightedSteps
from crowdfit._copies.weights import WeightedLabels, no_redundancy, with_label_weights
from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block
from crowdfit._em.remote import AnyPlace, Consensus
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.scales.ordinal import grade_values
from crowdfit._store.estimator import Tags, tags_of

GRADE_VERDICTS = ("harsh", "lenient")
GRADE_REASONS = ("grades far apart", "between neighbouring grades")
# These say only that labels differ, where the two above say by how much.
_VAGUE_REASONS = [
    reason for reason in REASONS if reason == "tie" or "annotators disagree" in reason
]
# On a long scale, labels are neighbours if they lie within this share of it.
_NEAR_SHARE = 0.2
_REFIT_ROUNDS, _REFIT_TOL = 10, 1e-4


@dataclass(frozen=True, kw_only=True, repr=False)
class OrdinalAudit(ClassAudit):
    """An audit of ordered grades.

    ``annotators`` also has ``bias``, ``noise`` and ``within_one``, and ``review`` is ordered by
    its ``expected_error``.
    """

    def summary(self) -> dict[str, Any]:
        """The figures that go into ``summary.json``."""
        summary = super().summary()
        summary["verdicts"] |= verdict_counts(self.annotators, GRADE_VERDICTS)
        return summary


def audit_grades(model: Any, given: Annotations, features: Any) -> OrdinalAudit:
    """Assess a model that was fitted to grades. The rows of ``features`` follow the items."""
    return as_grades(audit_classes(model, given, features, grades_judge(model)))


def grades_judge(model: Any) -> Rejudge:
    """How the annotators are judged as graders under this model."""
    tags = tags_of(model) or Tags()
    return judge_grading if tags.calibrated or tags.uses_features else _judge_by_refit


def as_grades(audit: ClassAudit) -> OrdinalAudit:
    """The audit with a queue and an overview that suit grades."""
    workings = workings_of(audit)
    y, rows = workings.y, workings.review_rows
    values = grade_values(y.classes)
    distances = np.abs(values[workings.assessed["label"][rows], None] - values)
    # An item that has no consensus, or one that gold contradicts, stays at the top.
    certain = audit.review["risk"].to_numpy() >= 1
    error = np.sum(workings.proba[rows] * distances, axis=1)
    if y.gold_codes is not None:
        gold = y.gold_codes[rows]
        error = np.where(gold >= 0, distances[np.arange(len(rows)), gold], error)
    review = audit.review.with_columns(
        reason=_reasons(y, rows),
        expected_error=pl.when(pl.col("label").is_not_null()).then(pl.Series(error)),
    )
    order = np.lexsort((-error, ~certain))
    lines = {"Grades" if key == "Classes" else key: line for key, line in audit.overview.items()}
    lines["Grades"] = " < ".join(map(id_text, y.classes[:12])) + " < ..." * (len(y.classes) > 12)
    if "Agreement" in lines:
        lines["Agreement"] = lines["Agreement"].replace("alpha", "ordinal alpha")
    changes: dict[str, Any] = {"review": review[order], "overview": lines}
    changes["_workings"] = replace(workings, review_rows=rows[order])
    return OrdinalAudit(**vars(audit) | changes)


def _judge_by_refit(
    annotators: pl.DataFrame, y: AnyPlace, proba: Consensus
) -> tuple[pl.DataFrame, Array]:
    """A consensus that ignores the order would pass one annotator's noise on to the others."""
    if Shrinkage().affords_confusion(len(y.annotators), len(y.classes)):
        labels = WeightedLabels(y, no_redundancy(len(y.annotators)), Shrinkage())
        model = OrdinalModel(OrdinalTuning(), labels.summary, team_evidence(y))
        posterior = WeightedSteps(model, labels).fit(_REFIT_ROUNDS, _REFIT_TOL).block_proba()

        def refitted(block: Block) -> Array:
            return posterior(with_label_weights(no_redundancy(block.n_annotators), block))

        return judge_grading(annotators, y, refitted)
    return judge_grading(annotators, y, proba)


def _reasons(y: Annotations, rows: Array) -> pl.Expr:
    voted, width = y.labels_per_item() > 0, np.zeros(len(y), dtype=np.int32)
    starts = y.indptr[:-1][voted]
    width[voted] = np.maximum.reduceat(y.label_codes, starts)
    width[voted] -= np.minimum.reduceat(y.label_codes, starts)
    far = pl.Series(width[rows] > max(1, _NEAR_SHARE * (len(y.classes) - 1)))
    how_far = pl.when(far).then(pl.lit(GRADE_REASONS[0])).otherwise(pl.lit(GRADE_REASONS[1]))
    vague = pl.col("reason").is_in(_VAGUE_REASONS) & (pl.col("confidence") < SURE)
    return pl.when(vague).then(how_far).otherwise("reason")
