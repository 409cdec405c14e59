"""Scores a ranking against the true order, joined by id."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.encode import encode
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._core.notices import warn
from crowdfit._labels.pairs.gold import KnownOrder, join_order
from crowdfit._read.pairs.gold import order_table
from crowdfit._read.tables.headers import find_name


def score_ranking(predictions: pl.DataFrame, gold: pl.DataFrame) -> dict[str, Any]:
    """The figures of ``evaluate``. Items are set only against those of their own ``group``."""
    item, score, group = (find_name(predictions.columns, n) for n in ("item", "score", "group"))
    if item is None or score is None:
        raise InputError(
            f"Predictions need the columns 'item' and 'score', and have "
            f"{show_some(predictions.columns, 20)}. Run crowdfit aggregate on comparisons first."
        )
    ids = encode(predictions[item])
    if len(ids.values) < len(predictions):
        raise InputError("Predictions need one row for each item, and have blank or repeated ids.")
    scores = join_order(predictions.select(item=item, score=score), ids.values).scores
    groups = np.zeros(len(scores), dtype=np.intp)
    if group is not None:
        groups[ids.codes] = encode(predictions[group]).codes
    truth = join_order(gold, ids.values)
    if unscored := len(order_table(gold)) - len(truth):
        warn(f"{unscored:,} of the gold rows match no prediction, and are not scored.")
    if len(np.unique(groups)) > 1:
        warn("The ranking has groups that were never compared. Tau is taken within each.")
    items, tau = (_on_pairs if len(truth.winners) else _on_scores)(scores, truth, groups)
    return {"items": items, "kendall_tau": tau}


def _on_scores(scores: Array, truth: KnownOrder, groups: Array) -> tuple[int, float | None]:
    """Each group's tau-b, weighted by its number of pairs."""
    from scipy.stats import kendalltau

    rows = np.flatnonzero(~np.isnan(scores + truth.scores))
    rows = rows[np.argsort(groups[rows], kind="stable")]
    taus, weights = [], []
    for own in np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1):
        if len(own) > 1 and np.isfinite(tau := kendalltau(scores[own], truth.scores[own])[0]):
            taus.append(tau)
            weights.append(len(own) * (len(own) - 1))
    return len(rows), float(np.average(taus, weights=weights)) if taus else None


def _on_pairs(scores: Array, truth: KnownOrder, groups: Array) -> tuple[int, float | None]:
    """The share of the known pairs that are in order, less the share that are reversed."""
    signs = np.sign(scores[truth.winners] - scores[truth.losers])
    scored = (groups[truth.winners] == groups[truth.losers]) & ~np.isnan(signs)
    items = len(np.union1d(truth.winners[scored], truth.losers[scored]))
    return items, float(signs[scored].mean()) if items else None
