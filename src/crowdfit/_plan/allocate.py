"""Spends a budget greedily, by gain, in rounds that each buy the best labels of many tasks."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._plan.gains import Gains, gain
from crowdfit._plan.offers import Offers, Search, join
from crowdfit._plan.pool import incidence

# A round buys at most this share of the budget, and for at most this share of the open tasks.
_ROUND_OF_BUDGET, _ROUND_OF_TASKS = 1 / 32, 1 / 8
_FEWEST_EXAMINED = 64
# About how many (task, annotator) pairs a plan tries, within these bounds for each task.
_PAIRS_TRIED, _FEWEST_TRIED, _MOST_TRIED = 2**19, 2, 256
# Without capacities, each such share of the plan makes its annotator count e times less.
# Candidates already divide the work in part.
_LOAD_SHARE, _LOAD_SHARE_OF_CANDIDATES = 0.2, 0.6
# Each newcomer is tried on this many tasks, as far as this share of the budget goes.
_TRIAL_LABELS, _TRIAL_SHARE = 10, 0.1
# A label also shows how good its annotator is. For that an unknown one counts up to twice, which
# fades with the labels that they have given, on this scale, and with those that are planned.
_KNOWN_FROM_LABELS = 5


class Allocation(NamedTuple):
    """The labels to buy, the best first."""

    tasks: Array
    annotators: Array
    gains: Array


def allocate(
    gains: Gains,
    budget: int,
    rng: np.random.Generator,
    *,
    capacity: Array | None = None,
    allowed: sparse.csr_array | None = None,
    experience: Array | None = None,
    least_gain: float = 0.0,
) -> Allocation:
    """At most ``budget`` labels. ``capacity`` and ``experience`` are by annotator."""
    limits = np.full(len(gains.merit), budget) if capacity is None else np.minimum(capacity, budget)
    share = _LOAD_SHARE if allowed is None else _LOAD_SHARE_OF_CANDIDATES
    buyer = _Buyer(gains, allowed, rng, share * budget if capacity is None else np.inf)
    if experience is not None:
        buyer.novelty = (1 + experience / _KNOWN_FROM_LABELS) ** -0.5
    newcomers = np.zeros(len(limits), dtype=bool) if experience is None else experience == 0
    if n_new := int(np.sum(newcomers & (limits > 0))):
        trials = max(int(_TRIAL_SHARE * budget), min(n_new, budget // 4))
        each = np.clip(trials // n_new, 1, _TRIAL_LABELS)
        # A newcomer can be judged only where somebody else has given a label.
        checked = np.diff(gains.asked.indptr) > 0
        buyer.buy(trials, newcomers * np.minimum(limits, each), ~gains.settled & checked, once=True)
    buyer.buy(budget - buyer.load.sum(), limits, ~gains.settled, least_gain)
    return buyer.result()


def whom_to_ask(gains: Gains, trusted: Array) -> pl.Series:
    """For each open task one of the annotators marked ``trusted``, or null if none can take it."""
    n_tasks = len(gains.doubt)
    buyer = _Buyer(gains, None, np.random.default_rng(0), _LOAD_SHARE * n_tasks)
    chosen, rounds = np.full(n_tasks, -1), min(int(1 / _ROUND_OF_BUDGET), n_tasks)
    # Every task gets a label, so none need be weighed against another. Each round takes tasks
    # from all over the queue, so that its head is spread over people too.
    for start in range(rounds):
        tasks = np.arange(start, n_tasks, rounds)
        offers = buyer.search(trusted * n_tasks).best(
            tasks[~gains.settled[tasks]], _width(n_tasks), 1
        )
        buyer.load += np.bincount(offers.annotators, minlength=len(trusted))
        chosen[offers.tasks] = offers.annotators
    return pl.Series(chosen).set(pl.Series(chosen < 0), None)


def _width(n_tasks: int) -> int:
    return int(np.clip(_PAIRS_TRIED // max(n_tasks, 1), _FEWEST_TRIED, _MOST_TRIED))


class _Buyer:
    """A plan in the making."""

    def __init__(
        self,
        gains: Gains,
        allowed: sparse.csr_array | None,
        rng: np.random.Generator,
        heavy_load: float,
    ) -> None:
        self.gains, self.allowed, self.rng, self.heavy_load = gains, allowed, rng, heavy_load
        self.load = np.zeros(len(gains.merit), dtype=np.int64)
        self.chosen = sparse.csr_array(gains.asked.shape, dtype=bool)
        self.novelty = np.zeros(len(gains.merit))
        self.own = np.zeros(len(gains.doubt))
        self.planned = np.zeros(len(gains.doubt))
        self.bought: list[Offers] = []
        self.worth = [np.empty(0)]

    def search(self, limits: Array) -> Search:
        favour, room = np.exp(-self.load / self.heavy_load), limits - self.load
        favour *= 1 + self.novelty * np.exp(-self.load / _TRIAL_LABELS)
        return Search(self.gains, self.allowed, self.chosen, self.planned, room, favour, self.rng)

    def buy(
        self,
        budget: int,
        limits: Array,
        open_tasks: Array,
        least_gain: float = 0.0,
        *,
        once: bool = False,
    ) -> None:
        """Add up to ``budget`` labels, and with ``once`` no more than one for a task."""
        budget = min(budget, int((limits - self.load).sum()))
        if budget <= 0:
            return
        # Each task's last known gain, or -1. Gains only fall, so only the top ones need checking.
        known, tasks = np.full(len(open_tasks), -1.0), np.flatnonzero(open_tasks)
        offers = self.search(limits).best(tasks, _width(len(tasks)), 1)
        known[offers.tasks] = self._gain(offers)
        # Shuffled, so that among equals the order of the file does not decide.
        live, left = self.rng.permutation(offers.tasks), budget
        while left and len(live):
            share = min(_ROUND_OF_BUDGET * budget, _ROUND_OF_TASKS * len(live))
            size = min(max(int(share), 1), left)
            tasks = np.sort(live[_largest(known[live], size + max(size // 2, _FEWEST_EXAMINED))])
            offers = self.search(limits).best(tasks, _width(budget), size)
            known[tasks] = -1
            known[offers.tasks] = worth = self._gain(offers)
            best = np.lexsort((self.rng.random(len(worth)), -worth))[:size]
            offers = offers.rows(best[worth[best] >= least_gain])
            offers = offers.rows(
                _turns(offers.annotators) < (limits - self.load)[offers.annotators]
            )
            self._add(offers)
            known[offers.tasks] = -1 if once else self._gain(offers)
            live, left = live[known[live] >= least_gain], left - len(offers.tasks)

    def result(self) -> Allocation:
        bought, worth = join(self.bought), np.concatenate(self.worth)
        order = np.argsort(-worth, kind="stable")
        return Allocation(bought.tasks[order], bought.annotators[order], worth[order])

    def _gain(self, offers: Offers) -> Array:
        tasks, first = offers.tasks, self.gains.first_gain
        worth = gain(self.gains.doubt[tasks], self.planned[tasks], offers.information)
        return worth if first is None else worth + first[tasks] * (self.own[tasks] == 0)

    def _add(self, offers: Offers) -> None:
        self.bought.append(offers)
        self.worth.append(self._gain(offers))
        self.load += np.bincount(offers.annotators, minlength=len(self.load))
        self.chosen = self.chosen + incidence(offers.tasks, offers.annotators, self.chosen.shape)
        self.own[offers.tasks] += offers.information
        self.planned = self.gains.pooled(self.own)


def _largest(values: Array, most: int) -> Array:
    return np.argpartition(-values, most)[:most] if len(values) > most else np.arange(len(values))


def _turns(groups: Array) -> Array:
    """How many earlier entries have the same value."""
    order = np.argsort(groups, kind="stable")
    turns = np.empty(len(groups), dtype=np.int64)
    turns[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return turns
