"""Scores predicted numbers against true ones."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array
from crowdfit._labels.gold import join_gold
from crowdfit._labels.scales.numeric import Numeric
from crowdfit._metrics.intervals import with_intervals
from crowdfit._metrics.predictions import check_scored, prediction_columns


def score_numbers(truth: Array, predicted: Array) -> dict[str, Any]:
    """``items``, ``rmse``, ``mae``, Pearson's ``r`` and ``r2``; the last two None if undefined."""
    errors = predicted - truth
    rmse, spread, own = map(_root_mean_square, (errors, _centred(truth), _centred(predicted)))
    r = np.mean(_centred(truth) / spread * (_centred(predicted) / own)) if spread and own else None
    return {
        "items": len(truth),
        "rmse": rmse,
        "mae": float(np.abs(errors).mean()),
        "r": None if r is None else float(np.clip(r, -1, 1)),
        "r2": 1 - min(rmse / spread, 1e150) ** 2 if spread else None,
    }


def score_table(predictions: pl.DataFrame, gold: pl.DataFrame) -> dict[str, Any]:
    """The figures of ``evaluate``. ``coverage`` is the share of any intervals that hold gold."""
    item, label = prediction_columns(predictions)
    truth, _ = join_gold(gold, item.values, Numeric())
    predicted = np.full(len(truth), np.nan)
    if label.count_filled():
        predicted, _ = join_gold(predictions, item.values, Numeric(), role="prediction")
    scored = ~np.isnan(truth + predicted)
    check_scored(scored, gold)
    pairs = np.array([truth, predicted])[:, scored]
    scores = with_intervals(lambda rows: score_numbers(*pairs[:, rows]), *pairs)
    if {"low", "high"} <= set(predictions.columns):
        low, high = (parse_numbers(predictions[end]) for end in ("low", "high"))
        if (bounded := scored & ~np.isnan(high - low)).any():
            scores["coverage"] = float(np.mean(((low <= truth) & (truth <= high))[bounded]))
    return scores


def _centred(values: Array) -> Array:
    return values - values.mean() if np.ptp(values) else np.zeros(len(values))


def _root_mean_square(values: Array) -> float:
    """Scaled first, so that neither huge nor tiny numbers are lost in squaring."""
    largest = np.abs(values).max()
    return float(largest * np.sqrt(np.mean((values / largest) ** 2))) if largest else 0.0
