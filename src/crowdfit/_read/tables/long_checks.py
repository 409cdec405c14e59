"""Checks that the values of a long table bear out the roles that its header suggests."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded, concat, encode
from crowdfit._columns.ids import id_text, id_texts
from crowdfit._core.errors import InputError, option
from crowdfit._read.batch import Batch
from crowdfit._read.options import ReadOptions
from crowdfit._read.tables.derived import find_derived
from crowdfit._read.tables.doubt import doubt_layout
from crowdfit._read.tables.headers import is_incidental, is_summary
from crowdfit._read.tables.sample import Sample, numbered_alike
from crowdfit._read.tables.view import HANDMADE_ROWS, Table
from crowdfit._read.values import (
    belongs_to_item,
    is_free_text,
    mostly_distinct,
    never_varies,
    sample_by_item,
)

_ENOUGH_ITEMS = 10
# Among more annotators than this, one more vote for the majority changes little.
_PANEL = 30


def check_annotators_differ(
    item: Encoded, annotator: Encoded, label: Encoded, roles: Mapping[str, Any]
) -> None:
    """A column called "coder" may hold that person's labels, and not the names of coders."""
    if not _ENOUGH_ITEMS <= len(item.codes) == len(item.values):
        return
    sample = Sample.of({"annotator": annotator, "label": label})
    if sample.share_within(0, [1]) > 0.9 and sample.accord(0, 1) > 0.4:
        raise InputError(
            f"The columns {roles['annotator']!r} and {roles['label']!r} hold the same classes, and "
            f"mostly agree. If each is an annotator, use {option('input_format', 'wide')}; if the "
            f"first names the annotators, use {option('input_format', 'long')}."
        )


def check_annotators_are_people(batches: Sequence[Batch], options: ReadOptions) -> None:
    """Refuse an annotator, such as "majority", whose labels were computed from the others'."""
    if sum(len(batch.item.codes) for batch in batches) > HANDMADE_ROWS:
        return
    item, annotator, label = (
        concat([getattr(batch, role) for batch in batches])
        for role in ("item", "annotator", "label")
    )
    if not 2 < len(annotator.values) <= _PANEL:
        return
    rows = (item.codes >= 0) & (annotator.codes >= 0) & (label.codes >= 0)
    cells = np.full((len(annotator.values), len(item.values)), -1, dtype=np.int32)
    cells[annotator.codes[rows], item.codes[rows]] = label.codes[rows]
    excluded = set(map(id_text, options.exclude))
    columns = {
        name: Encoded(codes, label.values)
        for name, codes in zip(id_texts(annotator.values), cells, strict=True)
        if name not in excluded
    }
    family = numbered_alike(list(columns))
    suspects = [
        name
        for name, column in columns.items()
        if name not in family and column.count_filled() >= 0.7 * len(item.values)
    ]
    if not suspects:
        return
    sample = Sample.of(columns, options.missing)
    # To save time: a majority or a mean is among those who match most, and a total matches least.
    matches = [np.sum(sample.codes == own[:, None]) for own in sample.codes.T]
    suspects.sort(key=dict(zip(columns, matches, strict=True)).__getitem__)
    named = [name for name in suspects if is_summary(name, "minimum", "maximum")]
    for found in find_derived(sample, {suspects[0], *suspects[-2:], *named}):
        # Such rows are rarer than such columns, so it takes more to rule out a good annotator.
        plain = found.verdict == "sure" or found.is_named or found.misses >= 8
        cause = (
            f"The annotator {found.name!r} gives the {found.function} of the others' labels on "
            f"every item. If that was computed, leave it out with {option('exclude')}"
        )
        layout = batches[0].format
        otherwise = "it is somebody's own work"
        otherwise += f" and {option('annotator')} names its column" if layout == "wide" else ""
        if plain or found.misses >= 3:
            settled = options.input_format is not None or not plain
            doubt_layout(cause, otherwise, layout, settled=settled)


def check_labels_vary(table: Table, item: Encoded, name: Any, others: Sequence[Any]) -> None:
    """A column on which annotators never differ may be the item's data, and not their answer."""
    rows = sample_by_item(item)
    item, table = item.rows(rows), table.take(rows)
    if np.count_nonzero(item.counts() > 1) < _ENOUGH_ITEMS:
        return
    label = encode(table[name], sort=False)
    if not belongs_to_item(item, label):
        return
    once = label.rows(np.unique(item.codes, return_index=True)[1])
    no_answer = never_varies(label) or is_free_text(once)
    for other in [other for other in others[:40] if not is_incidental(other)]:
        column = encode(table[other], sort=False)
        if belongs_to_item(item, column) or mostly_distinct(column):
            continue
        sample = Sample.of({"label": label, "other": column})
        if no_answer or (sample.share_within(1, [0]) > 0.9 and sample.accord(0, 1) > 0.2):
            raise InputError(
                f"Annotators never differ in the column {name!r}, so it may have come with the "
                f"items. They do differ in {other!r}. Name the one that holds their answers with "
                f"{option('label')}."
            )
