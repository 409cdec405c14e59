"""The mean of the true values, where labels are numbers."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._audit.result import Audit
from crowdfit._checks.gold_sample import GoldSample, is_labelled, lacks_gold
from crowdfit._core.arrays import Array
from crowdfit._em.blocks import add_statistics
from crowdfit._em.remote import AnyPlace
from crowdfit._estimate.cross_fit import Refit, blind_consensus, fitted_consensus
from crowdfit._estimate.intervals import Corrected, Interval, mean_interval, regress
from crowdfit._estimate.item_values import (
    ItemValues,
    Moments,
    moments_over,
    values_at,
)
from crowdfit._estimate.result import estimate_rows
from crowdfit._labels.annotations import votes_of


def estimate_numbers(
    model: Any, y: AnyPlace, sample: GoldSample, audit: Audit[Any], refit: Refit
) -> pl.DataFrame:
    """The one row of ``estimates.csv`` for a model that was fitted to ``y`` and its gold."""
    if sample.fault or not sample.n_rest:
        mean = moments_over(y, is_labelled, np.asarray, fitted_consensus(model, y)).mean
        return estimate_rows("mean", Interval.exactly(mean))
    return estimate_rows("mean", true_mean(y, sample, blind_consensus(y)))


def true_mean(y: AnyPlace, sample: GoldSample, blind: ItemValues) -> Interval:
    """The mean over all items, from ``blind``, a consensus that saw no gold."""
    drawn, known = (votes_of(y[rows]).gold_values for rows in (sample.rows, sample.known))
    assert drawn is not None
    assert known is not None
    predicted = values_at(blind, y, sample.rows)
    middle = np.median(predicted)
    others = moments_over(y, lacks_gold, lambda values: values - middle, blind)
    spread = float(add_statistics(others, Moments.of(predicted - middle)).deviation) or 1.0

    # Each on its own scale, so that a crowd that stretches the scale predicts no worse.
    def standard(values: Array) -> Array:
        return (values[:, None] - middle) / spread

    centre, unit = drawn.mean(), drawn.std() or spread
    truth = (drawn[:, None] - centre) / unit
    correct, residuals = regress(truth, sample.weights, standard(predicted))
    rest = moments_over(y, lacks_gold, lambda values: correct(standard(values)), blind)
    ends = mean_interval(Corrected(rest, residuals), float(np.sum(known - centre) / unit), sample)
    return Interval(*(centre + unit * end for end in ends))
