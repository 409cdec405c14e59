"""What the comparisons cannot show: any order, an order across groups, or the pull of a side."""

import numpy as np
from scipy.special import chdtrc

from crowdfit._columns.wording import count, listing
from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn
from crowdfit._labels.pairs.comparisons import LEFT_WINS, RIGHT_WINS, Comparisons
from crowdfit._rank.precision import FLAT_PRIOR, Precision

_SIGNIFICANCE = 0.01
# The sides are fixed if which items meet explains this much of who is on the left.
_FIXED_SIDES = 0.95
_FEWEST_TO_SHOW_SORTING = 10


def shows_order(pairs: Comparisons, residuals: Array, squares: Array) -> bool:
    """Whether a score test rejects that all items are equal. If not, it warns.

    ``residuals`` are outcomes less what equal items would give, and ``squares`` their variances.
    """
    statistic = _explained(pairs, residuals, squares)
    if chdtrc(pairs.n_items - pairs.groups.max() - 1, statistic) < _SIGNIFICANCE:
        return True
    warn(
        "The comparisons show no more order than coin tosses would, so the ranking may be noise, "
        "and every interval was widened to include 0. Either the annotators guess or cancel one "
        "another out, the items are about equal, or there are too few comparisons."
    )
    return False


def sides_are_fixed(pairs: Comparisons) -> bool:
    """Whether a leaning that all annotators share cannot be told from the items' merit."""
    ones = np.ones(len(pairs.left))
    return _explained(pairs, ones, ones) >= _FIXED_SIDES * len(ones)


def _explained(pairs: Comparisons, values: Array, weights: Array) -> float:
    """The sum of squares of one value a comparison that gaps between the items account for."""
    net = pairs.net(values)
    return float(net @ Precision(pairs.matrix(weights), FLAT_PRIOR).solve(net))


def winners_share_a_side(pairs: Comparisons) -> bool:
    """Whether one side wins every time, as in a table that lists the winner first."""
    wins = [np.count_nonzero(pairs.outcome == side) for side in (LEFT_WINS, RIGHT_WINS)]
    return bool(min(wins) == 0 and max(wins) >= _FEWEST_TO_SHOW_SORTING)


def number_groups(groups: Array, items: Array) -> Array:
    """Number the groups from 1, the largest first, and warn if there are several."""
    sizes = np.bincount(groups)
    numbers = np.argsort(np.argsort(-sizes, kind="stable"))[groups] + 1
    if len(sizes) > 1:
        warn(
            f"The items fall into {len(sizes):,} groups that were never compared with one another, "
            "and cannot be ranked against each other. Scores and ranks hold only within a group, "
            f"which the column 'group' gives. The smallest has {count(sizes.min(), 'item')}: "
            f"{listing(items[numbers == len(sizes)])}."
        )
    return numbers
