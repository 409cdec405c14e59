"""How verdicts on annotators are decided, whatever the kind of label."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array

# A verdict, a mark on each annotator to whom it applies, and the reason for the one at a position.
Rule = tuple[str, Array, Callable[[int], str]]


def decide(rules: Sequence[Rule]) -> dict[str, list[str]]:
    """The columns ``verdict`` and ``reason``. The first rule that applies decides."""
    first = [rules[at] for at in np.argmax([applies for _, applies, _ in rules], axis=0).tolist()]
    return {
        "verdict": [verdict for verdict, _, _ in first],
        "reason": [reason(at) for at, (_, _, reason) in enumerate(first)],
    }


def reliable_codes(annotators: pl.DataFrame, ids: Array) -> Array:
    """The positions in ``ids`` of the table's reliable annotators, in the table's order."""
    return match_ids(annotators.filter(verdict="reliable")["annotator"].to_numpy(), ids)
