"""``Annotations``: who gave which label to which item."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError
from crowdfit._core.settings import check_number
from crowdfit._data.encode import is_frame
from crowdfit._data.frames import long_columns
from crowdfit._data.gold import join_gold
from crowdfit._data.ids import id_text
from crowdfit._data.read_log import ReadLog
from crowdfit._data.votes import Votes, build_votes
from crowdfit._data.wide import wide_columns


class Annotations:
    """Crowd labels, stored sparsely and grouped by item.

    Build one with :func:`crowdfit.read_annotations`, :meth:`from_frame` or :meth:`from_wide`.
    It is immutable. ``y[rows]`` selects items and keeps every annotator and class, so it can be
    the ``y`` of scikit-learn's splitters.

    >>> y = Annotations.from_wide([["cat", "cat"], ["dog", None]])
    >>> len(y), y.n_labels, y.classes.tolist()
    (2, 3, ['cat', 'dog'])
    """

    def __init__(self, votes: Votes, log: ReadLog | None = None) -> None:
        self._votes = votes
        self._log = log or ReadLog()
        for array in vars(votes).values():
            if array is not None:
                array.flags.writeable = False

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        *,
        item: str | None = None,
        annotator: str | None = None,
        label: str | None = None,
        classes: Sequence[Any] | None = None,
        repeats: str = "last",
        missing: Sequence[Any] = (),
        multi_label: str = "error",
    ) -> Self:
        """Build from a pandas or Polars frame with one row per label.

        Parameters
        ----------
        item, annotator, label
            Column names. Usual ones, such as task, worker and answer, are found unaided.
        classes
            Every class, in order. By default the labels that occur, sorted.
        repeats
            Which of an annotator's labels for one item count: "last", "first" or "all".
        missing, multi_label
            As in :func:`crowdfit.read_annotations`.
        """
        log = ReadLog()
        columns = long_columns(frame, item, annotator, label, log)
        return cls(build_votes(*columns, classes, repeats, log, missing, multi_label), log)

    @classmethod
    def from_wide(
        cls,
        table: Any,
        *,
        item: str | None = None,
        classes: Sequence[Any] | None = None,
        missing: Sequence[Any] = (),
        multi_label: str = "error",
    ) -> Self:
        """Build from a frame or array with a row per item and a column per annotator.

        None, NaN, empty text and the labels in ``missing`` are no vote. Items keep the order of
        the rows. Their ids come from the ``item`` column, or else a pandas index or a first column
        of ids, or else count from 0. Columns of text, notes or gold are not annotators.
        """
        log = ReadLog()
        columns = wide_columns(table, item, log)
        return cls(build_votes(*columns, classes, "last", log, missing, multi_label), log)

    @property
    def notes(self) -> list[str]:
        """How the input was understood: columns chosen, spellings merged and the like."""
        return list(self._log.notes)

    @property
    def items(self) -> Array:
        """The item ids. Rows of features and of results follow this order."""
        return self._votes.items

    @property
    def annotators(self) -> Array:
        """The annotator ids."""
        return self._votes.annotators

    @property
    def classes(self) -> Array:
        """The class values. Columns of probabilities follow this order."""
        return self._votes.classes

    @property
    def indptr(self) -> Array:
        """Item ``i`` owns the labels from ``indptr[i]`` up to ``indptr[i + 1]``."""
        return self._votes.indptr

    @property
    def item_codes(self) -> Array:
        """For each label, the position of its item in ``items``. Computed on each use."""
        return np.repeat(np.arange(len(self)), self.labels_per_item())

    @property
    def annotator_codes(self) -> Array:
        """For each label, the position of its annotator in ``annotators``."""
        return self._votes.annotator_codes

    @property
    def label_codes(self) -> Array:
        """For each label, its position in ``classes``."""
        return self._votes.label_codes

    @property
    def gold_codes(self) -> Array | None:
        """For each item, the position of its gold in ``classes`` or -1; None without gold."""
        return self._votes.gold_codes

    @property
    def gold(self) -> dict[Any, Any]:
        """The gold label of each item that has one."""
        if self.gold_codes is None:
            return {}
        known = self.gold_codes >= 0
        labels = self.classes[self.gold_codes[known]]
        return dict(zip(self.items[known].tolist(), labels.tolist(), strict=True))

    @property
    def n_labels(self) -> int:
        """The number of labels."""
        return len(self.label_codes)

    def labels_per_item(self) -> Array:
        """How many labels each item has."""
        return np.diff(self.indptr)

    def labels_per_annotator(self) -> Array:
        """How many labels each annotator gave."""
        return np.bincount(self.annotator_codes, minlength=len(self.annotators))

    def vote_counts(self) -> Array:
        """Votes as an (item, class) array."""
        n_classes = len(self.classes)
        cells = self.item_codes * n_classes + self.label_codes
        return np.bincount(cells, minlength=len(self) * n_classes).reshape(-1, n_classes)

    def to_frame(self) -> pl.DataFrame:
        """The labels as a Polars frame with the columns item, annotator and label."""
        return pl.DataFrame(
            [
                id_series("item", self.items).gather(self.item_codes),
                id_series("annotator", self.annotators).gather(self.annotator_codes),
                id_series("label", self.classes).gather(self.label_codes),
            ]
        )

    def with_gold(self, gold: Any) -> Self:
        """A copy that carries known true labels, which every method then treats as certain.

        ``gold`` is a dict from item to label, a pandas series indexed by item, or a frame with
        the columns item and label. It adds to gold already carried; None removes all gold.
        """
        if gold is None:
            return type(self)(replace(self._votes, gold_codes=None), self._log)
        codes, classes = join_gold(gold, self.items, self.classes)
        if self.gold_codes is not None:
            codes = np.where(codes >= 0, codes, self.gold_codes)
        return type(self)(replace(self._votes, gold_codes=codes, classes=classes), self._log)

    def with_min_share(self, share: float) -> Self:
        """A copy with only the annotators who labelled at least ``share`` of the items."""
        check_number("min_share", share, 0, 1)
        n_annotators = len(self.annotators)
        pairs = np.unique(self.item_codes * n_annotators + self.annotator_codes)
        shares = np.bincount(pairs % n_annotators, minlength=n_annotators) / len(self)
        kept = shares >= share
        if not kept.any():
            raise InputError(
                f"No annotator labelled {share:.1%} of the items; the busiest labelled "
                f"{shares.max():.1%}. Lower --min-share."
            )
        votes = self._keep_labels(kept[self.annotator_codes])._votes
        log = deepcopy(self._log)
        log.drop("annotator below the minimum share", self.n_labels - len(votes.label_codes))
        codes = (np.cumsum(kept, dtype=np.int32) - 1)[votes.annotator_codes]
        votes = replace(votes, annotators=self.annotators[kept], annotator_codes=codes)
        return type(self)(votes, log)

    def _keep_labels(self, kept: Array) -> Self:
        """Keep the labels marked in ``kept``, and every item, annotator and class."""
        indptr = np.concatenate([[0], np.cumsum(kept)])[self.indptr]
        return self._replace(
            indptr=indptr,
            annotator_codes=self.annotator_codes[kept],
            label_codes=self.label_codes[kept],
        )

    def _replace(self, **arrays: Any) -> Self:
        return type(self)(replace(self._votes, **arrays))

    @property
    def shape(self) -> tuple[int]:
        """The number of items, as scikit-learn expects of ``y``."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, key: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[key])
        lengths = self.labels_per_item()[rows]
        indptr = np.concatenate([[0], np.cumsum(lengths)])
        labels = np.repeat(self.indptr[rows] - indptr[:-1], lengths) + np.arange(indptr[-1])
        return self._replace(
            items=self.items[rows],
            indptr=indptr,
            annotator_codes=self.annotator_codes[labels],
            label_codes=self.label_codes[labels],
            gold_codes=None if self.gold_codes is None else self.gold_codes[rows],
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # Opaque rows keep scikit-learn from stratifying on, or recoding, crowd labels.
        return object_array([_ItemRow(self, row) for row in range(len(self))])

    def __repr__(self) -> str:
        return (
            f"<Annotations: {self.n_labels:,} labels, {len(self):,} items, "
            f"{len(self.annotators):,} annotators, {len(self.classes):,} classes>"
        )


class _ItemRow:
    """One item of an ``Annotations`` that has been turned into an array."""

    __slots__ = ("row", "source")

    def __init__(self, source: Annotations, row: int) -> None:
        self.source = source
        self.row = row

    def __lt__(self, other: object) -> bool:
        raise InputError(
            "scikit-learn tried to treat crowd labels as one class an item. Split with KFold, "
            "not by stratifying, and give cross_val_predict method='predict'."
        )


def id_series(name: str, values: Array) -> pl.Series:
    """Ids or classes as a Polars column, in their own type where they share one."""
    if values.dtype != object:
        return pl.Series(name, values)
    cells = values.tolist()
    if len({type(cell) for cell in cells if cell is not None}) == 1:
        series = pl.Series(name, cells)
        if series.dtype != pl.Object and not series.dtype.is_nested():
            return series
    return pl.Series(name, [None if cell is None else id_text(cell) for cell in cells], pl.String)


def as_annotations(y: Any, gold: Any = None) -> Annotations:
    """Accept what users pass as crowd labels: ``Annotations``, a long frame or a wide array."""
    if isinstance(y, Annotations):
        annotations = y
    elif is_frame(y):
        annotations = Annotations.from_frame(y)
    elif np.ndim(y) == 2:
        annotations = Annotations.from_wide(y)
    elif np.ndim(y) == 1 and len(y) and isinstance(first := next(iter(y)), _ItemRow):
        annotations = first.source[np.array([cell.row for cell in y])]
    else:
        raise InputError(
            "Crowd labels must say who gave each label. Use crowdfit.read_annotations(path), "
            "Annotations.from_frame(frame) or Annotations.from_wide(table)."
        )
    return annotations if gold is None else annotations.with_gold(gold)
