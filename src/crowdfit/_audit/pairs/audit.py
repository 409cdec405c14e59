"""Assesses the annotators and the ranking of a model of comparisons."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from crowdfit._audit.pairs.annotators import measure_annotators
from crowdfit._audit.pairs.review import neighbours, review_queue
from crowdfit._audit.pairs.verdicts import VERDICTS, judge
from crowdfit._audit.result import Audit, Workings, verdict_counts, verdict_line
from crowdfit._audit.verdicts import reliable_codes
from crowdfit._columns.wording import count, quote
from crowdfit._labels.annotations import read_log
from crowdfit._labels.pairs.preferences import Preferences
from crowdfit._rank.base import Ranker, found_order, ranker_for, was_fitted_to
from crowdfit._rank.neighbours import ranking_order

_LEADERS_SHOWN = 5
_FIRST = ("annotator", "labels", "side_bias")


@dataclass(frozen=True, kw_only=True, repr=False)
class PairAudit(Audit[Workings[Preferences]]):
    """An audit of comparisons. ``review`` holds the pairs to compare next.

    Attributes
    ----------
    ranking : polars.DataFrame
        The consensus, group by group, the best first.
    neighbours : polars.DataFrame
        Each ``item`` and the ``next`` below it, the ``probability`` that their order is right, and
        whether they are ``distinct``: whether the 95% interval of their gap leaves out 0.
    """

    ranking: pl.DataFrame
    neighbours: pl.DataFrame

    def summary(self) -> dict[str, Any]:
        """The figures that go into ``summary.json``."""
        return {
            "verdicts": verdict_counts(self.annotators, VERDICTS),
            "neighbours": len(self.neighbours),
            "neighbours_told_apart": int(self.neighbours["distinct"].sum()),
        }


def audit_pairs(model: Ranker, pairs: Preferences, features: None) -> PairAudit:
    """Assess the comparisons that the model was fitted to, or a new batch."""
    if not was_fitted_to(model, pairs):
        model = ranker_for(model, pairs)
    figures, ordered = measure_annotators(model, pairs), found_order(model)
    verdicts = [judge(row, ordered) for row in figures.iter_rows(named=True)]
    annotators = figures.select(
        *_FIRST, *pl.DataFrame(verdicts, ["verdict", "reason"], orient="row"), pl.exclude(_FIRST)
    ).sort("reliability_low", descending=True, maintain_order=True)
    ranking, gaps = model.consensus_[ranking_order(model)], neighbours(model, pairs)
    return PairAudit(
        annotators=annotators,
        review=review_queue(model, pairs, reliable_codes(annotators, pairs.annotators)),
        overview=_overview(ranking, gaps, ordered) | {"Annotators": verdict_line(annotators)},
        ranking=ranking,
        neighbours=gaps,
        _workings=Workings(model, pairs, features, read_log(pairs)),
    )


def _overview(ranking: pl.DataFrame, gaps: pl.DataFrame, ordered: bool) -> dict[str, str]:
    if not ordered:
        return {"Ranking": "none; the comparisons show no more order than coin tosses would"}
    largest = ranking.filter(group=1)["item"]
    signs = [" > " if distinct else " ~ " for distinct in gaps["distinct"][:_LEADERS_SHOWN]]
    first, *others = map(quote, largest[:_LEADERS_SHOWN])
    line = first + "".join(sign + item for sign, item in zip(signs, others, strict=False))
    lines = {"Ranking": line + (" ..." if len(largest) > _LEADERS_SHOWN else "")}
    if (n_groups := ranking["group"].n_unique()) > 1:
        lines["Groups"] = f"{n_groups:,}, never compared with one another; that is the largest"
    unclear = len(gaps) - int(gaps["distinct"].sum())
    lines["Neighbours"] = f"{unclear:,} of {count(len(gaps), 'pair')} cannot be told apart (~)"
    return lines
