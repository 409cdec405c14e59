"""``Annotations``: who gave which label to which item."""

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from crowdfit._columns.encode import is_frame
from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Array, count_codes, object_array
from crowdfit._core.errors import InputError, option
from crowdfit._core.notices import collecting_warnings
from crowdfit._core.read_log import ReadLog
from crowdfit._core.settings import check_choice, check_number
from crowdfit._labels.base import Labels
from crowdfit._labels.gold import join_gold, join_probabilities
from crowdfit._labels.scales.base import not_on_single_items
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.scales.sets import ClassSets
from crowdfit._labels.votes import Votes, build_votes
from crowdfit._read.options import ReadOptions
from crowdfit._read.pairs.tables import suggesting_pairwise
from crowdfit._read.tables.long import long_columns
from crowdfit._read.tables.settle_wide import wide_columns

if TYPE_CHECKING:
    import pandas as pd

LabelsLike: TypeAlias = "Annotations | pl.DataFrame | pd.DataFrame | ArrayLike"
GoldLike: TypeAlias = "Mapping[Any, object] | pd.Series | pl.DataFrame | pd.DataFrame | None"


class _Default(str):
    """A default that can be told from the same word given on purpose."""


_LAST = _Default("last")


class Annotations(Labels):
    """Crowd labels, stored sparsely and grouped by item.

    Build one with :func:`crowdfit.read_annotations`, :meth:`from_frame` or :meth:`from_wide`.
    It is immutable. ``y[rows]`` selects items and keeps every annotator and class, so it can be
    the ``y`` of scikit-learn's splitters.

    Examples
    --------
    >>> y = Annotations.from_wide([["cat", "cat"], ["dog", None]])
    >>> len(y), y.n_labels, y.classes.tolist()
    (2, 3, ['cat', 'dog'])
    """

    def __init__(self, votes: Votes, log: ReadLog | None = None) -> None:
        self._votes = votes
        self._log = log or ReadLog()
        for array in vars(votes).values():
            if isinstance(array, np.ndarray):
                array.flags.writeable = False

    @classmethod
    def from_frame(
        cls,
        frame: "pl.DataFrame | pd.DataFrame",
        *,
        item: str | Sequence[str] | None = None,
        annotator: str | None = None,
        label: str | None = None,
        classes: Sequence[Hashable] | None = None,
        repeats: str = _LAST,
        missing: Sequence[Hashable] = (),
        multi_label: str = "error",
        kind: str = "nominal",
        exclude: Hashable | Sequence[Hashable] = (),
        none: Hashable = None,
    ) -> Self:
        """Build from a pandas or Polars frame with one row per label.

        Parameters
        ----------
        frame : pandas.DataFrame or polars.DataFrame
            The labels.
        item, annotator, label : str, optional
            Column names. Usual ones, such as task, worker and answer, are found unaided.
            Several columns may name the item together, and ``label`` may be one of the questions
            that a column lists.
        classes : sequence, optional
            Every class, in order. By default the labels that occur, sorted.
        repeats : {"last", "first", "all"}, optional
            Which of an annotator's labels for one item count: "last", "first" or "all". By default
            the last, unless another column shows that the rows are no repeats.
        missing, multi_label, kind, exclude, none
            As in :func:`crowdfit.read_annotations`.

        Returns
        -------
        Annotations

        Raises
        ------
        InputError
            If the columns' roles cannot be told, or a label does not suit the kind.
        """
        options = ReadOptions(
            item,
            annotator,
            label,
            classes,
            None,
            None if repeats is _LAST else repeats,
            missing,
            multi_label,
            kind,
            exclude=exclude,
            none=none,
        )
        log = ReadLog()
        frames = [frame] if is_frame(frame) else []
        with collecting_warnings() as log.warnings, suggesting_pairwise(frames, options):
            columns = long_columns(frame, options, log)
            return cls(build_votes(*columns, options, log, numbered=not log.dropped), log)

    @classmethod
    def from_wide(
        cls,
        table: "pl.DataFrame | pd.DataFrame | ArrayLike",
        *,
        item: str | Sequence[str] | None = None,
        classes: Sequence[Hashable] | None = None,
        missing: Sequence[Hashable] = (),
        multi_label: str = "error",
        kind: str = "nominal",
        annotator: str | None = None,
        label: str | None = None,
        columns: str | Sequence[str] = (),
        input_format: str = "wide",
        repeats: str | None = None,
        exclude: Hashable | Sequence[Hashable] = (),
        none: Hashable = None,
    ) -> Self:
        """Build from a frame or array with a row per item and a column per annotator.

        None, NaN, empty text and the labels in ``missing`` are no vote. Items keep the order of
        the rows. Their ids come from the ``item`` column, or else a pandas index or a first column
        of ids, or else count from 0. Columns of text, notes, gold or totals are not annotators.

        Parameters
        ----------
        table : DataFrame or array-like of shape (n_items, n_annotators)
            The labels.
        annotator : str, optional
            The column of names in a frame that has a row per annotator instead.
        input_format : {"wide", "counts"}, default="wide"
            "wide", or "counts" if each column holds the number of votes for one class.
        item, classes, missing, multi_label, kind, label, columns, repeats, exclude, none
            As in :func:`crowdfit.read_annotations`.

        Returns
        -------
        Annotations

        Raises
        ------
        InputError
            If the columns' roles cannot be told, or a label does not suit the kind.
        """
        check_choice("input_format", input_format, ("wide", "counts"))
        given = (item, annotator, label, classes, input_format, repeats, missing, multi_label, kind)
        options, log = ReadOptions(*given, columns=columns, exclude=exclude, none=none), ReadLog()
        with collecting_warnings() as log.warnings:
            return cls(build_votes(*wide_columns(table, options, log), options, log), log)

    @property
    def kind(self) -> str:
        """What the labels mean."""
        return self._votes.scale.kind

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
        scale = self._votes.scale
        return (scale if isinstance(scale, ClassSets) else self._class_scale()).classes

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
        self._class_scale()
        return self._votes.values

    @property
    def gold_codes(self) -> Array | None:
        """For each item, the position of its gold in ``classes`` or -1; None without gold."""
        self._class_scale()
        return self._votes.gold_values

    @property
    def gold(self) -> dict[Any, Any]:
        """The gold label of each item that has one."""
        scale, values = self._votes.scale, self._votes.gold_values
        if values is None:
            return {}
        known = scale.known(values)
        labels = scale.labels(values[known])
        return dict(zip(self.items[known].tolist(), labels.tolist(), strict=True))

    @property
    def n_labels(self) -> int:
        """The number of labels."""
        return len(self.annotator_codes)

    def labels_per_item(self) -> Array:
        """How many labels each item has.

        Returns
        -------
        ndarray of shape (n_items,)
        """
        return np.diff(self.indptr)

    def labels_per_annotator(self) -> Array:
        """How many labels each annotator gave.

        Returns
        -------
        ndarray of shape (n_annotators,)
        """
        return count_codes(self.annotator_codes, len(self.annotators))

    def vote_counts(self) -> Array:
        """Votes as an (item, class) array.

        Returns
        -------
        ndarray of shape (n_items, n_classes)
        """
        n_classes = len(self.classes)
        cells = self.item_codes * n_classes + self.label_codes
        return np.bincount(cells, minlength=len(self) * n_classes).reshape(-1, n_classes)

    def to_frame(self) -> pl.DataFrame:
        """The labels as a Polars frame with the columns item, annotator and label.

        Returns
        -------
        polars.DataFrame
        """
        return pl.DataFrame(
            [
                id_series("item", self.items).gather(self.item_codes),
                id_series("annotator", self.annotators).gather(self.annotator_codes),
                id_series("label", self._votes.scale.labels(self._votes.values)),
            ]
        )

    def with_gold(self, gold: GoldLike) -> Self:
        """A copy that carries known true labels, which every method then treats as certain.

        Parameters
        ----------
        gold : dict, series, frame or None
            A dict from item to label, a pandas series indexed by item, or a frame with the columns
            item and label. It adds to gold already carried; None removes all gold. A frame's
            ``probability`` column, each item's chance of having been drawn, is kept for
            :func:`crowdfit.estimate`.

        Returns
        -------
        Annotations

        Raises
        ------
        InputError
            If no gold matches an item, or if the gold contradicts itself.
        """
        if gold is None:
            return rebuild(self, gold_values=None, gold_probability=None)
        log = deepcopy(self._log)
        with collecting_warnings() as found:
            values, scale = join_gold(gold, self.items, self._votes.scale)
            known = scale.known(values)
            chances = join_probabilities(gold, self.items, known, self._votes.gold_probability)
        log.warnings += found
        if (earlier := self._votes.gold_values) is not None:
            earlier = scale.carry_over(earlier, self._votes.scale)
            values = np.where(scale.known(values), values, earlier)
        labels = scale.carry_over(self._votes.values, self._votes.scale)
        return rebuild(
            self, log, values=labels, gold_values=values, gold_probability=chances, scale=scale
        )

    def with_min_share(self, share: float) -> Self:
        """A copy with only the annotators who labelled at least ``share`` of the items.

        Parameters
        ----------
        share : float
            From 0 to 1.

        Returns
        -------
        Annotations
            It has every item, even one that is left without labels.

        Raises
        ------
        InputError
            If no annotator is left.
        """
        check_number("min_share", share, 0, 1)
        n_annotators = len(self.annotators)
        pairs = np.unique(self.item_codes * n_annotators + self.annotator_codes)
        shares = np.bincount(pairs % n_annotators, minlength=n_annotators) / len(self)
        kept = shares >= share
        if not kept.any():
            raise InputError(
                f"No annotator labelled {share:.1%} of the items; the busiest labelled "
                f"{shares.max():.1%}. Lower {option('min_share')}."
            )
        return keep_annotators(self, kept, "annotator below the minimum share")

    def _count_gold(self) -> int:
        gold = self._votes.gold_values
        return 0 if gold is None else int(np.count_nonzero(self._votes.scale.known(gold)))

    def _check_fittable(self) -> None:
        self._votes.scale.check_fittable()

    def _scale_text(self) -> str:
        return str(self._votes.scale)

    def _class_scale(self) -> Nominal:
        if not isinstance(scale := self._votes.scale, Nominal):
            raise InputError(f"This needs labels that are classes, and these are {scale.kind}.")
        return scale

    @property
    def shape(self) -> tuple[int]:
        """The number of items, as scikit-learn expects of ``y``."""
        return (len(self),)

    def __getitem__(self, key: Any) -> Self:
        plain = isinstance(key, np.ndarray) and key.dtype == np.intp and key.min(initial=0) >= 0
        rows = np.atleast_1d(key if plain else np.arange(len(self))[key])
        lengths = self.indptr[rows + 1] - self.indptr[rows]
        indptr = np.concatenate([[0], np.cumsum(lengths)])
        labels = np.repeat(self.indptr[rows] - indptr[:-1], lengths) + np.arange(indptr[-1])
        gold, chances = self._votes.gold_values, self._votes.gold_probability
        return rebuild(
            self,
            items=self.items[rows],
            indptr=indptr,
            annotator_codes=self.annotator_codes[labels],
            values=self._votes.values[labels],
            gold_values=None if gold is None else gold[rows],
            gold_probability=None if chances is None else chances[rows],
        )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        # Opaque rows keep scikit-learn from stratifying on, or recoding, crowd labels.
        return object_array([_ItemRow(self, row) for row in range(len(self))])

    def __repr__(self) -> str:
        return (
            f"<Annotations: {self.n_labels:,} labels, {len(self):,} items, "
            f"{len(self.annotators):,} annotators, {self._votes.scale}>"
        )


