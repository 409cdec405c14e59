"""The items and annotators that a plan may use: those of the labels, and then any new ones."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.encode import encode, is_frame, is_pandas
from crowdfit._columns.ids import match_classes, match_ids
from crowdfit._columns.wording import count
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import note, warn
from crowdfit._core.read_log import ReadLog
from crowdfit._core.settings import check_number
from crowdfit._features.join import ID_COLUMN, align_features, as_table, feature_rows, has_ids
from crowdfit._labels.annotations import as_annotations, read_log
from crowdfit._labels.base import Labels
from crowdfit._labels.votes import merge_ids
from crowdfit._read.plan_tables import NO_LIMIT, candidate_columns, capacity_columns, item_column

if TYPE_CHECKING:
    import pandas as pd

FrameLike: TypeAlias = "pl.DataFrame | pd.DataFrame"
CapacityLike: TypeAlias = "int | Mapping[Any, int | None] | pd.Series | FrameLike | None"
ItemsLike: TypeAlias = "Iterable[Any] | FrameLike | None"


@dataclass(frozen=True)
class Pool:
    """Ids, and what is allowed. Positions in the labels are positions here too."""

    items: Array
    annotators: Array
    experience: Array  # (annotator,) how many labels each has given
    capacity: Array | None  # (annotator,)
    candidates: sparse.csr_array | None  # (item, annotator)
    features: Any  # a table, or None
    feature_rows: Array  # (item,) its row there, or -1

    @property
    def newcomers(self) -> Array:
        return np.asarray(self.experience == 0)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.items), len(self.annotators)


def incidence(rows: Array, columns: Array, shape: tuple[int, int]) -> sparse.csr_array:
    """A matrix that marks these cells."""
    return sparse.csr_array((np.ones(len(rows), dtype=bool), (rows, columns)), shape)


def make_pool(
    y: Labels, X: Any, candidates: "FrameLike | None", capacity: CapacityLike, items: ItemsLike
) -> Pool:
    """Join the arguments of ``plan`` to the labels."""
    item_ids, annotators = y.items, y.annotators
    table = None if X is None else as_table(X)
    aligned = None if table is None or has_ids(table) else align_features(table, as_annotations(y))
    if untouched := read_log(y).untouched:
        item_ids, _ = _extend(item_ids, pl.Series(untouched), "item")
    if table is not None and aligned is None:
        item_ids, _ = _extend(item_ids, table[ID_COLUMN].drop_nulls(), "item")
    if items is not None:
        item_ids, _ = _extend(item_ids, item_column(_items_frame(items)), "item")

    if candidates is not None:
        pairs = candidate_columns(_frame(candidates, "candidates"))
        n_listed = len(item_ids)
        item_ids, rows = _extend(item_ids, pairs["item"], "item")
        annotators, columns = _extend(annotators, pairs["annotator"], "annotator")
        _say_if_strange(item_ids, rows, n_listed, "items", "candidates")
        _say_if_strange(annotators, columns, len(y.annotators), "annotators", "candidates")
    limits = None
    if isinstance(capacity, int | float | np.number):
        check_number(option("capacity").removesuffix("="), capacity, 1, integer=True)
        limits = np.full(len(annotators), min(int(capacity), NO_LIMIT))
    elif capacity is not None:
        roster = capacity_columns(_capacity_frame(capacity))
        annotators, listed = _extend(annotators, roster["annotator"], "annotator")
        _say_if_strange(annotators, listed, len(y.annotators), "annotators", "capacities")
        limits = _limits(annotators, listed, roster["capacity"].to_numpy())
    _warn_of_twins(annotators[len(y.annotators) :], y.annotators)
    if read_log(y).anonymous:
        limits = _without_anonymous(len(y.annotators), len(annotators), limits)

    shape = (len(item_ids), len(annotators))
    positions = np.full(len(item_ids), -1)
    if aligned is not None:
        positions[: len(y)] = np.arange(len(y))
    elif table is not None:
        positions = feature_rows(table, item_ids)
    labels = np.pad(y.labels_per_annotator(), (0, len(annotators) - len(y.annotators)))
    allowed = None if candidates is None else incidence(rows, columns, shape)
    return Pool(item_ids, annotators, labels, limits, allowed, table, positions)


def _extend(known: Array, column: pl.Series, role: str) -> tuple[Array, Array]:
    """The known ids and then the column's new ones, and each cell's position among them."""
    given = merge_ids(encode(column, sort=False), role, ReadLog())
    positions = match_ids(given.values, known)
    if (new := positions < 0).any():
        positions[new] = len(known) + np.arange(np.count_nonzero(new))
        if given.values.dtype.kind == known.dtype.kind:
            known = np.concatenate([known, given.values[new]])
        else:
            known = object_array(known.tolist() + given.values[new].tolist())
    return known, positions[given.codes]


def _say_if_strange(ids: Array, used: Array, n_known: int, role: str, source: str) -> None:
    """New ids are allowed, but a misspelt one would be taken for new."""
    new = ids[np.unique(used[used >= n_known])]
    taken = "unlabelled" if role == "items" else "newcomers"
    if used.min() >= n_known:
        warn(
            f"None of the {role} in the {source} ({show_some(new, 3)}) is in the labels "
            f"({show_some(ids[:n_known], 3)}), so all are taken as {taken}. If they are not, use "
            "the same ids in both."
        )
    elif len(new):
        note(
            f"{len(new):,} of the {role} in the {source} are not in the labels, and are taken as "
            f"{taken}: {show_some(new)}."
        )


def _warn_of_twins(new: Array, known: Array) -> None:
    if len(new) and (twins := match_classes(new, known) >= 0).any():
        warn(
            f"The annotators {show_some(new[twins])} are spelled almost as in the labels, and are "
            "taken as other people, who may be sent the same items. If they are not, spell each "
            "name one way."
        )


def _limits(annotators: Array, listed: Array, capacities: Array) -> Array:
    limits = np.zeros(len(annotators), dtype=np.int64)
    limits[listed] = capacities
    if (differ := limits[listed] != capacities).any():
        raise InputError(
            f"The annotators {show_some(annotators[np.unique(listed[differ])])} have several "
            "capacities. Keep one row for each."
        )
    if unlisted := len(annotators) - len(np.unique(listed)):
        note(f"The capacities leave out {count(unlisted, 'annotator')}, who will not be asked.")
    return limits


def _without_anonymous(n_made_up: int, n_annotators: int, limits: Array | None) -> Array:
    if n_annotators == n_made_up:
        raise InputError(
            "The votes are anonymous, so there is nobody to ask. Name the annotators in a table "
            f"for {option('capacity')} or {option('candidates')}."
        )
    named = np.arange(n_annotators) >= n_made_up
    return named * (NO_LIMIT if limits is None else limits)


def _frame(table: Any, name: str) -> pl.DataFrame:
    if not is_frame(table):
        raise InputError(f"{name} must be a Polars or pandas frame; got {type(table).__name__}.")
    return as_table(table)


def _items_frame(items: Any) -> pl.DataFrame:
    if is_frame(items):
        return as_table(items)
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"items must be a list of ids, or a frame; got {items!r}.")
    ids = items if isinstance(items, pl.Series) else _series("item", items)
    return ids.to_frame("item")


def _capacity_frame(capacity: Any) -> pl.DataFrame:
    if isinstance(capacity, Mapping) or (is_pandas(capacity) and not is_frame(capacity)):
        limits = dict(capacity)
        return pl.DataFrame([_series("annotator", limits), _series("capacity", limits.values())])
    if not is_frame(capacity):
        raise InputError(
            f"capacity must be a whole number, a dict by annotator or a frame; got {capacity!r}."
        )
    return as_table(capacity)


def _series(name: str, values: Iterable[Any]) -> pl.Series:
    cells = [value.item() if isinstance(value, np.generic) else value for value in values]
    return pl.Series(name, cells, strict=False)
