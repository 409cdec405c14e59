"""Markdown tables and small images, and the page that shows them."""

import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose first column is aligned left, and the others right."""
    lines = [header, ["---"] + ["--:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def save_image(figure: Figure, path: Path) -> None:
    """Write a PNG with a palette, which is about a third of the size of one in full colour."""
    figure.savefig(path, dpi=90)
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=1)
    small.save(path, optimize=True)


def update_page(page: Path, name: str, report: str, images: Path) -> None:
    """Put ``report`` between the comments ``name`` and ``/name``, and refresh the page's images."""
    opening, closing = f"<!-- {name} -->\n", f"\n<!-- /{name} -->"
    before, rest = page.read_text(encoding="utf-8").split(opening)
    after = rest.split(closing)[1]
    page.write_text(before + opening + report + closing + after, encoding="utf-8")
    for image in re.findall(r"\(images/([\w-]+\.png)\)", before + after):
        if (images / image).exists():
            shutil.copyfile(images / image, page.parent / "images" / image)
