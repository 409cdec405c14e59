"""The sentences at the top of the page."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from crowdfit._audit.audit import Audit
from crowdfit._audit.wording import count, listing, percent, quote

# Krippendorff's guide (Content Analysis, 2004): rely on 0.8, and take 0.667 as tentative.
_GOOD_ALPHA, _FAIR_ALPHA = 0.8, 0.667
_NOTABLE_SHARE = 0.1
_NOTABLE_LABELS = 10
_FAULTS = {
    "random": "Cannot be told from guessing",
    "one-class": "Nearly always the same answer",
    "swaps-classes": "Two classes swapped",
}


class Finding(NamedTuple):
    tone: str  # "good", "info" or "warn"
    lead: str
    detail: str
    section: str


def findings(audit: Audit, run: dict[str, Any], consensus: dict[str, Any]) -> list[Finding]:
    """What a reader should know, the broadest first."""
    return [
        _agreement(audit),
        _review(audit, run, consensus),
        _trust(audit),
        *_faults(audit),
        *_copies(audit),
        *_regions(audit),
        *_confusion(audit),
        *_thin_evidence(run, consensus),
        *_input(run),
    ]


def _agreement(audit: Audit) -> Finding:
    alpha = audit.agreement.alpha["nominal"]
    if alpha.value is None:
        return Finding("warn", "Agreement cannot be measured.", f"Here, {alpha.why}.", "agreement")
    detail = (
        f"Two labels of the same item match {percent(audit.agreement.raw.value or 0)} of the "
        f"time. Krippendorff's alpha is {alpha.value:z.2f}, where 0 is chance and {_GOOD_ALPHA} "
        "is the usual bar for relying on a single label."
    )
    if alpha.value >= _GOOD_ALPHA:
        return Finding("good", "Annotators agree well.", detail, "agreement")
    if alpha.value >= _FAIR_ALPHA:
        return Finding("info", "Annotators agree fairly well.", detail, "agreement")
    return Finding("warn", "Annotators often disagree.", detail, "agreement")


def _review(audit: Audit, run: dict[str, Any], consensus: dict[str, Any]) -> Finding:
    doubtful, sure = consensus["doubtful"], percent(consensus["sure"])
    changed = (
        f"The model overturns the plain vote on {count(len(audit.changed), 'item')}."
        if len(audit.changed)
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


def _trust(audit: Audit) -> Finding:
    reliable = _with_verdict(audit, "reliable")
    sentences = []
    share = _share_of_labels(audit, reliable)
    if len(reliable):
        best = reliable.row(0, named=True)
        sentences.append(
            f"They gave {percent(share)} of the labels. The surest is {quote(best['annotator'])}, "
            f"{best['reason']}."
        )
    others = []
    if weak := len(_with_verdict(audit, "weak")):
        others.append(f"{weak:,} {_verb(weak, 'is', 'are')} weak")
    if few := len(_with_verdict(audit, "too-few-labels")):
        others.append(f"{few:,} cannot be judged yet")
    if others:
        sentences.append(f"Of {'the rest' if len(reliable) else 'them'}, {' and '.join(others)}.")
    return Finding(
        "good" if share > 0.5 else "warn",
        f"{len(reliable):,} of {count(len(audit.annotators), 'annotator')} "
        f"{_verb(len(reliable), 'is', 'are')} rated reliable.",
        " ".join(sentences),
        "annotators",
    )


def _faults(audit: Audit) -> Iterator[Finding]:
    faulty = _with_verdict(audit, *_FAULTS).sort("labels", descending=True, maintain_order=True)
    if len(faulty):
        share = _share_of_labels(audit, faulty)
        groups = faulty.partition_by("verdict", as_dict=True)
        yield Finding(
            "warn",
            f"{count(len(faulty), 'annotator')}, with {percent(share)} of the labels, "
            f"{_verb(len(faulty), 'needs', 'need')} a closer look.",
            " ".join(
                f"{fault}: {listing(groups[verdict,]['annotator'])}."
                for verdict, fault in _FAULTS.items()
                if (verdict,) in groups
            ),
            "annotators",
        )


def _copies(audit: Audit) -> Iterator[Finding]:
    if n_pairs := len(audit.near_copies):
        first, second, *_ = audit.near_copies.row(0)
        yield Finding(
            "warn",
            f"{count(n_pairs, 'pair')} of annotators {_verb(n_pairs, 'is', 'are')} near-copies.",
            f"{quote(first)} and {quote(second)}{_verb(n_pairs, '', ', for example,')} make the "
            "same mistakes, so their agreement is not a second opinion.",
            "similarity",
        )


def _regions(audit: Audit) -> Iterator[Finding]:
    if n_regions := len(audit.weak_regions):
        region = audit.weak_regions.row(0, named=True)
        yield Finding(
            "info",
            f"{count(n_regions, 'annotator')} {_verb(n_regions, 'is', 'are')} weak in one part of "
            "the data.",
            f"Where {region['where']}, {quote(region['annotator'])} is right "
            f"{percent(region['accuracy'])} of the time, against "
            f"{percent(region['accuracy_elsewhere'])} elsewhere.",
            "regions",
        )


def _confusion(audit: Audit) -> Iterator[Finding]:
    crowd, classes = audit._workings.tally.crowd, audit._workings.y.classes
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
            f"It accounts for {percent(rates[true, given])} of the labels "
            "on that class. Check how the guidelines tell the two apart.",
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
            f"{_verb(single, 'rests', 'rest')} on a single label.",
            "No second annotator has checked these.",
            "review",
        )


def _input(run: dict[str, Any]) -> Iterator[Finding]:
    dropped = run["reading"]["rows_dropped"]
    if n_dropped := sum(dropped.values()):
        reasons = "; ".join(f"{reason}: {rows:,}" for reason, rows in dropped.items())
        lead = f"{count(n_dropped, 'row')} of the input {_verb(n_dropped, 'was', 'were')} not used."
        yield Finding("info", lead, f"{reasons[:1].upper()}{reasons[1:]}.", "input")
    if warnings := run["warnings"]:
        yield Finding(
            "warn", f"The run gave {count(len(warnings), 'warning')}.", warnings[0], "input"
        )


def _with_verdict(audit: Audit, *verdicts: str) -> pl.DataFrame:
    return audit.annotators.filter(pl.col("verdict").is_in(verdicts))


def _share_of_labels(audit: Audit, annotators: pl.DataFrame) -> float:
    return int(annotators["labels"].sum()) / audit._workings.y.n_labels


def _verb(number: int, singular: str, plural: str) -> str:
    return singular if number == 1 else plural
