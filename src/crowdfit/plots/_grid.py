"""A square of shaded cells, with the same names along both sides."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._core.figures import plain_names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.image import AxesImage

_MAX_NUMBERED_CELLS = 10
_INCHES_A_LETTER = 0.075


def room_for(ids: Iterable[object]) -> float:
    """The inches that the names take from each side of a grid."""
    return _INCHES_A_LETTER * max(map(len, plain_names(ids)))


def draw_grid(
    axes: "Axes", matrix: Array, ids: Iterable[object], *, signed: bool = False
) -> "AxesImage":
    """Values run from 0 to 1, or from -1 if ``signed``. A cell that holds NaN is grey."""
    image = axes.imshow(matrix, vmin=-int(signed), vmax=1, cmap="RdBu" if signed else "Blues")
    axes.set_facecolor("0.8")
    names = plain_names(ids)
    crowded = max(map(len, names)) > 2 or len(names) > 2 * _MAX_NUMBERED_CELLS
    axes.set_xticks(range(len(names)), names, rotation=90 * crowded)
    axes.set_yticks(range(len(names)), names)
    if len(names) <= _MAX_NUMBERED_CELLS:
        for row, column in np.argwhere(~np.isnan(matrix)):
            value = matrix[row, column]
            ink = "white" if abs(value) > 0.6 else "black"
            axes.text(column, row, f"{value:z.2f}", ha="center", va="center", c=ink, size=8)
    return image
