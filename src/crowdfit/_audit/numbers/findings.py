"""One pass over the labels, with sums by annotator and the items to look at again.

Findings add up, so they serve a cluster's partitions too.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from crowdfit._aggregate.numeric.gold import gold_pairs
from crowdfit._aggregate.numeric.gold_noise import gold_moments, measured_by_gold
from crowdfit._annotators.gaussian import Crowd, voices, weigh
from crowdfit._annotators.outliers import FAR
from crowdfit._audit.result import count_sizes
from crowdfit._core.arrays import Array
from crowdfit._em.blocks import add_statistics
from crowdfit._em.number_blocks import LocalNumberBlocks, NumberBlock, NumberBlocks
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_gold

REVIEW_ITEMS = 10_000
# The queue takes them in this order, and the widest interval first within each.
REASONS = (
    "no labels",
    "gold is far from the labels",
    "one label is far from the others",
    "the features suggest another value",
    "labels disagree",
    "a single label",
    "among the least certain",
)
_UNVOTED, _GOLD, _OUTLIER, _FEATURES, _DISAGREE, _SINGLE, _OTHER = range(len(REASONS))
# In standard deviations.
_UNUSUAL = 3


@dataclass(frozen=True)
class Reference:
    """What labels are measured by: a robust fit, and the gold that is consistent with it."""

    crowd: Crowd
    gold: Array  # as from ``gold_pairs``
    gold_moments: Array

    @classmethod
    def build(cls, crowd: Crowd, blocks: NumberBlocks) -> "Reference":
        pairs, _ = gold_pairs(partial(_posterior, crowd), blocks, crowd.unit)
        moments = gold_moments(crowd, pairs, blocks)
        if measured := measured_by_gold(crowd, moments, pairs.shape[1]):
            crowd = measured
            pairs, _ = gold_pairs(partial(_posterior, crowd), blocks, crowd.unit)
        return cls(crowd, pairs, moments)


def _posterior(crowd: Crowd, block: NumberBlock) -> tuple[Array, Array]:
    weighed = weigh(crowd, block)
    return weighed.mean * crowd.unit, crowd.unit / np.sqrt(weighed.precision)


class Tally(NamedTuple):
    """Sums by annotator. Below, x is the mean of the item's other labels and y is their own."""

    labels: Array
    outliers: Array
    # (6, annotator), over the labels that have an x: 1, x, y, xx, xy and yy, in the crowd's unit.
    moments: Array
    gold_labels: Array
    gold_errors: Array  # absolute


class Findings(NamedTuple):
    tally: Tally
    reasons: Array  # how many items have each
    sizes: Counter[int]  # items by their number of labels
    extremes: list[float]  # the least and the greatest consensus of each run of items
    # The head of the queue, which is in the order of ``rank``, ``doubt`` and the item's ``row``.
    review: pl.DataFrame

    def add(self, other: "Findings") -> "Findings":
        """The findings of two partitions together."""
        return Findings(
            add_statistics(self.tally, other.tally),
            self.reasons + other.reasons,
            self.sizes + other.sizes,
            self.extremes + other.extremes,
            _head(pl.concat([self.review, other.review])),
        )


def examine(
    reference: Reference,
    y: Annotations,
    consensus: pl.DataFrame,
    predicted: Array | None = None,
    first_item: int = 0,
) -> Findings:
    """Assess ``y``, whose items follow the rows of ``consensus`` and of a regressor's values."""
    blocks = LocalNumberBlocks(y)
    tallies, parts = zip(*blocks.map(partial(_examine, reference)), strict=True)
    reasons, labels = np.concatenate(parts), consensus["label"]
    if predicted is not None:
        misses = np.abs(labels.to_numpy() - predicted)
        unusual = misses > _UNUSUAL * 1.4826 * np.nanmedian(misses)
        reasons[unusual] = np.minimum(reasons[unusual], _FEATURES)
    rows = np.flatnonzero(~has_gold(y) | (reasons == _GOLD))
    counts = np.bincount(reasons[rows], minlength=len(REASONS))
    widths = (consensus["high"] - consensus["low"]).fill_null(0).fill_nan(0).to_numpy()
    keys = {
        # The last reasons only explain a wide interval, and do not move an item up the queue.
        "rank": np.minimum(reasons[rows], _DISAGREE),
        # Rounded, so that equal intervals keep the items' order whatever their rounding errors.
        "doubt": pl.Series(widths[rows]).round_sig_figs(9),
        "row": first_item + rows,
    }
    queue = _head(pl.DataFrame(keys))
    rows = queue["row"].to_numpy() - first_item
    review = consensus[rows].with_columns(reason=pl.Series(REASONS).gather(reasons[rows]))
    return Findings(
        reduce(add_statistics, tallies),
        counts,
        count_sizes(y),
        [end for end in (labels.min(), labels.max()) if isinstance(end, float)],
        review.hstack(queue),
    )


def _head(queue: pl.DataFrame) -> pl.DataFrame:
    return queue.lazy().sort("rank", -pl.col("doubt"), "row").head(REVIEW_ITEMS).collect()


def _examine(reference: Reference, block: NumberBlock) -> tuple[Tally, Array]:
    crowd = reference.crowd
    weighed = weigh(crowd, block)
    equal = voices(crowd, block, weighed.trust)
    heard, lost = block.by_item(equal), weighed.trust < 0.5
    counted = weighed.trust * (heard[block.items] - equal > 0.5)
    reach = 10 * FAR * np.sqrt(crowd.total_variance)
    own = np.clip(weighed.values - crowd.mean, -reach, reach)
    others = np.clip(weighed.others(block, weighed.weights) - crowd.mean, -reach, reach)
    x, y = counted * others, counted * own
    moments = [block.by_annotator(part) for part in (counted, x, y, x * others, x * own, y * own)]

    misfit = block.by_item(weighed.weights * weighed.residuals**2)
    reasons = np.where(block.sizes == 1, _SINGLE, _OTHER)
    reasons[np.sqrt(2 * misfit) - np.sqrt(2 * np.maximum(heard - 1, 0)) > 2] = _DISAGREE
    reasons[block.items[lost]] = _OUTLIER
    gold_labels = gold_errors = np.zeros(block.n_annotators)
    if block.gold is not None:
        errors = np.abs(block.values - block.gold[block.items])
        gold_labels = block.by_annotator(~np.isnan(errors))
        gold_errors = block.by_annotator(np.nan_to_num(errors))
        known = np.flatnonzero(~np.isnan(block.gold))
        reasons[known[~np.isin(weighed.mean[known] * crowd.unit, reference.gold[0])]] = _GOLD
    reasons[block.sizes == 0] = _UNVOTED
    outliers = np.bincount(block.annotators[lost], minlength=block.n_annotators)
    tally = Tally(block.by_annotator(), outliers, np.array(moments), gold_labels, gold_errors)
    return tally, reasons.astype(np.int8)
