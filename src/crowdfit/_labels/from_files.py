"""Reads crowd labels from files."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Literal, NamedTuple, overload

import numpy as np
import polars as pl

from crowdfit._catalogue import kind_part
from crowdfit._columns.cells import class_keys
from crowdfit._columns.encode import Encoded, concat
from crowdfit._columns.ids import class_key, id_keys, match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, naming_file, option, show_some
from crowdfit._core.files import PathLike
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._core.read_log import ReadLog
from crowdfit._core.sharing import shared
from crowdfit._labels.annotations import Annotations, as_annotations
from crowdfit._labels.base import AnyLabels, Labels
from crowdfit._labels.pairs.preferences import Preferences
from crowdfit._labels.votes import build_votes
from crowdfit._read.batch import Batch
from crowdfit._read.exports import PLATFORMS, sagemaker
from crowdfit._read.exports.collect import collect
from crowdfit._read.files.documents import Document, parse_sources
from crowdfit._read.files.json_text import limiting_depth
from crowdfit._read.files.sources import load_sources
from crowdfit._read.item_tables import read_gold
from crowdfit._read.options import ReadOptions
from crowdfit._read.pairs.tables import suggesting_pairwise
from crowdfit._read.tables.plain import read_plain

Paths = PathLike | Sequence[PathLike]
_TWO_BYTES = re.compile(r"[^\x00-\x7f]+[0-~]?")


@dataclass(frozen=True)
class LabelFiles:
    """The votes, and an ``item`` table of the text and other data that came with the items."""

    annotations: Labels
    item_data: pl.DataFrame | None = None


class Reader(NamedTuple):
    """The ways in for one kind of label."""

    files: Callable[[Paths, ReadOptions], LabelFiles]
    # Takes what users pass to ``fit``, their gold, and the kind.
    in_memory: Callable[[Any, Any, str], Labels]
    # Gives what ``with_gold`` and the kind's score take.
    gold: Callable[[PathLike, ReadOptions], pl.DataFrame]


def reader_of(kind: str) -> Reader:
    """How labels of this kind are read."""
    return kind_part(kind, "reader")


@overload
def read_annotations(paths: Paths, *, kind: Literal["pairwise"], **options: Any) -> Preferences: ...
@overload
def read_annotations(paths: Paths, **options: Any) -> Annotations: ...
def read_annotations(  # type: ignore[misc]  # the overloads leave the keywords to this one
    paths: PathLike | Sequence[PathLike],
    *,
    item: str | Sequence[str] | None = None,
    annotator: str | None = None,
    label: str | None = None,
    classes: Sequence[Hashable] | None = None,
    input_format: str | None = None,
    repeats: str | None = None,
    missing: Sequence[Hashable] = (),
    multi_label: str = "error",
    kind: str = "nominal",
    encoding: str | None = None,
    left: str | None = None,
    right: str | None = None,
    columns: str | Sequence[str] = (),
    no_header: bool = False,
    sheet: str | Sequence[str] = (),
    exclude: Hashable | Sequence[Hashable] = (),
    none: Hashable = None,
) -> Labels:
    """Read crowd labels from tables or from an annotation platform's export.

    The file type, encoding, separator and layout are found from the content. Skipped, draft and
    rejected work and model predictions are not votes. Gold that an export carries is attached.
    Ids and classes from text files and exports are text; Parquet, workbooks and JSON tables keep
    their types. Items are sorted by id, and one whose labels were all dropped stays, without votes.

    Parameters
    ----------
    paths
        A file, a folder, a zip archive or "-" for standard input, or several of these. Files may
        be CSV, TSV, xlsx, Parquet, JSON or JSON Lines, and may be compressed.
    item, annotator
        The columns, or an export's fields, that hold the ids. Usual names are found unaided.
        Several may name the item together. In a wide table, ``annotator`` says that each row is an
        annotator's and each column an item.
    label
        The column or the question that holds the class. A question can be a value in a column of
        a long table, or a part of a wide table's column names, as "G" is of "G_Ana".
    classes
        Every class, in order. By default the labels that occur, sorted, with spellings that
        differ only in case, spacing or a trailing ".0" merged.
    input_format
        "long" (a row per label), "wide" (a column per annotator), "counts" (a column per class,
        holding counts of anonymous votes), "per-annotator" (a table per annotator),
        "label-studio", "mturk", "toloka", "prodigy", "argilla", "doccano",
        "sagemaker", "zooniverse" or "appen". Detected by default.
    repeats
        Which of an annotator's labels for one item count: "last", "first" or "all". By default
        the last, but the first in Zooniverse exports.
    missing
        Labels that mean no vote, such as "NA" or -1. A blank always does.
    multi_label
        What becomes of an answer with several labels: "error", "drop", or "combine" to make each
        combination a class. To keep each class apart, use ``kind="multi-label"`` instead.
    kind
        What the labels mean. "nominal" labels are classes without an order, "ordinal" ones are
        grades in the order of ``classes``, of an ordered column or of their numbers, and "numeric"
        ones are ratings or measurements. A "multi-label" answer names any number of classes.
    encoding
        The encoding of text files, such as "cp1250" or "shift_jis". Detected by default, and a
        guess other than ASCII or Unicode is given in the notes.
    left, right
        With ``kind="pairwise"``, the columns or fields that name the two items compared. Usual
        names are found unaided.
    columns
        The columns of a wide table that hold labels: names, or patterns with * and ?.
    no_header
        Whether the first row is data. The columns are then called "1", "2" and so on.
    sheet
        The sheet or sheets of a workbook to read. By default all that are visible.
    exclude
        An annotator to leave out, or several. A name that is not in the input is an error.
    none
        With ``kind="multi-label"``, the answer that means that no class applies; "" for a blank.
        An empty list always means that.

    Returns
    -------
    Annotations or Preferences
        :class:`Preferences` for ``kind="pairwise"``.

    Raises
    ------
    InputError
        If a file cannot be read, or can be read in two ways. The message names the file, the
        cause and the option that settles it.
    """
    options = ReadOptions(
        item,
        annotator,
        label,
        classes,
        input_format,
        repeats,
        missing,
        multi_label,
        kind,
        encoding=encoding,
        left=left,
        right=right,
        columns=columns,
        no_header=no_header,
        sheet=sheet,
        exclude=exclude,
        none=none,
    )
    return reader_of(kind).files(paths, options).annotations


def read_label_files(paths: Paths, options: ReadOptions) -> LabelFiles:
    """As ``read_annotations``, and with the items' own data if asked."""
    log = ReadLog()
    with collecting_warnings() as log.warnings, limiting_depth():
        batches = _read_batches(paths, options, log)
        if options.repeats is None and all(batch.format == "zooniverse" for batch in batches):
            options = replace(options, repeats="first")
        if options.repeats is None and any(batch.format in PLATFORMS for batch in batches):
            # Each row of an export is a whole answer, and never one class of several.
            options = replace(options, repeats="last")
        gold = [pair for batch in batches for pair in batch.gold]
        tables = [batch.item_data for batch in batches if batch.item_data is not None]
        numbered = len(batches) == 1 and batches[0].numbered
        columns = _join(batches)
        with naming_file(*dict.fromkeys(source["file"] for source in log.sources[:3])):
            if log.guessed_encoding:
                _check_classes_apart(columns[2].values, log.guessed_encoding)
            y = Annotations(build_votes(*columns, options, log, numbered=numbered), log)
        y = _attach_gold(y, gold, options.missing) if gold else y
    return LabelFiles(y, _one_row_each(tables) if tables else None)


