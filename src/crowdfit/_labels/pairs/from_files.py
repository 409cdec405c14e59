"""Reads comparisons, and their gold, from files."""

import polars as pl

from crowdfit._core.errors import InputError, naming_file, option, show_some
from crowdfit._core.files import PathLike
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._core.read_log import ReadLog
from crowdfit._labels.from_files import (
    LabelFiles,
    Paths,
    Reader,
    documents_by_platform,
    with_export_gold,
)
from crowdfit._labels.pairs.preferences import Preferences, as_preferences, clean_rows
from crowdfit._read.files.documents import Document, annotator_names
from crowdfit._read.files.json_text import limiting_depth
from crowdfit._read.item_tables import read_table
from crowdfit._read.options import ReadOptions
from crowdfit._read.pairs.exports import export_rows
from crowdfit._read.pairs.gold import order_table
from crowdfit._read.pairs.rows import ANONYMOUS, PairRows
from crowdfit._read.pairs.tables import has_pairs, pair_rows
from crowdfit._read.tables.headers import name_key, ranked_names
from crowdfit._read.tables.questions import gold_of_question


def read_pair_files(paths: Paths, options: ReadOptions) -> LabelFiles:
    """As ``read_annotations`` with ``kind="pairwise"``."""
    _check_options(options)
    log, parts = ReadLog(), []
    with collecting_warnings() as log.warnings, limiting_depth():
        for platform, documents in documents_by_platform(paths, options, log).items():
            if platform is None:
                parts += _table_rows(documents, options, log)
            else:
                parts.append(export_rows(platform, documents, options, log))
            origins = dict.fromkeys(document.source.origin for document in documents)
            log.sources += [{"file": name, "format": platform or "pairs"} for name in origins]
        with naming_file(*dict.fromkeys(source["file"] for source in log.sources[:3])):
            pairs = Preferences(*clean_rows(parts, log, options.exclude), log)
        if gold := [pair for part in parts for pair in part.gold]:
            pairs = with_export_gold(pairs, pl.DataFrame(gold, ["winner", "loser"], orient="row"))
    return LabelFiles(pairs)


def _read_gold(path: PathLike, options: ReadOptions) -> pl.DataFrame:
    table = read_table(path, encoding=options.encoding)
    with naming_file(path):
        # A column of ranks runs the other way from scores, and only its name says so.
        named = options.label is not None and name_key(options.label) != "rank"
        own = gold_of_question(table, str(options.label)) if named else None
        return order_table(table if own is None else own, options)


READER = Reader(read_pair_files, as_preferences, _read_gold)


def _check_options(options: ReadOptions) -> None:
    """Refuse an option that would otherwise be passed over in silence."""
    given = {
        "item": options.item is not None,
        "columns": bool(options.columns),
        "classes": options.classes is not None,
        "repeats": options.repeats not in (None, "all"),
        "input_format": options.input_format in ("wide", "counts"),
    }
    if unused := [option(name) for name, is_given in given.items() if is_given]:
        raise InputError(
            f"Comparisons do not take {' or '.join(unused)} as given. Each row is one comparison, "
            f"every one counts, and {option('left')} and {option('right')} name its items."
        )


def _table_rows(documents: list[Document], options: ReadOptions, log: ReadLog) -> list[PairRows]:
    if any(has_pairs(document, options) for document in documents):
        aside = [each for each in documents if each.sheet and not has_pairs(each, options)]
        if aside:
            warn(f"Sheets without comparisons were left out: {show_some(d.sheet for d in aside)}.")
        documents = [document for document in documents if document not in aside]
    names = [ANONYMOUS] * len(documents)
    unnamed = not any(ranked_names(document.columns, "annotator") for document in documents)
    if options.input_format == "per-annotator" or (
        len(documents) > 1 and unnamed and options.annotator is None
    ):
        names = annotator_names(documents)
    parts = []
    for document, name in zip(documents, names, strict=True):
        log.absorb(document.log)
        with naming_file(document.name):
            parts.append(pair_rows(document, options, log, name))
    return parts
