"""Writing that leaves earlier outputs whole when a run fails or is interrupted."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crowdfit._core.errors import InputError

PathLike = str | os.PathLike[str]


@contextmanager
def staged_folder(folder: PathLike) -> Iterator[Path]:
    """Yield a scratch folder whose entries move into ``folder`` once all are written."""
    target = Path(folder)
    try:
        target.mkdir(parents=True, exist_ok=True)
        # Inside the target, so that each move is a rename within one file system.
        scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target))
    except OSError as error:
        raise InputError(
            f"Cannot write into {target}: {error.strerror}. Choose a folder that you can write to."
        ) from error
    try:
        yield scratch
        entries = sorted(scratch.iterdir())
        for entry in entries:
            if entry.is_file() and (target / entry.name).is_dir():
                raise InputError(f"{target / entry.name} is a folder. Give a file name instead.")
        for entry in entries:
            destination = target / entry.name
            if destination.is_dir():
                destination.rename(scratch / f".replaced-{entry.name}")
            entry.replace(destination)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def staged_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` once it is written."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give a file name instead.")
    with staged_folder(target.parent) as scratch:
        yield scratch / target.name
