"""Gathers the content of a page on multi-label answers."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdfit._audit.sets.annotators import VERDICTS
from crowdfit._audit.sets.audit import SetAudit
from crowdfit._audit.sets.review import REASONS
from crowdfit._columns.ids import id_text
from crowdfit._columns.sets import EMPTY_SET
from crowdfit._columns.wording import listing, percent, shorten
from crowdfit._report.annotator_table import Column, annotator_table
from crowdfit._report.findings import Finding, agreement_finding, annotator_findings, input_findings
from crowdfit._report.queue import queue_head
from crowdfit._report.run import true_shares

_MOST_CLASSES = 200
# Recall and precision this far apart show a leaning, and an alpha under this a class in dispute.
_LEANING, _POOR_ALPHA = 0.15, 0.4
_COLUMNS = (
    Column("Recall", "recall", percent),
    Column("Precision", "precision", percent),
    Column("Recall on gold", "gold_recall", percent, lambda row: f"on {row['gold_labels']:,}"),
)
_FAULTS = {
    "misses-classes": ("misses classes", "miss classes", "They leave out many that apply"),
    "adds-classes": ("adds classes", "add classes", "Many that they name do not apply"),
    "random": ("does not follow the others", "do not follow the others", "They may be guessing"),
    "constant": ("always gives one answer", "always give one answer", "It may be a default"),
}


def content(audit: SetAudit, run: dict[str, Any]) -> dict[str, Any]:
    """The template's name and its variables."""
    reasons = audit.review["reason"].value_counts()
    errors = pl.col("labels") * (2 - pl.col("recall") - pl.col("precision").fill_null(1))
    classes = audit.classes
    if shares := true_shares(run["estimates"]):
        classes = classes.with_columns(share=pl.Series(shares))
    classes = classes.sort("share", descending=True, maintain_order=True).head(_MOST_CLASSES)
    alphas = audit.agreement.per_class_alpha
    return {
        "template": "sets/page.html",
        "findings": [
            agreement_finding(audit.agreement),
            *_disputed(audit),
            *_leaning(audit, run),
            *annotator_findings(audit, _FAULTS, errors, also=("weak",)),
            *input_findings(run),
        ],
        "classes": [row | {"alpha": alphas[id_text(row["class"])]} for row in classes.to_dicts()],
        "people": annotator_table(audit.annotators, _COLUMNS, VERDICTS),
        "queue": queue_head(audit, _answer),
        "reasons": sorted(reasons.rows(), key=lambda row: REASONS.index(row[0])),
    }


def _answer(answer: object) -> str:
    return "no class" if answer == EMPTY_SET else shorten(answer, 200)


def _disputed(audit: SetAudit) -> Iterator[Finding]:
    poor = audit.classes.filter(pl.col("alpha") < _POOR_ALPHA).sort("alpha")
    if 0 < len(poor) < len(audit.classes):
        lead = f"They agree least on {listing(poor['class'].to_list())}."
        detail = f"Alpha there is under {_POOR_ALPHA}. A clearer definition may help."
        yield Finding("warn", lead, detail, "classes")


def _leaning(audit: SetAudit, run: dict[str, Any]) -> Iterator[Finding]:
    if audit.recall is None or audit.precision is None:
        return
    detail = (
        f"An answer finds {percent(audit.recall)} of the classes that apply, and "
        f"{percent(audit.precision)} of those it names are right."
    )
    if not run["n_gold"]:
        detail += " Only gold can show the classes that every annotator misses."
    if audit.precision - audit.recall > _LEANING:
        yield Finding("warn", "Annotators miss more than they add.", detail, "classes")
    elif audit.recall - audit.precision > _LEANING:
        yield Finding("warn", "Annotators add more than they miss.", detail, "classes")
    else:
        yield Finding("info", "Annotators miss about as much as they add.", detail, "classes")
