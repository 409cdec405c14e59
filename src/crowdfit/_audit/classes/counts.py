"""What the overview and the report say of all the items, in sums that add across items."""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import count_gold, has_evidence


class ItemCounts(NamedTuple):
    """The first three are over the items that have a vote or gold."""

    classes: Array  # (class,) by their consensus
    tenths: Array  # (10,) by their confidence
    confidence: float
    ties: int
    gold: int
    sizes: Counter[int]  # items by their number of labels
    moves: Counter[tuple[int, int]]  # overturned votes, by the vote's class and the consensus

    @classmethod
    def of(cls, y: Annotations, proba: Array, assessed: Array, changed: Array) -> Self:
        """Count from ``assess_items`` and ``changed_order``."""

        def count(block: Block) -> ItemCounts:
            own, votes = block.rows_of(assessed), np.diff(block.indptr)
            counted = np.flatnonzero(block.rows_of(known))
            label, leader = own["label"][counted], own["leader"]
            confidence = block.rows_of(proba)[counted, label]
            # Rounded first, so that a vote of 9 in 10 falls in the top bin.
            tenths = np.minimum((confidence * 10).round(6).astype(np.int8), 9)
            sizes = np.bincount(votes)
            return cls(
                np.bincount(label, minlength=len(y.classes)),
                np.bincount(tenths, minlength=10),
                float(confidence.sum()),
                int(np.count_nonzero((leader < 0) & (votes > 0))),
                0,
                Counter({int(size): int(sizes[size]) for size in np.flatnonzero(sizes)}),
                Counter(),
            )

        known, moved = has_evidence(y), (assessed[name][changed] for name in ("leader", "label"))
        moves = Counter(zip(*(classes.tolist() for classes in moved), strict=True))
        return cls(*LocalBlocks(y).total(count)._replace(gold=count_gold(y), moves=moves))

    @property
    def mean_confidence(self) -> float:
        return self.confidence / max(int(self.tenths.sum()), 1)

    def below(self, confidence: float) -> int:
        """How many items have less than a ``confidence`` that is a whole number of tenths."""
        return int(self.tenths[: round(confidence * 10)].sum())
