"""Pairs' kappas as a square, ordered so that like annotators lie side by side."""

import numpy as np
import polars as pl

from crowdfit._core.arrays import Array


def kappa_grid(pairs: pl.DataFrame, most: int, column: str = "kappa") -> tuple[list[object], Array]:
    """The ids of those who share the most items, and their kappas; NaN where there is none."""
    if pairs.is_empty() or (pairs := pairs.drop_nulls(column)).is_empty():
        return [], np.zeros((0, 0))
    ends = pl.concat([pairs.select("items", id=end) for end in ("annotator", "other")])
    overlap = ends.group_by("id", maintain_order=True).sum()
    ids = overlap.sort("items", descending=True, maintain_order=True)["id"][:most]
    place = {annotator: at for at, annotator in enumerate(ids)}
    among = pairs.filter(pl.col("annotator", "other").is_in(ids.implode()).pipe(pl.all_horizontal))
    kappa = np.full((len(ids), len(ids)), np.nan)
    for first, second, value in among.select("annotator", "other", column).rows():
        kappa[place[first], place[second]] = kappa[place[second], place[first]] = value
    order = _chain(np.nan_to_num(kappa))
    return ids.gather(order).to_list(), kappa[np.ix_(order, order)]


def _chain(likeness: Array) -> list[int]:
    """Start from the likest pair, and keep adding whoever is most like the last few."""
    order = [int(likeness.max(axis=1).argmax())]
    while len(order) < len(likeness):
        pull = likeness[order[-3:]].sum(axis=0) + likeness[order[-1]]
        pull[order] = -np.inf
        order.append(int(pull.argmax()))
    return order
