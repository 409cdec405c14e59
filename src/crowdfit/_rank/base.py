"""The base of the models that score items from comparisons."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl

from crowdfit._catalogue import check_kind
from crowdfit._columns.ids import id_series
from crowdfit._core.arrays import Z_95, Array
from crowdfit._core.notices import warn
from crowdfit._core.settings import check_number
from crowdfit._labels.annotations import GoldLike
from crowdfit._labels.base import Labels
from crowdfit._labels.fitting import count_gold
from crowdfit._labels.pairs.preferences import Preferences, as_preferences, comparisons_of
from crowdfit._rank.annotators import Annotators
from crowdfit._rank.checks import number_groups
from crowdfit._rank.covariance import Covariance, invert
from crowdfit._rank.precision import Precision
from crowdfit._store.consistency import SHARED_AXES, Axes
from crowdfit._store.estimator import Estimator, Tags, check_fitted

if TYPE_CHECKING:
    import pandas as pd

PairsLike: TypeAlias = "Preferences | pl.DataFrame | pd.DataFrame"

# Scores that agree to this many places share a rank.
_RANK_DECIMALS = 6


class Scores(NamedTuple):
    """What a model finds in one set of comparisons."""

    values: Array
    groups: Array  # as ``Comparisons.groups``
    precision: Precision
    shared_error: Array  # of all scores together, from doubt about the crowd's side bias
    ordered: bool  # whether the comparisons show any order
    n_iter: int
    converged: bool


class Ranker(Estimator, ABC):
    """Scores items from comparisons of two at a time."""

    _tags = Tags(kinds=("pairwise",))
    _state_fields: ClassVar[tuple[str, ...]] = (
        *("items_", "annotators_", "scores_", "groups_", "n_gold_", "n_iter_", "converged_"),
        *("_pair_information", "_prior_precision", "_shared_error", "_ordered", "_net_wins"),
    )
    _state_axes: ClassVar[Axes] = {
        **SHARED_AXES,
        **dict.fromkeys(("scores_", "groups_", "_shared_error", "_net_wins"), ("item",)),
        **dict.fromkeys(("reliability_", "side_bias_", "tie_rate_"), ("annotator",)),
    }
    max_iter: int
    tol: float

    def fit(self, y: PairsLike, gold: GoldLike = None) -> Self:
        """Score the items.

        Parameters
        ----------
        y : Preferences or frame
            The comparisons. A frame is read by :meth:`Preferences.from_frame`.
        gold : dict, series or frame, optional
            The known order of some items, as for :meth:`Preferences.with_gold`.

        Returns
        -------
        self
        """
        check_number("max_iter", self.max_iter, 1, integer=True)
        check_number("tol", self.tol)
        pairs = self._as_preferences(y, gold)
        with self._fitting(pairs):
            self._keep(pairs, self._fit(pairs))
        return self

    def predict(self, y: PairsLike) -> Array:
        """Score the items of a new batch, from its comparisons alone.

        Parameters
        ----------
        y : Preferences or frame
            Annotators whom the model knows are weighed as it learned; others as newcomers.

        Returns
        -------
        ndarray of shape (n_items,)
            The scores, following ``y.items``.
        """
        return ranker_for(self, self._as_preferences(y)).scores_

    @property
    def intervals_(self) -> Array:
        """The ends of each score's 95% interval, as an (item, 2) array. Computed on first use."""
        check_fitted(self)
        reach = Z_95 * np.sqrt(self._covariance.variances())
        low, high = self.scores_ - reach, self.scores_ + reach
        if not self._ordered:
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        return np.column_stack([low, high])

    @property
    def ranks_(self) -> Array:
        """Each item's place in its group, from 1 for the best. Equal scores share a place."""
        check_fitted(self)
        table = pl.DataFrame({"score": self.scores_.round(_RANK_DECIMALS), "group": self.groups_})
        ranks = table.select(pl.col("score").rank("min", descending=True).over("group"))
        return ranks.to_series().cast(pl.Int64).to_numpy()

    @abstractmethod
    def _fit(self, pairs: Preferences) -> Scores:
        """Learn the annotators, if the model tells them apart, and the scores."""

    @abstractmethod
    def _score(self, pairs: Preferences) -> Scores:
        """The scores of a batch, with what was learned of the annotators held fixed."""

    @abstractmethod
    def _crowd(self, annotators: Array) -> Annotators:
        """How the model expects those with these ids to answer."""

    @cached_property
    def _covariance(self) -> Covariance:
        precision = Precision(self._pair_information, self._prior_precision)
        return invert(precision, self.groups_ - 1, self._shared_error)

    def _as_preferences(self, y: Any, gold: Any = None) -> Preferences:
        if isinstance(y, Labels):
            check_kind(type(self).__name__, self._tags.kinds, y.kind)
        return as_preferences(y, gold)

    def _keep(self, pairs: Preferences, scores: Scores) -> None:
        self.__dict__.pop("_covariance", None)
        self.items_, self.annotators_ = pairs.items, pairs.annotators
        self.n_gold_ = count_gold(pairs)
        self.scores_, self.groups_ = scores.values, number_groups(scores.groups, pairs.items)
        self.n_iter_, self.converged_ = scores.n_iter, scores.converged
        self._net_wins = _net_wins(pairs)
        self._pair_information = scores.precision.pairs
        self._prior_precision = scores.precision.prior
        self._shared_error, self._ordered = scores.shared_error, scores.ordered
        if not scores.converged:
            warn(f"The scores had not settled after {scores.n_iter} rounds. Raise max_iter.")

    def _consensus_table(self) -> pl.DataFrame:
        low, high = self.intervals_.T
        figures = {"score": self.scores_, "low": low, "high": high, "rank": self.ranks_}
        table = {"item": id_series("item", self.items_), **figures}
        return pl.DataFrame(table | {"votes": self._n_votes, "group": self.groups_})

    def _prediction_table(self, X: pl.DataFrame | None, y: Labels | None) -> pl.DataFrame:
        return ranker_for(self, self._as_preferences(y)).consensus_

    def _summary(self) -> dict[str, Any]:
        return {
            "convergence": {"iterations": self.n_iter_, "converged": self.converged_},
            "groups": int(self.groups_.max()),
            "shows_order": self._ordered,
        }


