"""Measures each annotator against the ranking that the other comparisons give."""

from dataclasses import replace

import numpy as np
import polars as pl

from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Z_95, Array
from crowdfit._labels.pairs.comparisons import LEFT_WINS, TIE, Comparisons
from crowdfit._labels.pairs.preferences import Preferences, comparisons_of, gold_of
from crowdfit._rank.annotators import (
    Annotators,
    HeldOut,
    gather_evidence,
    hold_out,
    pulls,
    update_ties,
)
from crowdfit._rank.base import Ranker, crowd_of, prior_precision
from crowdfit._rank.checks import winners_share_a_side

# Wide priors, which only keep the figures of an annotator who never errs or never varies finite.
_SLOPE_PRIOR = (0.5, 1.5)  # mean and standard deviation
_BIAS_PRIOR_SCALE = 1.5
_MOST_ROUNDS = 60
_LONGEST_STEP = 0.5
_SETTLED = 0.005


def measure_annotators(model: Ranker, pairs: Preferences) -> pl.DataFrame:
    """A row of figures for each annotator. ``model`` holds the scores of ``pairs``."""
    graph = comparisons_of(pairs)
    pulled = pulls(graph, crowd_of(model, pairs.annotators), model.scores_)
    held = hold_out(graph, pulled, graph.per_item(pulled.information) + prior_precision(model))
    crowd, slope_error, bias_error = _regress(graph, held)
    decided, labels = graph.outcome != TIE, graph.per_annotator()
    table = {
        "annotator": id_series("annotator", pairs.annotators),
        "labels": labels,
        "side_bias": crowd.bias,
        "side_bias_low": crowd.bias - Z_95 * bias_error,
        "side_bias_high": crowd.bias + Z_95 * bias_error,
        "reliability": crowd.slope,
        "reliability_low": crowd.slope - Z_95 * slope_error,
        "reliability_high": crowd.slope + Z_95 * slope_error,
        "agreement": _share(graph, graph.outcome * held.gap > 0, decided & (held.gap != 0)),
        "left_share": _share(graph, graph.outcome == LEFT_WINS, decided),
        "tie_share": graph.per_annotator(~decided) / labels,
    }
    if (gold := gold_of(pairs)) is not None:
        marks = graph.outcome * gold.signs(graph.left, graph.right)
        table["gold_labels"] = graph.per_annotator(marks != 0).astype(np.int64)
        table["gold_accuracy"] = _share(graph, marks > 0, marks != 0)
    return pl.DataFrame(table, nan_to_null=True)


def _regress(pairs: Comparisons, held: HeldOut) -> tuple[Annotators, Array, Array]:
    """Each annotator's parameters, hardly shrunk, and the standard errors of slope and bias."""
    crowd, tied = Annotators.alike(pairs), pairs.per_annotator(pairs.outcome == TIE)
    (mean, scale), has_sides = _SLOPE_PRIOR, not winners_share_a_side(pairs)
    for _ in range(_MOST_ROUNDS):
        evidence = gather_evidence(pairs, crowd, held)
        slope_variance = 1 / (evidence.slope_information + scale**-2)
        bias_variance = 1 / (evidence.bias_information + _BIAS_PRIOR_SCALE**-2)
        steps = [
            slope_variance * (evidence.slope_gradient - (crowd.slope - mean) / scale**2),
            has_sides
            * bias_variance
            * (evidence.bias_gradient - crowd.bias / _BIAS_PRIOR_SCALE**2),
        ]
        # Slope and bias may explain the same answers, and full steps in both would overshoot.
        slope, bias = np.clip(0.7 * np.array(steps), -_LONGEST_STEP, _LONGEST_STEP)
        crowd = replace(crowd, slope=crowd.slope + slope, bias=crowd.bias + bias)
        crowd = update_ties(crowd, evidence, tied)
        if np.abs(steps).max() < _SETTLED:
            break
    return crowd, np.sqrt(slope_variance), np.sqrt(bias_variance)


def _share(pairs: Comparisons, hits: Array, among: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return pairs.per_annotator(hits & among) / pairs.per_annotator(among)
