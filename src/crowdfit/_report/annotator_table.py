"""The annotator table of every kind of page, as compact data that the script draws.

A kind of label says only which columns it adds. ``templates/annotator_table.html`` and
``templates/annotators.js`` do the rest.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import polars as pl

from crowdfit._columns.wording import percent, shorten

_MOST_ROWS = 100_000
_LONGEST_ID = 200

Row = dict[str, Any]


class Column(NamedTuple):
    """A column of figures, named ``name`` in ``audit.annotators``."""

    title: str
    name: str
    text: Callable[[Any], str] = "{:z.2f}".format
    aside: Callable[[Row], str] | None = None  # fainter text after the figure
    interval: bool = False  # draw the shares ``name_low`` to ``name_high`` as a bar
    verdicts: bool = False  # the cells are verdicts, and not figures


ACCURACY = Column(
    "Accuracy",
    "accuracy",
    percent,
    lambda row: f"{100 * row['accuracy_low']:.0f}\N{EN DASH}{100 * row['accuracy_high']:.0f}",
    interval=True,
)
ON_GOLD = Column("On gold", "gold_accuracy", percent, lambda row: f"of {row['gold_labels']:,}")


def annotator_table(
    annotators: pl.DataFrame,
    columns: Sequence[Column],
    verdicts: Sequence[str],
    most: int = _MOST_ROWS,
) -> dict[str, Any]:
    """The table's data. ``verdicts`` orders the legend, and a column without values is left out."""
    counts = annotators.group_by("verdict").agg(annotators=pl.len(), labels=pl.sum("labels"))
    groups = {group["verdict"]: group for group in counts.to_dicts()}
    shown = annotators.with_row_index("rank", 1).top_k(most, by="labels").sort("rank")
    rows = shown.to_dicts()
    columns = [one for one in columns if one.name in shown and shown[one.name].count()]
    return {
        "verdicts": [
            groups[name] for name in dict.fromkeys([*verdicts, *groups]) if name in groups
        ],
        "ids": [shorten(row["annotator"], _LONGEST_ID) for row in rows],
        "ranks": shown["rank"].to_list() if len(shown) < len(annotators) else None,
        "labels": shown["labels"].to_list(),
        "columns": [_column(column, rows) for column in columns],
        "verdict": _coded(shown["verdict"]),
        "quality": _coded(shown["quality"]) if "quality" in shown else None,
        "reason": _coded(shown["reason"]),
    }


def _column(column: Column, rows: list[Row]) -> dict[str, Any]:
    """The texts are in the order of their values, so the script sorts by their codes."""
    values = [row[column.name] for row in rows]
    texts = {value: column.text(value) for value in sorted(set(values) - {None})}
    drawn: dict[str, Any] = {
        "title": column.title,
        "cells": _coded(map(texts.get, values), texts.values()),
    }
    if aside := column.aside:
        drawn["aside"] = _coded(None if row[column.name] is None else aside(row) for row in rows)
    if column.verdicts:
        drawn["verdicts"] = True
    if column.interval:
        ends = (f"{column.name}_low", column.name, f"{column.name}_high")
        drawn["interval"] = [[round(100 * (row[end] or 0)) for row in rows] for end in ends]
    return drawn


def _coded(cells: Iterable[str | None], order: Iterable[str] = ()) -> dict[str, Any]:
    """Each distinct text once, and each row's place among them: -1 for a blank."""
    places = {text: at for at, text in enumerate(dict.fromkeys(order))}
    codes = [-1 if text is None else places.setdefault(text, len(places)) for text in cells]
    return {"texts": list(places), "codes": codes}
