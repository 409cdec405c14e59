"""When two ids, or two class values, are the same, and the order in which they are listed."""

import re
from collections.abc import Callable
from decimal import Decimal

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array

_PLAIN_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)(\.\d+)?")


def id_text(value: object) -> str:
    """The text under which an id joins: the integer 7 joins "7", but not "007"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def class_key(value: object) -> str:
    """The text under which a class joins: case, outer spaces and a trailing ".0" do not count."""
    text = id_text(value).strip().casefold()
    if "." in text and _PLAIN_NUMBER.fullmatch(text):
        return format(Decimal(text).normalize(), "f")
    return text


def _positions(values: Array, known: Array, key: Callable[[object], str]) -> Array:
    index = {key(value): position for position, value in enumerate(known.tolist())}
    return np.array([index.get(key(value), -1) for value in values.tolist()], dtype=np.int64)


def match_ids(ids: Array, known: Array) -> Array:
    """The position of each id in ``known``, or -1."""
    return _positions(ids, known, id_text)


def match_classes(values: Array, classes: Array) -> Array:
    """The position of each value in ``classes``, or -1. An exact spelling wins over a loose one."""
    exact = match_ids(values, classes)
    return np.where(exact >= 0, exact, _positions(values, classes, class_key))


def natural_order(values: Array) -> Array:
    """Positions that sort distinct values: numbers by size, and "a2" before "a10"."""
    if values.dtype.kind in "biufmM":
        return np.argsort(values, kind="stable")
    text = pl.Series([id_text(value) for value in values.tolist()], dtype=pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    keys = (
        [numbers, text]
        if numbers.null_count() == 0
        else [text.str.strip_chars_end("0123456789"), text.str.len_bytes(), text]
    )
    frame = pl.DataFrame({str(rank): key for rank, key in enumerate(keys)})
    return frame.select(pl.arg_sort_by(frame.columns)).to_series().to_numpy().astype(np.int64)
