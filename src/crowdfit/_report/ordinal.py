"""A page on ordered grades: that on classes, with bias told apart from noise."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdfit._audit.classes.review import SURE
from crowdfit._audit.ordinal import GRADE_REASONS, GRADE_VERDICTS, OrdinalAudit
from crowdfit._columns.wording import count, listing
from crowdfit._report.classes import page
from crowdfit._report.findings import Finding, verb, with_verdict
from crowdfit._report.numbers import plots


def content(audit: OrdinalAudit, run: dict[str, Any]) -> dict[str, Any]:
    """The template's name and its variables."""
    shown = page.content(audit, run)
    after_trust = 1 + [finding.section for finding in shown["findings"]].index("annotators")
    shown["findings"][after_trust:after_trust] = _biases(audit)
    shown["findings"] = [
        finding._replace(detail=finding.detail.replace("Two classes swapped", "Scale upside down"))
        for finding in shown["findings"]
    ]
    doubtful = audit.review.filter(pl.col("confidence") < SURE)["reason"]
    counts = [(reason, int((doubtful == reason).sum())) for reason in GRADE_REASONS]
    shown["queue"]["reasons"] += [(reason, n) for reason, n in counts if n]
    judged = audit.annotators.filter(pl.col("verdict") != "too-few-labels")
    return shown | {"template": "ordinal/page.html", "leaning": plots.bias_against_noise(judged)}


def _biases(audit: OrdinalAudit) -> Iterator[Finding]:
    biased = with_verdict(audit, *GRADE_VERDICTS).sort(pl.col("bias").abs(), descending=True)
    if n_biased := len(biased):
        groups = biased.partition_by("verdict", as_dict=True)
        sides = [
            f"{side} than the consensus: {listing(groups[verdict,]['annotator'])}."
            for verdict, side in zip(GRADE_VERDICTS, ("Lower", "Higher"), strict=True)
            if (verdict,) in groups
        ]
        yield Finding(
            "info",
            f"{count(n_biased, 'annotator')} {verb(n_biased, 'is', 'are')} steadily harsh or "
            "lenient.",
            f"{' '.join(sides)} They follow the items, so agreeing on examples of each grade "
            "should bring them into line.",
            "bias",
        )
