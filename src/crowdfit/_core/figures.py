"""Figures that pyplot does not know of, and text that Matplotlib does not interpret."""

import io
from functools import partial
from typing import TYPE_CHECKING, Any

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
    text = "".join(letter if letter.isprintable() else " " for letter in str(value))
    if len(text) > _MAX_CHARACTERS:
        half = _MAX_CHARACTERS // 2
        text = f"{text[: half - 1]}…{text[-half:]}"
    return text.replace("$", r"\$")


def class_colours(n_classes: int) -> Any:
    """One RGBA row for each class."""
    from matplotlib import colormaps

    if n_classes <= 20:
        return colormaps["tab10" if n_classes <= 10 else "tab20"](range(n_classes))
    return colormaps["turbo"].resampled(n_classes)(range(n_classes))
