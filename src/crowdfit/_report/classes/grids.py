"""Shaded grids of classes against classes."""

from typing import Any

import numpy as np

from crowdfit._columns.wording import shorten
from crowdfit._core.arrays import Array

_MOST_CLASSES = 12
_SHADES = 5


def busiest_classes(counts: Array) -> Array:
    """The classes to draw of a square table of counts, in their own order."""
    weight = counts.sum(axis=0) + counts.sum(axis=1)
    return np.sort(np.argsort(-weight, kind="stable")[:_MOST_CLASSES])


def class_grid(counts: Array, classes: Array) -> dict[str, Any]:
    """JSON values for a grid: each row's total, and its percentages; None for an empty row."""
    shown, totals = busiest_classes(counts), counts.sum(axis=1)
    shares = 100 * counts[np.ix_(shown, shown)] / np.maximum(totals[shown, None], 1e-9)
    rows = shares.round().astype(int).tolist()
    sizes = totals[shown].round().astype(int).tolist()
    return {
        "classes": [shorten(value, 24) for value in classes[shown].tolist()],
        "rows": [row if size else None for row, size in zip(rows, sizes, strict=True)],
        "totals": sizes,
        "omitted": len(classes) - len(shown),
    }


def thumbnail(grid: dict[str, Any]) -> list[tuple[str, float, str]]:
    """A grid as a few SVG paths of unit squares: a style, an opacity and the outline of each."""
    outlines: dict[tuple[str, float], str] = {}
    for down, row in enumerate(grid["rows"]):
        for across, share in enumerate(row or []):
            if shade := round(share * _SHADES / 100):
                key = ("hit" if across == down else "miss", shade / _SHADES)
                outlines[key] = outlines.get(key, "") + f"M{across} {down}h1v1h-1z"
    return [(*key, outline) for key, outline in outlines.items()]
