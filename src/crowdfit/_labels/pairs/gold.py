"""The known order of some items."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._labels.gold import with_values
from crowdfit._read.pairs.gold import order_table


@dataclass(frozen=True)
class KnownOrder:
    """True scores, NaN for an item that has none, and pairs whose winner is known.

    A pair comes after all those that its loser wins.
    """

    scores: Array
    winners: Array
    losers: Array

    def signs(self, left: Array, right: Array) -> Array:
        """1 where the left item is known to be the better, -1 where the right is, and else 0."""
        n = len(self.scores)
        signs = np.nan_to_num(np.sign(self.scores[left] - self.scores[right]))
        known = self.winners * n + self.losers
        signs[np.isin(left * n + right, known)] = 1
        signs[np.isin(right * n + left, known)] = -1
        return signs

    def __len__(self) -> int:
        return int(np.count_nonzero(~np.isnan(self.scores))) + len(self.winners)


def join_order(gold: Any, items: Array, carried: KnownOrder | None = None) -> KnownOrder:
    """Match gold to the items by id, and add it to what is ``carried``."""
    table, none = order_table(gold), np.zeros(0, dtype=np.intp)
    order = carried or KnownOrder(np.full(len(items), np.nan), none, none)
    ids = table.drop("score", strict=False)
    rows = np.array([match_ids(column.to_numpy(), items) for column in ids])
    matched = rows.min(axis=0) >= 0
    if not matched.any():
        raise InputError(
            f"No gold matches the items: gold has ids such as {show_some(ids[:, 0], 3) or 'none'}, "
            f"and the items are {show_some(items, 3)}. Use the same ids in both; a tie is no gold."
        )
    scores, winners, losers = order.scores, order.winners, order.losers
    if "score" in table.columns:
        given = table["score"].to_numpy()[matched]
        scores = with_values(scores, rows[0, matched], given, items, "scores")
    else:
        winners, losers = np.hstack([[winners, losers], rows[:, matched]])
    if (against := scores[winners] < scores[losers]).any():
        pair = items[[winners[against][0], losers[against][0]]]
        raise InputError(f"Gold's scores and its winners disagree on {show_some(pair)}.")
    return KnownOrder(scores, *_bottom_up(winners, losers, items))


def _bottom_up(winners: Array, losers: Array, items: Array) -> tuple[Array, Array]:
    """The distinct pairs, each after those that its loser wins."""
    beats: dict[int, set[int]] = {}
    for winner, loser in zip(winners.tolist(), losers.tolist(), strict=True):
        beats.setdefault(winner, set()).add(loser)
    try:
        upward = list(TopologicalSorter(beats).static_order())
    except CycleError as error:
        circle = show_some(items[error.args[1][::-1]], 8)
        raise InputError(
            f"Gold goes round in a circle, each of these beating the next: {circle}. It must say "
            "which item is better overall. Give verdicts on single prompts as ordinary labels."
        ) from error
    pairs = [(winner, loser) for winner in upward for loser in sorted(beats.get(winner, ()))]
    first, second = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
    return first, second
