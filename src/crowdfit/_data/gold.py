"""Joins known true labels to items and classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError, show_some, warn
from crowdfit._data.encode import Encoded, encode, is_frame, is_pandas
from crowdfit._data.frames import require_column
from crowdfit._data.ids import class_key, match_classes, match_ids


def gold_columns(gold: Any, *, sort: bool = True) -> tuple[Encoded, Encoded]:
    """Encode the items and labels of a mapping, a pandas series or an ``item,label`` frame."""
    if isinstance(gold, Mapping):
        return encode(list(gold), sort=sort), encode(list(gold.values()))
    if is_frame(gold):
        items, labels = gold[require_column(gold, "item")], gold[require_column(gold, "label")]
        return encode(items, sort=sort), encode(labels)
    if is_pandas(gold):
        return encode(gold.index, sort=sort), encode(gold)
    raise InputError(
        "Gold is joined by id. Give a dict from item to label, a pandas series indexed by item, "
        "or a frame with the columns 'item' and 'label'."
    )


def join_gold(gold: Any, items: Array, classes: Array) -> tuple[Array, Array]:
    """Each item's gold class (-1 for none), and ``classes`` plus any that only gold has."""
    item, label = gold_columns(gold)
    rows = item.recode(match_ids(item.values, items), items).codes
    matched = (rows >= 0) & (label.codes >= 0)
    if not matched.any():
        raise InputError(
            f"No gold label matches an item: gold has ids such as {show_some(item.values, 3)}, "
            f"and the items are {show_some(items, 3)}. Use the same ids in both."
        )
    rows, label = rows[matched], Encoded(label.codes[matched], label.values)
    label = label.keep(np.unique(label.codes))
    unknown = label.values[match_classes(label.values, classes) < 0]
    if len(unknown) == len(label.values):
        raise InputError(
            f"The gold labels ({show_some(unknown)}) are none of the classes "
            f"({show_some(classes)}). Spell them as the annotators did, or list every class "
            "with --classes."
        )
    if len(unknown):
        added = list({class_key(value): value for value in unknown.tolist()}.values())
        warn(f"Gold has classes that no annotator used: {show_some(added)}. They were added.")
        classes = encode(object_array(classes.tolist() + added), sort=False).values
    labels = match_classes(label.values, classes)[label.codes]
    codes = np.full(len(items), -1, dtype=np.int32)
    codes[rows] = labels
    if (conflicts := np.unique(rows[codes[rows] != labels])).size:
        raise InputError(
            f"Gold gives different labels to one item: {show_some(items[conflicts])}. "
            "Keep one row for each."
        )
    return codes, classes
