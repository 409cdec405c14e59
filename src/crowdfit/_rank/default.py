r"""The default ranker: Bradley-Terry scores, with a model of each annotator.

.. math:: \log \frac{P(left)}{P(right)} = a_j\,(s_{left} - s_{right}) + b_j, \quad s \sim N(0, v)

Each round takes a Newton step on the scores, and then fits the annotators to held-out gaps. The
variance :math:`v` is learned too.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn
from crowdfit._labels.pairs.comparisons import TIE, Comparisons
from crowdfit._labels.pairs.preferences import Preferences, comparisons_of, gold_of
from crowdfit._rank.annotators import (
    BIAS_VARIANCE,
    Annotators,
    Pulls,
    gather_evidence,
    hold_out,
    newcomer_slope,
    pulls,
    update_biases,
    update_slopes,
    update_ties,
)
from crowdfit._rank.base import Ranker, Scores
from crowdfit._rank.checks import shows_order, sides_are_fixed, winners_share_a_side
from crowdfit._rank.gold import directions, follow_gold
from crowdfit._rank.precision import Precision
from crowdfit._rank.spread import Spread

# Made-up comparisons that draw an annotator's share of left answers towards the crowd's.
_PRIOR_COMPARISONS = 10.0
_ROUNDS_BEFORE_SLOPES = 2
_LARGE_OPPOSITION = 1 / 3


class AutoRanker(Ranker):
    """Score items from comparisons, and learn how far to trust each annotator.

    Annotators who guess lose their weight, those who answer backwards are turned round, and a
    leaning to one side is taken out. Ties have a probability of their own.

    Parameters
    ----------
    max_iter : int, default=300
        The most rounds.
    tol : float, default=1e-3
        Stop after a round that moves no score by more than this.

    Attributes
    ----------
    items_, annotators_ : ndarray
        The ids.
    scores_ : ndarray of shape (n_items,)
        The gap between two scores is the log-odds that a typical attentive annotator, who does not
        call a tie, prefers the first. Each group's mean is 0.
    intervals_ : ndarray of shape (n_items, 2)
        The ends of each score's 95% interval.
    ranks_, groups_ : ndarray of shape (n_items,)
        Each item's place within its group, and the group, both from 1. Items of different groups
        were never compared, not even through others.
    consensus_ : polars.DataFrame
        All of these as one table.
    reliability_ : ndarray of shape (n_annotators,)
        How sharply each annotator follows the scores: 1 is typical, 0 is guessing, and below 0 is
        backwards.
    side_bias_ : ndarray of shape (n_annotators,)
        The log-odds that each picks the left of two equal items.
    tie_rate_ : ndarray of shape (n_annotators,)
        The chance that each, side bias apart, calls two equal items a tie.
    n_iter_ : int
    converged_ : bool
    warnings_ : list of str

    Examples
    --------
    >>> from crowdfit import simulate
    >>> pairs = simulate.pairwise_annotators([0, 2, 1], [1, 1, 1, 0], 1000, random_state=0)
    >>> model = AutoRanker().fit(pairs)
    >>> model.ranks_.tolist(), int(model.reliability_.argmin())
    ([3, 1, 2], 3)
    """

    _state_fields = ("reliability_", "side_bias_", "tie_rate_", "_newcomer")

    def __init__(self, *, max_iter: int = 300, tol: float = 1e-3) -> None:
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, pairs: Preferences) -> Scores:
        graph, gold = comparisons_of(pairs), gold_of(pairs)
        crowd = replace(Annotators.alike(graph), slope=directions(gold, graph))
        sorted_sides, fixed_sides = _check_sides(graph)
        ordered = _shows_order(graph, crowd.slope, sorted_sides or fixed_sides)
        tied = graph.per_annotator(graph.outcome == TIE)
        scores, n_iter, converged = np.zeros(len(pairs)), 0, False
        spread = Spread(graph, pulls(graph, crowd, scores))
        free = scores  # what the comparisons alone say; ``scores`` also follow gold
        while n_iter < self.max_iter and not converged:
            n_iter, last, pulled = n_iter + 1, scores, pulls(graph, crowd, free)
            precision = Precision(graph.matrix(pulled.information), spread.precision)
            free = precision.newton_step(free, graph.net(pulled.gradient), graph)
            scores = follow_gold(gold, free, precision.diagonal, graph.groups)
            held = hold_out(graph, _moved(pulled, graph.gaps(scores)), precision.diagonal)
            evidence = gather_evidence(graph, crowd, held)
            crowd = update_ties(crowd, evidence, tied)
            if not sorted_sides:
                crowd = update_biases(crowd, evidence, relative=fixed_sides)
            # Without an order to follow, the slopes would be fitted to noise, and without
            # mistakes to nothing.
            if ordered and n_iter > _ROUNDS_BEFORE_SLOPES and not spread.at_limit:
                crowd, unit = update_slopes(crowd, evidence)
                free, scores = unit * free, unit * scores
            spread.update(free, precision)
            converged = n_iter > _ROUNDS_BEFORE_SLOPES and np.abs(scores - last).max() <= self.tol

        self.reliability_, self.side_bias_ = crowd.slope, crowd.bias
        self.tie_rate_ = crowd.ties / (2 + crowd.ties)
        self._newcomer = {
            "reliability": newcomer_slope(crowd),
            "side_bias": float(crowd.bias.mean()),
            "tie_rate": float(self.tie_rate_.mean()),
        }
        if gold is None:
            _check_opposition(graph, crowd)
        # Scores without an order may be close because the annotators guess, and not the items.
        prior = spread.precision if ordered else min(spread.precision, 1.0)
        settled = self._settle(pairs, crowd, free, prior, ordered)
        if not (sorted_sides or fixed_sides):
            error = _shared_error(graph, crowd, pulls(graph, crowd, free), prior)
            settled = settled._replace(shared_error=error)
        return settled._replace(n_iter=n_iter, converged=bool(converged))

    def _score(self, pairs: Preferences) -> Scores:
        graph, crowd = comparisons_of(pairs), self._crowd(pairs.annotators)
        fixed_sides = winners_share_a_side(graph) or sides_are_fixed(graph)
        ordered = _shows_order(graph, crowd.slope, fixed_sides)
        return self._settle(pairs, crowd, np.zeros(len(pairs)), self._prior_precision, ordered)

    def _settle(
        self, pairs: Preferences, crowd: Annotators, scores: Array, prior: float, ordered: bool
    ) -> Scores:
        """The most probable scores for these annotators, by Newton's method from ``scores``."""
        graph, n_iter, converged = comparisons_of(pairs), 0, False
        while n_iter < self.max_iter and not converged:
            pulled = pulls(graph, crowd, scores)
            precision = Precision(graph.matrix(pulled.information), prior)
            gradient = graph.net(pulled.gradient)
            scores, last = precision.newton_step(scores, gradient, graph), scores
            n_iter, converged = n_iter + 1, bool(np.abs(scores - last).max() <= self.tol)
        scores = follow_gold(gold_of(pairs), scores, precision.diagonal, graph.groups)
        precision = _widened(graph, pulled, prior)
        return Scores(scores, graph.groups, precision, 0 * scores, ordered, n_iter, converged)

    def _crowd(self, annotators: Array) -> Annotators:
        known = match_ids(annotators, self.annotators_)
        slope, bias, tie_rate = (
            np.append(getattr(self, f"{name}_"), self._newcomer[name])[known]
            for name in ("reliability", "side_bias", "tie_rate")
        )
        return Annotators(slope, bias, 2 * tie_rate / (1 - tie_rate))


