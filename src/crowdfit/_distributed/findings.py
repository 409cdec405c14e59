"""The last pass over a partition: it writes the consensus, and reports what the client needs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._aggregate.base import ChannelAggregator, batch_proba
from crowdfit._audit.classes.review import REASONS, reason_codes
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.settings import make_rng
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import has_evidence
from crowdfit._metrics.coefficients import alpha_from_sums
from crowdfit._metrics.coincidences import sum_coincidences

REVIEW_ITEMS = 10_000


class Findings(NamedTuple):
    """Sums over items, and the least confident of them."""

    label_counts: Array  # (annotator, true class, given label), under the consensus
    paired_labels: Array  # (class,) labels of the items that have two or more
    disagreement: float  # Krippendorff's observed disagreement among those
    ties: int
    review: pl.DataFrame

    def add(self, other: "Findings") -> "Findings":
        """The findings of two partitions together."""
        return Findings(
            self.label_counts + other.label_counts,
            self.paired_labels + other.paired_labels,
            self.disagreement + other.disagreement,
            self.ties + other.ties,
            _least_confident(pl.concat([self.review, other.review])),
        )

    def krippendorff_alpha(self) -> float | None:
        """The nominal alpha, or None where no two labels could have differed."""
        if np.count_nonzero(self.paired_labels) < 2:
            return None
        return float(alpha_from_sums(self.paired_labels, np.asarray(self.disagreement)))


def write_consensus(model: ChannelAggregator, y: Annotations, path: str) -> Findings:
    """Write the partition's consensus to ``path``. Running it again does no harm."""
    proba, sizes = batch_proba(model, y), y.labels_per_item()
    table = consensus_table(y.items, y.classes, proba, sizes, has_evidence(y), kind=y.kind)
    write_part(table, Path(path))

    sums, nobody = sum_coincidences(y, make_rng(0)), np.zeros(len(y.annotators), dtype=bool)
    reasons = LocalBlocks(y).rows(lambda part: reason_codes(part, part.rows_of(proba), nobody)[0])
    tied = np.count_nonzero(proba == proba.max(axis=1, keepdims=True), axis=1) > 1
    review = table.select("item", "label", "confidence", reason=pl.Series(REASONS).gather(reasons))
    if y.gold_codes is not None:
        review = review.filter(y.gold_codes < 0)
    return Findings(
        counts_under(y, proba).labels,
        sums.labels.sum(axis=0),
        float(sums.disagreement["nominal"].sum()),
        int(np.count_nonzero(tied & (sizes > 0))),
        _least_confident(review),
    )


def write_part(table: pl.DataFrame, path: Path) -> None:
    """Write a partition's table, whole or not at all."""
    # A worker that dies while writing leaves only this name, and its successor writes over it.
    unfinished = path.with_suffix(".partial")
    try:
        table.write_parquet(unfinished)
        unfinished.replace(path)
    except OSError as error:
        raise InputError(
            f"A worker cannot write into {path.parent} ({error}). Choose an output folder that "
            "every worker can write to under the same path."
        ) from error


def _least_confident(review: pl.DataFrame) -> pl.DataFrame:
    """Items without a vote have no confidence, and come first."""
    return review.lazy().sort("confidence", "item").head(REVIEW_ITEMS).collect()
