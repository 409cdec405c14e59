r"""The Bradley-Terry model: item i beats item j with probability :math:`\sigma(s_i - s_j)`.

Bradley and Terry, Biometrika 39, 1952. The likelihood has a finite maximum only if every item
beats every other of its group through some chain of wins (Ford, 1957).
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn
from crowdfit._core.settings import check_number
from crowdfit._labels.pairs.comparisons import TIE, Comparisons
from crowdfit._labels.pairs.preferences import Preferences, comparisons_of, gold_of
from crowdfit._rank.annotators import Annotators
from crowdfit._rank.base import Ranker, Scores
from crowdfit._rank.checks import shows_order
from crowdfit._rank.gold import follow_gold
from crowdfit._rank.precision import FLAT_PRIOR, Precision

_FALLBACK_SCALE = 3.0
_LEAST_DISPERSION = 0.05
# Repeated pairs are counted in a table if it has no more cells than this for each comparison.
_CELLS_PER_COMPARISON = 2


class BradleyTerry(Ranker):
    """The plain Bradley-Terry model. Every annotator counts alike, and a tie is half a win.

    Parameters
    ----------
    prior_scale : float, optional
        The standard deviation of a normal prior on the scores. By default there is none, and the
        scores maximise the likelihood, unless some would be infinite: then it is 3.
    max_iter : int, default=100
        The most Newton steps.
    tol : float, default=1e-4
        Stop after a step that moves no score by more than this.

    Attributes
    ----------
    items_, annotators_ : ndarray
        The ids.
    scores_ : ndarray of shape (n_items,)
        The gap between two scores is the log-odds of a win. Each group's mean is 0.
    intervals_ : ndarray of shape (n_items, 2)
        The ends of each score's 95% interval.
    ranks_, groups_ : ndarray of shape (n_items,)
        Each item's place within its group, and the group, both from 1. Items of different groups
        were never compared, not even through others.
    consensus_ : polars.DataFrame
        All of these as one table.
    n_iter_ : int
    converged_ : bool
    warnings_ : list of str

    Examples
    --------
    >>> import polars as pl
    >>> games = pl.DataFrame({"left": ["a"] * 40, "right": ["b"] * 40, "label": list("aaab" * 10)})
    >>> BradleyTerry().fit(games).scores_.round(3).tolist()
    [0.549, -0.549]
    """

    def __init__(
        self, *, prior_scale: float | None = None, max_iter: int = 100, tol: float = 1e-4
    ) -> None:
        self.prior_scale = prior_scale
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, pairs: Preferences) -> Scores:
        check_number("prior_scale", self.prior_scale, 1e-3, 1e3, also=[None])
        return self._score(pairs)

    def _score(self, pairs: Preferences) -> Scores:
        met, games, tied = _merge_repeats(comparisons_of(pairs))
        prior, scores = self._prior(met, games), np.zeros(met.n_items)
        ordered = shows_order(met, met.outcome, (games - tied) / 4)
        n_iter, converged = 0, False
        while n_iter < self.max_iter and not converged:
            lead = np.tanh(met.gaps(scores) / 2)
            information = games / 4 * (1 - lead**2)
            precision = Precision(met.matrix(information), prior)
            gradient = met.net(met.outcome - games / 2 * lead)
            scores, last = precision.newton_step(scores, gradient, met), scores
            n_iter, converged = n_iter + 1, bool(np.abs(scores - last).max() <= self.tol)
        scores = follow_gold(gold_of(pairs), scores, precision.diagonal, met.groups)
        # Half wins vary less than whole ones would.
        dispersion = max(1 - tied.sum() / 4 / information.sum(), _LEAST_DISPERSION)
        precision = replace(precision, pairs=met.matrix(information / dispersion))
        return Scores(scores, met.groups, precision, 0 * scores, ordered, n_iter, converged)

    def _prior(self, met: Comparisons, games: Array) -> float:
        if self.prior_scale is not None:
            return self.prior_scale**-2.0
        if _has_maximum(met, games):
            return FLAT_PRIOR
        warn(
            "Some items never lose to the rest, or never win. To keep their scores finite, all "
            f"scores were given a normal prior with a standard deviation of {_FALLBACK_SCALE:g}."
        )
        return _FALLBACK_SCALE**-2

    def _crowd(self, annotators: Array) -> Annotators:
        ones = np.ones(len(annotators))
        return Annotators(ones, 0 * ones, 0 * ones)


def _merge_repeats(pairs: Comparisons) -> tuple[Comparisons, Array, Array]:
    """Pairs with their outcomes summed, and how many comparisons and ties each stands for."""
    n, tied = pairs.n_items, pairs.outcome == TIE
    if n * n > _CELLS_PER_COMPARISON * len(tied):
        return pairs, np.ones(len(tied)), tied
    cells = pairs.left * n + pairs.right
    games, ties, leads = (
        np.bincount(rows, values, n * n).reshape(n, n)
        for rows, values in ((cells, None), (cells[tied], None), (cells, pairs.outcome))
    )
    games = np.triu(games + games.T)
    met = np.flatnonzero(games > 0)
    left, right = np.divmod(met, n)
    merged = Comparisons(left, right, np.zeros_like(left), (leads - leads.T).take(met), n, 1)
    return merged, games.take(met).astype(float), (ties + ties.T).take(met)


def _has_maximum(met: Comparisons, games: Array) -> bool:
    """Whether the graph of wins is strongly connected within every group."""
    left_won, right_won = (np.flatnonzero(side * met.outcome > -games / 2) for side in (1, -1))
    winners = np.concatenate([met.left[left_won], met.right[right_won]])
    losers = np.concatenate([met.right[left_won], met.left[right_won]])
    wins = sparse.coo_array((np.ones(len(winners), bool), (winners, losers)), (met.n_items,) * 2)
    return bool(connected_components(wins, connection="strong")[0] == met.groups.max() + 1)
