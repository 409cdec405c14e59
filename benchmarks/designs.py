"""Replays ways of collecting labels on a real crowd, by keeping some of the labels that it has.

Each item's labels are put in a random order, and a design says how many of them are bought. It
sees only the labels bought so far, and never the true classes.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

import crowdfit
from crowdfit._labels.annotations import keep_labels

QUEUE_ROUNDS = 4


class Replay:
    """The labels of ``y``, each item's in one random order."""

    def __init__(self, y: crowdfit.Annotations, seed: int) -> None:
        self.y, self.rng = y, np.random.default_rng(seed)
        self.order = np.lexsort((self.rng.random(y.n_labels), y.item_codes))
        self.turns = np.argsort(self.order) - y.indptr[y.item_codes]

    def first(self, counts: np.ndarray | int) -> crowdfit.Annotations:
        """Each item's first ``counts`` labels, or as many as it has."""
        wanted = np.broadcast_to(counts, len(self.y))
        return keep_labels(self.y, self.turns < wanted[self.y.item_codes])


Design = Callable[[Replay], crowdfit.Annotations]


def three_each(replay: Replay) -> crowdfit.Annotations:
    """Three labels an item."""
    return replay.first(3)


def tie_breaker(replay: Replay) -> crowdfit.Annotations:
    """Two labels, and a third where they differ."""
    return replay.first(np.where(replay.first(2).vote_counts().max(axis=1) < 2, 3, 2))


def second_look(replay: Replay) -> crowdfit.Annotations:
    """One label, and three more where it names the class that first labels name least often."""
    votes = replay.first(1).vote_counts()
    totals = votes.sum(axis=0)
    rarest = np.where(totals > 0, totals, np.inf).argmin()
    return replay.first(np.where(votes[:, rarest] > 0, 4, 1))


def review_queue(replay: Replay, extra: float = 1) -> crowdfit.Annotations:
    """One label, then ``extra`` more an item, in rounds, where the default is least sure."""
    n_items, available = len(replay.y), replay.y.labels_per_item()
    bought = np.ones(n_items, dtype=int)
    for _ in range(QUEUE_ROUNDS):
        confidence = crowdfit.AutoAggregator().fit(replay.first(bought)).proba_.max(axis=1)
        queue = np.lexsort((replay.rng.random(n_items), confidence.round(9), bought >= available))
        bought[queue[: int(extra * n_items / QUEUE_ROUNDS)]] += 1
    return replay.first(bought)


def at_random(replay: Replay, extra: float) -> crowdfit.Annotations:
    """One label, and a second for a random share ``extra`` of the items."""
    return replay.first(1 + (replay.rng.random(len(replay.y)) < extra))


def by_class(replay: Replay, extra: float) -> crowdfit.Annotations:
    """One label, then ``extra`` more an item, where it names a rare class: half of them at most."""
    votes, share = replay.first(1).vote_counts(), min(extra, 0.5)
    queue = np.lexsort((replay.rng.random(len(votes)), votes @ votes.sum(axis=0)))
    bought = np.ones(len(votes), dtype=int)
    bought[queue[: int(share * len(votes))]] += round(extra / share)
    return replay.first(bought)


DESIGNS: dict[str, Design] = {
    "three each": three_each,
    "tie-breaker": tie_breaker,
    "second look": second_look,
    "review queue": review_queue,
}
_CHOICES = {"at random": at_random, "by doubt": review_queue, "by class": by_class}
SPARSE_DESIGNS: dict[str, Design] = {
    f"{1 + extra:g} {name}": partial(design, extra=extra)
    for name, design in _CHOICES.items()
    for extra in (0.1, 0.25, 0.5, 1)
}
