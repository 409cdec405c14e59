"""Tells the files that crowdfit wrote in a folder from those of the user.

A command lists its files, with a digest of each table, under ``outputs`` in its JSON summary.
Releases before that are known by the summary and by how each file begins.
"""

import json
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from crowdfit._core.files import files_in

# The summaries of commands whose files are never crowd labels.
RESULT_RECORDS = ("summary.json", "comparison.json", "plan.json")

# Files that nobody edits, and that Python users also write: they are known by their content.
_MARKS = {".crowdfit": b"manifest.json", ".html": b"Made by crowdfit", ".png": b"Matplotlib"}
_UNLISTED_COLUMNS = {
    "summary.json": {
        r"consensus(/part-\d{5})?": r"item,label,confidence,votes,p_.*",
        "annotators": r"annotator,labels,accuracy,.*,(confused_share|gold_accuracy|weak_where)",
        "review": r"item,label,confidence,reason(,risk,votes,runner_up,ask_next)?",
    },
    "comparison.json": {
        "comparison": r"method,.*",
        "runs": r"method,split,.*",
        "post_hoc": r"method,other,.*",
    },
    "simulation.json": {
        "labels": "item,annotator,label",
        "gold": "item,label",
        "features": "item.*",
    },
}
_UNLISTED_OTHERS = {
    "summary.json": ["model.crowdfit", "report.html"],
    "comparison.json": ["comparison.png"],
}


def digests(folder: Path, known: Mapping[Path, str]) -> dict[str, str | None]:
    """The ``outputs`` of a summary, for every file in ``folder``."""
    return {
        name: None
        if Path(name).suffix in _MARKS
        else known.get(folder / name) or digest_of(folder / name)
        for name in files_in(folder)
    }


def own_files(folder: Path, record: str) -> dict[str, bool]:
    """The files of the run summarised in ``record``, and whether each is still as it was."""
    summary = _read_record(folder / record)
    if summary is None:
        return {}
    listed = summary.get("outputs")
    if not isinstance(listed, dict):
        listed = dict.fromkeys(_unlisted_files(folder, record))
    present = {name: digest for name, digest in listed.items() if _is_inside(folder, name)}
    return {name: _is_intact(folder / name, digest) for name, digest in present.items()} | {
        record: True
    }


def result_files(files: list[Path]) -> set[Path]:
    """Those of a folder's ``files`` that are results, and so no labels."""
    results: set[Path] = set()
    for record in (file for file in files if file.name in RESULT_RECORDS):
        own = own_files(record.parent, record.name)
        results.update(record.parent / name for name in own)
    # ``compare`` keeps each finished run, before it has a summary to list them in.
    runs = (file for file in files if file.parent.name == "runs")
    return results | {file for file in runs if re.fullmatch(r"[0-9a-f]{40}\.json", file.name)}


def _read_record(path: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError, RecursionError):
        if path.is_file() and not path.is_symlink():
            summary = json.loads(path.read_bytes())
            keys = summary.keys() if isinstance(summary, dict) else set()
            if "crowdfit_version" in keys or {"simulated", "settings", "accuracy"} <= keys:
                return summary
    return None


def _is_inside(folder: Path, name: str) -> bool:
    """Whether ``name`` is a plain file that no link and no ".." leads to."""
    path = folder.resolve() / name
    return not Path(name).is_absolute() and path.resolve() == path and path.is_file()


def _is_intact(path: Path, digest: str | None) -> bool:
    if digest is not None:
        return digest == digest_of(path)
    with path.open("rb") as file:
        # A page's mark is at its end; the others are at the start.
        return _MARKS.get(path.suffix, b"") in file.read(-1 if path.suffix == ".html" else 512)


def digest_of(path: Path) -> str:
    """What a summary records of a table: its length and CRC-32, which show an edit."""
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(2**18):
            checksum = zlib.crc32(chunk, checksum)
        return f"{file.tell():x}-{checksum:08x}"


def _unlisted_files(folder: Path, record: str) -> list[str]:
    """The files of a release that did not list them, by their names and columns."""
    tables = [*folder.glob("*.csv"), *folder.glob("*.parquet"), *folder.glob("consensus/*.parquet")]
    names = [path.relative_to(folder).as_posix() for path in tables if path.is_file()]
    return _UNLISTED_OTHERS.get(record, []) + [
        name
        for name in names
        for stem, columns in _UNLISTED_COLUMNS.get(record, {}).items()
        if re.fullmatch(stem, name.rpartition(".")[0])
        and re.fullmatch(columns, _header(folder / name))
    ]


def _header(path: Path) -> str:
    import polars as pl

    with suppress(pl.exceptions.PolarsError, OSError), path.open("rb") as file:
        if path.suffix == ".parquet":
            return ",".join(pl.read_parquet_schema(file))
        return file.readline().decode(errors="replace").removesuffix("\n").replace('"', "")
    return ""
