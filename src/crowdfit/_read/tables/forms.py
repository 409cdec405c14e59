"""Tells a sheet with a row per annotator, as survey forms write it, and finds its items."""

import re
from typing import Any

import numpy as np

from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._read.tables.headers import is_reference, names_for
from crowdfit._read.tables.overlap import overlap_of
from crowdfit._read.tables.sample import Sample, numbered_alike
from crowdfit._read.tables.wide import WideTable
from crowdfit._read.values import is_free_text, mostly_distinct, mostly_match

_ADDRESS = r"^[^@\s]+@[^@\s]+\.\w+$"
_MOMENT = r"^\d+[-/.]\d+[-/.]\d+,?[ T]\d+[:.]\d\d"
# How far a respondent got. REDCap and Qualtrics code that in numbers, which a rating may use too.
_PROGRESS = re.compile(r"_complete$|^(Finished|Progress|Status)$")


def respondents(wide: WideTable) -> tuple[Any | None, bool]:
    """The column that would name a form's annotators, and whether the table is marked as a form.

    The marks are a column of people, of their addresses or of the moments at which they answered.
    """
    spare = {name: c for name, c in wide.columns.items() if wide.overlap.get(name, 0) < 0.1}
    times = [name for name, column in spare.items() if mostly_match(column, _MOMENT)]
    keys = [name for name, c in spare.items() if mostly_distinct(c, 2)]
    people = names_for(keys, "annotator")
    people += [name for name in keys if mostly_match(spare[name], _ADDRESS)]
    words = [
        name for name in keys if mostly_match(spare[name], r"^\D") and not is_free_text(spare[name])
    ]
    others = [name for name in (wide.id_name, *words) if name in keys and name not in times]
    # A blank would lose a respondent. Only one who is named can be known to have come twice.
    usable = [name for name in people if spare[name].codes.min() >= 0]
    usable += [name for name in others + times if len(spare[name].values) == len(wide.table)]
    return next(iter(usable), None), bool(people or times)


def leaning(sample: Sample) -> float:
    """How much more the cells of a column are alike than those of a row, where that is clear."""
    varied = [name for j, name in enumerate(sample.names) if len(sample.classes(j)) > 1]
    # Constant columns are alike in themselves, whether they are items or metadata. But a few
    # respondents agree on many items, and the rest would show only how they differ.
    few = len(sample.names) >= len(sample.codes)
    sample = sample if few or len(varied) < 3 else sample.only(varied)
    if len(sample.names) < 3 or len(sample.codes) < 3 or (sample.codes >= 0).sum() < 24:
        return 0.0
    # Grades seldom match exactly, so in a sheet with few rows their nearness is asked too.
    ways = [False, True] if len(sample.names) > len(sample.codes) else [False]
    likenesses = (sample.likeness(as_grades=way) for way in ways)
    in_rows, in_columns = max(likenesses, key=max)
    noise = 1.5 / np.sqrt((sample.codes >= 0).sum())
    return (
        in_columns - in_rows
        if in_columns > max(2 * in_rows, noise) or in_rows > in_columns
        else 0.0
    )


def item_columns(wide: WideTable, missing: Any) -> list[Any]:
    """The block of columns that holds the answers, without the survey's own around it."""
    columns = {n: c for n, c in wide.columns.items() if n != wide.id_name and not is_reference(n)}
    sample, names = Sample.of(columns, missing), list(columns)
    constant = {name for j, name in enumerate(names) if len(sample.classes(j)) < 2}
    shared = [name for name in names if wide.overlap.get(name, 0) >= 0.5]
    varied = [name for name in shared if name not in constant]
    core, family = varied if len(varied) > 1 else shared, numbered_alike(names)
    if len(set(family) & set(core)) >= max(2, 0.6 * len(core)):
        core = [name for name in family if name in wide.votes]
    else:
        family = []
    if len(core) < 2:
        return list(wide.votes)
    first, last = names.index(core[0]), names.index(core[-1])
    block = [j for j in range(first, last + 1) if names[j] in wide.votes]

    def fits(j: int) -> bool:
        if wide.kind == "numeric":
            answers = {name: columns[name] for name in (*core, names[j])}
            return overlap_of(answers, wide.kind).get(names[j], 0) >= 0.9
        return sample.share_within(j, block) >= 0.9

    kept = [j for j in range(first, last + 1) if names[j] in wide.votes or fits(j)]
    doubtful, left_out = [], []
    for side in (range(first - 1, -1, -1), range(last + 1, len(names))):
        adjoins = True
        for j in side:
            name, number = names[j], sample.is_numeric([j])
            adjoins &= fits(j) and not (number and _PROGRESS.search(str(name)))
            if number and family:
                # Any code, such as that of a respondent's group, can look like a rating.
                left_out += [name] if adjoins and name not in constant else []
            elif adjoins or (fits(j) and not number):
                kept.append(j)
                doubtful += [name] if family or (number and name in constant) else []
    if left_out:
        warn(
            f"The columns {show_some(left_out)} are not numbered as the items are, and were left "
            f"out. If they are items too, use {option('columns')}."
        )
    if doubtful:
        cause = f"The columns {show_some(doubtful)} may be the survey's own data rather than items."
        if not family and len(sample.codes) >= 8 and not constant & set(names[first:last]):
            raise InputError(f"{cause} They never vary. Choose the items with {option('columns')}.")
        warn(f"{cause} They were read as items; {option('columns')} chooses others.")
    return [names[j] for j in sorted(kept)]
