"""Shares the reading of label files among the workers, who use the ordinary readers."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from crowdfit._columns.encode import concat
from crowdfit._core.errors import InputError
from crowdfit._core.files import PathLike, check_local
from crowdfit._core.read_log import ReadLog
from crowdfit._distributed.shuffle import Columns, shuffle_by_item
from crowdfit._distributed.tasks import Future, run_and_relay
from crowdfit._labels.annotations import Annotations, as_annotations
from crowdfit._labels.exclude import without_excluded
from crowdfit._labels.from_files import read_label_files
from crowdfit._read.exports import PLATFORMS
from crowdfit._read.files.documents import Document, parse_sources
from crowdfit._read.files.sources import PARQUET_MAGIC, Source, folder_files, load_sources
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.headers import ranked_names
from crowdfit._read.tables.plain import read_plain

# A task over this many rows needs a few hundred megabytes.
_ROWS_PER_TASK = 4_000_000
# A smaller partition costs more to schedule than to sum over.
_ROWS_WORTH_A_TASK = 100_000


@dataclass(frozen=True)
class _Rows:
    """Consecutive rows of one Parquet file."""

    source: Source
    first: int
    count: int


def read_partitions(
    client: Any, paths: Sequence[PathLike], log: ReadLog, options: ReadOptions
) -> list[Future]:
    """``Annotations`` that share annotators and classes, and no item."""
    documents = _long_parquet(paths, options, log)
    if documents is None:
        log.note("Only Parquet with a row per label is read in parts, so one worker does it all.")
        absolute = [Path(path).expanduser().absolute() for path in paths]
        return run_and_relay(client, partial(_read_whole, options), [absolute], log)
    origins = dict.fromkeys(document.source.origin for document in documents)
    log.sources += [{"file": origin, "format": "long"} for origin in origins]
    pieces = list(_pieces(documents))
    n_rows = sum(rows.count for piece in pieces for rows in piece)
    n_useful = min(sum(client.nthreads().values()), 2 + n_rows // _ROWS_WORTH_A_TASK)
    return shuffle_by_item(
        client,
        run_and_relay(client, partial(_read_piece, options), pieces, log),
        max(math.ceil(n_rows / _ROWS_PER_TASK), n_useful, 1),
        options,
        log,
    )


def check_paths(paths: Sequence[PathLike]) -> None:
    """Refuse, before any cluster is started, what no worker could open."""
    for path in paths:
        check_local(path)
        place = Path(path).expanduser()
        if path != "-" and not place.exists():
            raise InputError(f"{path}: There is no file at this path. Check the path.")
        if path == "-" or not (place.is_file() or place.is_dir()):
            raise InputError(
                "Workers cannot read standard input or a pipe. Save the labels in a file first, "
                "for example as Parquet with crowdfit convert."
            )


def _long_parquet(
    paths: Sequence[PathLike], options: ReadOptions, log: ReadLog
) -> list[Document] | None:
    """Scans of the files if every row of each can be read apart from the others, else None."""
    if options.columns or options.input_format not in (None, "long"):
        return None
    if not all(map(_holds_only_parquet, paths)):
        return None
    sources = [
        replace(source, content=source.content.absolute())
        if isinstance(source.content, Path)
        else source
        for path in paths
        for source in load_sources(path, log)
    ]
    documents = parse_sources(sources, log)
    if options.input_format == "long" or all(_is_long(each, options) for each in documents):
        return documents
    return None


def _holds_only_parquet(path: PathLike) -> bool:
    place = Path(path).expanduser()
    for file in folder_files(place, ReadLog()) if place.is_dir() else [place]:
        # The readers explain a file that is empty or cannot be opened.
        if os.access(file, os.R_OK):
            with file.open("rb") as stream:
                if stream.read(len(PARQUET_MAGIC)) not in (PARQUET_MAGIC, b""):
                    return False
    return True


def _is_long(document: Document, options: ReadOptions) -> bool:
    named = options.annotator is not None or ranked_names(document.columns, "annotator")
    return bool(named) and not any(reader.detect(document) for reader in PLATFORMS.values())


def _pieces(documents: list[Document]) -> Iterator[list[_Rows]]:
    """Cut long files and gather short ones into tasks, in reading order."""
    piece: list[_Rows] = []
    filled = 0
    for document in documents:
        n_rows = len(document)
        for first in range(0, max(n_rows, 1), _ROWS_PER_TASK):
            count = min(n_rows - first, _ROWS_PER_TASK)
            if filled + count > _ROWS_PER_TASK:
                yield piece
                piece, filled = [], 0
            piece.append(_Rows(document.source, first, count))
            filled += count
    yield piece


def _read_piece(options: ReadOptions, piece: list[_Rows], log: ReadLog) -> Columns:
    batches = []
    for rows in piece:
        _check_visible(rows.source.path)
        (whole,) = parse_sources([rows.source], log)
        part = Document(whole.source, whole.content[rows.first : rows.first + rows.count])
        if rows.count:  # a folder of parts often has empty ones
            batches += read_plain([part], options, log)
    item, annotator, label = (
        concat([getattr(batch, role) for batch in batches])
        for role in ("item", "annotator", "label")
    )
    return without_excluded(item, annotator, label, options.exclude, log)


def _read_whole(options: ReadOptions, paths: list[Path], log: ReadLog) -> Annotations:
    for path in paths:
        _check_visible(path)
    return as_annotations(read_label_files(paths, options).annotations)


def _check_visible(path: PathLike) -> None:
    if not os.path.exists(path):
        raise InputError(
            f"A worker cannot see {path}. Put the labels on a file system that the client and "
            "every worker mount under the same path."
        )
