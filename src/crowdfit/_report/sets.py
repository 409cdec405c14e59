"""Gathers the content of a page on multi-label answers."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdfit._audit.result import verdict_counts
from crowdfit._audit.sets.annotators import VERDICTS
from crowdfit._audit.sets.audit import SetAudit
from crowdfit._audit.sets.review import REASONS
from crowdfit._columns.ids import id_text
from crowdfit._columns.wording import count, listing, percent
from crowdfit._report.findings import (
    Finding,
    agreement_finding,
    input_findings,
    trust,
    verb,
    with_verdict,
)

_MOST_ANNOTATORS, _MOST_CLASSES, _MOST_QUEUED = 300, 200, 50
# Recall and precision this far apart show a leaning, and an alpha under this a class in dispute.
_LEANING, _POOR_ALPHA = 0.15, 0.4
# Verdicts that take the colour of a verdict on classes or grades.
_COLOURS = {"misses-classes": "harsh", "adds-classes": "lenient", "constant": "one-class"}
_FAULTS = {
    "misses-classes": ("misses classes", "miss classes", "They leave out many that apply"),
    "adds-classes": ("adds classes", "add classes", "Many that they name do not apply"),
    "random": ("does not follow the others", "do not follow the others", "They may be guessing"),
    "constant": ("always gives one answer", "always give one answer", "It may be a default"),
}


def content(audit: SetAudit, run: dict[str, Any]) -> dict[str, Any]:
    """The template's name and its variables."""
    counts, reasons = verdict_counts(audit.annotators), audit.review["reason"].value_counts()
    faulty = ~pl.col("verdict").is_in(["reliable", "too-few-labels"])
    people = audit.annotators.with_row_index("rank")
    people = people.sort(faulty, "labels", descending=True, maintain_order=True)
    classes = audit.classes.sort("share", descending=True, maintain_order=True).head(_MOST_CLASSES)
    alphas = audit.agreement.per_class_alpha
    return {
        "template": "sets/page.html",
        "findings": [
            agreement_finding(audit.agreement),
            *_disputed(audit),
            *_leaning(audit, run),
            trust(audit),
            *_faults(audit),
            *input_findings(run),
        ],
        "classes": [row | {"alpha": alphas[id_text(row["class"])]} for row in classes.to_dicts()],
        "people": people.head(_MOST_ANNOTATORS).sort("rank").to_dicts(),
        "verdicts": {verdict: counts[verdict] for verdict in VERDICTS if verdict in counts},
        "colours": {verdict: _COLOURS.get(verdict, verdict) for verdict in VERDICTS},
        "queue": audit.review.head(_MOST_QUEUED).to_dicts(),
        "reasons": dict(sorted(reasons.rows(), key=lambda row: REASONS.index(row[0]))),
    }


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


def _faults(audit: SetAudit) -> Iterator[Finding]:
    for verdict, (singular, plural, advice) in _FAULTS.items():
        if n := len(rows := with_verdict(audit, verdict).sort("labels", descending=True)):
            lead = f"{count(n, 'annotator')} {verb(n, singular, plural)}."
            detail = f"{advice}: {listing(rows['annotator'].to_list())}."
            yield Finding("warn", lead, detail, "annotators")
