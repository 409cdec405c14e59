"""The table of estimates, and what a command and the report say of it."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from crowdfit._audit.result import figures_apart
from crowdfit._checks.gold_sample import GoldSample
from crowdfit._columns.wording import count, quote
from crowdfit._estimate.intervals import Interval

_MOST_SHARES_PRINTED = 6


def estimate_rows(quantity: str, interval: Interval, of: pl.Series | None = None) -> pl.DataFrame:
    """The rows of one quantity."""
    names = pl.Series([None], dtype=pl.String) if of is None else of
    table = pl.DataFrame({"of": names, **interval._asdict()})
    return table.select(pl.lit(quantity).alias("quantity"), pl.all())


@dataclass(frozen=True)
class Estimates:
    """What the gold showed."""

    table: pl.DataFrame
    sample: GoldSample
    panel_applies: bool

    def summary(self) -> dict[str, Any]:
        """The entry in ``summary.json``. The annotators' rows are only in the tables."""
        return {
            "gold_items": len(self.sample.rows),
            "items": self.sample.n_items,
            "probabilities_stated": self.sample.stated,
            "no_interval": self.sample.fault,
            "figures": self.table.filter(pl.col("quantity") != "annotator_accuracy").to_dicts(),
            "panel_applies": self.panel_applies,
        }

    def overview(self) -> dict[str, str]:
        """The lines with which a command's output begins."""
        if self.sample.fault:
            return {"Gold": f"It settles its own items, but gives no interval. {self.sample.fault}"}
        size = count(len(self.sample.rows), "item")
        drawn = "" if self.sample.stated else ", taken to be a random sample"
        lines = {"Gold": f"{size}{drawn}; 95% intervals are in brackets"}
        if not self.sample.n_rest:
            lines["Gold"] = f"{size}, which is all of them"
        for _, _, *ends in self.table.filter(quantity="consensus_accuracy").rows():
            lines["Accuracy"] = "the consensus is right on {:.1%} ({:.1%} to {:.1%})".format(*ends)
        for _, _, *ends in self.table.filter(quantity="mean").rows():
            lines["True mean"] = "{} ({} to {})".format(*figures_apart(*ends))
        shares = self.table.filter(quantity="share")
        if more := max(len(shares) - _MOST_SHARES_PRINTED, 0):
            shares = shares.sort("estimate", descending=True).head(_MOST_SHARES_PRINTED)
        if len(shares):
            lines["Shares"] = ", ".join(
                f"{quote(name)} {estimate:.1%} ({low:.1%} to {high:.1%})"
                for _, name, estimate, low, high in shares.rows()
            ) + (f" and {more:,} more" if more else "")
        return lines

    def advice(self) -> dict[str, str]:
        """The line with which it ends, if there is a next step."""
        step = "crowdfit panel finds the fewest of these annotators who are as good as all"
        return {"Next": step} if self.panel_applies else {}
