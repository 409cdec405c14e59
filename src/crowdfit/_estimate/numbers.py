"""The mean of the true values, where labels are numbers."""

from typing import Any

import numpy as np
import polars as pl

from crowdfit._audit.result import Audit
from crowdfit._checks.gold_sample import GoldSample
from crowdfit._core.arrays import Array
from crowdfit._estimate.cross_fit import Refit, fit_without_gold
from crowdfit._estimate.intervals import Interval, correct, mean_interval
from crowdfit._estimate.result import estimate_rows
from crowdfit._labels.annotations import Annotations, votes_of


def estimate_numbers(
    model: Any, y: Annotations, sample: GoldSample, audit: Audit[Any], refit: Refit
) -> pl.DataFrame:
    """The one row of ``estimates.csv`` for a model that was fitted to ``y`` and its gold."""
    if sample.fault or not len(sample.rest):
        mean = np.mean(model.labels_[y.labels_per_item() > 0])[None]
        return estimate_rows("mean", Interval(mean, mean, mean))
    return estimate_rows("mean", true_mean(y, sample, fit_without_gold(y).labels_))


def true_mean(y: Annotations, sample: GoldSample, blind: Array) -> Interval:
    """The mean over all items, from ``blind``, a consensus that saw no gold."""
    gold = votes_of(y).gold_values
    assert gold is not None
    predicted = blind[np.concatenate([sample.rows, sample.rest])]
    # Each on its own scale, so that a crowd that stretches the scale predicts no worse.
    centre, unit = gold[sample.rows].mean(), gold[sample.rows].std() or predicted.std() or 1.0
    predicted = (predicted - predicted.mean()) / (predicted.std() or 1.0)
    truth = (gold[sample.rows, None] - centre) / unit
    corrected = correct(truth, predicted[:, None], sample.weights)
    known = float(np.sum(gold[sample.known] - centre) / unit)
    return Interval(*(centre + unit * end for end in mean_interval(corrected, known, sample)))
