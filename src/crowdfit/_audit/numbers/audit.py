"""Assesses the annotators and items of any model whose consensus is a number.

The audit takes only the consensus table from the model. It measures annotators by a robust fit of
its own, so that every method gets the same verdicts.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdfit._aggregate.numeric.crowd import robust_crowd
from crowdfit._audit.numbers.annotators import VERDICTS, annotator_table
from crowdfit._audit.numbers.findings import Findings, Reference, examine
from crowdfit._audit.numbers.review import review_queue
from crowdfit._audit.result import (
    Audit,
    Sizes,
    Workings,
    figures_apart,
    verdict_counts,
    verdict_line,
)
from crowdfit._audit.verdicts import reliable_codes
from crowdfit._columns.wording import count, figure
from crowdfit._em.number_blocks import LocalNumberBlocks
from crowdfit._em.remote import sample_rows
from crowdfit._labels.annotations import Annotations, read_log, rebuild, votes_of
from crowdfit._labels.fitting import count_gold
from crowdfit._metrics.agreement import MOST_PAIRED_LABELS, shared_agreement
from crowdfit._metrics.agreement_result import Agreement
from crowdfit._plan.fitted import has_fitted_items
from crowdfit._store.estimator import Tags, fit_summary, prediction_table, tags_of


@dataclass(frozen=True)
class NumberWorkings(Workings[Annotations]):
    """After a fit on a cluster, ``y`` holds only the items of the queue."""

    # The items whose consensus is described: all, or a sample of ``MOST_PAIRED_LABELS`` labels.
    sample: Annotations
    consensus: pl.DataFrame  # its rows follow ``sample.items``
    findings: Findings
    n_gold: int

    def sizes(self) -> Sizes:
        return Sizes.of(self.findings.sizes, int(self.findings.tally.labels.sum()), self.n_gold)


@dataclass(frozen=True, kw_only=True, repr=False)
class NumberAudit(Audit[NumberWorkings]):
    """An audit of labels that are numbers.

    Attributes
    ----------
    margin : float
        Half the width of the median item's 95% interval, among those without gold. Beyond two
        million labels it is from a sample of the items.
    agreement : Agreement
        As from :func:`crowdfit.agreement`. It counts every label, outliers too.
    """

    margin: float
    agreement: Agreement

    def summary(self) -> dict[str, Any]:
        """The figures that go into ``summary.json``."""
        return {
            "krippendorff_alpha": self.agreement.headline.value,
            "agreement": self.agreement.summary(),
            "median_margin": self.margin,
            "verdicts": verdict_counts(self.annotators, VERDICTS),
            "outliers": self.annotators["outliers"].sum(),
        }


def audit_numbers(model: Any, y: Annotations, features: Any) -> NumberAudit:
    """Assess a model whose consensus is a number. The rows of ``features`` follow the items."""
    learner = (tags_of(model) or Tags()).uses_features and features is not None
    fitted = has_fitted_items(model, y)
    consensus = (
        model.consensus_ if fitted else prediction_table(model, features if learner else None, y)
    )
    y = _with_fitted_gold(y, consensus) if fitted and model.n_gold_ else y
    blocks = LocalNumberBlocks(y)
    same = fitted and np.array_equal(y.annotators, model.annotators_)
    reference = Reference.build(robust_crowd(model if same else None, blocks), blocks)
    findings = examine(reference, y, consensus, model.predict(features) if learner else None)
    rows = sample_rows(y, MOST_PAIRED_LABELS)
    sample = y if isinstance(rows, slice) else y[rows]
    workings = NumberWorkings(
        model, y, features, read_log(y), sample, consensus[rows], findings, count_gold(y)
    )
    return complete_audit(
        workings, y[findings.review["row"].to_numpy()], reference, shared_agreement(y)
    )


def complete_audit(
    workings: NumberWorkings, queued: Annotations, reference: Reference, measured: Agreement
) -> NumberAudit:
    """The tables and the overview. ``queued`` holds the items of the findings' queue, in order."""
    model, consensus, findings = workings.model, workings.consensus, workings.findings
    annotators = annotator_table(queued.annotators, reference, findings.tally)
    trusted = reliable_codes(annotators, queued.annotators)
    widths = consensus["high"] - consensus["low"]
    margin = (
        float(np.median(open_widths)) / 2 if len(open_widths := widths.filter(widths > 0)) else 0
    )
    least, most = figures_apart(min(findings.extremes), max(findings.extremes))
    line = f"from {least} to {most}; a typical 95% interval is ±{figure(margin)}"
    line += "" if model.n_gold_ else ", apart from any error that all annotators share"
    lines = {}
    if (alpha := measured.headline.value) is not None:
        lines["Agreement"] = f"Krippendorff's interval alpha {alpha:z.2f}"
    lines["Consensus"] = line
    if held_out := fit_summary(model).get("held_out"):
        lines["Features"] = (
            f"alone, they miss a new item by about {figure(held_out['rmse'])} (RMSE); a constant "
            f"guess misses by {figure(held_out['constant_rmse'])}"
        )
    lines["Annotators"] = verdict_line(annotators)
    if outliers := int(findings.tally.outliers.sum()):
        lines["Outliers"] = f"{count(outliers, 'label')} far from the others; see the review queue"
    return NumberAudit(
        annotators=annotators,
        review=review_queue(findings.review, queued, reference.crowd, trusted),
        overview=lines,
        margin=margin,
        agreement=measured,
        _workings=workings,
    )


def _with_fitted_gold(y: Annotations, consensus: pl.DataFrame) -> Annotations:
    """Add the gold of the fit, which shows as intervals without a width."""
    gold = consensus.select(pl.when(pl.col("low") == pl.col("high")).then("label"))["label"]
    own = votes_of(y).gold_values
    values = gold.to_numpy() if own is None else np.where(np.isnan(own), gold.to_numpy(), own)
    return rebuild(y, gold_values=values)
