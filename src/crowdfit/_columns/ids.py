"""When two ids, or two class values, are the same, and the order in which they are listed."""

import re
import unicodedata
from collections.abc import Callable

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array, object_array
from crowdfit._core.forks import check_not_forked

# Joins the parts of an id that several columns or fields make up.
BETWEEN_PARTS = " | "
_DECIMAL = re.compile(r"[+-]?(0|[1-9][0-9]*)\.[0-9]+")


def id_text(value: object) -> str:
    """The text under which an id joins: the integer 7 joins "7", but not "007"."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def id_texts(values: Array) -> pl.Series:
    """``id_text`` of every value."""
    if values.dtype.kind in "iu":
        return pl.Series(values).cast(pl.String)
    cells = values.tolist()
    if (texts := _all_text(cells)) is not None:
        return texts
    return pl.Series([id_text(cell) for cell in cells], dtype=pl.String)


def _all_text(cells: list[object]) -> pl.Series | None:
    """The cells if all are text. Polars checks their types faster than Python does."""
    if not (cells and isinstance(cells[0], str)):
        return None
    try:
        texts = pl.Series(cells, dtype=pl.String)
    except TypeError:
        return None
    return None if texts.has_nulls() else texts


def id_keys(texts: pl.Series) -> pl.Series:
    """Ids without the differences that cannot be seen: outer spaces, and how accents are stored."""
    trimmed = texts.str.strip_chars()
    return trimmed.str.normalize("NFC") if trimmed.str.contains(r"[^\x00-\x7f]").any() else trimmed


def class_key(value: object) -> str:
    """The text under which a class joins: case, spacing and a final ".0" or "." do not count."""
    text = " ".join(unicodedata.normalize("NFKC", id_text(value)).casefold().split())
    if _DECIMAL.fullmatch(text):
        return text.rstrip("0").rstrip(".")
    return text[:-1] if text.endswith(".") and text[-2:-1].isalnum() else text


def _positions(values: Array, known: Array, key: Callable[[object], str]) -> Array:
    index = {key(value): position for position, value in enumerate(known.tolist())}
    return np.array([index.get(key(value), -1) for value in values.tolist()], dtype=np.int64)


def _look_up(keys: pl.Series, known: pl.Series) -> Array:
    index = known.to_frame("key").with_row_index("position").unique("key", keep="last")
    found = keys.to_frame("key").join(index, on="key", how="left", maintain_order="left")
    return found["position"].cast(pl.Int64).fill_null(-1).to_numpy(writable=True)


def match_ids(ids: Array, known: Array) -> Array:
    """The position of each id in ``known``, or -1."""
    check_not_forked()
    if ids.dtype == known.dtype and ids.dtype.kind in "iu":
        return _look_up(pl.Series(ids), pl.Series(known))
    texts, known_texts = id_texts(ids), id_texts(known)
    positions = _look_up(texts, known_texts)
    if (unmatched := np.flatnonzero(positions < 0)).size:
        positions[unmatched] = _look_up(id_keys(texts.gather(unmatched)), id_keys(known_texts))
    if len(positions) and positions.max() < 0:
        # pandas writes every id of a column as 12.0 once one of them is missing.
        return _look_up(texts.str.strip_suffix(".0"), known_texts.str.strip_suffix(".0"))
    return positions


def join_ids(known: Array, ids: Array) -> tuple[Array, Array]:
    """``known`` followed by the ``ids`` that it lacks, and the position there of each id."""
    if not len(known):
        return ids, np.arange(len(ids))
    positions = match_ids(ids, known)
    new = positions < 0
    positions[new] = len(known) + np.arange(np.count_nonzero(new))
    if ids.dtype == known.dtype:
        return np.concatenate([known, ids[new]]), positions
    return object_array(known.tolist() + ids[new].tolist()), positions


def match_classes(values: Array, classes: Array) -> Array:
    """The position of each value in ``classes``, or -1. An exact spelling wins over a loose one."""
    exact = _positions(values, classes, id_text)
    return np.where(exact >= 0, exact, _positions(values, classes, class_key))


def natural_order(values: Array) -> Array:
    """Positions that sort distinct values: numbers by size, and "a2" before "a10"."""
    if values.dtype.kind in "biufmM":
        return np.argsort(values, kind="stable")
    text = id_texts(values)
    return text_order(text, as_numbers=are_numbers(text))


def are_numbers(text: pl.Series) -> bool:
    """Whether every text spells a number."""
    return not text.cast(pl.Float64, strict=False).null_count()


def text_order(text: pl.Series, *, as_numbers: bool) -> Array:
    """``natural_order``, where it is known if the ids that these are among are all numbers."""
    if as_numbers:
        keys = [text.cast(pl.Float64), text]
    else:
        stems = text.str.strip_chars_end("0123456789")
        keys = [stems, text.str.len_bytes(), text]
        if len(text) and (stems == stems[0]).all():
            # The same order, several times faster. The leading 1 keeps "a07" apart from "a7".
            serials = ("1" + text.str.slice(len(stems[0]))).cast(pl.Int64, strict=False)
            if not serials.null_count():
                return np.argsort(serials.to_numpy(), kind="stable")
    frame = pl.DataFrame({str(rank): key for rank, key in enumerate(keys)})
    order = pl.arg_sort_by(frame.columns, maintain_order=True)
    return frame.select(order).to_series().to_numpy().astype(np.int64)


def id_series(name: str, values: Array) -> pl.Series:
    """Ids or classes as a Polars column, in their own type where they share one."""
    if values.dtype != object:
        return pl.Series(name, values)
    cells = values.tolist()
    if (texts := _all_text(cells)) is not None:
        return texts.alias(name)
    if len({type(cell) for cell in cells if cell is not None}) == 1:
        series = pl.Series(name, cells)
        if series.dtype != pl.Object and not series.dtype.is_nested():
            return series
    return pl.Series(name, [None if cell is None else id_text(cell) for cell in cells], pl.String)
