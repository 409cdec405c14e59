"""Reads a table with one row per item and one column per annotator."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded, Numbers, concat, encode, is_frame, is_pandas
from crowdfit._columns.ids import class_key
from crowdfit._columns.measured import encode_labels
from crowdfit._core.arrays import object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.limits import MAX_CLASSES
from crowdfit._core.notices import warn
from crowdfit._core.read_log import ReadLog
from crowdfit._read.tables.headers import (
    find_name,
    is_aside,
    is_index,
    is_reference,
    is_text,
    name_key,
    names_items,
    ranked_names,
)
from crowdfit._read.tables.spans import holds_words, numbers_items, sample_numbers, span_overlap

# With fewer cells than this, it can be chance that they are all different or all unusual.
_FEW = 5


@dataclass(frozen=True)
class WideTable:
    """A table's columns, sorted by what they hold."""

    id_name: Any | None
    ids: Encoded
    votes: dict[Any, Encoded]
    # For each column of ``votes``, the share of its cells whose value another column has too.
    overlap: dict[Any, float]
    left_out: list[Any]
    # Whether the ids were guessed from a few rows.
    unsure_of_ids: bool
    kind: str

    @property
    def _words(self) -> str:
        return "range of numbers" if self.kind == "numeric" else "classes"

    def strangers(self) -> list[Any]:
        """The columns that hardly use the others' classes, while those agree among themselves."""
        if sum(share >= 0.5 for share in self.overlap.values()) < 2:
            return []
        return [
            name
            for name, share in self.overlap.items()
            if share < 0.1 and self.votes[name].count_filled() >= _FEW
        ]

    def without_strangers(self) -> "WideTable":
        """Leave the strangers out, with a warning."""
        if not (strangers := self.strangers()):
            return self
        warn(
            f"The columns {show_some(strangers)} hardly use the others' {self._words}, and "
            f"were left out. If they are annotators, use {option('input_format', 'wide')}."
        )
        votes = {name: column for name, column in self.votes.items() if name not in strangers}
        left_out = [*self.left_out, *strangers]
        return replace(self, votes=votes, overlap=_overlap(votes, self.kind), left_out=left_out)

    def is_plausible(self) -> bool:
        """Whether the cells show that the table is wide, where nobody has said so."""
        shares = list(self.overlap.values())
        sharing = sum(share >= 0.5 for share in shares) >= 2
        if self.id_name is None:
            return sharing and min(shares) >= 0.5 and not self.left_out
        distinct = len(self.ids.values) / max(self.ids.count_filled(), 1)
        if sharing:
            return distinct > 0.6
        # A few rows need not agree at all, so their header has to decide.
        few = distinct == 1 and len(self.ids.values) < (_FEW if any(shares) else 3)
        named = names_items(self.id_name) and not ranked_names(self.votes, "annotator")
        return few and named and len(self.votes) >= 2

    def encode(self, log: ReadLog) -> tuple[Encoded, Encoded, Encoded]:
        """The item, annotator and label of every cell."""
        if not self.votes:
            raise InputError(
                f"No column holds votes: {show_some(self.left_out, 20)} hold ids, text or numbers "
                "that differ on every row. A wide table needs a column of labels per annotator."
            )
        if self.id_name is not None and name_key(self.id_name) != "item":
            log.note(f"The item ids are in the column {self.id_name!r}.")
        if self.unsure_of_ids:
            warn(
                f"The first column, {self.id_name!r}, was taken for item ids, since its values "
                "all differ. If it is an annotator, add a column called 'item'."
            )
        if self.left_out:
            log.note(f"Columns that are not annotators: {show_some(self.left_out, 20)}.")
        if strangers := self.strangers():
            warn(
                f"The columns {show_some(strangers)} were read as annotators, but hardly use the "
                f"others' {self._words}. Remove them if they hold something else."
            )
        return _cells(self.ids, list(self.votes), concat(list(self.votes.values())))


def survey_wide(frame: Any, item: str | None, kind: str) -> WideTable:
    """Tell the ids and the annotators of a frame from its text, notes and gold."""
    names = list(frame.columns)
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"Several columns are called {show_some(repeated)}. Rename them.")
    plain = [name for name in names if not (is_index(name) or is_aside(name))]
    may_be_ids = [*plain[:1], None if item is None else find_name(names, item)]
    columns = {
        name: encode(frame[name], sort=False)
        if name in may_be_ids or names_items(name)
        else encode_labels(frame[name], kind, sort=False)
        for name in names
    }
    index: Any = frame.index if is_pandas(frame) else np.arange(len(frame))
    indexed = is_pandas(frame) and (index.name is not None or index.dtype.kind != "i")
    id_name = _id_name(columns, item, kind, indexed=indexed)
    ids = encode(index, sort=False) if id_name is None else columns[id_name]
    votes = {
        name: column
        for name, column in columns.items()
        if not (name == id_name or is_index(name) or is_aside(name) or is_reference(name))
    }
    guessed = item is None and id_name is not None and not names_items(id_name)
    unsure = guessed and len(ids.codes) < 2 * _FEW
    if kind == "numeric":
        votes = _number_columns(frame, [name for name in votes if not holds_words(votes[name])])
        if guessed and len(steps := np.unique(np.diff(sample_numbers(ids)))) > 1:
            unsure |= steps[0] > 0 and span_overlap(columns)[id_name] >= 0.5
    else:
        overlap = _overlap(votes, kind)
        votes = {
            name: column
            for name, column in votes.items()
            if not (_mostly_distinct(column, 2 * _FEW) and overlap[name] < 0.5)
        }
    left_out = [name for name in columns if name not in votes and name != id_name]
    return WideTable(id_name, ids, votes, _overlap(votes, kind), left_out, unsure, kind)


