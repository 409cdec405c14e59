"""Checks that the values of a long table bear out the roles that its header suggests."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from crowdfit._columns.encode import Encoded, encode
from crowdfit._core.errors import InputError, option
from crowdfit._read.tables.headers import is_aside, is_index
from crowdfit._read.tables.sample import Sample
from crowdfit._read.tables.view import Table
from crowdfit._read.values import (
    belongs_to_item,
    is_free_text,
    mostly_distinct,
    never_varies,
    sample_by_item,
)

_ENOUGH_ITEMS = 10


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
    for other in [other for other in others[:40] if not (is_aside(other) or is_index(other))]:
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
