"""The sentences at the top of the page that suit every kind of label."""

from collections.abc import Callable, Iterator
from math import hypot
from typing import Any, NamedTuple

import polars as pl

from crowdfit._audit.result import Audit, workings_of
from crowdfit._columns.wording import count, figure, listing, percent, quote
from crowdfit._metrics.agreement_result import Agreement

# Krippendorff's guide (Content Analysis, 2004): rely on 0.8, and take 0.667 as tentative.
_GOOD_ALPHA, _FAIR_ALPHA = 0.8, 0.667
_MOST_HARMFUL = 3
# The harm done on a scale of numbers or grades.
SQUARED_ERROR = pl.col("labels") * (pl.col("bias") ** 2 + pl.col("noise") ** 2)
# What is said of one annotator with a verdict and of several, and any advice.
Fault = tuple[str, str, str]


class Finding(NamedTuple):
    tone: str  # "good", "info" or "warn"
    lead: str
    detail: str
    section: str


def agreement_finding(measured: Agreement) -> Finding:
    alpha = measured.headline
    if alpha.value is None:
        return Finding("warn", "Agreement cannot be measured.", f"Here, {alpha.why}.", "agreement")
    name = "alpha" if measured.level == "nominal" else f"{measured.level} alpha"
    raw = measured.raw.value
    match = "" if raw is None else f"Two labels of the same item match {percent(raw)} of the time. "
    detail = (
        f"{match}Krippendorff's {name} is {alpha.value:z.2f}, where 0 is chance and {_GOOD_ALPHA} "
        "is the usual bar for relying on a single label."
    )
    if alpha.value >= _GOOD_ALPHA:
        return Finding("good", "Annotators agree well.", detail, "agreement")
    if alpha.value >= _FAIR_ALPHA:
        return Finding("info", "Annotators agree fairly well.", detail, "agreement")
    return Finding("warn", "Annotators often disagree.", detail, "agreement")


def trust(audit: Audit[Any]) -> Finding:
    reliable = with_verdict(audit, "reliable")
    sentences = []
    share = share_of_labels(audit, reliable)
    if len(reliable):
        best = reliable.row(0, named=True)
        sentences.append(
            f"They gave {percent(share)} of the labels. The surest is {quote(best['annotator'])}, "
            f"{best['reason']}."
        )
    others = []
    if weak := len(with_verdict(audit, "weak")):
        others.append(f"{weak:,} {verb(weak, 'is', 'are')} weak")
    if few := len(with_verdict(audit, "too-few-labels")):
        others.append(f"{few:,} cannot be judged yet")
    if others:
        sentences.append(f"Of {'the rest' if len(reliable) else 'them'}, {' and '.join(others)}.")
    return Finding(
        "good" if share > 0.5 else "warn",
        f"{len(reliable):,} of {count(len(audit.annotators), 'annotator')} "
        f"{verb(len(reliable), 'is', 'are')} rated reliable.",
        " ".join(sentences),
        "annotators",
    )


def _rated(row: dict[str, Any]) -> str:
    return f"is rated {row['verdict']}"


def most_harmful(
    audit: Audit[Any],
    faulty: pl.DataFrame,
    harm: pl.Expr,
    fault: Callable[[dict[str, Any]], str] = _rated,
) -> Iterator[Finding]:
    """Names those of ``faulty`` who do most ``harm``. A busy one does more than an idle one."""
    worst = faulty.sort(harm, descending=True, nulls_last=True, maintain_order=True)
    if worst.is_empty():
        return

    def record(row: dict[str, Any]) -> str:
        busiest = (audit.annotators["labels"] >= row["labels"]).sum() == 1
        return (
            f"{quote(row['annotator'])} gave {count(row['labels'], 'label')}"
            f"{', more than anyone else,' if busiest else ''} and {fault(row)}."
        )

    named = worst.head(_MOST_HARMFUL)
    lead = (
        f"{verb(len(named), 'Annotator', 'Annotators')} {listing(named['annotator'])} "
        f"{verb(len(named), 'does', 'do')} the most harm."
    )
    yield Finding("warn", lead, " ".join(map(record, named.to_dicts())), "annotators")


def annotator_findings(
    audit: Audit[Any],
    faults: dict[str, Fault],
    harm: pl.Expr,
    fault: Callable[[dict[str, Any]], str] = _rated,
    also: tuple[str, ...] = (),
) -> Iterator[Finding]:
    """Who is reliable, who does most ``harm``, and who has each of the ``faults``.

    Those with ``also`` verdicts can do harm too.
    """
    yield trust(audit)
    yield from most_harmful(audit, with_verdict(audit, *faults, *also), harm, fault)
    for verdict, (singular, plural, advice) in faults.items():
        rows = with_verdict(audit, verdict).sort("labels", descending=True, maintain_order=True)
        if n := len(rows):
            lead = f"{count(n, 'annotator')} {verb(n, singular, plural)}."
            start = f"{advice}:" if advice else verb(n, "That is", "They are")
            yield Finding("warn", lead, f"{start} {listing(rows['annotator'])}.", "annotators")


def typical_error(row: dict[str, Any]) -> str:
    """The fault that ``SQUARED_ERROR`` measures."""
    if row["bias"] is None or row["noise"] is None:
        return _rated(row)
    return f"is typically off by {figure(hypot(row['bias'], row['noise']), 2)}"


def input_findings(run: dict[str, Any]) -> Iterator[Finding]:
    dropped = run["reading"]["rows_dropped"]
    if n_dropped := sum(dropped.values()):
        reasons = "; ".join(f"{reason}: {rows:,}" for reason, rows in dropped.items())
        lead = f"{count(n_dropped, 'row')} of the input {verb(n_dropped, 'was', 'were')} not used."
        yield Finding("info", lead, f"{reasons[:1].upper()}{reasons[1:]}.", "input")


def with_verdict(audit: Audit[Any], *verdicts: str) -> pl.DataFrame:
    return audit.annotators.filter(pl.col("verdict").is_in(verdicts))


def share_of_labels(audit: Audit[Any], annotators: pl.DataFrame) -> float:
    return int(annotators["labels"].sum()) / workings_of(audit).sizes().n_labels


def verb(number: int, singular: str, plural: str) -> str:
    return singular if number == 1 else plural
