"""Partitions of labels on a cluster, as the ``Blocks`` that a model sums over."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from operator import getitem, itemgetter
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.errors import naming_file
from crowdfit._core.files import PathLike
from crowdfit._core.read_log import ReadLog, no_votes
from crowdfit._distributed.tasks import Future, Result, combine, run_each, unchanged
from crowdfit._em.blocks import Block, Blocks, Statistics, add_statistics
from crowdfit._em.remote import RemoteLabels
from crowdfit._labels.annotations import Annotations, read_log, rebuild, votes_of
from crowdfit._labels.fitting import check_fittable, count_gold
from crowdfit._labels.gold import gold_columns, join_gold, join_probabilities
from crowdfit._labels.scales.base import Scale
from crowdfit._labels.scales.nominal import Nominal

# How a worker cuts its partition into blocks.
Cut = Callable[[Any], Any]

# Enough to show what the items' ids look like, should no gold match.
_SAMPLE_ITEMS = 4


class GoldFile(NamedTuple):
    path: PathLike
    table: pl.DataFrame


@dataclass(frozen=True)
class _PartitionSummary:
    """What the client needs to know of one partition."""

    n_items: int
    n_labels: int
    active: Array  # the codes of the annotators who have a label here
    rows: Array  # the positions of the items that gold names, and of a few others
    items: Array  # their ids
    log: ReadLog


class ClusterBlocks:
    """Blocks that stay on the workers. ``cut`` makes them of each part, for each pass."""

    def __init__(self, client: Any, parts: list[Future], cut: Cut, sizes: tuple[int, ...]) -> None:
        self._client, self._parts, self._cut, self._sizes = client, parts, cut, sizes
        self.n_labels, self.n_annotators, self.n_classes = sizes

    def __reduce__(self) -> tuple[Any, ...]:
        """A step that goes to the workers may refer to its blocks, which must not go with it."""
        return type(self), (None, [], self._cut, self._sizes)

    def total(self, function: Callable[[Any], Statistics]) -> Statistics:
        """Sum the statistics that ``function`` gives for each block of each partition."""
        parts = run_each(self._client, partial(_total, self._cut, function), self._parts)
        return combine(self._client, add_statistics, parts)

    def transformed(self, function: Callable[[Block], Block]) -> "ClusterBlocks":
        """The blocks that ``function`` makes of these."""
        parts = run_each(self._client, partial(_transformed, self._cut, function), self._parts)
        return ClusterBlocks(self._client, parts, unchanged, self._sizes)


class ClusterLabels(RemoteLabels):
    """Labels that stay on the workers.

    Attributes
    ----------
    partitions
        Futures of ``Annotations``, with gold attached. They number annotators as ``header`` does.
    starts
        The position of each partition's first item, and then the number of items.
    n_matched
        How many items have gold from the file. The labels may carry more.
    """

    def __init__(
        self,
        client: Any,
        partitions: list[Future],
        gold: GoldFile | None,
        log: ReadLog,
        cut: Cut,
    ) -> None:
        self.client, self._cut = client, cut
        gold_ids = None if gold is None else gold_columns(gold.table)[0].values
        counted = client.gather(run_each(client, partial(_summarize, gold_ids), partitions))
        for summary in counted:
            log.absorb(summary.log)
            log.sources += summary.log.sources
        self.n_items = sum(summary.n_items for summary in counted)
        self.n_labels = sum(summary.n_labels for summary in counted)
        if not self.n_labels:
            raise no_votes(log)

        header = run_each(client, itemgetter(slice(0)), partitions[:1])[0].result()
        active = np.unique(np.concatenate([summary.active for summary in counted]))
        gold_values, chances, scale = _place_gold(gold, counted, votes_of(header).scale)
        self.header = rebuild(header, log, annotators=header.annotators[active], scale=scale)
        self.n_matched = int(scale.known(np.concatenate(gold_values)).sum())

        rows = [summary.rows for summary in counted]
        ready = run_each(
            client, partial(_attach_gold, active, scale), partitions, rows, gold_values, chances
        )
        self.partitions = [
            partition for partition, summary in zip(ready, counted, strict=True) if summary.n_items
        ]
        self.starts = np.cumsum([0, *(summary.n_items for summary in counted if summary.n_items)])
        self.n_gold = sum(self.gather(_check))

    def __getitem__(self, rows: Array | slice) -> Annotations:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        groups = np.split(rows, np.searchsorted(rows, self.starts[1:-1]))
        own = [group - start for group, start in zip(groups, self.starts, strict=False)]
        parts = self.client.gather(run_each(self.client, getitem, self.partitions, own))
        return _end_to_end(self.header, [part for part in parts if len(part)] or parts[:1])

    def blocks(self) -> ClusterBlocks:
        scale = votes_of(self.header).scale
        n_classes = len(scale.classes) if isinstance(scale, Nominal) else 0
        sizes = (self.n_labels, len(self.annotators), n_classes)
        return ClusterBlocks(self.client, self.partitions, self._cut, sizes)

    def gather(self, function: Callable[[Annotations], Result]) -> list[Result]:
        return self.client.gather(run_each(self.client, function, self.partitions))

    def gather_at(self, function: Callable[[Annotations, int], Result]) -> list[Result]:
        firsts = self.starts[:-1].tolist()
        return self.client.gather(run_each(self.client, function, self.partitions, firsts))

    def total(self, function: Callable[[Annotations], Statistics]) -> Statistics:
        parts = run_each(self.client, function, self.partitions)
        return combine(self.client, add_statistics, parts)

    def with_gold_from(self, function: Callable[[Annotations], Annotations]) -> Self:
        changed = copy(self)
        changed.partitions = run_each(self.client, function, self.partitions)
        changed.n_gold = sum(changed.gather(count_gold))
        return changed


def _end_to_end(header: Annotations, parts: list[Annotations]) -> Annotations:
    def joined(field: str, blank: float = 0) -> Array | None:
        arrays = [getattr(votes_of(part), field) for part in parts]
        if (some := next((array for array in arrays if array is not None), None)) is None:
            return None
        return np.concatenate(
            [
                np.full(len(part), blank, some.dtype) if array is None else array
                for part, array in zip(parts, arrays, strict=True)
            ]
        )

    return rebuild(
        header,
        indptr=np.cumsum(np.concatenate([[0], *(part.labels_per_item() for part in parts)])),
        gold_values=joined("gold_values", votes_of(header).scale.blank),
        gold_probability=joined("gold_probability", np.nan),
        items=joined("items"),
        annotator_codes=joined("annotator_codes"),
        values=joined("values"),
    )


def _summarize(gold_ids: Array | None, y: Annotations) -> _PartitionSummary:
    rows = np.arange(min(len(y), _SAMPLE_ITEMS))
    if gold_ids is not None and len(y):
        matched = match_ids(gold_ids, y.items)
        rows = np.union1d(rows, matched[matched >= 0])
    active = np.flatnonzero(y.labels_per_annotator())
    return _PartitionSummary(len(y), y.n_labels, active, rows, y.items[rows], read_log(y))


def _place_gold(
    gold: GoldFile | None, counted: list[_PartitionSummary], scale: Scale
) -> tuple[list[Array], Sequence[Array | None], Scale]:
    """The gold of each summary's items and its chances; and the scale, which it may extend."""
    sizes = [len(summary.rows) for summary in counted]
    codes, chances, cuts = np.full(sum(sizes), scale.blank), None, np.cumsum(sizes)[:-1]
    if gold is not None:
        items = np.concatenate([summary.items for summary in counted if summary.n_items])
        with naming_file(gold.path):
            codes, scale = join_gold(gold.table, items, scale)
            chances = join_probabilities(gold.table, items, scale.known(codes), None)
    if chances is None:
        return np.split(codes, cuts), [None] * len(sizes), scale
    return np.split(codes, cuts), np.split(chances, cuts), scale