def _check_sides(pairs: Comparisons) -> tuple[bool, bool]:
    """Whether the winner always has one side, and whether each item has."""
    if winners_share_a_side(pairs):
        warn(
            "One side wins every comparison, so the table was taken to list the winner there, and "
            "no side bias was estimated. If these are the sides as shown, the ranking is noise."
        )
        return True, False
    if fixed := sides_are_fixed(pairs):
        warn(
            "The items hardly ever change sides, so a leaning that all annotators share would "
            "count as merit. Show each pair both ways round to rule that out."
        )
    return False, fixed


def _shows_order(pairs: Comparisons, slopes: Array, fixed_sides: bool) -> bool:
    residuals = pairs.outcome
    if not fixed_sides:
        total = pairs.per_annotator(residuals) + _PRIOR_COMPARISONS * residuals.mean()
        leaning = total / (pairs.per_annotator() + _PRIOR_COMPARISONS)
        residuals = residuals - leaning[pairs.annotator]
    residuals = residuals * slopes[pairs.annotator]
    return shows_order(pairs, residuals, residuals**2)


def _check_opposition(pairs: Comparisons, crowd: Annotators) -> None:
    weights = pairs.per_annotator() * np.abs(crowd.slope)
    if (share := weights[crowd.slope < 0].sum() / weights.sum()) >= _LARGE_OPPOSITION:
        warn(
            f"Annotators with {share:.0%} of the weight answer the opposite way to the rest, so "
            "the ranking may be upside down. Gold for a few pairs would settle it."
        )


