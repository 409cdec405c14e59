"""Writing that leaves earlier outputs whole when a run fails or is interrupted."""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from crowdfit._core.errors import InputError

PathLike = str | os.PathLike[str]

_SCRATCH = ".partial-"
_SCRATCH_NAME = re.compile(re.escape(_SCRATCH) + "[a-z0-9_]{8}")
# A ``Path`` keeps only one of the two slashes. A single letter is a Windows drive.
_URL = re.compile(r"([a-z][a-z0-9+.-]+):[/\\]", re.IGNORECASE)


def check_local(path: PathLike) -> None:
    """Refuse a URL, which would otherwise be taken for a folder named after its scheme."""
    if url := _URL.match(os.fspath(path)):
        # The rest is not shown, since it may hold a password or a signature.
        raise InputError(
            f"The path that starts with {url[1]}:// is a URL, and crowdfit reads and writes only "
            "files. Copy the data to a disk or mount the storage, and give that path."
        )


@contextmanager
def scratch_folder(folder: Path, shown: Path | None = None) -> Iterator[Path]:
    """Yield a temporary folder inside ``folder``, from which each move is only a rename.

    A failed write is reported under the file's final name: in ``shown``, or else in ``folder``.
    """
    check_local(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(folder)
        scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=folder))
    except OSError as error:
        raise InputError(
            f"Cannot write into {folder}: {error.strerror}. Choose a folder that you can write to."
        ) from error
    try:
        with ExitStack() as held:
            with suppress(OSError):  # some network file systems have no locks
                held.enter_context(_locked(scratch))
            yield scratch
    except BrokenPipeError:
        raise
    except OSError as error:
        last = max(files_in(scratch), key=lambda name: (scratch / name).stat().st_mtime, default="")
        if error.filename and Path(error.filename).is_relative_to(scratch):
            last = str(Path(error.filename).relative_to(scratch))
        # The folder may itself be the scratch folder of a whole run.
        parts = ((shown or folder) / last).parts
        final = Path(*(part for part in parts if not _SCRATCH_NAME.fullmatch(part)))
        raise InputError(
            f"Cannot write {final}: {error.strerror or error}. Free some space or write elsewhere."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def staged_file(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path whose content replaces that of ``path`` once it is written.

    A link stays a link, and a pipe or a device is written to.
    """
    check_local(path)
    named = Path(path)
    if named.is_dir():
        raise InputError(f"{named} is a folder. Give a file name instead.")
    target, streams = Path(os.path.realpath(named)), is_stream(named)
    home = Path(tempfile.gettempdir()) if streams else target.parent
    with scratch_folder(home, named.parent) as scratch:
        written = scratch / named.name
        yield written
        if streams:
            with written.open("rb") as content, named.open("ab") as stream:
                shutil.copyfileobj(content, stream)
        else:
            move(written, target)


def is_stream(path: Path) -> bool:
    """Whether ``path`` is a pipe, a device or one of the process's own descriptors."""
    descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return descriptor or (path.exists() and not path.is_file() and not path.is_dir())


def move(written: Path, target: Path) -> None:
    """Put a finished file in place, as private as the one that it replaces."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists():
        shutil.copymode(target, written)
    written.replace(target)


def files_in(folder: Path) -> list[str]:
    """Everything but folders in and below ``folder``, by relative path."""
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Hold a lock that the system releases when this process ends, however it ends."""
    if sys.platform == "win32":
        raise OSError("A folder cannot be locked.")
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove_abandoned(folder: Path) -> None:
    """Remove the scratch folders of runs that were killed."""
    for scratch in folder.glob(f"{_SCRATCH}*"):
        # An empty one may be a moment old, and not yet locked.
        with suppress(OSError):
            settled = any(scratch.iterdir()) or time.time() - scratch.stat().st_mtime > 1
            if _SCRATCH_NAME.fullmatch(scratch.name) and settled:
                with _locked(scratch):
                    shutil.rmtree(scratch)
