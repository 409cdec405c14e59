"""Checks by their values that the columns proposed for a wide table are annotators'."""

from typing import Any

import numpy as np

from crowdfit._core.errors import option, show_some
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.footer import doubtful_footer
from crowdfit._read.tables.derived import find_derived
from crowdfit._read.tables.doubt import doubt_columns, doubt_layout
from crowdfit._read.tables.sample import Sample, numbered_alike
from crowdfit._read.tables.view import Table, footer_columns

# With fewer rows than this, an annotator's labels can look like anything.
_ENOUGH_ROWS = 10
# An agreement beyond chance that is no better than that of unrelated columns.
_UNRELATED = 0.2
# Among more annotators than this, one who always gives the same label is to be expected.
_CROWD = 15
_BY_CHANCE = 0.005


def computed_columns(sample: Sample, log: ReadLog, *, chosen: bool, by_rows: bool) -> list[Any]:
    """The columns that can only have been computed. One that could be a person's stays."""
    left_out = []
    for column in find_derived(sample):
        cause = f"The column {column.name!r} equals the {column.function} of other columns"
        if column.verdict == "sure" and not chosen:
            log.note(f"{cause}, and was left out.")
            left_out.append(column.name)
        elif by_rows:
            continue
        elif column.verdict == "likely" and not chosen:
            doubt_columns(
                f"{cause} on every row, so it may have been computed from them.", settled=False
            )
        elif column.verdict == "sure" or not chosen:
            warn(
                f"{cause}, and was read as an annotator. If it was computed, leave it out with "
                f"{option('exclude')}."
            )
    return left_out


def metadata_columns(sample: Sample, *, declared: bool) -> list[Any]:
    """The constants beside a numbered set of annotators. Other misfits are asked about."""
    n_rows, n_columns = sample.codes.shape
    if n_rows < _ENOUGH_ROWS or n_columns < 3:
        return []
    family, left_out = numbered_alike(sample.names), []
    for column in np.flatnonzero((sample.codes >= 0).mean(axis=0) > 0.95)[:200].tolist():
        name, others = sample.names[column], [j for j in range(n_columns) if j != column][:20]
        if name in family or not (sign := _sign_of_metadata(sample, column, others)):
            continue
        pairs = [(column, other) for other in others]
        if max(own.mean_accord(pairs) for own in (sample, sample.as_classes())) >= _UNRELATED:
            continue
        own, rest = sample.classes(column), sample.codes[:, others]
        # On a short sheet, an annotator can keep to the commonest class by chance.
        chance = len(own) == 1 and np.mean(rest[rest >= 0] == own[0]) ** n_rows > _BY_CHANCE
        person = declared or chance or not sample.is_numeric([column])
        if not person and len(family) == n_columns - 1 and len(own) == 1:
            warn(f"The column {name!r} {sign}, and was left out. {option('columns')} keeps it.")
            left_out.append(name)
        else:
            doubt_columns(
                f"The column {name!r} {sign} and is unrelated to the others, so it may describe "
                "the items rather than hold somebody's labels.",
                settled=bool(person) or n_columns > _CROWD,
            )
    return left_out


def _sign_of_metadata(sample: Sample, column: int, others: list[int]) -> str | None:
    own, rest = sample.codes[:, column], sample.codes[:, others]
    own, classes = own[own >= 0], sample.classes(column)
    if sample.share_within(column, others) < 0.1:
        return None
    if len(classes) == 1:
        # Where one class is the rule, a careful annotator may give no other.
        return "never varies" if np.mean(rest[rest >= 0] == own[0]) < 0.8 else None
    if not sample.is_numeric([column]) or len(np.unique(rest)) > 15:
        return None
    if any(
        str(sample.names[column]).startswith(f"{sample.names[j]}{gap}")
        for j in others
        for gap in "_ ."
    ):
        return "is named after another column"
    if np.count_nonzero(np.diff(own)) < len(classes) and np.bincount(own).max() < 0.7 * len(own):
        return "changes only from one block of rows to the next"
    if len(np.setdiff1d(classes, rest)) > 2 and sample.share_within(column, others) < 0.75:
        return "has numbers that no other column has"
    return None


def check_no_subtotal(sample: Sample, *, declared: bool) -> None:
    """Refuse a row that sums up those above it, or a first row that sums up the rest."""
    x = sample.numbers
    if len(x) < _ENOUGH_ROWS or x.shape[1] < 2 or not sample.is_numeric():
        return
    running = (np.nancumsum(own, axis=0) for own in (x, np.isfinite(x), abs(x) > 0))
    sums, sizes, terms = (np.vstack([own[-1] - own[0], own[:-1]]) for own in running)
    # An item can match by chance, unless its numbers are also off the scale.
    totals = np.isclose(x, sums) & (x > np.nanquantile(x, 0.8) + 1)
    totals &= terms.max(axis=1, keepdims=True) > 2
    means = (abs(x - sums / np.maximum(sizes, 1)) < 0.051) & (np.mean(x % 1 > 0) < 0.15)
    found = totals.all(axis=1) | (means.all(axis=1) & (x % 1 > 0).any(axis=1))
    if (rows := np.flatnonzero(found & (sizes > 2).all(axis=1))).size:
        cause = f"Data row {rows[0] + 1} holds the sums or means of other rows. Remove such rows"
        doubt_layout(cause, "it is an item", "wide", settled=declared)


def check_no_footer(table: Table, sample: Sample, *, declared: bool) -> None:
    """Ask about last rows that are named unlike the others, and hold typical labels."""
    # A formula is filled in across the sheet, and hardly ever picks the commonest word.
    if np.isfinite(sample.numbers[-1:]).all() and (ids := doubtful_footer(footer_columns(table))):
        cause = (
            f"The row {show_some(ids)} is named unlike the others, and may hold their medians or "
            "other figures. Remove such rows"
        )
        doubt_layout(cause, "it is an item", "wide", settled=declared)


def check_one_scale(sample: Sample, *, declared: bool) -> None:
    """Sets of columns that share no classes answer different questions, or hold other data."""
    full = np.flatnonzero(
        (sample.codes >= 0).sum(axis=0) >= max(_ENOUGH_ROWS, len(sample.codes) / 2)
    )
    groups: list[tuple[set[int], list[Any]]] = []
    for column in full[:200].tolist():
        classes, names = set(sample.classes(column).tolist()), [sample.names[column]]
        for group in [group for group in groups if group[0] & classes]:
            groups.remove(group)
            classes, names = classes | group[0], group[1] + names
        groups.append((classes, names))
    if len(several := [names for _, names in groups if len(names) > 1]) > 1:
        doubt_columns(
            f"The columns {show_some(several[0])} share no class with {show_some(several[1])}.",
            settled=declared,
        )
