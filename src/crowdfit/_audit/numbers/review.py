"""Whom to ask for another label of each item in the review queue of numbers."""

import numpy as np
import polars as pl

from crowdfit._annotators.gaussian import Crowd
from crowdfit._columns.ids import id_series, match_ids
from crowdfit._core.arrays import Array
from crowdfit._plan.allocate import whom_to_ask
from crowdfit._plan.numbers import NumberGains, interval_variances, label_precision
from crowdfit._plan.pool import incidence


def with_ask_next(
    review: pl.DataFrame, ids: Array, crowd: Crowd, annotators: pl.DataFrame
) -> pl.DataFrame:
    """The queue of ``Findings``, with the planner's choice among the reliable annotators."""
    heard = review.select("heard").with_row_index().explode("heard").drop_nulls().to_numpy()
    asked = incidence(heard[:, 0], heard[:, 1], (len(review), len(ids)))
    doubt = interval_variances(review.select("low", "high").to_numpy())
    doubt[np.isnan(doubt)] = crowd.total_variance * crowd.unit**2
    gains = NumberGains(doubt, label_precision(crowd), asked, doubt == 0)
    trusted = match_ids(ids, annotators.filter(verdict="reliable")["annotator"].to_numpy()) >= 0
    return review.drop("heard", "rank", "doubt", "row").with_columns(
        id_series("ask_next", ids).gather(whom_to_ask(gains, trusted))
    )
