"""Gathers the content of a page on numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from crowdfit._audit.numbers.annotators import VERDICTS
from crowdfit._audit.numbers.audit import NumberAudit
from crowdfit._audit.numbers.findings import REASONS
from crowdfit._audit.result import workings_of
from crowdfit._columns.wording import count, figure, percent
from crowdfit._report.annotator_table import Column, annotator_table
from crowdfit._report.findings import (
    SQUARED_ERROR,
    Finding,
    agreement_finding,
    annotator_findings,
    input_findings,
    typical_error,
    verb,
)
from crowdfit._report.numbers import plots
from crowdfit._report.queue import queue_head
from crowdfit._store.estimator import fit_summary

_NOTABLE_SHARE = 0.1
_COLUMNS = (
    Column("Bias", "bias", figure, lambda row: f"±{figure(row['bias_high'] - row['bias'], 2)}"),
    Column("Noise", "noise", figure),
    Column("Outliers", "outliers", "{:,}".format),
    Column("Error on gold", "gold_mae", figure, lambda row: f"on {row['gold_labels']:,}"),
)
_FAULTS = {
    "biased": ("is biased", "are biased", "They read steadily high or low"),
    "noisy": ("is noisy", "are noisy", "Their labels scatter widely"),
    "other-scale": ("uses another scale", "use another scale", "Check their unit and direction"),
    "random": ("does not follow the others", "do not follow the others", "They may be guessing"),
    "constant": ("always gives one number", "always give one number", "It may be a default"),
}


def content(audit: NumberAudit, run: dict[str, Any]) -> dict[str, Any]:
    """The template's name and its variables."""
    workings = workings_of(audit)
    consensus = workings.consensus
    margins = (consensus["high"] - consensus["low"]) / 2
    # Enough digits to show an interval's ends apart, however large the values.
    size = np.nanmedian(np.abs(consensus["label"].to_numpy()))
    digits = np.log10(size / audit.margin) + 2.5 if size and audit.margin else 4
    digits = int(np.clip(digits, 3, 12))
    reasons = zip(REASONS[:-1], workings.findings.reasons.tolist(), strict=False)
    stands_for = run["n_items"] / len(consensus)
    return {
        "template": "numbers/page.html",
        "findings": [
            agreement_finding(audit.agreement),
            _precision(audit, run),
            *_features(audit),
            *_outliers(audit),
            *annotator_findings(audit, _FAULTS, SQUARED_ERROR, typical_error),
            *_thin_evidence(audit, run),
            *input_findings(run),
        ],
        "figure": lambda value, digits=3: "" if value is None else figure(value, digits),
        "digits": digits,
        "people": annotator_table(audit.annotators, _COLUMNS, VERDICTS),
        "queue": queue_head(audit, "{:.12g}".format, ordered=True),
        "reasons": [(name, n) for name, n in reasons if n],
        "crowd": plots.bias_against_noise(audit.annotators),
        "scatter": plots.labels_against_consensus(workings.sample, consensus),
        "values": plots.histogram(consensus["label"], stands_for),
        "margins": plots.histogram(margins.filter(margins > 0), stands_for),
    }


def _precision(audit: NumberAudit, run: dict[str, Any]) -> Finding:
    labels = workings_of(audit).consensus["label"].to_numpy()
    low, high = np.nanquantile(labels, [0.1, 0.9])
    if not audit.margin:
        return Finding("info", "No item has an interval of any width.", "", "spread")
    scale = "" if run["n_gold"] else " Only gold can show an error that all annotators share."
    return Finding(
        "good" if audit.margin < (high - low) / 4 else "warn",
        f"A typical item is known to within ±{figure(audit.margin)}.",
        f"The middle 80% of the items span {figure(high - low)}.{scale}",
        "spread",
    )


def _features(audit: NumberAudit) -> Iterator[Finding]:
    if held_out := fit_summary(workings_of(audit).model).get("held_out"):
        helps = held_out["features_help"]
        lead = f"From features alone, a new item is missed by about {figure(held_out['rmse'])}."
        detail = (
            "That is the root mean square error on held-out items, without the labels' own noise. "
            f"A constant guess misses by {figure(held_out['constant_rmse'])}"
            + ("." if helps else ", so the features add nothing clear.")
        )
        yield Finding("good" if helps else "warn", lead, detail, "spread")


def _outliers(audit: NumberAudit) -> Iterator[Finding]:
    if n := int(audit.annotators["outliers"].sum()):
        lead = f"{count(n, 'label')} {verb(n, 'is', 'are')} far from the others on the same item."
        detail = "Look for typos at the top of the review queue. They distort the agreement too."
        yield Finding("warn", lead, detail, "review")


def _thin_evidence(audit: NumberAudit, run: dict[str, Any]) -> Iterator[Finding]:
    if run["n_annotators"] == 2 and not run["n_gold"]:
        lead = "Two annotators cannot show which of them is biased or noisy."
        yield Finding("info", lead, "A third annotator, or gold, would.", "annotators")
    single = workings_of(audit).findings.sizes[1]
    if single > _NOTABLE_SHARE * run["n_items"]:
        lead = (
            f"{count(single, 'item')} ({percent(single / run['n_items'])}) "
            f"{verb(single, 'rests', 'rest')} on a single label."
        )
        yield Finding("info", lead, "No second annotator has checked these.", "review")
