"""The gains of labels that are numbers. The doubt is the variance of an item's value."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._aggregate.numeric.crowd import robust_crowd
from crowdfit._annotators.gaussian import Crowd
from crowdfit._core.arrays import TINY, Z_95, Array
from crowdfit._em.number_blocks import LocalNumberBlocks
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._plan.fitted import (
    described_only,
    features_of,
    is_fitted_to,
    local_factors,
    model_rows,
    settled_items,
)
from crowdfit._plan.gains import Gains, LocalFactor, who_labelled
from crowdfit._plan.pool import Pool
from crowdfit._store.estimator import Tags, prediction_table, tags_of

# A label pays if it takes this share of the variance between items off that of one item's value.
_LEAST_SHARE = 0.01


class NumberGains(Gains):
    """``doubt`` is each task's variance, and ``merit`` is from ``label_precision``."""

    measure, is_share = "root mean square error", False

    def __init__(
        self,
        doubt: Array,
        merit: Array,
        asked: sparse.csr_array,
        settled: Array,
        local: LocalFactor | None = None,
    ) -> None:
        self.doubt, self.merit, self.local = doubt, merit, local
        self.asked, self.settled = asked, settled
        # Where labels differ more than usual, the interval is wider and the next label noisier.
        self.variance = np.minimum(doubt, 1 / np.maximum(asked @ merit, TINY))

    def information(self, tasks: Array, annotators: Array) -> Array:
        information = self.variance[tasks] * self.merit[annotators]
        return information if self.local is None else information * self.local(tasks, annotators)

    def forecast(self, tasks: Array, annotators: Array, rng: np.random.Generator) -> float:
        left = (self.doubt / (1 + self.planned(tasks, annotators)))[~self.settled]
        return float(np.sqrt(left.mean())) if len(left) else 0.0


def number_gains(model: Any, y: Annotations, pool: Pool) -> NumberGains:
    """The ``plan`` part of numbers."""
    fitted, tags = is_fitted_to(model, y), tags_of(model) or Tags()
    if fitted:
        consensus = model.consensus_
    else:
        features = features_of(pool, np.arange(len(y))) if tags.uses_features else None
        consensus = prediction_table(model, features, y)
    same = fitted and np.array_equal(y.annotators, model.annotators_)
    crowd = robust_crowd(model if same else None, LocalNumberBlocks(y)).with_newcomer()
    merit = label_precision(crowd)[np.where(pool.newcomers, -1, np.arange(len(pool.annotators)))]

    labelled = np.flatnonzero(has_evidence(y))
    variances = interval_variances(consensus.select("low", "high").to_numpy()[labelled])
    values = consensus.get_column("label").gather(labelled)
    # By quantiles, so that a typo does not set the scale.
    spread = pl.Series([values.quantile(0.025), values.quantile(0.975)]).to_numpy()
    between = max(float(interval_variances(spread[None])[0]), float(np.median(variances)), TINY)
    doubt, settled = np.full(len(pool.items), between), settled_items(model, y, pool)
    if tags.uses_features and len(unlabelled := described_only(pool, labelled)):
        intervals = model.predict_interval(features_of(pool, unlabelled))
        doubt[unlabelled] = interval_variances(intervals)
    doubt[labelled] = variances
    if model.n_gold_:  # of which the model keeps only the intervals without a width
        settled |= doubt == 0
    local = None
    if tags.predicts_noise:
        rows, factors = model_rows(model, pool), partial(_precision_ratios, model)
        local = local_factors(pool, doubt, rows, len(model.annotators_), factors)
    gains = NumberGains(doubt, merit, who_labelled(y, pool.shape), settled, local)
    gains.least_gain = _LEAST_SHARE * between
    return gains


def label_precision(crowd: Crowd) -> Array:
    """Of each annotator's next label. Until their bias is known it acts as more noise."""
    return 1 / (1 / crowd.precision + crowd.bias_variance) / crowd.unit**2


def _precision_ratios(model: Any, features: Any) -> Array:
    variances = np.maximum(model.predict_noise(features) ** 2, TINY)
    return variances.mean(axis=0) / variances


def interval_variances(intervals: Array) -> Array:
    """The variances that these (item, 2) ends of 95% intervals stand for."""
    return ((intervals[:, 1] - intervals[:, 0]) / (2 * Z_95)) ** 2
