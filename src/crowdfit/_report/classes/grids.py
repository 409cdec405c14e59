"""Shaded grids of classes against classes."""

from typing import Any

import numpy as np

from crowdfit._audit.classes.tally import busiest_classes
from crowdfit._core.arrays import Array
from crowdfit._report.text import axis_names

MOST_CLASSES = 12


def class_grid(counts: Array, classes: Array) -> dict[str, Any]:
    """JSON values for a grid: each row's total, and its percentages; None for an empty row."""
    shown, totals = busiest_classes(counts, MOST_CLASSES), counts.sum(axis=1)
    shares = 100 * counts[np.ix_(shown, shown)] / np.maximum(totals[shown, None], 1e-9)
    rows = shares.round().astype(int).tolist()
    sizes = totals[shown].round().astype(int).tolist()
    return {
        "classes": axis_names(classes[shown].tolist()),
        "rows": [row if size else None for row, size in zip(rows, sizes, strict=True)],
        "totals": sizes,
        "omitted": len(classes) - len(shown),
    }
