"""The page's plots, as places in an SVG of one size."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.wording import figure
from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations, votes_of

# The plotting area, within a view of 480 by 300.
LEFT, RIGHT, TOP, BOTTOM = 70, 455, 12, 252
_MOST_POINTS = 1500
_MOST_DOTS = 300
_BINS = 24


class Axis:
    """Round ticks about some numbers, and where a number falls between two pixels."""

    def __init__(self, values: Array, start: int, end: int, *, trimmed: bool = False) -> None:
        low, high = float(values.min()), float(values.max())
        if trimmed:
            # A typo must not squeeze every other point into one corner.
            inner = np.quantile(values, [0.05, 0.95], method="nearest")
            if reach := float(np.ptp(inner)):
                low, high = max(low, inner[0] - reach), min(high, inner[1] + reach)
        if high - low <= 1e-12 * abs(high):
            low, high = low - (abs(low) / 2 or 1), high + (abs(high) / 2 or 1)
        power = 10.0 ** np.floor(np.log10((high - low) / 5))
        step = next(power * n for n in (1, 2, 5, 10) if power * n * 5.01 >= high - low)
        self.ticks = np.arange(np.floor(low / step + 1e-9), np.ceil(high / step - 1e-9) + 1) * step
        self._digits = int(np.ceil(np.log10(np.abs(self.ticks).max() / step))) + 2
        self._pixels = (start, end)

    def place(self, values: Any) -> Any:
        """Pixels; a number beyond the axis lies on its end."""
        shares = (np.clip(values, *self.ticks[[0, -1]]) - self.ticks[0]) / np.ptp(self.ticks)
        return np.round(self._pixels[0] + shares * (self._pixels[1] - self._pixels[0]), 1)

    def marks(self) -> list[tuple[str, float]]:
        return [(figure(tick, self._digits), self.place(tick)) for tick in self.ticks]


def bias_against_noise(annotators: pl.DataFrame) -> dict[str, Any] | None:
    """A dot for each annotator who could be checked; of a large crowd, the busiest."""
    rows = annotators.drop_nulls(["bias", "noise"])
    rows = rows.sort("labels", descending=True, maintain_order=True).head(_MOST_DOTS)
    if rows.is_empty():
        return None
    bias, noise = rows["bias"].to_numpy(), rows["noise"].to_numpy()
    across, up = Axis(np.append(bias, 0), LEFT, RIGHT), Axis(np.append(noise, 0), BOTTOM, TOP)
    labels = rows["labels"].to_numpy()
    radii = pl.Series(2.5 + 4.5 * np.sqrt(labels / labels.max())).round(1)
    dots = rows.select("annotator", "verdict", x=across.place(bias), y=up.place(noise), r=radii)
    return _frame(across, up) | {"zero": across.place(0), "dots": dots.to_dicts()}


def labels_against_consensus(y: Annotations, consensus: pl.DataFrame) -> dict[str, Any]:
    """A random sample of the labels."""
    rows = np.random.default_rng(0).choice(y.n_labels, min(y.n_labels, _MOST_POINTS), replace=False)
    labels = votes_of(y).values[rows]
    values = consensus["label"].to_numpy()[np.searchsorted(y.indptr, rows, "right") - 1]
    across, up = Axis(values, LEFT, RIGHT, trimmed=True), Axis(labels, BOTTOM, TOP, trimmed=True)
    ends = np.array([max(across.ticks[0], up.ticks[0]), min(across.ticks[-1], up.ticks[-1])])
    points = zip(across.place(values), up.place(labels), strict=True)
    return _frame(across, up) | {
        "points": "".join(f"M{x:g} {y:g}h0" for x, y in points),
        "diagonal": [*across.place(ends), *up.place(ends)] if ends[0] < ends[1] else None,
        "n": len(rows),
    }


def histogram(values: pl.Series, stands_for: float) -> dict[str, Any] | None:
    """Counts in even bins, the outer ones holding whatever lies beyond the axis.

    Each of a sample of values ``stands_for`` several items.
    """
    numbers = values.drop_nulls().drop_nans().to_numpy()
    if not len(numbers):
        return None
    across = Axis(numbers[:: len(numbers) // 100_000 + 1], LEFT, RIGHT, trimmed=True)
    counts, edges = np.histogram(across.place(numbers), _BINS, (LEFT, RIGHT))
    counts = counts * stands_for
    up = Axis(np.array([0, max(counts.max(), 5)]), BOTTOM, TOP)
    width = round(edges[1] - edges[0] - 1, 1)
    tops = zip(edges.round(1), up.place(counts), strict=False)
    bars = "".join(f"M{x:g} {BOTTOM}V{top:g}h{width:g}V{BOTTOM}z" for x, top in tops)
    return _frame(across, up) | {"bars": bars}


def _frame(across: Axis, up: Axis) -> dict[str, Any]:
    return {"x": across.marks(), "y": up.marks(), "area": (LEFT, RIGHT, TOP, BOTTOM)}
