"""Finds each item's image in a folder, and opens it the right way up."""

import os
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from crowdfit._columns.ids import id_series, match_ids
from crowdfit._columns.wording import count
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.files import files_in
from crowdfit._core.notices import note

if TYPE_CHECKING:
    from PIL import Image

IMAGE_COLUMN = "image"
MAX_PIXELS = 100_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")
_HIDDEN = (".", "__MACOSX")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif")


def image_table(folder: Path, items: Array | None = None, *, others: bool = True) -> pl.DataFrame:
    """The columns ``item`` and ``image``, a path, for those of ``items`` that have a file.

    An id is a file's path in the folder, its name or its stem. The ``others``, which no item
    names, go by their stems, or by their paths if stems repeat.
    """
    files, tables = _image_files(folder), []
    left = np.ones(len(files), dtype=bool)
    paths = pl.Series(IMAGE_COLUMN, [str(folder / file) for file in files])
    if items is not None:
        rows = _match(files, items)
        left[rows[rows >= 0]] = False
        ids = id_series("item", items[rows >= 0]).cast(str)
        tables.append(pl.DataFrame([ids, paths.gather(rows[rows >= 0])]))
    if others:
        names = [file.stem for file in files]
        if len(set(names)) < len(names):
            note("Several images have the same stem, so items are named by their paths.")
            names = [file.as_posix() for file in files]
        tables.append(pl.DataFrame([pl.Series("item", names), paths]).filter(left))
    return pl.concat(tables)


def check_images(paths: Sequence[str]) -> Array:
    """Each image's shorter side. Every file that cannot be used is found before any long work."""
    sides, faults = [], []
    for path in paths:
        try:
            with _opened(path) as image:
                sides.append(min(image.size))
        except InputError as error:
            faults.append(str(error))
    if faults:
        more = f" In all, {len(faults):,} images cannot be used." if len(faults) > 3 else ""
        raise InputError(" ".join(faults[:3]) + more)
    return np.array(sides)


def open_image(path: str, side: int) -> "Image.Image":
    """The image in RGB and upright, decoded no larger than ``side`` pixels a side need."""
    from PIL import Image, ImageOps

    with _opened(path) as image:
        image.draft("RGB", (side, side))
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith(("I", "F")):
            # Scans use an unknown part of their 16 bits, which converting would clip to white.
            levels = np.nan_to_num(np.asarray(upright, dtype=np.float32))
            levels = (levels - levels.min()) / (np.ptp(levels) or 1)
            upright = Image.fromarray((255 * levels).round().astype(np.uint8))
        if upright.has_transparency_data:
            white = Image.new("RGBA", upright.size, "white")
            upright = Image.alpha_composite(white, upright.convert("RGBA"))
        return upright.convert("RGB")


@contextmanager
def _opened(path: str) -> Iterator["Image.Image"]:
    from PIL import Image

    if not os.path.isfile(path):
        raise InputError(f"There is no image at {path!r}. Check the path.")
    too_large = f"The image {path!r} has over {MAX_PIXELS:,} pixels. Save a smaller copy."
    try:
        with (
            warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning),
            Image.open(path, formats=_FORMATS) as image,
        ):
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(
            f"The image {path!r} is damaged, or is none of {', '.join(_FORMATS)}. Replace it or "
            "remove it."
        ) from error


def _image_files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}. Check {option('images')}.")
    # The listing has a link to a folder, but not what lies behind it.
    members = (Path(name) for name in files_in(folder))
    visible = sorted(f for f in members if not any(p.startswith(_HIDDEN) for p in f.parts))
    files = [file for file in visible if file.suffix.lower() in IMAGE_SUFFIXES]
    rule = f"An image must end in {', '.join(IMAGE_SUFFIXES)}, and linked folders are not entered."
    if not files:
        raise InputError(f"{folder} holds no images. {rule}")
    if others := [file for file in visible if file.suffix.lower() not in IMAGE_SUFFIXES]:
        note(f"Left out {count(len(others), 'file')} in {folder}: {show_some(others)}. {rule}")
    return files


def _match(files: list[Path], items: Array) -> Array:
    """The position of each item's file, or -1."""
    rows = np.full(len(items), -1)
    spellings = (Path.as_posix, lambda f: str(f).replace("/", "\\"), lambda f: f.name)
    for spell in (*spellings, lambda f: f.with_suffix("").as_posix(), lambda f: f.stem):
        named = defaultdict(list)
        for row, file in enumerate(files):
            named[spell(file)].append(row)
        groups = list(named.values())
        found = match_ids(items, object_array(list(named)))
        for at in np.flatnonzero((rows < 0) & (found >= 0)):
            if len(group := groups[found[at]]) > 1:
                raise InputError(
                    f"The item {show_some([items[at]])} could be any of the images "
                    f"{show_some(files[row] for row in group)}. Name items by their paths in the "
                    "folder, or keep one of the files."
                )
            rows[at] = group[0]
    return rows
