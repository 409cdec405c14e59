"""Assesses the annotators, classes and items of any model of multi-label answers."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np
import polars as pl

from crowdfit._aggregate.sets.estimator import MultiLabelAggregator
from crowdfit._aggregate.sets.rule import fit_rule
from crowdfit._audit.result import Audit, Workings, verdict_counts, verdict_line
from crowdfit._audit.sets.annotators import VERDICTS, annotator_table, share, tally_of, totals
from crowdfit._audit.sets.review import review_queue, with_ask_next
from crowdfit._audit.verdicts import reliable_codes
from crowdfit._columns.wording import percent
from crowdfit._core.arrays import Array
from crowdfit._em.set_blocks import SetBlocks
from crowdfit._labels.annotations import Annotations, read_log
from crowdfit._labels.fitting import has_gold
from crowdfit._labels.sets import in_set_classes
from crowdfit._metrics.agreement import shared_agreement
from crowdfit._metrics.set_agreement import SetAgreement
from crowdfit._plan.fitted import has_fitted_items
from crowdfit._store.estimator import fit_summary, gold_rows


@dataclass(frozen=True, kw_only=True, repr=False)
class SetAudit(Audit[Workings[Annotations]]):
    """An audit of multi-label answers.

    Attributes
    ----------
    classes : polars.DataFrame
        For each ``class``: the ``items`` whose consensus has it, its expected ``share`` of the
        items, the crowd's ``recall`` and ``precision``, and Krippendorff's ``alpha``.
    agreement : Agreement
        As from :func:`crowdfit.agreement`.
    recall, precision : float or None
        Of a single answer, over all annotators and classes.
    confidence : float or None
        The mean chance that an item's whole set of classes is right, among those without gold.
    """

    classes: pl.DataFrame
    agreement: SetAgreement
    recall: float | None
    precision: float | None
    confidence: float | None

    def summary(self) -> dict[str, Any]:
        """The figures that go into ``summary.json``."""
        return {
            "krippendorff_alpha": self.agreement.headline.value,
            "agreement": self.agreement.summary(),
            "mean_confidence": self.confidence,
            "recall": self.recall,
            "precision": self.precision,
            "per_class": self.classes.to_dicts(),
            "verdicts": verdict_counts(self.annotators, VERDICTS),
        }


def audit_sets(model: Any, y: Annotations, features: Any) -> SetAudit:
    """Assess a model of multi-label answers. The rows of ``features`` follow the items."""
    fitted = has_fitted_items(model, y)
    y = in_set_classes(_with_fitted_gold(model, y) if fitted else y, model.classes_)
    blocks, gold = SetBlocks(y), has_gold(y)
    given = _consensus(model, y, features, fitted)
    proba = reference = blocks.rows(lambda block: block.with_gold(block.rows_of(given).copy()))
    if isinstance(model, MultiLabelAggregator) and model.method == "majority":
        # Shares of the vote are no probabilities, so the default judges the annotators.
        reference = blocks.rows(fit_rule(y).rule.proba)
    sizes, votes = blocks.rows(lambda block: block.sizes), blocks.rows(lambda block: block.votes)
    checked = tally_of(y, reference, gold | (sizes > 1))
    annotators = annotator_table(y, checked, tally_of(y, reference, gold))
    trusted = reliable_codes(annotators, y.annotators)
    review = with_ask_next(review_queue(y, proba, votes, sizes), y, reference, checked, trusted)
    measured = cast(SetAgreement, shared_agreement(y))
    found, applied, named = totals(checked, "class")
    classes = measured.per_class.select(
        "class",
        items=pl.Series(np.sum(proba > 0.5, axis=0)),
        share=pl.Series(np.nanmean(proba, axis=0)),
        recall=pl.Series(share(found, applied), nan_to_null=True),
        precision=pl.Series(share(found, named), nan_to_null=True),
        alpha="alpha",
    )
    recall, precision = (
        float(found.sum() / whole.sum()) if whole.sum() >= 0.5 else None
        for whole in (applied, named)
    )
    sure = review["confidence"].drop_nulls().to_numpy()
    confidence, lines = float(sure.mean()) if len(sure) else None, {}
    if (alpha := measured.headline.value) is not None:
        lines["Agreement"] = f"Krippendorff's alpha {alpha:z.2f} over all classes"
    sets = (proba[~np.isnan(proba[:, 0])] > 0.5).sum(axis=1)
    lines["Consensus"] = (
        f"{sets.mean():.1f} classes an item, and none on {percent(np.mean(sets == 0))}"
    )
    if confidence is not None:
        lines["Consensus"] += f"; mean confidence in the whole set {percent(confidence)}"
    if recall is not None and precision is not None:
        lines["An answer"] = (
            f"finds {percent(recall)} of the classes that apply, and {percent(precision)} of "
            "those it names are right"
        )
    if (explained := fit_summary(model).get("auto", {}).get("explained")) is not None:
        lines["Features"] = (
            f"alone, they explain {percent(explained)} of the variance of held-out items' consensus"
        )
    return SetAudit(
        annotators=annotators,
        review=review,
        overview=lines | {"Annotators": verdict_line(annotators)},
        classes=classes,
        agreement=measured,
        recall=recall,
        precision=precision,
        confidence=confidence,
        _workings=Workings(model, y, features, read_log(y)),
    )


def _with_fitted_gold(model: Any, y: Annotations) -> Annotations:
    """Add the gold that the fit was given, on the fitted items where ``y`` has none itself."""
    rows = gold_rows(model)
    if rows is None:
        return y
    rows = rows[~has_gold(y)[rows]]
    answers = [model.classes_[row].tolist() for row in model.proba_[rows] > 0.5]
    return y.with_gold(dict(zip(y.items[rows].tolist(), answers, strict=True))) if answers else y


def _consensus(model: Any, y: Annotations, features: Any, fitted: bool) -> Array:
    if fitted and np.array_equal(y.annotators, model.annotators_):
        return model.proba_
    if isinstance(model, MultiLabelAggregator):
        return model.predict_proba(y)
    return model.predict_consensus(features, y)
