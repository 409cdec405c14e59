"""The one EM loop: it owns iteration, stopping and restarts for every model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from crowdfit._core.progress import progress
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Blocks, Statistics
from crowdfit._em.number_blocks import NumberBlocks
from crowdfit._em.set_blocks import SetBlocks
from crowdfit._em.threads import keeping_threads

Parameters = TypeVar("Parameters")


class Steps(Protocol[Parameters, Statistics]):
    """A model as three pure functions. Nothing is mutated, so a block may be run twice."""

    def e_step(self, parameters: Parameters, block: Any) -> Statistics:
        """The additive statistics, under ``parameters``, of a block of any kind of label."""
        ...

    def m_step(self, statistics: Statistics) -> Parameters:
        """New parameters from the statistics of all blocks."""
        ...

    def objective(self, parameters: Parameters, statistics: Statistics) -> float:
        """What the fit climbs, from parameters and the statistics they gave.

        Under a fixed prior it never falls. Steps that refit their prior each round have no such
        bound, and give a figure that settles as the fit does. The loop assumes neither: it stops
        on a small change in either direction.
        """
        ...


@dataclass(frozen=True)
class Run(Generic[Parameters, Statistics]):
    """Final parameters, the statistics under them, and the objective after each round."""

    parameters: Parameters
    statistics: Statistics
    objectives: list[float]
    converged: bool


def run_em(
    steps: Steps[Parameters, Statistics],
    blocks: Blocks | NumberBlocks | SetBlocks,
    starts: Iterable[Statistics],
    *,
    max_iter: int,
    tol: float,
) -> Run[Parameters, Statistics]:
    """Climb from each start and keep the run with the highest objective.

    A run stops once a round changes the objective by less than ``tol`` per label, so ``tol=0``
    runs exactly ``max_iter`` rounds.
    """
    check_number("max_iter", max_iter, 1, integer=True)
    check_number("tol", tol)
    runs = (_climb(steps, blocks, start, max_iter, tol) for start in starts)
    with keeping_threads():
        return max(runs, key=lambda run: run.objectives[-1])


def _climb(
    steps: Steps[Parameters, Statistics],
    blocks: Blocks | NumberBlocks | SetBlocks,
    statistics: Statistics,
    max_iter: int,
    tol: float,
) -> Run[Parameters, Statistics]:
    objectives: list[float] = []
    converged = False
    with progress("Fitting annotators", max_iter) as advance:
        while len(objectives) < max_iter and not converged:
            parameters = steps.m_step(statistics)
            del statistics  # it may be large, and its successor is about to be built
            statistics = blocks.total(partial(steps.e_step, parameters))
            objectives.append(float(steps.objective(parameters, statistics)))
            if len(objectives) > 1:
                converged = abs(objectives[-1] - objectives[-2]) < tol * blocks.n_labels
            advance()
    return Run(parameters, statistics, objectives, converged)
