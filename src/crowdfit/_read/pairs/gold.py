"""Puts a table of true scores, or of true winners, into one of two plain forms."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.cells import class_keys, decoded_text, filled_text
from crowdfit._columns.encode import encode, is_frame, is_pandas
from crowdfit._columns.ids import class_key, id_series
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.errors import InputError, show_some
from crowdfit._read.options import ReadOptions
from crowdfit._read.pairs.rows import LEFT, RIGHT
from crowdfit._read.pairs.tables import has_pairs, pair_answers
from crowdfit._read.tables.headers import find_name, is_index, ranked_names

_SCORE_NAMES = ("score", "true_score", "gold", "truth", "rating", "elo", "label", "rank")
_FORMS = (
    "Gold for comparisons is a table of item and score, or of left, right and label with each "
    "pair's true winner"
)


def order_table(gold: Any, options: ReadOptions | None = None) -> pl.DataFrame:
    """A frame of ``item,score``, or of ``winner,loser``. Ids are text."""
    options = options or ReadOptions(kind="pairwise")
    if isinstance(gold, Mapping):
        return _scores(list(gold), list(gold.values()), "score", options)
    if is_frame(gold):
        return _winners(gold, options) if has_pairs(gold, options) else _score_table(gold, options)
    if is_pandas(gold):
        return _scores(gold.index, gold, "score", options)
    raise InputError(f"{_FORMS}, or a dict from item to score; got {type(gold).__name__}.")


def _winners(frame: Any, options: ReadOptions) -> pl.DataFrame:
    # The labels' own column names apply only if the gold has them too.
    absent = {
        role: None
        for role in ("left", "right", "label")
        if find_name(frame.columns, getattr(options, role) or "") is None
    }
    options = replace(options, **absent)  # type: ignore[arg-type]
    if marked := ranked_names(frame.columns, "gold"):
        options = replace(options, label=marked[0][0])
    left, right, answers, _ = pair_answers(frame, options)
    first, second, left_won = decoded_text(left), decoded_text(right), pl.Series(answers == LEFT)
    table = pl.DataFrame(
        {"winner": first.zip_with(left_won, second), "loser": second.zip_with(left_won, first)}
    )
    return table.filter(np.isin(answers, (LEFT, RIGHT))).drop_nulls().unique(maintain_order=True)


def _score_table(frame: Any, options: ReadOptions) -> pl.DataFrame:
    names = list(frame.columns)
    kind = next((kind for kind in _SCORE_NAMES if find_name(names, kind) is not None), None)
    others = [name for name in names if kind is None or name != find_name(names, kind)]
    named = [name for name in others if not is_index(name)] or others
    given = None if options.item is None else find_name(others, options.item)
    groups = [[given]] if given is not None else ranked_names(named, "item")
    groups += [[name] for name in named if class_key(name) in ("model", "system", "name")]
    ids = (groups or [named])[0]
    if kind is None or len(ids) != 1:
        raise InputError(f"{_FORMS}. This has the columns {show_some(names, 20)}.")
    return _scores(frame[ids[0]], frame[find_name(names, kind)], kind, options)


def _scores(items: Any, values: Any, kind: str, options: ReadOptions) -> pl.DataFrame:
    column = encode(values)
    cells = id_series(kind, column.values)
    markers = class_keys(options.missing)
    filled = np.array([class_key(cell) not in markers for cell in cells], dtype=bool)
    filled &= filled_text(cells).is_not_null().to_numpy()
    numbers = np.where(filled, parse_numbers(cells), np.nan)
    if (bad := filled & ~np.isfinite(numbers)).any():
        raise InputError(f"{_FORMS}. Its scores hold {show_some(cells.filter(bad))}, not numbers.")
    scores = np.append(-numbers if kind == "rank" else numbers, np.nan)[column.codes]
    table = pl.DataFrame({"item": decoded_text(encode(items)), "score": scores})
    return table.fill_nan(None).drop_nulls()