def ranker_for(model: Ranker, pairs: Preferences) -> Ranker:
    """A copy of a fitted model that holds the scores of these comparisons."""
    check_fitted(model)
    batch = copy(model)
    with batch._fitting(pairs):
        batch._keep(pairs, model._score(pairs))
    # What the model knows of annotators stays in step with their ids.
    batch.annotators_ = model.annotators_
    return batch


def was_fitted_to(model: Ranker, pairs: Preferences) -> bool:
    """Whether the model holds the scores of comparisons with these items, tallies and gold."""
    return (
        np.array_equal(model.items_, pairs.items)
        and np.array_equal(np.asarray(model._n_votes), comparisons_of(pairs).per_item())
        and np.array_equal(model._net_wins, _net_wins(pairs))
        and model.n_gold_ >= count_gold(pairs)
    )


def _net_wins(pairs: Preferences) -> Array:
    graph = comparisons_of(pairs)
    return graph.net(graph.outcome)


def crowd_of(model: Ranker, annotators: Array) -> Annotators:
    """How the model expects those with these ids to answer. It takes unknown ids for newcomers."""
    return model._crowd(annotators)


def prior_precision(model: Ranker) -> float:
    """The precision of the scores' prior."""
    return model._prior_precision


def found_order(model: Ranker) -> bool:
    """Whether the comparisons showed more order than coin tosses would."""
    return model._ordered


def gap_variances(model: Ranker, first: Array, second: Array) -> Array:
    """The variance of the gap between the items at these positions; infinite across groups."""
    apart = model.groups_[first] != model.groups_[second]
    return np.where(apart, np.inf, model._covariance.of_gaps(first, second))
