"""Finds the best annotator for each of some tasks, without trying everyone on every task."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._plan.gains import Gains, gain

_PAIRS_AT_ONCE = 2**19


class Offers(NamedTuple):
    """Labels that could be bought."""

    tasks: Array
    annotators: Array
    information: Array

    def rows(self, rows: Array) -> "Offers":
        return Offers(*(column[rows] for column in self))


def join(parts: list[Offers]) -> Offers:
    """The offers of all parts, of which there may be none."""
    nothing = Offers(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))
    return Offers(*map(np.concatenate, zip(nothing, *parts, strict=True)))


@dataclass(frozen=True)
class Search:
    """The state of a plan, as far as the choice of an annotator depends on it."""

    gains: Gains
    allowed: sparse.csr_array | None
    chosen: sparse.csr_array  # (task, annotator) the labels planned so far
    planned: Array  # (task,) their information
    room: Array  # (annotator,) how many more each may be given
    favour: Array  # (annotator,) a factor on their gains, in choosing between them
    rng: np.random.Generator

    def best(self, tasks: Array, width: int, wanted: int) -> Offers:
        """One offer for each of the ``tasks`` that somebody can still take.

        Without candidates a task is tried on about ``width`` annotators, from among the best who
        together have room for ``wanted`` labels, and on more only if none of those can take it.
        """
        if self.allowed is not None:
            sizes = np.diff(self.allowed.indptr)[tasks]
            cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _PAIRS_AT_ONCE)) + 1
            return join([self._choose(part, self.allowed[part]) for part in np.split(tasks, cuts)])
        free = np.flatnonzero(self.room > 0)
        ranked = free[np.argsort(-(self.gains.merit * self.favour)[free], kind="stable")]
        needed = int(np.searchsorted(np.cumsum(self.room[ranked]), wanted)) + 1
        # Were all tasks to try the same people, they would all choose the same few.
        width, found = max(width // needed, 2), []
        while len(tasks) and len(ranked):
            among = ranked[: max(width, 2 * needed)]
            parts = np.array_split(tasks, len(tasks) * min(width, len(among)) // _PAIRS_AT_ONCE + 1)
            offers = join(
                [self._choose(part, self._draw(len(part), among, width)) for part in parts]
            )
            found.append(offers)
            if width >= len(ranked) or len(offers.tasks) == len(tasks):
                break
            tasks, width = tasks[~np.isin(tasks, offers.tasks)], 4 * width
        return join(found)

    def _draw(self, n_tasks: int, among: Array, width: int) -> sparse.csr_array:
        """For each task, ``width`` of these annotators. Their order settles ties."""
        width = min(width, len(among))
        twice = np.tile(self.rng.permutation(among), 2)
        drawn = twice[self.rng.integers(len(among), size=(n_tasks, 1)) + np.arange(width)]
        parts = (np.ones(drawn.size, dtype=bool), drawn.ravel(), np.arange(n_tasks + 1) * width)
        return sparse.csr_array(parts, (n_tasks, len(self.room)))

    def _choose(self, tasks: Array, tried: sparse.csr_array) -> Offers:
        """Each task's best among the annotators in its row of ``tried``."""
        if not tried.nnz:
            return join([])
        rows, annotators = np.repeat(np.arange(len(tasks)), np.diff(tried.indptr)), tried.indices
        heard = self.gains.asked[tasks]
        if self.chosen.nnz:
            heard = heard + self.chosen[tasks]
        if self.gains.copies is not None:
            heard = heard + heard @ self.gains.copies
        free = (self.room[annotators] > 0) & ~heard[rows, annotators]
        if not free.any():
            return join([])
        tasks, annotators = tasks[rows[free]], annotators[free]
        information = self.gains.information(tasks, annotators)
        worth = gain(self.favour[annotators], self.planned[tasks], information)
        starts = np.flatnonzero(np.diff(tasks, prepend=-1))
        most = np.repeat(np.maximum.reduceat(worth, starts), np.diff(starts, append=len(tasks)))
        best = np.flatnonzero(worth == most)
        firsts = best[np.diff(tasks[best], prepend=-1) != 0]
        return Offers(tasks, annotators, information).rows(firsts)
