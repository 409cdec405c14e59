"""What an updated model remembers of its batches, besides the models' counts."""

import hashlib
from typing import NamedTuple, Self

import numpy as np

from crowdfit._columns.ids import id_texts, join_ids, match_ids
from crowdfit._copies.search import NearCopy
from crowdfit._core.arrays import Array
from crowdfit._core.errors import show_some
from crowdfit._core.notices import warn
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._em.incidence import given_counts, has_repeats, label_items
from crowdfit._em.remote import AnyPlace, blocks_of
from crowdfit._labels.annotations import Annotations


class Batches(NamedTuple):
    """Annotators and classes are in the model's codes."""

    earlier_items: Array  # the ids in the batches before the last, whose own are ``items_``
    digests: list[str]  # of each batch's labels; files of format version 1 have none
    given: Array  # (annotator, given label) counts
    gold: Array  # (annotator, 2) their labels on gold items that were wrong, and right

    @classmethod
    def of(cls, y: AnyPlace, *marks: str) -> Self:
        """The record of one batch, with its ``digest`` if that is known."""
        items = y.items[:0] if isinstance(y, Annotations) else y.header.items
        return cls(items, list(marks), *blocks_of(y).total(_count))

    def after(self, items: Array) -> Self:
        """The record once the batch of ``items`` is no longer the last."""
        return self._replace(earlier_items=join_ids(self.earlier_items, items)[0])

    def joined(self, later: Self) -> Self:
        """Add a batch whose annotators start with these."""
        newcomers = ((0, len(later.given) - len(self.given)), (0, 0))
        return self._replace(
            digests=self.digests + later.digests,
            given=np.pad(self.given, newcomers) + later.given,
            gold=np.pad(self.gold, newcomers) + later.gold,
        )


class _Counts(NamedTuple):
    given: Array
    gold: Array


def _count(block: Block) -> _Counts:
    given = given_counts(block)
    gold = np.zeros((len(given), 2), dtype=np.int64)
    if block.gold_codes is not None:
        known = (truth := block.gold_codes[label_items(block)]) >= 0
        right = (block.label_codes == truth)[known].astype(int)
        np.add.at(gold, (block.annotator_codes[known], right), 1)
    return _Counts(given, gold)


class AllBatches(NamedTuple):
    """What the audit needs to describe every annotator so far."""

    annotators: Array
    given: Array  # as in ``Batches``
    gold: Array
    classes_given: Array  # (annotator, given label, true class) the class behind each label
    checked: Array  # (annotator,) the labels that bear on their skill, less for want of support
    copies: list[NearCopy]


def digest(y: Annotations) -> str:
    """The same for two batches only if each item has the same labels from the same annotators."""
    hashed = hashlib.sha256(id_texts(y.items).str.join("\0").item().encode())
    hashed.update(np.ascontiguousarray(y.indptr, "<i8").data)
    for cells in LocalBlocks(y).map(_sorted_cells):
        hashed.update(np.ascontiguousarray(cells, "<i8").data)
    return hashed.hexdigest()


def _sorted_cells(block: Block) -> Array:
    """Sorted within each item, as an annotator's repeated labels may come in any order."""
    if not has_repeats(block):
        return block.cells
    firsts = label_items(block) * block.n_cells
    return np.sort(firsts + block.cells, kind="stable") - firsts  # quick where already sorted


def warn_of_repeated_batch() -> None:
    warn(
        "This batch is identical to one that the model has already learned from, so it was not "
        "counted again. Its consensus comes from the model as it was."
    )


def warn_of_known_items(items: Array, earlier: Array) -> None:
    if len(again := items[match_ids(items, earlier) >= 0]):
        warn(
            f"{len(again):,} of this batch's {len(items):,} item ids ({show_some(again)}) were in "
            "an earlier batch. An update takes them for new items, so their consensus ignores "
            "their earlier votes. If they are the same items, refit on all the files together "
            "instead of updating. If ids restart in each batch, nothing is wrong."
        )
