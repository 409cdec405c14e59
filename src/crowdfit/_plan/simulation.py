"""Forecasts an accuracy by simulating the planned labels."""

from collections.abc import Callable

import numpy as np

from crowdfit._core.arrays import Array

_CELLS, _MOST_DRAWS = 2**19, 100  # of (label, class), over all draws

# (tasks, places, annotators, rng) -> each task's confidence after one draw of the labels, of which
# number ``j`` is by ``annotators[j]`` for ``tasks[places[j]]``
Simulate = Callable[[Array, Array, Array, np.random.Generator], Array]


def simulated_accuracy(
    simulate: Simulate,
    confidence: Array,
    settled: Array,
    labels: tuple[Array, Array],
    n_classes: int,
    rng: np.random.Generator,
) -> float:
    """The mean confidence of the open tasks after ``labels``, which are (tasks, annotators)."""
    (tasks, annotators), n_open = labels, np.count_nonzero(~settled)
    total = confidence[~settled].sum()
    if len(tasks):
        # A long plan is judged by a sample of its items, and a short one by many draws of each.
        planned, draws = np.flatnonzero(np.bincount(tasks)), _CELLS / (len(tasks) * n_classes)
        drawn = planned[:: int(np.ceil(1 / draws))]
        kept = np.isin(tasks, drawn)
        places, annotators = np.searchsorted(drawn, tasks[kept]), annotators[kept]
        n_draws = int(np.clip(draws, 1, _MOST_DRAWS))
        after = np.mean([simulate(drawn, places, annotators, rng).mean() for _ in range(n_draws)])
        total += max(after - confidence[drawn].mean(), 0) * len(planned)
    return min(float(total / n_open), 1.0) if n_open else 1.0
