"""Shaded grids of classes against classes."""

from functools import cache
from typing import Any

import numpy as np

from crowdfit._audit.classes.tally import busiest_classes
from crowdfit._core.arrays import Array
from crowdfit._report.text import axis_names

MOST_CLASSES = 12


def class_grids(counts: Array, classes: Array) -> list[dict[str, Any]]:
    """JSON values for a stack of grids: each row's total and percentages; None for an empty row."""
    shown = busiest_classes(counts, MOST_CLASSES)
    totals = np.take_along_axis(counts.sum(axis=2), shown, axis=1)
    cells = counts[np.arange(len(counts))[:, None, None], shown[:, :, None], shown[:, None, :]]
    shares = 100 * cells / np.maximum(totals[:, :, None], 1e-9)
    names = cache(lambda *codes: axis_names(classes[list(codes)].tolist()))
    whole = (part.round().astype(int).tolist() for part in (shown, shares, totals))
    return [
        {
            "classes": names(*codes),
            "rows": [row if size else None for row, size in zip(rows, sizes, strict=True)],
            "totals": sizes,
            "omitted": len(classes) - len(codes),
        }
        for codes, rows, sizes in zip(*whole, strict=True)
    ]
