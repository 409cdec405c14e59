"""The gains of comparisons. A task is a pair, and its doubt is that about its order, in bits."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import ndtr, ndtri

from crowdfit._columns.ids import BETWEEN_PARTS, id_series, id_texts
from crowdfit._core.arrays import Array
from crowdfit._labels.pairs.preferences import Preferences, comparisons_of, gold_of
from crowdfit._plan.gains import Gains
from crowdfit._plan.pool import Pool, incidence
from crowdfit._rank.base import (
    Ranker,
    crowd_of,
    gap_variances,
    prior_precision,
    ranker_for,
    was_fitted_to,
)
from crowdfit._rank.gain import answer_precision, order_doubt
from crowdfit._rank.neighbours import near_pairs, ranking_order

# Pairs are up to so many places apart that there are about this many, and at least three places.
_PAIRS, _LEAST_REACH = 50_000, 3
# A new item is set against this many, from all over the ranking.
_ANCHORS = 8
_QUANTILES = ndtri((np.arange(32) + 0.5) / 32)
# What is left of the information of someone who answers backwards.
_BACKWARDS = 0.01


class PairGains(Gains):
    """``ends`` is (2, task) positions of items. Those past the model's own are new."""

    measure = "share of close pairs in the right order"

    def __init__(self, model: Ranker, pairs: Preferences, ends: Array, annotators: Array) -> None:
        self.ends, self.crowd = ends, crowd_of(model, annotators)
        known = np.flatnonzero(ends.max(axis=0, initial=0) < len(pairs))
        left, right = ends[:, known]
        # Where no chain of comparisons joins two items, only the prior speaks of their gap.
        prior = 2 * max(1 / max(prior_precision(model), 1e-2), float(model.scores_.var()))
        self.gaps, self.variance = np.zeros(ends.shape[1]), np.full(ends.shape[1], prior)
        variance = gap_variances(model, left, right)
        joined = np.isfinite(variance)
        self.gaps[known] = joined * (model.scores_[left] - model.scores_[right])
        self.variance[known[joined]] = variance[joined]
        self.doubt = order_doubt(self.gaps / np.sqrt(self.variance))
        self.settled = np.zeros(len(self.doubt), dtype=bool)
        if (gold := gold_of(pairs)) is not None:
            self.settled[known] = gold.signs(left, right) != 0
        self.asked = _who_compared(pairs, ends, len(annotators))
        self.merit = self._precision(np.zeros(len(annotators)), np.arange(len(annotators)))

    def information(self, tasks: Array, annotators: Array) -> Array:
        return self.variance[tasks] * self._precision(self.gaps[tasks], annotators)

    def pooled(self, own: Array) -> Array:
        """A comparison tells a pair that shares one of its items about a quarter as much."""
        by_item = np.bincount(self.ends.ravel(), np.tile(own, 2))
        return own / 2 + by_item[self.ends].sum(axis=0) / 4

    def forecast(self, tasks: Array, annotators: Array, rng: np.random.Generator) -> float:
        planned = self.planned(tasks, annotators)[~self.settled]
        leads = (self.gaps / np.sqrt(self.variance))[~self.settled] * np.sqrt(1 + planned)
        # The gap in its new standard errors is normal, with the planned information as variance.
        sure = (ndtr(np.abs(leads + z * np.sqrt(planned))).mean() for z in _QUANTILES)
        return float(sum(sure) / len(_QUANTILES)) if len(leads) else 1.0

    def allowed(self, pool: Pool) -> sparse.csr_array | None:
        if pool.candidates is None:
            return None
        return pool.candidates[self.ends[0]].multiply(pool.candidates[self.ends[1]]).tocsr()

    def table(self, pool: Pool, tasks: Array) -> pl.DataFrame:
        left, right = self.ends[:, tasks]
        ids, texts = id_series("", pool.items), id_texts(pool.items)
        both = texts.gather(left) + BETWEEN_PARTS + texts.gather(right)
        return pl.DataFrame({"item": both, "left": ids.gather(left), "right": ids.gather(right)})

    def _precision(self, gaps: Array, annotators: Array) -> Array:
        slope, bias, ties = (
            each[annotators] for each in (self.crowd.slope, self.crowd.bias, self.crowd.ties)
        )
        return answer_precision(gaps, slope, bias, ties) * np.where(slope < 0, _BACKWARDS, 1)


def pair_gains(model: Ranker, pairs: Preferences, pool: Pool) -> PairGains:
    """The ``plan`` part of comparisons."""
    if not was_fitted_to(model, pairs):
        model = ranker_for(model, pairs)
    reach = min(max(_PAIRS // len(pairs), _LEAST_REACH), len(pairs) - 1)
    rng, new = np.random.default_rng(0), np.arange(len(pairs), len(pool.items))
    ranked = ranking_order(model)[: np.count_nonzero(model.groups_ == 1)]
    n_anchors = min(_ANCHORS, len(ranked))
    places = (np.arange(n_anchors) + rng.random((len(new), 1))) * len(ranked) / n_anchors
    anchored = [np.repeat(new, n_anchors), ranked[places.astype(int).ravel()]]
    ends = np.hstack([near_pairs(model, reach), anchored])
    # Sides are drawn at random, so that a leaning to one side does not count as merit.
    return PairGains(model, pairs, rng.permuted(ends, axis=0), pool.annotators)


def _who_compared(pairs: Preferences, ends: Array, n_annotators: int) -> sparse.csr_array:
    """Marks the (task, annotator) pairs that have an answer, on whichever sides."""
    graph = comparisons_of(pairs)

    def keyed(left: Array, right: Array, name: str, values: Array) -> pl.DataFrame:
        low, high = np.sort([left, right], axis=0).astype(np.int64)
        return pl.DataFrame({"low": low, "high": high, name: values})

    tasks = keyed(ends[0], ends[1], "task", np.arange(ends.shape[1]))
    met = tasks.join(keyed(graph.left, graph.right, "who", graph.annotator), on=["low", "high"])
    return incidence(met["task"].to_numpy(), met["who"].to_numpy(), (len(tasks), n_annotators))
