"""``Preferences``: who preferred which of two items."""

from collections.abc import Hashable, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from crowdfit._columns.encode import concat, is_frame
from crowdfit._columns.ids import id_series, id_texts
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.notices import collecting_warnings
from crowdfit._core.read_log import ReadLog, no_votes
from crowdfit._labels.annotations import GoldLike
from crowdfit._labels.base import Labels
from crowdfit._labels.exclude import check_excluded, kept_rows
from crowdfit._labels.pairs.comparisons import LEFT_WINS, RIGHT_WINS, TIE, Comparisons
from crowdfit._labels.pairs.gold import KnownOrder, join_order
from crowdfit._labels.votes import merge_ids, warn_of_votes
from crowdfit._read.options import ReadOptions
from crowdfit._read.pairs.rows import BLANK, MISSING, PairRows
from crowdfit._read.pairs.tables import pair_rows

if TYPE_CHECKING:
    import pandas as pd


class Preferences(Labels):
    """Comparisons of two items at a time, each with its annotator and its winner or a tie.

    Build one with :meth:`from_frame`, or with :func:`crowdfit.read_annotations` and
    ``kind="pairwise"``. It is immutable, and its length is the number of items. Every comparison
    counts, however often an annotator meets a pair.

    Examples
    --------
    >>> frame = pl.DataFrame({"left": ["a", "b"], "right": ["b", "c"], "label": ["a", "tie"]})
    >>> pairs = Preferences.from_frame(frame)
    >>> pairs.items.tolist(), pairs.n_labels
    (['a', 'b', 'c'], 2)
    """

    def __init__(
        self,
        items: Array,
        annotators: Array,
        comparisons: Comparisons,
        log: ReadLog | None = None,
        gold: KnownOrder | None = None,
    ) -> None:
        self._items, self._annotators, self._comparisons = items, annotators, comparisons
        self._log, self._gold = log or ReadLog(), gold
        items.flags.writeable = annotators.flags.writeable = False

    @classmethod
    def from_frame(
        cls,
        frame: "pl.DataFrame | pd.DataFrame",
        *,
        left: str | None = None,
        right: str | None = None,
        annotator: str | None = None,
        label: str | None = None,
        missing: Sequence[Hashable] = (),
    ) -> Self:
        """Build from a pandas or Polars frame with one row per comparison.

        Parameters
        ----------
        frame : pandas.DataFrame or polars.DataFrame
            A label is the winner's id, "left", "right", the name of either column, or "tie".
        left, right, annotator, label : str, optional
            Column names. Usual ones, such as model_a, model_b, judge and winner, are found unaided.
            Without an annotator column, all rows are one annotator's.
        missing : sequence, optional
            Labels that mean no answer. A blank always does.

        Returns
        -------
        Preferences

        Raises
        ------
        InputError
            If a label names neither item, or can be read in two ways. The message names the row.
        """
        if not is_frame(frame):
            raise InputError(
                f"Expected a pandas or Polars data frame, not {type(frame).__name__}. For a file, "
                "use crowdfit.read_annotations(path, kind='pairwise')."
            )
        options = ReadOptions(
            annotator=annotator,
            label=label,
            missing=missing,
            kind="pairwise",
            left=left,
            right=right,
        )
        log = ReadLog()
        with collecting_warnings() as log.warnings:
            return cls(*clean_rows([pair_rows(frame, options, log)], log), log)

    @property
    def kind(self) -> str:
        """What the labels mean: "pairwise"."""
        return "pairwise"

    @property
    def items(self) -> Array:
        """The ids of the items compared, sorted. Scores follow this order."""
        return self._items

    @property
    def annotators(self) -> Array:
        """The annotator ids."""
        return self._annotators

    @property
    def n_labels(self) -> int:
        """The number of comparisons."""
        return len(self._comparisons.outcome)

    def labels_per_item(self) -> Array:
        """How many comparisons each item took part in.

        Returns
        -------
        ndarray of shape (n_items,)
        """
        return self._comparisons.per_item()

    def labels_per_annotator(self) -> Array:
        """How many comparisons each annotator made.

        Returns
        -------
        ndarray of shape (n_annotators,)
        """
        return self._comparisons.per_annotator()

    def to_frame(self) -> pl.DataFrame:
        """A Polars frame of annotator, left, right and label: the winner's id as text, or "tie".

        Returns
        -------
        polars.DataFrame
        """
        pairs, labels = self._comparisons, id_texts(self.items).append(pl.Series(["tie"]))
        winners = np.where(pairs.outcome == LEFT_WINS, pairs.left, pairs.right)
        return pl.DataFrame(
            [
                id_series("annotator", self.annotators).gather(pairs.annotator),
                id_series("left", self.items).gather(pairs.left),
                id_series("right", self.items).gather(pairs.right),
                labels.gather(np.where(pairs.outcome == TIE, len(self), winners)).alias("label"),
            ]
        )

    def with_gold(self, gold: GoldLike) -> Self:
        """A copy that carries the known order of some items, which every method then follows.

        Parameters
        ----------
        gold : dict, series, frame or None
            True scores, as a dict from item to score, a pandas series indexed by item, or a frame
            of item and score (or rank); only their order is used. Or true winners, as a frame of
            left, right and label. It adds to gold already carried; None removes all gold.

        Returns
        -------
        Preferences

        Raises
        ------
        InputError
            If no gold matches an item, or if the gold contradicts itself.
        """
        log = deepcopy(self._log)
        with collecting_warnings() as found:
            order = None if gold is None else join_order(gold, self.items, self._gold)
        log.warnings += found
        return type(self)(self.items, self.annotators, self._comparisons, log, order)

    def _count_gold(self) -> int:
        return 0 if self._gold is None else len(self._gold)

    def _scale_text(self) -> str:
        return "comparisons of two items"

    def __repr__(self) -> str:
        return (
            f"<Preferences: {self.n_labels:,} comparisons, {len(self):,} items, "
            f"{len(self.annotators):,} annotators>"
        )


