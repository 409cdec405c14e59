"""Figures that pyplot does not know of, and text that Matplotlib does not interpret."""

import io
from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Any

from crowdfit._core.display import short_names

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_CHARACTERS = 28


def new_figure(width: float, height: float) -> "Figure":
    """An empty figure, sized in inches."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(width, height), layout="constrained")
    # A notebook would show only the figure's size, until pyplot has drawn something there.
    vars(figure)["_repr_png_"] = partial(_as_png, figure)
    return figure


def _as_png(figure: "Figure") -> bytes:
    figure.savefig(image := io.BytesIO(), format="png")
    return image.getvalue()


def plain(value: object) -> str:
    """A user's name as one short line, with "$" escaped so that it starts no formula."""
    return plain_names([value])[0]


def plain_names(values: Iterable[object]) -> list[str]:
    """As ``plain``, for names that must be told from one another."""
    lines = ["".join(c if c.isprintable() else " " for c in str(value)) for value in values]
    return [name.replace("$", r"\$") for name in short_names(lines, _MAX_CHARACTERS)]


def class_colours(n_classes: int) -> Any:
    """One RGBA row for each class."""
    from matplotlib import colormaps

    if n_classes <= 20:
        return colormaps["tab10" if n_classes <= 10 else "tab20"](range(n_classes))
    return colormaps["turbo"].resampled(n_classes)(range(n_classes))
