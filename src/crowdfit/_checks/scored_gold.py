"""Warns when the gold that scores a consensus cannot be taken at face value."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._checks.gold_sample import chernoff_surprise
from crowdfit._columns.encode import encode
from crowdfit._columns.ids import id_texts, match_ids
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array
from crowdfit._core.notices import collecting_warnings, warn
from crowdfit._labels.consensus import PROBABILITY_PREFIX

_FEWEST_SUSPECTS = 3
_LUCK = 0.001
_MEND = (
    "Those are right by construction, so these figures flatter it. Score on other gold, or read "
    "the fit's estimates, which allow for this."
)


def warn_of_seen_gold(predictions: pl.DataFrame, gold: pl.DataFrame, fitted: int | None) -> None:
    """Look for rows that gold made certain.

    ``fitted`` is how many gold items the fit had, if a summary of it says.
    """
    if fitted == 0 or "item" not in gold.columns or not {"item", "votes"} <= {*predictions.columns}:
        return
    with collecting_warnings(quietly=True):
        certain, could_be_votes = _certain_rows(predictions)
    scored = _has_gold(predictions, gold)
    suspects = int(np.sum(certain & scored))
    others = certain[~scored]
    # So many certain rows would not fall among the scored ones by luck.
    clustered = (
        certain[scored].all() and ((others.sum() + 1) / (len(others) + 1)) ** suspects < _LUCK
    )
    if fitted is not None and (least := fitted - int(others.sum())) > 0:
        if suspects:
            warn(
                f"The fit was given gold for {min(least, suspects):,} of the scored items. {_MEND}"
            )
    elif clustered or (fitted is None and not could_be_votes and suspects >= _FEWEST_SUSPECTS):
        warn(
            f"{suspects:,} of the scored items are certain, as those are whose gold the fit was "
            f"given. {_MEND}"
        )


def _certain_rows(predictions: pl.DataFrame) -> tuple[Array, bool]:
    """Mark the rows with no doubt at all, and say whether the method may give such rows unaided."""
    if {"low", "high"} <= {*predictions.columns}:
        certain = parse_numbers(predictions["low"]) == parse_numbers(predictions["high"])
        return certain, bool(certain.all())
    columns = [name for name in predictions.columns if name.startswith(PROBABILITY_PREFIX)]
    if not columns:
        return np.zeros(len(predictions), bool), True
    proba = np.column_stack([parse_numbers(predictions[name]) for name in columns])
    counts = proba * parse_numbers(predictions["votes"])[:, None]
    certain = np.asarray(np.isin(proba, (0, 1)).all(axis=1))
    # Shares of votes, and probabilities that were rounded or underflowed, reach 0 by themselves.
    by_themselves = np.allclose(counts, counts.round()) or (proba[~certain] == 0).any()
    return certain, bool(by_themselves)


def warn_of_picked_gold(predictions: pl.DataFrame, gold: pl.DataFrame) -> None:
    """Say if the scored items are clearly more doubtful than the others, or clearly less."""
    if "item" not in gold.columns or not {"item", "confidence"} <= {*predictions.columns}:
        return
    with collecting_warnings(quietly=True):
        confidence = parse_numbers(predictions["confidence"])
    filled = gold.drop_nulls("label") if "label" in gold.columns else gold
    # Gold that the fit saw made its rows certain, whether or not they are scored here.
    doubtful = confidence < 1
    rows = np.flatnonzero(_has_gold(predictions, filled)[doubtful])
    ranks = pl.Series(confidence[doubtful]).rank().to_numpy() / doubtful.sum()
    if len(rows) and chernoff_surprise(ranks, rows) > -np.log(_LUCK / 2):
        how = "more doubtful" if ranks[rows].mean() < ranks.mean() else "surer"
        warn(
            f"The gold looks hand-picked: its items are {how} than the others. These figures "
            "describe the scored items only. crowdfit sample draws items that can speak for all."
        )


def _has_gold(predictions: pl.DataFrame, gold: pl.DataFrame) -> Array:
    items = encode(predictions["item"], sort=False).values
    return np.asarray(match_ids(items, encode(gold["item"]).values) >= 0)


def warn_of_unequal_chances(gold: Any) -> None:
    """``evaluate`` counts every item alike."""
    if "probability" in gold.columns:
        chances = parse_numbers(id_texts(encode(gold["probability"]).values))
        if len(chances := chances[chances > 0]) and chances.max() > 1.05 * chances.min():
            warn(
                "The gold items had unequal chances of being drawn, and these figures count them "
                "alike, so they describe these items only. The estimates of a fit weigh them."
            )
