"""How a known order enters a fit: it moves scores, and shows who answers backwards."""

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._labels.pairs.comparisons import Comparisons
from crowdfit._labels.pairs.gold import KnownOrder
from crowdfit._rank.precision import centred

# The least lead that a known winner is given, so that the ranks follow gold.
_MARGIN = 1e-4
# How many standard errors show that an annotator, or the whole crowd, goes against gold.
_SURE_OF_ONE = 2.5
_SURE_OF_ALL = 2.0


def follow_gold(gold: KnownOrder | None, scores: Array, precisions: Array, groups: Array) -> Array:
    """Scores near these that have the known order within each group."""
    if gold is None:
        return scores
    scores = _follow_scores(gold.scores, scores, precisions, groups)
    together = groups[gold.winners] == groups[gold.losers]
    return centred(_follow_pairs(gold.winners[together], gold.losers[together], scores), groups)


def directions(gold: KnownOrder | None, pairs: Comparisons) -> Array:
    """For each annotator, -1 if gold shows that they answer backwards, and otherwise 1.

    One whom gold says little about goes with the crowd.
    """
    if gold is None:
        return np.ones(pairs.n_annotators)
    agreement = np.sign(pairs.outcome) * gold.signs(pairs.left, pairs.right)
    net, checked = pairs.per_annotator(agreement), pairs.per_annotator(np.abs(agreement))
    crowd = -1.0 if net.sum() < -_SURE_OF_ALL * np.sqrt(checked.sum()) else 1.0
    return np.where(np.abs(net) > _SURE_OF_ONE * np.sqrt(checked), np.sign(net), crowd)


def _follow_scores(truth: Array, scores: Array, precisions: Array, groups: Array) -> Array:
    """Weighted isotonic regression. Items with equal true scores keep their own order."""
    from scipy.optimize import isotonic_regression

    known = np.flatnonzero(~np.isnan(truth))
    if not known.size:
        return scores
    order = known[np.lexsort((scores[known], truth[known], groups[known]))]
    moved = scores.copy()
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        margins = _MARGIN * np.arange(len(rows))
        fit = isotonic_regression(scores[rows] - margins, weights=precisions[rows])
        moved[rows] = fit.x + margins
    return moved


def _follow_pairs(winners: Array, losers: Array, scores: Array) -> Array:
    """The mean of the least raising of winners and the least lowering of losers."""
    raised, lowered = scores.tolist(), scores.tolist()
    known = list(zip(winners.tolist(), losers.tolist(), strict=True))
    for winner, loser in known:
        raised[winner] = max(raised[winner], raised[loser] + _MARGIN)
    for winner, loser in reversed(known):
        lowered[loser] = min(lowered[loser], lowered[winner] - _MARGIN)
    return np.add(raised, lowered) / 2
