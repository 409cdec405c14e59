"""The last pass over a partition: it writes the consensus, and reports what the client needs."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._aggregate.base import ChannelAggregator
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.consensus import consensus_table
from crowdfit._labels.fitting import has_evidence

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
        n_labels = self.paired_labels.sum()
        expected = n_labels**2 - np.sum(self.paired_labels**2)
        return float(1 - (n_labels - 1) * self.disagreement / expected) if expected else None


def write_consensus(model: ChannelAggregator, y: Annotations, path: str) -> Findings:
    """Write the partition's consensus to ``path``. Running it again does no harm."""
    proba, votes, sizes = model._batch_proba(y), y.vote_counts(), y.labels_per_item()
    table = consensus_table(y.items, y.classes, proba, sizes, has_evidence(y))
    _write(table, Path(path))

    paired = sizes > 1
    differing_pairs = sizes**2 - np.einsum("ik,ik->i", votes, votes)
    tied = np.count_nonzero(proba == proba.max(axis=1, keepdims=True), axis=1) > 1
    review = table.select("item", "label", "confidence", reason=_reasons(votes, proba))
    if y.gold_codes is not None:
        review = review.filter(y.gold_codes < 0)
    return Findings(
        counts_under(y, proba).labels,
        votes[paired].sum(axis=0, dtype=float),
        float(np.sum(differing_pairs[paired] / (sizes[paired] - 1))),
        int(np.count_nonzero(tied & (sizes > 0))),
        _least_confident(review),
    )


def _write(table: pl.DataFrame, path: Path) -> None:
    # A worker that dies while writing leaves only this name, and its successor writes over it.
    unfinished = path.with_suffix(".partial")
    try:
        table.write_parquet(unfinished)
        unfinished.replace(path)
    except OSError as error:
        raise InputError(
            f"A worker cannot write into {path.parent} ({error}). Choose an --out folder that "
            "every worker can write to under the same path."
        ) from error


def _reasons(votes: Array, proba: Array) -> pl.Series:
    """The first reason that holds for each item, among those that need no verdict on annotators."""
    sizes, lead = votes.sum(axis=1), votes.max(axis=1)
    overturned = votes.argmax(axis=1) != proba.argmax(axis=1)
    holds = {
        "no votes": sizes == 0,
        "unanimous vote overturned": (sizes > 1) & (lead == sizes) & overturned,
        "tie": np.count_nonzero(votes == lead[:, None], axis=1) > 1,
        "single vote": sizes == 1,
        "majority overturned": overturned,
        "annotators disagree": lead < sizes,
        "annotators agree": lead == sizes,
    }
    return pl.Series(list(holds)).gather(np.select(list(holds.values()), range(len(holds))))


def _least_confident(review: pl.DataFrame) -> pl.DataFrame:
    """Items without a vote have no confidence, and come first."""
    return review.lazy().sort("confidence", "item").head(REVIEW_ITEMS).collect()
