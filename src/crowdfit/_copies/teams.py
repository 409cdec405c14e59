"""Measures whether annotators work in teams that were given different mixes of classes.

An annotator's items can be untypical for two reasons. They may have come from another source, as in
a second clinic, which says something of each item's class. Or they were chosen by a colleague's
label, as flagged items are, which adds nothing to that label. Only in the first case is *everyone*
on an item untypical in the same way:

    lean[r] = (r's vote shares on their other items - the crowd's) / sqrt(the crowd's)
    score = mean over items of the least, among its annotators, of lean[r] . mean(colleagues' lean)
"""

import numpy as np

from crowdfit._annotators.case_mix import CaseMix
from crowdfit._checks.sums import without_repeats
from crowdfit._copies.pairs import as_block
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.counts import vote_shares
from crowdfit._em.incidence import by_annotator, label_items
from crowdfit._em.remote import AnyPlace, sample
from crowdfit._labels.annotations import keep_labels

_SAMPLE_LABELS, _MOST_CELLS = 100_000, 2**21
_PRIOR_ITEMS = 10
# The scores between which teams go from doubtful to clear. Items dealt at random score about 0,
# and two teams with 30% and 60% of one class about 0.04.
_DOUBTFUL, _CLEAR = 0.005, 0.02
# A small team is lost in the mean, but shows in this many items that score above 1.
_SMALL_TEAM_ITEMS = (10, 30)


def team_evidence(given: AnyPlace) -> float:
    """From 0 to 1, how far each annotator's own mix of classes should be believed."""
    y = sample(given, min(_SAMPLE_LABELS, _MOST_CELLS // len(given.classes)))
    n_items = int(np.count_nonzero(y.labels_per_item()))
    in_team = CaseMix().in_a_team(y.labels_per_annotator(), n_items)
    if not (y := keep_labels(y, in_team[y.annotator_codes])).n_labels:
        return 0.0
    block = without_repeats(as_block(y))
    items, who, sizes = label_items(block), block.annotator_codes, np.diff(block.indptr)
    shares, present = vote_shares(block), by_annotator(block)
    crowd = normalize(np.einsum("i,ik->k", sizes, shares) + 1)
    apart = (shares - crowd) / np.sqrt(crowd)
    others = np.bincount(who)[who] - 1
    lean = ((present.T @ apart)[who] - apart[items]) / (others + _PRIOR_ITEMS)[:, None]
    starts, sizes = block.indptr[:-1][block.voted], sizes[block.voted]
    colleagues = np.add.reduceat(lean, starts).repeat(sizes, axis=0) - lean
    least = np.minimum.reduceat(np.einsum("lk,lk->l", lean, colleagues), starts)
    scores = least / np.maximum(sizes - 1, 1)
    far_apart = np.count_nonzero((scores > 1) & (sizes > 2))
    small_team = np.interp(far_apart, _SMALL_TEAM_ITEMS, [0, 1])
    return float(max(np.interp(scores.mean(), [_DOUBTFUL, _CLEAR], [0, 1]), small_team))


def new_team_evidence(y: AnyPlace, n_known: int, earlier_shares: Array) -> float:
    """The same for a later batch, whose annotators from ``n_known`` on may be a new team."""
    part = sample(y, _SAMPLE_LABELS)
    new = part.label_codes[part.annotator_codes >= n_known]
    if not len(new):
        return 0.0
    shares = np.bincount(new, minlength=len(earlier_shares)) / len(new)
    middle = (shares + earlier_shares) / 2
    # Less what chance would give, if the labels of an item count as one.
    score = np.sum((shares - middle) ** 2 / middle) - len(shares) / 4 / len(part)
    return float(np.interp(score * len(new) / part.n_labels, [_DOUBTFUL, _CLEAR], [0, 1]))