def _attach_gold(
    active: Array, scale: Scale, y: Annotations, rows: Array, codes: Array, chances: Array | None
) -> Annotations:
    earlier = votes_of(y)
    gold = earlier.gold_values
    gold = None if gold is None else scale.carry_over(gold, earlier.scale)
    if (known := scale.known(codes)).any():
        gold = np.full(len(y), scale.blank, codes.dtype) if gold is None else gold.copy()
        gold[rows[known]] = codes[known]
    probability = earlier.gold_probability
    if chances is not None:
        probability = np.full(len(y), np.nan)
        probability[rows] = chances
    new_codes = np.zeros(len(y.annotators), dtype=np.int32)
    new_codes[active] = np.arange(len(active))
    return rebuild(
        y,
        annotators=np.arange(len(active)),
        scale=scale,
        annotator_codes=new_codes[y.annotator_codes],
        values=scale.carry_over(earlier.values, earlier.scale),
        gold_values=gold,
        gold_probability=probability,
    )


def _check(y: Annotations) -> int:
    """How many items have gold."""
    if y.n_labels:
        check_fittable(y)
    return count_gold(y)


def _total(cut: Cut, function: Callable[[Any], Statistics], part: object) -> Statistics:
    return cut(part).total(function)


def _transformed(cut: Cut, function: Callable[[Block], Block], part: object) -> Blocks:
    return cut(part).transformed(function)
