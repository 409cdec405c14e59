"""Finds the questions in files of labels, and reads each from one parsing of them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

from crowdfit._columns.cells import as_values
from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._core.read_log import ReadLog
from crowdfit._core.sharing import sharing_work
from crowdfit._labels.base import Labels
from crowdfit._labels.from_files import Paths, as_paths, documents_by_platform, reader_of
from crowdfit._read.exports import PLATFORMS
from crowdfit._read.exports.collect import collect
from crowdfit._read.files.documents import Document
from crowdfit._read.files.json_text import limiting_depth
from crowdfit._read.options import ReadOptions, SeveralQuestions
from crowdfit._read.pairs.exports import export_rows
from crowdfit._read.pairs.tables import has_pairs, list_pair_questions
from crowdfit._read.questions import Questions, find_question
from crowdfit._read.tables.plain import read_plain

# What the one question is called where nothing names it, as in a plain wide table.
UNNAMED = "label"


class Found(NamedTuple):
    """How to read each question, and the columns or fields that were not taken for questions."""

    readings: dict[str, ReadOptions]
    passed_over: list[str]


def read_questions(
    paths: Paths,
    labels: Sequence[str] | None = None,
    *,
    kind: str = "nominal",
    kinds: Mapping[str, str] | None = None,
    **options: Any,
) -> dict[str, Labels]:
    """Read the labels of several questions, parsing the files once.

    Parameters
    ----------
    paths
        As for :func:`read_annotations`.
    labels
        The questions, each as ``label`` would name it there. By default all that are found.
    kind
        The kind of the questions that ``kinds`` does not name.
    kinds
        The kinds of single questions, as in ``{"severity": "ordinal"}``.
    **options
        Any other keywords of :func:`read_annotations`. ``classes`` may be a dict by question.

    Returns
    -------
    dict of str to Annotations or Preferences
        Each question's labels. Of the questions that were found rather than named, one that
        cannot be read is left out with a warning.

    Raises
    ------
    InputError
        If the files, a question in ``labels``, or every question cannot be read.
    """
    if "label" in options:
        raise InputError(f"Give the questions as a list, with {option('labels')}.")
    classes = options.pop("classes") if isinstance(options.get("classes"), Mapping) else {}
    names = [] if labels is None else list(as_values(labels))
    asked = Questions(names, not names, kind, kinds or {}, classes, options)
    read, failures, paths = {}, [], as_paths(paths)
    with sharing_work():
        for name, reading in find_questions(paths, asked).readings.items():
            try:
                read[name] = reader_of(reading.kind).files(paths, reading).annotations
            except InputError as error:
                if names:
                    raise
                failures.append(f"The question {show_some([name])} cannot be read. {error}")
    if not read:
        raise InputError(" ".join(failures))
    for failure in failures:
        warn(failure)
    return read


def find_questions(paths: Paths, asked: Questions) -> Found:
    """Parse the files, so that their own faults come before any question's, and list those."""
    found = _find(paths, asked)
    if asked.options.get("exclude") and len(found.readings) > 1:
        return found._replace(readings=_with_own_exclusions(paths, found.readings))
    return found


def _with_own_exclusions(paths: Paths, readings: dict[str, ReadOptions]) -> dict[str, ReadOptions]:
    """Somebody to leave out need not have answered every question, but must have answered one."""
    absent = {}
    for name, reading in readings.items():
        with suppress(InputError), collecting_warnings(quietly=True):
            y = reader_of(reading.kind).files(paths, replace(reading, exclude=())).annotations
            known = match_ids(object_array(list(reading.exclude)), y.annotators) >= 0
            absent[name] = set(compress(reading.exclude, ~known))
    unknown = set.intersection(*absent.values()) if absent else set()
    return readings | {
        name: replace(
            readings[name],
            exclude=[who for who in readings[name].exclude if who not in own - unknown],
        )
        for name, own in absent.items()
    }


def _find(paths: Paths, asked: Questions) -> Found:
    options = replace(asked.reading(), all_questions=True)
    with collecting_warnings(quietly=True), limiting_depth():
        groups = documents_by_platform(paths, options, ReadLog())
        if not asked.every:
            return Found(asked.readings(asked.names), [])
        lists = [each for group in groups.items() for each in _list_questions(*group, options)]
    for doubt in dict.fromkeys(each.doubt for each in lists if each.doubt):
        warn(doubt)
    names = list(dict.fromkeys(name for each in lists for name in each.questions))
    if not names:
        return Found({UNNAMED: replace(asked.readings([UNNAMED])[UNNAMED], label=None)}, [])
    others = [name for each in lists for name in each.passed_over if name not in names]
    # To give a column a kind is to say that it is a question.
    unknown = [given for given in asked.kinds if find_question(names, given) is None]
    names += filter(None, (find_question(dict.fromkeys(others), given) for given in unknown))
    return Found(asked.readings(names), [n for n in dict.fromkeys(others) if n not in names])


def _list_questions(
    platform: str | None, documents: list[Document], options: ReadOptions
) -> list[SeveralQuestions]:
    if platform is not None:
        if options.kind == "pairwise":
            return _raised(partial(export_rows, platform, documents, options, ReadLog()))
        read = PLATFORMS[platform].read
        return _raised(partial(collect, platform, read, documents, options, ReadLog()))
    if options.kind == "pairwise":
        pairs = [document for document in documents if has_pairs(document, options)]
        return [e for own in pairs for e in _raised(partial(list_pair_questions, own, options))]
    # Batches need not ask the same questions, and a workbook has sheets without labels.
    lists = []
    for document in documents if len(documents) > 1 else ():
        with suppress(InputError):
            lists += _raised(partial(read_plain, [document], options, ReadLog()))
    return lists or _raised(partial(read_plain, documents, options, ReadLog()))


def _raised(read: Callable[[], object]) -> list[SeveralQuestions]:
    try:
        read()
    except SeveralQuestions as error:
        return [error]
    return []
