"""Classes and grades on a cluster, with the same passes as on one machine."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._aggregate.base import Aggregator, batch_proba, block_proba, fit_remote
from crowdfit._audit.classes.audit import (
    ClassAudit,
    Judgement,
    audit_items,
    judge_annotators,
    overview,
)
from crowdfit._audit.classes.counts import ItemCounts
from crowdfit._audit.classes.review import ASK_FROM_RISK, LONGEST_QUEUE, SURE
from crowdfit._audit.ordinal import as_grades, grades_judge
from crowdfit._audit.result import workings_of
from crowdfit._core.arrays import Array
from crowdfit._core.files import PathLike
from crowdfit._core.progress import progress
from crowdfit._distributed.aggregate import (
    ClusterKind,
    write_consensus,
)
from crowdfit._distributed.blocks import ClusterLabels
from crowdfit._em.blocks import LocalBlocks, add_statistics
from crowdfit._em.remote import consensus_of
from crowdfit._labels.annotations import Annotations, rebuild
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import has_evidence
from crowdfit._metrics.agreement import measure_agreement

# The report shows the votes of fewer than this many items of a table.
_SHOWN_ROWS = 100
_METHODS = ("auto", "majority", "dawid-skene", "one-coin", "mace", "ibcc")


class Findings(NamedTuple):
    """Sums over items, and the heads of two tables. Their column ``row`` is an item's position."""

    counts: ItemCounts
    review: pl.DataFrame
    changed: pl.DataFrame

    def add(self, other: "Findings") -> "Findings":
        """The findings of two partitions together."""
        return Findings(
            add_statistics(self.counts, other.counts),
            _top(pl.concat([self.review, other.review]), "risk", LONGEST_QUEUE),
            _top(pl.concat([self.changed, other.changed]), "confidence", _SHOWN_ROWS),
        )


def _fit(model: Aggregator, y: ClusterLabels) -> Aggregator:
    fit_remote(model, y)
    return model


def _consensus(model: Aggregator) -> Callable[[Annotations], Array]:
    return partial(consensus_of, block_proba(model))


def _audit(model: Aggregator, y: ClusterLabels, folder: PathLike) -> ClassAudit:
    with progress("Assessing annotators"):
        measured = measure_agreement(y)
        rejudge = grades_judge(model) if y.kind == "ordinal" else None
        judgement = judge_annotators(model, y, block_proba(model), measured, rejudge=rejudge)
    # Whom to ask is spread over the whole queue, so a partition is given nobody to choose from.
    assess = partial(_assess, model, replace(judgement, ranking=judgement.ranking[:0]))
    return _whole_audit(model, judgement, y, write_consensus(y, folder, assess, Findings.add))


def _assess(
    model: Aggregator, judgement: Judgement, y: Annotations, first_item: int
) -> tuple[pl.DataFrame, Findings]:
    audit = _audit_part(model, judgement, y)
    workings, sizes = workings_of(audit), y.labels_per_item()
    table = consensus_table(y.items, y.classes, workings.proba, sizes, has_evidence(y), kind=y.kind)
    return table, Findings(
        workings.counts,
        audit.review.with_columns(row=first_item + workings.review_rows),
        audit.changed.with_columns(row=first_item + workings.changed_rows).head(_SHOWN_ROWS),
    )


def _whole_audit(
    model: Aggregator, judgement: Judgement, y: ClusterLabels, findings: Findings
) -> ClassAudit:
    """The audit of all partitions. Its ``changed`` and its labels are those of a few items only."""
    counts, review, changed = findings
    if y.kind == "ordinal":
        keys = (pl.col("risk") >= 1, "expected_error")
        review = review.sort(keys, descending=True, maintain_order=True)
    heads = [table["row"].head(_SHOWN_ROWS).to_numpy() for table in (review, changed)]
    doubtful = review.filter(pl.col("risk") >= ASK_FROM_RISK)["row"].to_numpy()
    rows = np.unique(np.concatenate([[0], *heads, doubtful]))
    shown = _audit_part(model, judgement, y[rows])
    asked = shown.review.select("ask_next", row=rows[workings_of(shown).review_rows])
    review = review.update(asked, on="row", include_nulls=True)
    queued, overturned = (np.searchsorted(rows, head) for head in heads)
    confidence = counts.mean_confidence, counts.below(SURE)
    consensus = overview(y.classes, None, shown.annotators, confidence)["Consensus"]
    return replace(
        shown,
        review=review.drop("row"),
        changed=changed.drop("row"),
        overview=shown.overview | {"Consensus": consensus},
        _workings=replace(
            workings_of(shown), counts=counts, review_rows=queued, changed_rows=overturned
        ),
    )


def _audit_part(model: Aggregator, judgement: Judgement, y: Annotations) -> ClassAudit:
    y = rebuild(y, annotators=model.annotators_)
    judgement = replace(judgement, key=judgement.key.on(y))
    audit = audit_items(model, y, batch_proba(model, y), judgement)
    return as_grades(audit) if y.kind == "ordinal" else audit


def _top(table: pl.DataFrame, by: str, most: int) -> pl.DataFrame:
    return table.sort(by, "row", descending=[True, False]).head(most)


CLASSES = ClusterKind(_METHODS, LocalBlocks, _fit, _consensus, _audit)
