"""The sentences at the top of a page on classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from crowdfit._audit.classes.audit import ClassAudit
from crowdfit._audit.result import workings_of
from crowdfit._columns.wording import count, listing, percent, quote
from crowdfit._report.classes.copies import copy_groups
from crowdfit._report.findings import (
    SQUARED_ERROR,
    Finding,
    agreement_finding,
    input_findings,
    most_harmful,
    share_of_labels,
    trust,
    typical_error,
    verb,
    with_verdict,
)

_NOTABLE_SHARE = 0.1
_NOTABLE_LABELS = 10
# A classifier must beat a constant guess by this much to be of use.
_USEFUL_GAIN = 0.03
_FAULTS = {
    "random": "Cannot be told from guessing",
    "one-class": "Nearly always the same answer",
    "swaps-classes": "Two classes swapped",
}


def findings(audit: ClassAudit, run: dict[str, Any], consensus: dict[str, Any]) -> list[Finding]:
    """What a reader should know, the broadest first."""
    return [
        agreement_finding(audit.agreement),
        _review(audit, run, consensus),
        *_classifier(run),
        trust(audit),
        *_harm(audit),
        *_faults(audit),
        *_copies(audit),
        *_regions(audit),
        *_confusion(audit),
        *_thin_evidence(run, consensus),
        *input_findings(run),
    ]


def _review(audit: ClassAudit, run: dict[str, Any], consensus: dict[str, Any]) -> Finding:
    doubtful, sure = consensus["doubtful"], percent(consensus["sure"])
    changed = (
        f"The model overturns the plain vote on {count(consensus['changed'], 'item')}."
        if consensus["changed"]
        else "The model never overturns the plain vote."
    )
    if not doubtful:
        lead = f"The consensus has a confidence of {sure} or more on every item."
        return Finding("good", lead, changed, "review")
    share = doubtful / run["n_items"]
    return Finding(
        "warn" if share > _NOTABLE_SHARE else "info",
        f"The consensus is in doubt on {count(doubtful, 'item')} ({percent(share)}).",
        f"Its confidence there is under {sure}; start at the top of the review queue. {changed}",
        "review",
    )


def _classifier(run: dict[str, Any]) -> Iterator[Finding]:
    if not (held_out := run["held_out"]):
        return
    if (accuracy := held_out["accuracy"]) is None:
        detail = f"It was {held_out['method']}. The confidence on this page is likely too high."
        yield Finding("warn", "The classifier's accuracy is not known.", detail, "training")
        return
    useful = accuracy >= held_out["constant_guess"] + _USEFUL_GAIN
    yield Finding(
        "info" if useful else "warn",
        f"The classifier is right on about {percent(accuracy)} of new items"
        f"{'' if useful else ', which is little or no better than guessing'}.",
        f"Always naming the commonest class would give {percent(held_out['constant_guess'])}. "
        "Both are estimated from the labels of held-out items.",
        "training",
    )


def _harm(audit: ClassAudit) -> Iterator[Finding]:
    faulty = audit.annotators.filter(pl.col("quality").is_in(["weak", *_FAULTS]))
    if "noise" in faulty:
        return most_harmful(audit, faulty, SQUARED_ERROR, typical_error)
    wrong = pl.col("labels") * (1 - pl.col("accuracy"))
    return most_harmful(
        audit, faulty, wrong, lambda row: f"is right on about {percent(row['accuracy'])}"
    )


def _faults(audit: ClassAudit) -> Iterator[Finding]:
    faulty = with_verdict(audit, *_FAULTS).sort("labels", descending=True, maintain_order=True)
    if len(faulty):
        share = share_of_labels(audit, faulty)
        groups = faulty.partition_by("verdict", as_dict=True)
        yield Finding(
            "warn",
            f"{count(len(faulty), 'annotator')}, with {percent(share)} of the labels, "
            f"{verb(len(faulty), 'needs', 'need')} a closer look.",
            " ".join(
                f"{fault}: {listing(groups[verdict,]['annotator'])}."
                for verdict, fault in _FAULTS.items()
                if (verdict,) in groups
            ),
            "annotators",
        )


def _copies(audit: ClassAudit) -> Iterator[Finding]:
    if groups := copy_groups(audit):
        copies = with_verdict(audit, "near-copy")
        members = sum(len(group["members"]) for group in groups)
        good = len(copies.filter(quality="reliable"))
        yield Finding(
            "warn",
            f"{members:,} annotators form {count(len(groups), 'group')} of near-copies.",
            f"{listing(groups[0]['members'])}{verb(len(groups), '', ', for example,')} make the "
            "same mistakes, so their agreement is not a second opinion. Copying aside, "
            f"{good:,} of the {members:,} would be rated reliable.",
            "similarity",
        )


def _regions(audit: ClassAudit) -> Iterator[Finding]:
    if n_regions := len(audit.weak_regions):
        region = audit.weak_regions.row(0, named=True)
        yield Finding(
            "info",
            f"{count(n_regions, 'annotator')} {verb(n_regions, 'is', 'are')} weak in one part of "
            "the data.",
            f"Where {region['where']}, {quote(region['annotator'])} is right "
            f"{percent(region['accuracy'])} of the time, against "
            f"{percent(region['accuracy_elsewhere'])} elsewhere.",
            "regions",
        )


def _confusion(audit: ClassAudit) -> Iterator[Finding]:
    crowd, classes = workings_of(audit).tally.crowd, workings_of(audit).y.classes
    mistakes = crowd - np.diag(np.diag(crowd))
    true, given = np.unravel_index(mistakes.argmax(), mistakes.shape)
    rates = mistakes / np.maximum(crowd.sum(axis=1, keepdims=True), 1)
    usual = rates.sum() / (rates.size - len(rates))
    if mistakes[true, given] >= _NOTABLE_LABELS and rates[true, given] >= max(
        _NOTABLE_SHARE, 1.5 * usual
    ):
        yield Finding(
            "info",
            f"The commonest mistake is to label {quote(classes[true])} as {quote(classes[given])}.",
            f"It was made about {mistakes[true, given]:,.0f} times, which is "
            f"{percent(rates[true, given])} of the labels on that class. "
            "Check how the guidelines tell the two apart.",
            "classes",
        )


def _thin_evidence(run: dict[str, Any], consensus: dict[str, Any]) -> Iterator[Finding]:
    if run["n_annotators"] == 2 and not run["n_gold"]:
        yield Finding(
            "info",
            "Two annotators cannot show which of them is right.",
            "A third annotator, or gold, on the items where they differ would tell them apart.",
            "annotators",
        )
    if (single := consensus["single"]) > _NOTABLE_SHARE * run["n_items"]:
        yield Finding(
            "info",
            f"{count(single, 'item')} ({percent(single / run['n_items'])}) "
            f"{verb(single, 'rests', 'rest')} on a single label.",
            "No second annotator has checked these.",
            "review",
        )