def _read_gold(path: PathLike, options: ReadOptions) -> pl.DataFrame:
    return read_gold(
        path,
        item=options.item,
        label=options.label,
        missing=options.missing,
        encoding=options.encoding,
        keep_empty=options.kind == "multi-label",
    )


READER = Reader(read_label_files, as_annotations, _read_gold)


def as_paths(paths: Any) -> list[PathLike]:
    """One path or several, as a list."""
    several = isinstance(paths, list | tuple) or hasattr(paths, "__next__")
    found = list(paths) if several else [paths]
    if not found or not all(isinstance(path, str | os.PathLike) for path in found):
        raise InputError(
            "Give the path of at least one file or folder. For a table in memory, use "
            "Annotations.from_frame or Annotations.from_wide."
        )
    return found


def _read_batches(paths: Paths, options: ReadOptions, log: ReadLog) -> list[Batch]:
    groups = documents_by_platform(paths, options, log)
    batches = []
    for platform, documents in groups.items():
        if platform is None:
            with suggesting_pairwise(documents, options):
                batches += read_plain(documents, options, log)
        else:
            batches.append(collect(platform, PLATFORMS[platform].read, documents, options, log))
    read = dict.fromkeys((origin, batch.format) for batch in batches for origin in batch.origins)
    log.sources += [{"file": origin, "format": name} for origin, name in read]
    return batches


