"""Checks where a command is to write, before any long work."""

import os
from collections.abc import Iterable
from pathlib import Path

from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike


def check_output(out: Path, inputs: Iterable[PathLike | None] = (), *, folder: bool) -> None:
    """Refuse an output that cannot be written, or that is an input, before any long work."""
    if not folder and out.is_dir():
        raise InputError(f"--out {out} is a folder. Give a file name, such as {out / 'out.csv'}.")
    if out.is_file() and any(
        path and os.path.exists(path) and out.samefile(path) for path in inputs
    ):
        raise InputError(f"--out {out} is also an input, which would be lost. Choose another name.")
    home = (out if folder else out.parent).absolute()
    nearest = next(place for place in (home, *home.parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Cannot write to {out}: {nearest} is not a writable folder. Change --out."
        )
