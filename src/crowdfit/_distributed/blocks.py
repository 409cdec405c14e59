"""Partitions of labels on a cluster, as the ``Blocks`` that a model sums over."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from crowdfit._annotators.overlap import is_identifiable
from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.read_log import ReadLog, no_votes
from crowdfit._distributed.tasks import Future, combine, run_each
from crowdfit._em.blocks import Blocks, Statistics, add_statistics
from crowdfit._em.number_blocks import NumberBlocks
from crowdfit._labels.annotations import Annotations, read_log, rebuild, votes_of
from crowdfit._labels.fitting import check_fittable, count_gold
from crowdfit._labels.gold import gold_columns, join_gold
from crowdfit._labels.scales.base import Scale
from crowdfit._labels.scales.nominal import Nominal

# How a worker cuts its partition into blocks.
Cut = Callable[[Annotations], Blocks | NumberBlocks]

# Enough to show what the items' ids look like, should no gold match.
_SAMPLE_ITEMS = 4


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
    """Labels that stay on the workers.

    Attributes
    ----------
    partitions
        Futures of ``Annotations``, with gold attached. They number annotators as ``header`` does.
    header
        ``Annotations`` with every annotator and class, and no item.
    """

    def __init__(
        self,
        client: Any,
        partitions: list[Future],
        gold: pl.DataFrame | None,
        log: ReadLog,
        cut: Cut,
    ) -> None:
        self._client, self._cut = client, cut
        gold_ids = None if gold is None else gold_columns(gold)[0].values
        counted = client.gather(run_each(client, partial(_summarize, gold_ids), partitions))
        for summary in counted:
            log.absorb(summary.log)
            log.sources += summary.log.sources
        self.n_items = sum(summary.n_items for summary in counted)
        self.n_labels = sum(summary.n_labels for summary in counted)
        if not self.n_labels:
            raise no_votes(log)

        header = run_each(client, _without_items, partitions[:1])[0].result()
        active = np.unique(np.concatenate([summary.active for summary in counted]))
        gold_values, scale = _place_gold(gold, counted, votes_of(header).scale)
        self.header: Annotations = rebuild(
            header, annotators=header.annotators[active], scale=scale
        )
        self.n_annotators = len(active)
        self.n_classes = len(scale.classes) if isinstance(scale, Nominal) else 0

        rows = [summary.rows for summary in counted]
        ready = run_each(
            client, partial(_attach_gold, active, scale), partitions, rows, gold_values
        )
        self.partitions = [
            partition for partition, summary in zip(ready, counted, strict=True) if summary.n_items
        ]
        self.n_gold: int = sum(client.gather(run_each(client, _check, self.partitions)))

    @property
    def identifiable(self) -> bool:
        """Whether any label of a class can be checked, against another or against gold."""
        return any(self._client.gather(run_each(self._client, is_identifiable, self.partitions)))

    def total(self, function: Callable[[Any], Statistics]) -> Statistics:
        """Sum the statistics that ``function`` gives for each block of each partition."""
        parts = run_each(
            self._client, partial(_partition_total, self._cut, function), self.partitions
        )
        return combine(self._client, add_statistics, parts)


def _summarize(gold_ids: Array | None, y: Annotations) -> _PartitionSummary:
    rows = np.arange(min(len(y), _SAMPLE_ITEMS))
    if gold_ids is not None and len(y):
        matched = match_ids(gold_ids, y.items)
        rows = np.union1d(rows, matched[matched >= 0])
    active = np.flatnonzero(y.labels_per_annotator())
    return _PartitionSummary(len(y), y.n_labels, active, rows, y.items[rows], read_log(y))


def _without_items(y: Annotations) -> Annotations:
    return y[:0]


def _place_gold(
    gold: pl.DataFrame | None, counted: list[_PartitionSummary], scale: Scale
) -> tuple[list[Array], Scale]:
    """The gold values of each summary's items; and the scale, which gold may extend."""
    sizes = [len(summary.rows) for summary in counted]
    codes = np.full(sum(sizes), scale.blank)
    if gold is not None:
        items = np.concatenate([summary.items for summary in counted if summary.n_items])
        codes, scale = join_gold(gold, items, scale)
    return np.split(codes, np.cumsum(sizes)[:-1]), scale


def _attach_gold(
    active: Array, scale: Scale, y: Annotations, rows: Array, codes: Array
) -> Annotations:
    earlier = votes_of(y)
    gold = earlier.gold_values
    gold = None if gold is None else scale.carry_over(gold, earlier.scale)
    if (known := scale.known(codes)).any():
        gold = np.full(len(y), scale.blank, codes.dtype) if gold is None else gold.copy()
        gold[rows[known]] = codes[known]
    new_codes = np.zeros(len(y.annotators), dtype=np.int32)
    new_codes[active] = np.arange(len(active))
    return rebuild(
        y,
        annotators=np.arange(len(active)),
        scale=scale,
        annotator_codes=new_codes[y.annotator_codes],
        values=scale.carry_over(earlier.values, earlier.scale),
        gold_values=gold,
    )


def _check(y: Annotations) -> int:
    """How many items have gold."""
    if y.n_labels:
        check_fittable(y)
    return count_gold(y)


def _partition_total(cut: Cut, function: Callable[[Any], Statistics], y: Annotations) -> Statistics:
    return cut(y).total(function)