def documents_by_platform(
    paths: Paths, options: ReadOptions, log: ReadLog
) -> dict[str | None, list[Document]]:
    """Parse the files, and sort them by the platform that wrote them. Plain tables have None."""
    found, input_format = as_paths(paths), options.input_format
    if options.columns and input_format not in (None, "wide", "counts"):
        raise InputError(
            f"{option('columns')} chooses among the columns of a wide table. With "
            f"{option('input_format', input_format)}, use {option('label')}."
        )
    input_format = input_format or ("wide" if options.columns else None)
    how = (found, options.encoding, options.sheet, options.no_header)
    documents, parsing = shared("labels", lambda: _parse(found, options), how)
    log.absorb(parsing)
    groups: dict[str | None, list[Document]] = defaultdict(list)
    for document in documents:
        with naming_file(document.name):
            groups[_platform(document, input_format)].append(document)
    return groups


def _parse(paths: list[PathLike], options: ReadOptions) -> tuple[list[Document], ReadLog]:
    log = ReadLog()
    sources = [source for path in paths for source in sagemaker.job_files(load_sources(path, log))]
    return parse_sources(sources, log, options), log


def _platform(document: Document, input_format: str | None) -> str | None:
    if input_format is not None:
        return input_format if input_format in PLATFORMS else None
    return next((name for name, reader in PLATFORMS.items() if reader.detect(document)), None)


def _join(batches: list[Batch]) -> tuple[Encoded, Encoded, Encoded]:
    """The item, annotator and label of every row. It empties ``batches`` to save memory."""
    parts = [[getattr(batch, role) for batch in batches] for role in ("item", "annotator", "label")]
    batches.clear()
    columns = []
    while parts:
        part = parts.pop(0)
        columns.append(part[0] if len(part) == 1 else concat(part))
    return columns[0], columns[1], columns[2]


def _check_classes_apart(labels: Array, codec: str) -> None:
    """Refuse to merge spellings that may be different words, if ``codec`` is the wrong guess.

    Where a character takes two bytes, "A" and "a" as the second of them make different ones.
    """
    spellings: dict[str, str] = {}
    for label in [text.strip() for text in map(str, labels.tolist()) if not text.isascii()]:
        first = spellings.setdefault(class_key(label), label)
        if _TWO_BYTES.findall(first) != _TWO_BYTES.findall(label):
            raise InputError(
                f"The labels {show_some([first, label])} are one class if the encoding is {codec}, "
                f"which is only a guess. Name the encoding with {option('encoding')}."
            )


def _attach_gold(y: Annotations, pairs: list[tuple[str, str]], missing: Any) -> Annotations:
    """Attach the gold that an export gives one way only."""
    markers = class_keys(missing)
    answers: dict[str, dict[str, str]] = defaultdict(dict)
    for item, label in pairs:
        if class_key(label) not in markers:
            answers[item].setdefault(class_key(label), label)
    if unclear := [item for item, labels in answers.items() if len(labels) > 1]:
        warn(
            f"The export has several gold labels for the items {show_some(unclear)}; none is used."
        )
    clear = [item for item, labels in answers.items() if len(labels) == 1]
    known = match_ids(np.array(clear, dtype=object), y.items) >= 0
    gold = {item: next(iter(answers[item].values())) for item in compress(clear, known)}
    return with_export_gold(y, gold) if gold else y


def with_export_gold(y: AnyLabels, gold: object) -> AnyLabels:
    """The user did not ask for an export's gold, so its faults do not stop the run."""
    try:
        return y.with_gold(gold)
    except InputError as error:
        warn(f"The gold in the export was not used. {error}")
        return y


def _one_row_each(tables: list[pl.DataFrame]) -> pl.DataFrame:
    table = pl.concat(tables, how="diagonal").drop_nulls("item")
    ids = id_keys(table.get_column("item"))
    filled = table.select(pl.all().replace("", None))
    grouped = filled.group_by(ids.alias("\0key"), maintain_order=True)
    return grouped.agg(pl.all().drop_nulls().first()).drop("\0key")
