"""Gathers the content of a page on comparisons."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdfit._audit.pairs.audit import PairAudit
from crowdfit._audit.pairs.verdicts import VERDICTS
from crowdfit._audit.result import workings_of
from crowdfit._columns.wording import count, percent, quote
from crowdfit._rank.base import found_order
from crowdfit._report.annotator_table import ON_GOLD, Column, annotator_table
from crowdfit._report.findings import Finding, annotator_findings, input_findings
from crowdfit._report.queue import who_voted

_MOST_GROUPS = 12
_MOST_ITEMS = 150
_MOST_PAIRS = 30
_COLUMNS = (
    Column(
        "Reliability",
        "reliability",
        aside=lambda row: f"({row['reliability_low']:z.1f} to {row['reliability_high']:z.1f})",
    ),
    Column("Side bias", "side_bias"),
    Column("Ties", "tie_share", percent),
    ON_GOLD,
)
_FAULTS = {
    "one-sided": ("favours one side", "favour one side", ""),
    "random": ("answers no better than a coin", "answer no better than a coin", ""),
    "reversed": ("tends to pick the worse item", "tend to pick the worse item", ""),
}


def content(audit: PairAudit, run: dict[str, Any]) -> dict[str, Any]:
    """The template's name and its variables."""
    n_groups = audit.ranking["group"].n_unique()
    shown = min(n_groups, _MOST_GROUPS)
    people = audit.annotators
    wasted = pl.col("labels") * (1 - pl.col("reliability"))
    return {
        "template": "pairs/page.html",
        "findings": [
            *_ranking_findings(audit),
            *annotator_findings(audit, _FAULTS, wasted),
            *input_findings(run),
        ],
        "ordered": found_order(workings_of(audit).model),
        "n_groups": n_groups,
        "charts": [_chart(audit, group, _MOST_ITEMS // shown) for group in range(1, shown + 1)],
        "people": annotator_table(people, _COLUMNS, VERDICTS),
        "queue": _queue(audit),
        "tie_share": (people["tie_share"] * people["labels"]).sum() / run["n_labels"],
    }


def _queue(audit: PairAudit) -> list[dict[str, Any]]:
    """The head of the queue, with the comparisons that each pair already has."""
    head, made = audit.review.head(_MOST_PAIRS), workings_of(audit).y.to_frame()

    def among(items: pl.Series) -> pl.Expr:
        return pl.all_horizontal(pl.col("left", "right").is_in(items.implode()))

    made = made.filter(among(pl.concat([head["left"], head["right"]])))
    votes = [made.filter(among(pl.Series(pair))) for pair in head.select("left", "right").rows()]
    details = who_voted(audit, votes)
    return [row | detail for row, detail in zip(head.to_dicts(), details, strict=True)]


def _chart(audit: PairAudit, group: int, most: int) -> dict[str, Any]:
    """The top of one group, with each score's place along the axis from 0 to 1."""
    from matplotlib.ticker import MaxNLocator

    whole = audit.ranking.filter(group=group)
    rows = whole.head(most).to_dicts()
    ends = min(row["low"] for row in rows), max(row["high"] for row in rows)
    ticks = [float(tick) for tick in MaxNLocator(6).tick_values(*ends)]
    gaps = audit.neighbours.filter(group=group).head(most).to_dicts()

    def place(score: float) -> float:
        return (score - ticks[0]) / (ticks[-1] - ticks[0])

    for row, gap in zip(rows, [*gaps, None], strict=False):
        row.update(places=[place(row[name]) for name in ("low", "score", "high")], gap=gap)
    marks = [(f"{round(tick, 9):zg}", place(tick)) for tick in ticks]
    return {"group": group, "size": len(whole), "rows": rows, "ticks": marks}


def _ranking_findings(audit: PairAudit) -> Iterator[Finding]:
    if not found_order(workings_of(audit).model):
        detail = "They show no more order than coin tosses would. The order below may be noise."
        yield Finding("warn", "These comparisons support no ranking.", detail, "ranking")
        return
    if (n_groups := audit.ranking["group"].n_unique()) > 1:
        lead = f"The items fall into {n_groups:,} groups that were never compared."
        detail = "An item cannot be ranked against those of another group, whatever their scores."
        yield Finding("warn", lead, detail, "ranking")
    top = audit.neighbours.row(0, named=True)
    first, second = quote(top["item"]), quote(top["next"])
    where = " of the largest group" if n_groups > 1 else ""
    detail = f"The chance that it is better than {second} is {percent(top['probability'])}."
    if top["distinct"]:
        yield Finding("good", f"{first} is clearly the best{where}.", detail, "ranking")
    else:
        lead = f"{first} has the top score{where}, but its lead is not clear."
        yield Finding("info", lead, f"{detail} A clear lead needs over 97.5%.", "ranking")
    if unclear := len(audit.neighbours.filter(distinct=False)):
        lead = (
            f"{unclear:,} of {count(len(audit.neighbours), 'pair')} of neighbours cannot be told "
            "apart."
        )
        left, right = map(quote, audit.review.row(0)[:2])
        yield Finding("info", lead, f"Compare {left} with {right} next.", "review")
