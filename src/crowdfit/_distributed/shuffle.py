"""Cleans labels on the workers and regroups them, so that each item lies in one partition.

Each step is a function that ``build_votes`` calls too. Only the distinct labels and annotators
come to the client, which decides for all partitions what the classes and the annotators are.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded, Numbers, concat
from crowdfit._core.arrays import Array
from crowdfit._core.errors import naming_file
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._core.read_log import ReadLog
from crowdfit._distributed.ranges import IdSample, Ranges
from crowdfit._distributed.tasks import Future, run_each
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.exclude import check_excluded
from crowdfit._labels.scales.base import LabelError, Scale, scale_type
from crowdfit._labels.votes import drop_blanks, group_by_item, locate, merge_ids
from crowdfit._read.options import ReadOptions

Columns = tuple[Encoded, Encoded, Encoded]  # item, annotator, label


@dataclass(frozen=True)
class _DistinctValues:
    """What the client needs to know of one piece."""

    items: IdSample
    annotators: Array
    labels: Array
    label_counts: Array
    log: ReadLog


def shuffle_by_item(
    client: Any,
    pieces: list[Future],
    n_partitions: int,
    options: ReadOptions,
    log: ReadLog,
) -> list[Future]:
    """``Annotations`` that share annotators and classes, from ``Columns`` in reading order."""
    distinct = partial(_distinct_values, options)
    found: list[_DistinctValues] = client.gather(run_each(client, distinct, pieces))
    for piece in found:
        log.absorb(piece.log)
    for message in next((piece.log.warnings for piece in found if piece.log.warnings), []):
        warn(message)
    annotators = merge_ids(_distinct([piece.annotators for piece in found]), "annotator", log)
    check_excluded(options.exclude, annotators.values, log)
    given = _distinct([piece.labels for piece in found])
    counts = np.zeros(len(given.values), dtype=np.int64)
    np.add.at(counts, given.codes, np.concatenate([piece.label_counts for piece in found]))
    with naming_file(*(source["file"] for source in log.sources[:3])):
        scale, values = scale_type(options.kind).parse(given.values, counts, options, log)

    ranges = Ranges.cut([piece.items for piece in found], n_partitions)
    annotator_codes = _cut(annotators.codes, [piece.annotators for piece in found])
    label_values = _cut(values[given.codes], [piece.labels for piece in found])
    split = partial(_split, ranges, scale, options, n_partitions)
    splits = run_each(client, split, pieces, annotator_codes, label_values)
    # A task for each part, so that a partition fetches its own rows and no others.
    parts = [client.map(itemgetter(number), splits, pure=False) for number in range(n_partitions)]
    join = partial(_join, ranges, annotators.values, scale, options.repeats)
    return run_each(client, join, parts)


def _distinct_values(options: ReadOptions, columns: Columns) -> _DistinctValues:
    log = ReadLog()
    item, annotator, label = drop_blanks(*columns, log)
    label = label.used()
    if isinstance(columns[2], Numbers):
        _parse_here((item, annotator, label), options, log)
        label = Encoded(label.codes[:0], label.values[:0])
    return _DistinctValues(IdSample.of(item), annotator.values, label.values, label.counts(), log)


def _parse_here(columns: Columns, options: ReadOptions, log: ReadLog) -> Array:
    """Plain numbers may all differ, and need no other piece, so they stay on the worker."""
    label = columns[2]
    with collecting_warnings(quietly=True) as log.warnings:
        try:
            return scale_type(options.kind).parse(label.values, label.counts(), options, log)[1]
        except LabelError as error:
            raise locate(error, *columns) from None


def _distinct(values: list[Array]) -> Encoded:
    """The pieces' distinct values, end to end, as one column."""
    return concat([Encoded(np.arange(len(part), dtype=np.int32), part) for part in values])


def _cut(codes: Array, values: list[Array]) -> list[Array]:
    return np.split(codes, np.cumsum([len(part) for part in values])[:-1])


def _split(
    ranges: Ranges,
    scale: Scale,
    options: ReadOptions,
    n_partitions: int,
    columns: Columns,
    annotator_codes: Array,
    label_values: Array,
) -> list[tuple[Encoded, Array, Array]]:
    """For each partition: the item, annotator and class of each of its votes."""
    item, annotator, label = drop_blanks(*columns, ReadLog())
    label = label.used()
    if isinstance(columns[2], Numbers):
        label_values = _parse_here((item, annotator, label), options, ReadLog())
    labels = label_values[label.codes]
    ids = ranges.typed(item.values)
    homes = ranges.homes(ids).astype(np.min_scalar_type(n_partitions))
    voted = np.flatnonzero(scale.known(labels))
    row_groups = _groups(homes[item.codes[voted]], n_partitions)
    position = np.empty(len(ids), dtype=np.int32)
    parts = []
    for own, group in zip(_groups(homes, n_partitions), row_groups, strict=True):
        position[own] = np.arange(len(own))
        rows = voted[group]
        items = Encoded(position[item.codes[rows]], ids[own])
        parts.append((items, annotator_codes[annotator.codes[rows]], labels[rows]))
    return parts


def _groups(homes: Array, n_partitions: int) -> list[Array]:
    """The positions that belong to each partition, in their order."""
    order = np.argsort(homes, kind="stable")
    bounds = np.searchsorted(homes[order], np.arange(n_partitions + 1))
    return [order[start:stop] for start, stop in pairwise(bounds)]


def _join(
    ranges: Ranges,
    annotators: Array,
    scale: Scale,
    repeats: str | None,
    parts: list[tuple[Encoded, Array, Array]],
) -> Annotations:
    log = ReadLog()
    items, annotator_codes, values = zip(*parts, strict=True)
    item = concat(items)
    if item.values.dtype == object and not ranges.numbers:  # though those here may all be numbers
        item = item.keep(ranges.order(item.values))
    votes = group_by_item(
        merge_ids(item, "item", log),
        Encoded(np.concatenate(annotator_codes), annotators),
        np.concatenate(values),
        scale,
        repeats,
        log,
    )
    return Annotations(votes, log)