def as_preferences(y: Any, gold: Any = None, kind: str = "pairwise") -> Preferences:
    """Accept what users pass as comparisons: ``Preferences`` or a frame."""
    pairs = y if isinstance(y, Preferences) else Preferences.from_frame(y)
    return pairs if gold is None else pairs.with_gold(gold)


def comparisons_of(pairs: Preferences) -> Comparisons:
    """The arrays behind the preferences."""
    return pairs._comparisons


def gold_of(pairs: Preferences) -> KnownOrder | None:
    """The known order that the preferences carry."""
    return pairs._gold


def clean_rows(
    parts: list[PairRows], log: ReadLog, exclude: Sequence[Any] = ()
) -> tuple[Array, Array, Comparisons]:
    """The items, annotators and comparisons. Rows that are none are counted in ``log``."""
    item = concat([part.left for part in parts] + [part.right for part in parts])
    item = merge_ids(item, "item", log)
    annotator = merge_ids(concat([part.annotator for part in parts]), "annotator", log)
    answers = np.concatenate([part.answers for part in parts])
    left, right = np.split(item.codes, 2)
    kept = kept_rows(annotator, exclude, log) if exclude else np.ones(len(answers), dtype=bool)
    check_excluded(exclude, annotator.values, log)
    for reason, rows in {
        "blank label": answers == BLANK,
        "missing label": answers == MISSING,
        "no item": (left < 0) | (right < 0),
        "no annotator": annotator.codes < 0,
        "item compared with itself": left == right,
    }.items():
        log.drop(reason, np.count_nonzero(kept & rows))
        kept &= ~rows
    if not kept.any():
        raise no_votes(log)
    if not kept.all():
        item, annotator, answers = item.rows(np.tile(kept, 2)), annotator.rows(kept), answers[kept]
    item, annotator = item.used(), annotator.used()
    warn_of_votes(annotator.values, len(answers), log)
    left, right = np.split(item.codes.astype(np.intp), 2)
    outcome = np.array([LEFT_WINS, TIE, RIGHT_WINS])[answers]
    who = annotator.codes.astype(np.intp)
    pairs = Comparisons(left, right, who, outcome, len(item.values), len(annotator.values))
    return item.values, annotator.values, pairs