AnyAnnotations = TypeVar("AnyAnnotations", bound=Annotations)


def votes_of(y: Annotations) -> Votes:
    """The values, gold and scale behind ``y``, whatever its kind."""
    return y._votes


def read_log(y: Labels) -> ReadLog:
    """The account of how ``y``, or the labels that it was taken from, were read."""
    return y._log


def rebuild(y: AnyAnnotations, log: ReadLog | None = None, **fields: Any) -> AnyAnnotations:
    """A copy with some fields of its ``Votes`` replaced."""
    return type(y)(replace(y._votes, **fields), log or y._log)


def keep_labels(y: AnyAnnotations, kept: Array) -> AnyAnnotations:
    """Keep the labels marked in ``kept``, and every item, annotator and class."""
    return rebuild(
        y,
        indptr=np.concatenate([[0], np.cumsum(kept)])[y.indptr],
        annotator_codes=y.annotator_codes[kept],
        values=y._votes.values[kept],
    )


def keep_annotators(y: AnyAnnotations, kept: Array, reason: str) -> AnyAnnotations:
    """Keep the annotators marked in ``kept``, and count the others' labels as dropped."""
    fewer, log = keep_labels(y, kept[y.annotator_codes]), deepcopy(y._log)
    log.drop(reason, y.n_labels - fewer.n_labels)
    codes = (np.cumsum(kept, dtype=np.int32) - 1)[fewer.annotator_codes]
    return rebuild(fewer, log, annotators=y.annotators[kept], annotator_codes=codes)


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


def as_annotations(y: Any, gold: Any = None, kind: str = "nominal") -> Annotations:
    """Accept what users pass as crowd labels: ``Annotations``, a long frame or a wide array.

    A frame or an array is read as labels of this ``kind``.
    """
    if isinstance(y, Annotations):
        annotations = y
    elif isinstance(y, Labels):
        raise not_on_single_items(y.kind)
    elif is_frame(y):
        annotations = Annotations.from_frame(y, kind=kind)
    elif np.ndim(y) == 2:
        annotations = Annotations.from_wide(y, kind=kind)
    elif np.ndim(y) == 1 and len(y) and isinstance(first := next(iter(y)), _ItemRow):
        annotations = first.source[np.array([cell.row for cell in y])]
    else:
        raise InputError(
            "Crowd labels must say who gave each label. Use crowdfit.read_annotations(path), "
            "Annotations.from_frame(frame) or Annotations.from_wide(table)."
        )
    return annotations if gold is None else annotations.with_gold(gold)