def _number_columns(frame: Any, names: list[Any]) -> dict[Any, Encoded]:
    """If one column is not plain, all stay text: its commas may show what "1.200" means."""
    columns = {name: encode_labels(frame[name], "numeric") for name in names}
    if all(isinstance(column, Numbers) for column in columns.values()):
        return columns
    return {name: encode(frame[name], sort=False) for name in names}


def wide_columns(
    table: Any, item: str | None, log: ReadLog, kind: str
) -> tuple[Encoded, Encoded, Encoded]:
    """Encode a wide frame or array."""
    if is_frame(table):
        return survey_wide(table, item, kind).encode(log)
    cells = table if isinstance(table, np.ndarray) else np.array(table, dtype=object)
    if cells.ndim != 2:
        raise InputError("A wide table needs one row per item and one column per annotator.")
    n_items, n_annotators = cells.shape
    labels = encode_labels(cells.T.ravel(), kind)
    return _cells(encode(np.arange(n_items)), list(range(n_annotators)), labels)


def _cells(ids: Encoded, names: list[Any], labels: Encoded) -> tuple[Encoded, Encoded, Encoded]:
    """Spread ids and names over labels that are listed column by column."""
    annotators = encode(object_array(names), sort=False)
    return (
        Encoded(np.tile(ids.codes, len(names)), ids.values),
        Encoded(np.repeat(annotators.codes, len(ids.codes)), annotators.values),
        labels,
    )


def _id_name(
    columns: dict[Any, Encoded], item: str | None, kind: str, *, indexed: bool
) -> Any | None:
    if item is not None:
        if (name := find_name(columns, item)) is None:
            raise InputError(
                f"There is no column {item!r} ({option('item')}). The columns are "
                f"{show_some(columns, 20)}."
            )
        return name
    if sure := ranked_names(columns, "item", sure=True):
        return max(sure[0], key=lambda name: len(columns[name].values))
    if indexed:
        return None
    candidates = [name for group in ranked_names(columns, "item") for name in group]
    plain = {name: columns[name] for name in columns if not (is_index(name) or is_aside(name))}
    if len(plain) > 1 and _starts_with_ids(plain, kind):
        candidates.append(next(iter(plain)))
    candidates += [name for name in columns if is_index(name)]
    candidates += [name for name in columns if is_text(name)]
    return next((name for name in candidates if _mostly_distinct(columns[name], 1)), None)


def _starts_with_ids(columns: dict[Any, Encoded], kind: str) -> bool:
    name, first = next(iter(columns.items()))
    if not isinstance(name, str) or not _mostly_distinct(first, 1):
        return False
    overlap = _overlap(columns, kind).get(name, 0)
    if kind == "numeric":
        return numbers_items(first, overlap)
    if len(first.codes) < 4:
        return overlap == 0 and len(columns) > 2
    keys = [class_key(value) for value in first.values[:MAX_CLASSES].tolist()]
    counting = any(keys == list(map(str, range(start, start + len(keys)))) for start in (0, 1))
    others = [len(column.values) for column in list(columns.values())[1:]]
    return overlap < 0.5 or (counting and len(keys) > max(others))


def _mostly_distinct(column: Encoded, at_least: int) -> bool:
    filled = column.count_filled()
    return filled >= at_least and len(column.values) >= 0.8 * filled


def _overlap(columns: dict[Any, Encoded], kind: str) -> dict[Any, float]:
    """For each column that has cells, the share of them whose value another column has too."""
    if kind == "numeric":
        return span_overlap(columns)
    keys = {
        name: [class_key(value) for value in column.values[: 2 * MAX_CLASSES].tolist()]
        for name, column in columns.items()
    }
    holders = Counter(key for own in keys.values() for key in set(own))
    shares = {}
    for name, own in keys.items():
        counts = columns[name].counts()[: len(own)]
        if counts.any():
            shares[name] = float(counts[[holders[key] > 1 for key in own]].sum() / counts.sum())
    return shares
