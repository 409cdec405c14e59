"""Replays the buying of labels on real crowds, among the labels that each really has.

    python -m benchmarks.planning DATA_FOLDER [--seeds 6 7] [--strategies plan evenly]

Each item starts with one label at random. Eight rounds then bring the crowd to three labels an
item, or to 60% of all its labels if that is fewer. The default aggregator is fitted after each
round. No strategy sees a true class, or a label that it has not bought.
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import entr

import crowdfit
from benchmarks.datasets import load_crowd
from benchmarks.designs import Replay
from benchmarks.reproduce.output import markdown
from crowdfit._labels.annotations import keep_labels
from crowdfit._plan.allocate import allocate
from crowdfit._plan.class_beliefs import class_gains
from crowdfit._plan.classes import ClassGains
from crowdfit._plan.plan import make_plan
from crowdfit._plan.pool import make_pool

SETS = ("rte", "temp", "web", "polarity", "music", "weather_cf", "amazon_isbook")
ROUNDS = 8


class Market:
    """A crowd's labels, of which those marked in ``bought`` are known."""

    def __init__(self, y: crowdfit.Annotations, seed: int) -> None:
        replay = Replay(y, seed)
        self.y, self.rng, self.turns, self.bought = y, replay.rng, replay.turns, replay.turns < 1
        self.total = min(3 * len(y), int(0.6 * y.n_labels))

    @property
    def known(self) -> crowdfit.Annotations:
        return keep_labels(self.y, self.bought)

    @property
    def candidates(self):
        return self.y.to_frame().filter(~self.bought).drop("label")

    def budget(self, rounds_left: int) -> int:
        return int(self.total - self.bought.sum()) // rounds_left

    def buy_pairs(self, items: np.ndarray, annotators: np.ndarray) -> None:
        """Buy by positions in ``y``."""
        y, size = self.y, len(self.y.annotators)
        self.bought |= np.isin(y.item_codes * size + y.annotator_codes, items * size + annotators)

    def buy_lowest(self, scores: np.ndarray, budget: int) -> None:
        """Buy a label by a random annotator for the items that score lowest, and then a second."""
        left, items = np.flatnonzero(~self.bought), self.y.item_codes
        turns = self.turns[left] - self.known.labels_per_item()[items[left]]
        order = np.lexsort((self.rng.random(len(left)), scores[items[left]], turns))
        self.bought[left[order[:budget]]] = True


def by_plan(market: Market, model, budget: int, X=None) -> None:
    """``crowdfit.plan`` at its defaults."""
    y = market.y
    table = crowdfit.plan(model, market.known, X, budget=budget, candidates=market.candidates)
    market.buy_pairs(
        np.searchsorted(y.items, table["item"]), np.searchsorted(y.annotators, table["annotator"])
    )


def evenly(market: Market, model, budget: int, X=None) -> None:
    left = np.flatnonzero(~market.bought)
    order = np.lexsort((market.rng.random(len(left)), market.turns[left]))
    market.bought[left[order[:budget]]] = True


def least_confident(market: Market, model, budget: int) -> None:
    market.buy_lowest(model.proba_.max(axis=1).round(9), budget)


def changed_plan(
    change: Callable, market: Market, model, budget: int, explores: bool = True
) -> None:
    """The planner's allocator, on the gains that ``change`` makes of its own."""
    y = market.known
    pool = make_pool(y, None, market.candidates, None, None)
    gains = change(class_gains(model, y, pool), model, y)
    experience = pool.experience if explores else None
    chosen = allocate(gains, budget, market.rng, allowed=pool.candidates, experience=experience)
    market.buy_pairs(chosen.tasks, chosen.annotators)


def fall_in(loss: Callable, gains: ClassGains, model, y) -> ClassGains:
    """Gains by another loss of a belief, whose classes are on axis 1."""
    gains.doubt = loss(gains.proba)

    def information(tasks, annotators):
        joint = gains.proba[tasks, :, None] * gains.confusion[gains.rows[annotators]]
        chances = joint.sum(axis=1)
        after = np.sum(chances * loss(joint / chances[:, None]), axis=1)
        return np.maximum(gains.doubt[tasks] / after - 1, 1e-6)

    gains.information = information
    return gains


def with_models_matrices(gains: ClassGains, model, y) -> ClassGains:
    rows = np.arange(len(y.annotators))
    return ClassGains(gains.proba, model.confusion_, rows, gains.asked, gains.settled, gains.copies)


STRATEGIES = {
    "plan": by_plan,
    "evenly": evenly,
    "least-confident": least_confident,
    "mutual-information": partial(changed_plan, partial(fall_in, lambda p: entr(p).sum(axis=1))),
    "fall-in-error": partial(changed_plan, partial(fall_in, lambda p: 1 - p.max(axis=1))),
    "no-exploring": partial(changed_plan, lambda gains, *_: gains, explores=False),
    "model-matrices": partial(changed_plan, with_models_matrices),
}


def replay(y: crowdfit.Annotations, strategy: str, seed: int) -> np.ndarray:
    """The final (item, class) consensus."""
    market = Market(y, seed)
    if strategy == "all-labels":
        market.bought[:] = True
    elif strategy == "evenly":
        evenly(market, None, market.budget(1))
    else:
        for rounds_left in range(ROUNDS, 0, -1):
            model = crowdfit.AutoAggregator().fit(market.known)
            STRATEGIES[strategy](market, model, market.budget(rounds_left))
    return crowdfit.AutoAggregator().fit(market.known).proba_


def forecast(crowd, seed: int) -> list[float]:
    """Expected and real accuracy at two labels an item, and after half a label more."""
    market = Market(crowd.y, seed)
    market.bought = market.turns < 2
    y = market.known
    model = crowdfit.AutoAggregator().fit(y)
    pool = make_pool(y, None, market.candidates, None, None)
    made = make_plan(model, y, pool, len(y) // 2, market.rng)
    tasks, annotators, _ = made.chosen
    expected = [made.gains.forecast(tasks[:n], annotators[:n], market.rng) for n in (0, None)]
    market.buy_pairs(tasks, annotators)
    models = (model, crowdfit.AutoAggregator().fit(market.known))
    return expected + [crowd.score(each.proba_)["accuracy"] for each in models]


def main() -> None:
    known = [*STRATEGIES, "all-labels", "forecast"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds crowd/")
    parser.add_argument("--seeds", type=int, nargs="+", default=[6, 7])
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--strategies", nargs="+", choices=known, default=known)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    crowds = [load_crowd(options.data, name) for name in options.sets]
    print(markdown(["accuracy, %", *options.sets, "mean"], []), flush=True)

    def show(name: str, shares: np.ndarray) -> None:
        cells = [f"{100 * share:.1f}" for share in (*shares, shares.mean())]
        print(f"| {' | '.join([name, *cells])} |", flush=True)

    for strategy in options.strategies:
        if strategy == "forecast":
            found = np.mean([[forecast(c, seed) for c in crowds] for seed in options.seeds], axis=0)
            names = ("expected before", "expected after", "real before", "real after")
            for name, shares in zip(names, found.T, strict=True):
                show(name, shares)
        else:
            scores = [
                [crowd.score(replay(crowd.y, strategy, seed))["accuracy"] for crowd in crowds]
                for seed in options.seeds
            ]
            show(strategy, np.mean(scores, axis=0))


if __name__ == "__main__":
    main()
