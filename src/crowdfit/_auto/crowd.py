"""Chooses between annotators who are the same everywhere and annotators who are not."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from crowdfit._auto.budget import Budget
from crowdfit._classify.alternation import Alternation, CrowdFit, vote_start
from crowdfit._classify.kernel_ridge import KernelLearner
from crowdfit._classify.local_accuracy import LocalAccuracy
from crowdfit._classify.regional_start import regional_start
from crowdfit._classify.regions import Regions
from crowdfit._core.arrays import Array
from crowdfit._data.annotations import Annotations

UNIFORM, REGIONAL = "confusion matrices", "accuracy by region"

_MAX_ITER = 15
_TOL = 0.002
# Maps also soak up errors that annotators share, which raises the likelihood a little without
# making the consensus truer. So they must win by this many nats an item.
_REGIONAL_MARGIN = 0.05


@dataclass(frozen=True)
class CrowdChoice:
    """The annotator model that won, and the held-out log-likelihood per label of each."""

    name: str
    fit: CrowdFit
    scores: dict[str, float]


def choose_crowd(
    features: Any,
    y: Annotations,
    kernel: KernelLearner,
    regions: Regions,
    local: LocalAccuracy,
    rng: np.random.Generator,
    budget: Budget,
) -> CrowdChoice:
    """Fit both models, each from its own start and with the kernel classifier as its witness."""

    def climb(start: Array, maps: LocalAccuracy | None, allowance: Budget) -> CrowdFit:
        kernel.tune(start, np.log(start + 1e-3))
        return Alternation(y, kernel.held_out, _MAX_ITER, _TOL, allowance.spent).run(start, maps)

    fits, best = {UNIFORM: climb(vote_start(y), None, budget.share(0.3))}, UNIFORM
    if len(local.annotators) and not budget.spent():
        coordinates = regions.coordinates(features)
        start = regional_start(y, coordinates, regions.cells(coordinates), rng)
        fits[REGIONAL] = climb(start, local, budget)
        gain = (fits[REGIONAL].curve[-1] - fits[UNIFORM].curve[-1]) * y.n_labels / len(y)
        best = REGIONAL if gain > _REGIONAL_MARGIN else UNIFORM
    return CrowdChoice(best, fits[best], {name: fit.curve[-1] for name, fit in fits.items()})
