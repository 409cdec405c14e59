"""The audit of classes and grades on a cluster, and the last pass, which writes the consensus."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._aggregate.base import Aggregator, batch_proba, block_proba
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
from crowdfit._copies.pairs import sample
from crowdfit._core.errors import InputError
from crowdfit._core.settings import make_rng
from crowdfit._em.blocks import add_statistics
from crowdfit._em.remote import RemoteLabels
from crowdfit._labels.annotations import Annotations, rebuild
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import has_evidence
from crowdfit._metrics.agreement import MOST_PAIRED_LABELS, agreement_from
from crowdfit._metrics.coincidences import sum_remote_coincidences

# The report shows the votes of fewer than this many items of a table.
_SHOWN_ROWS = 100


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


def judge(model: Aggregator, y: RemoteLabels) -> Judgement:
    """Assess the annotators, by sums over the partitions."""
    sums = sum_remote_coincidences(y)
    measured = agreement_from(sums, sample(y, MOST_PAIRED_LABELS), make_rng(0))
    rejudge = grades_judge(model) if y.kind == "ordinal" else None
    return judge_annotators(model, y, block_proba(model), measured, rejudge=rejudge)


def write_consensus(
    model: Aggregator, judgement: Judgement, y: Annotations, path: str, first_item: int
) -> Findings:
    """Write the partition's consensus to ``path``. Running it again does no harm."""
    audit = _audit_part(model, judgement, y)
    workings, sizes = workings_of(audit), y.labels_per_item()
    table = consensus_table(y.items, y.classes, workings.proba, sizes, has_evidence(y), kind=y.kind)
    write_part(table, Path(path))
    return Findings(
        workings.counts,
        audit.review.with_columns(row=first_item + workings.review_rows),
        audit.changed.with_columns(row=first_item + workings.changed_rows).head(_SHOWN_ROWS),
    )


def whole_audit(
    model: Aggregator, judgement: Judgement, y: RemoteLabels, findings: Findings
) -> ClassAudit:
    """The audit of all partitions. Its ``changed`` and its labels are those of a few items only."""
    counts, review, changed = findings
    if y.kind == "ordinal":
        keys = (pl.col("risk") >= 1, "expected_error")
        review = review.sort(keys, descending=True, maintain_order=True)
    heads = [table["row"].head(_SHOWN_ROWS).to_numpy() for table in (review, changed)]
    # Whom to ask is spread over the whole queue, so it cannot be settled within a partition.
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


def write_part(table: pl.DataFrame, path: Path) -> None:
    """Write a partition's table, whole or not at all."""
    # A worker that dies while writing leaves only this name, and its successor writes over it.
    unfinished = path.with_suffix(".partial")
    try:
        table.write_parquet(unfinished)
        unfinished.replace(path)
    except OSError as error:
        raise InputError(
            f"A worker cannot write into {path.parent} ({error}). Choose an output folder that "
            "every worker can write to under the same path."
        ) from error


def _audit_part(model: Aggregator, judgement: Judgement, y: Annotations) -> ClassAudit:
    y = rebuild(y, annotators=model.annotators_)
    judgement = replace(judgement, key=judgement.key.on(y))
    audit = audit_items(model, y, batch_proba(model, y), judgement)
    return as_grades(audit) if y.kind == "ordinal" else audit


def _top(table: pl.DataFrame, by: str, most: int) -> pl.DataFrame:
    return table.sort(by, "row", descending=[True, False]).head(most)
