"""Decides what a command may write over, before any long work and again when it has finished."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Self

from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike, files_in, is_stream, move, scratch_folder
from crowdfit._core.notices import warn
from crowdfit._core.own_files import digests, own_files
from crowdfit._features.image_files import IMAGE_SUFFIXES
from crowdfit._read.files.sources import reads_file
from crowdfit._workflow.write import write_json

Inputs = Sequence[PathLike | None]

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# A table is written as CSV, TSV or Parquet, which none of these names would lead anyone to expect.
_OTHER_FORMATS = (
    *(*_WORKBOOKS, ".json", ".jsonl", ".ndjson", ".html", ".xml", ".pdf", ".docx"),
    *IMAGE_SUFFIXES,
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".feather", ".arrow", ".pkl", ".crowdfit"),
)


def check_output_file(out: Path, inputs: Inputs) -> None:
    """Refuse a table's name that cannot be written, misleads, or is that of an input."""
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Give a file name, such as {out / 'out.csv'}.")
    # A link or a ".." can lead to a file that the name does not show.
    target = out if is_stream(out) else Path(os.path.realpath(out))
    if other := [path.suffix for path in (out, target) if path.suffix.lower() in _OTHER_FORMATS]:
        raise InputError(
            f"--out {out}: crowdfit does not write {other[0]} files. End the name in .csv, "
            "which spreadsheets open, or in .tsv or .parquet."
        )
    if is_stream(out):
        return
    if _is_input(target, inputs) or (target.exists() and _folder_read(target, inputs)):
        raise InputError(f"--out {out} is also an input, which would be lost. Choose another name.")
    if folder := _folder_read(out, inputs):
        warn(f"{out} is inside the input folder {folder}. Move it, or it is read as labels next.")
    _check_writable(out, target.parent)


@dataclass(frozen=True)
class OutputFolder:
    """A folder of results, which are listed in the JSON file named ``record``."""

    path: Path
    inputs: Inputs = ()
    record: str = "summary.json"

    def check(self, names: Iterable[str]) -> Self:
        """Refuse unless these files, or whole folders, can be written and nothing is lost."""
        if self.path.suffix.lower() in _WORKBOOKS and not self.path.is_dir():
            raise InputError(
                f"--out {self.path}: the results are a folder of files, and no workbook. Give a "
                "folder's name; spreadsheets open the CSV files in it."
            )
        _check_writable(self.path, self.path)
        self._check_names([*names, self.record], own_files(self.path, self.record))
        return self

    @contextmanager
    def staged(self, digested: Mapping[Path, str] = MappingProxyType({})) -> Iterator[Path]:
        """Yield a scratch folder, whose files replace the last run's once all are written.

        ``digested`` may by then hold the digests of some of them.
        """
        with scratch_folder(self.path) as scratch:
            yield scratch
            summary = json.loads((scratch / self.record).read_bytes())
            (scratch / self.record).unlink()
            outputs = digests(scratch, digested)
            write_json(summary | {"outputs": outputs}, scratch / self.record)
            names, earlier = [*outputs, self.record], own_files(self.path, self.record)
            self._check_names(names, earlier)
            for name in names:
                move(scratch / name, self.path / name)
            self._remove({name: earlier[name] for name in earlier if name not in names})

    def _check_names(self, names: list[str], own: dict[str, bool]) -> None:
        for name in names:
            path = self.path / name
            for parent in Path(name).parents[:-1]:
                if (place := self.path / parent).is_symlink() or place.is_file():
                    raise self._in_the_way(place, "was not written by crowdfit")
            if path.is_dir() and not path.is_symlink():
                if path.suffix:
                    raise self._in_the_way(path, "is a folder")
                self._check_names([f"{name}/{inner}" for inner in files_in(path)], own)
            elif _is_input(path, self.inputs):
                raise self._in_the_way(path, "is also an input")
            elif name in own and not own[name]:
                raise self._in_the_way(path, "has been changed since crowdfit wrote it")
            elif name not in own and os.path.lexists(path):
                raise self._in_the_way(path, "is not among the results of an earlier run")

    def _in_the_way(self, path: Path, fault: str) -> InputError:
        return InputError(
            f"{path} {fault}, and the results would replace it. Choose another --out folder, or "
            "move it. Nothing was changed."
        )

    def _remove(self, stale: dict[str, bool]) -> None:
        for name, intact in stale.items():
            path = self.path / name
            if not intact or _is_input(path, self.inputs):
                warn(f"{path} is from an earlier run. It was kept, being edited or an input.")
                continue
            path.unlink()
            with suppress(OSError):
                for parent in Path(name).parents[:-1]:
                    (self.path / parent).rmdir()


def _is_input(path: Path, inputs: Inputs) -> bool:
    given = (Path(each).expanduser() for each in inputs if each)
    return path.is_file() and any(each.exists() and path.samefile(each) for each in given)


def _folder_read(path: Path, inputs: Inputs) -> PathLike | None:
    """The input folder whose reading would take in ``path``."""
    return next((each for each in inputs if each and reads_file(Path(each), path)), None)


def _check_writable(out: Path, folder: Path) -> None:
    home = folder.absolute()
    nearest = next(place for place in (home, *home.parents) if os.path.lexists(place))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(
            f"Cannot write to {out}: {nearest} is not a writable folder. Change --out."
        )