def _moved(pulled: Pulls, gaps: Array) -> Pulls:
    """The pulls at other gaps, to first order."""
    gradient = pulled.gradient - pulled.information * (gaps - pulled.gap)
    return Pulls(gaps, gradient, pulled.information)


def _widened(pairs: Comparisons, pulled: Pulls, prior: float) -> Precision:
    """The precision, less as much as the comparisons of one pair stray from the scores together.

    Each pair has an effect of its own, whose variance is found by the method of moments
    (Williams, Applied Statistics 31, 1982).
    """
    # The prior holds the scores back from the answers, which is no straying.
    held_back = Precision(pairs.matrix(pulled.information), prior).solve(pairs.net(pulled.gradient))
    pulled = _moved(pulled, pulled.gap + pairs.gaps(held_back))
    first, second = np.minimum(pairs.left, pairs.right), np.maximum(pairs.left, pairs.right)
    met, pair = np.unique(first * pairs.n_items + second, return_inverse=True)
    first, second = np.divmod(met, pairs.n_items)
    pull = np.bincount(pair, np.where(pairs.left < pairs.right, pulled.gradient, -pulled.gradient))
    information = np.bincount(pair, pulled.information)
    conditional = 1 / (pairs.per_item(pulled.information) + prior)
    unfitted = 1 - np.minimum((conditional[first] + conditional[second]) * information, 1)
    excess = pull**2 - unfitted * np.bincount(pair, pulled.gradient**2)
    scale = unfitted * (information**2 - np.bincount(pair, pulled.information**2))
    # The 1 keeps a handful of repeated pairs from deciding it.
    variance = max(excess[scale > 1e-9].sum(), 0) / (scale.sum() + 1)
    information = information / (1 + variance * information)
    return Precision(sparse.coo_array((information, (first, second)), (pairs.n_items,) * 2), prior)


def _shared_error(pairs: Comparisons, crowd: Annotators, pulled: Pulls, prior: float) -> Array:
    """How the scores move when the crowd's mean side bias is off by its standard error."""
    slope = crowd.slope[pairs.annotator]
    variance = pulled.information / np.maximum(slope**2, 1e-12)
    coupling = pairs.net(slope * variance)
    shift = Precision(pairs.matrix(pulled.information), prior).solve(coupling)
    left_over = max(variance.sum() - coupling @ shift, 0)
    return shift / np.sqrt(left_over + pairs.n_annotators / BIAS_VARIANCE)
