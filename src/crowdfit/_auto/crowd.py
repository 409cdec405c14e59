"""Chooses between annotators who are the same everywhere and annotators who are not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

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
_TOL = 0.003
# Maps also soak up errors that annotators share, which raises the likelihood a little without
# making the consensus truer. So they must win by this many nats an item.
_REGIONAL_MARGIN = 0.05
# The likelihood cannot see a region that is upside down, but such a fit needs liars there. This
# share of the information that labels carry by being wrong is counted against a fit.
_COST_OF_LIES = 0.5
_MAX_REPAIRS = 2
_FEWEST_TO_REPAIR = 0.02


@dataclass(frozen=True)
class CrowdChoice:
    """The annotator model that won, and the held-out log-likelihood per label of each."""

    name: str
    fit: CrowdFit
    scores: dict[str, float]


@dataclass(frozen=True)
class CrowdSearch:
    """Fits each annotator model, with the kernel classifier as the witness of their accuracy."""

    y: Annotations
    kernel: KernelLearner
    budget: Budget

    def choose(
        self, features: Any, regions: Regions, basis: Array, rng: np.random.Generator
    ) -> CrowdChoice:
        """The regional model if it is clearly better, and otherwise the uniform one."""
        y, votes = self.y, vote_start(self.y)
        self.kernel.tune(votes, np.log(votes))
        fits, best = {UNIFORM: self._climb(votes, None, 0.3)}, UNIFORM
        local = LocalAccuracy(y, basis, regions.groups())
        if len(local.annotators) and not self.budget.spent():
            candidates = [self._climb(votes, local, 0.4)]
            if not self.budget.spent():
                points = regions.coordinates(features)
                start = regional_start(y, points, regions.cells(points), rng)
                candidates.append(self._climb(start, local, 0.6))
            fits[REGIONAL] = max(candidates, key=self._merit)
            if (fits[REGIONAL].curve[-1] - fits[UNIFORM].curve[-1]) * y.n_labels > (
                _REGIONAL_MARGIN * len(y)
            ):
                best, fits[REGIONAL] = REGIONAL, self._repair(fits[REGIONAL], local)
        return CrowdChoice(best, fits[best], {name: fit.curve[-1] for name, fit in fits.items()})

    def _climb(self, start: Array, local: LocalAccuracy | None, time_share: float) -> CrowdFit:
        stop = self.budget.share(time_share).spent
        return Alternation(self.y, self.kernel.held_out, _MAX_ITER, _TOL, stop).run(start, local)

    def _repair(self, fit: CrowdFit, local: LocalAccuracy) -> CrowdFit:
        """With two classes, try turning over the items whose consensus rests mainly on liars."""
        for _ in range(_MAX_REPAIRS if len(self.y.classes) == 2 else 0):
            suspect = np.bincount(self.y.item_codes, self._candour(fit), len(self.y)) < 0
            if suspect.mean() < _FEWEST_TO_REPAIR or self.budget.spent():
                break
            posterior = fit.without_gold()
            turned = self._climb(
                np.where(suspect[:, None], posterior[:, ::-1], posterior), local, 1
            )
            if self._merit(turned) <= self._merit(fit):
                break
            fit = turned
        return fit

    def _merit(self, fit: CrowdFit) -> float:
        lies = -np.minimum(self._candour(fit), 0).sum()
        return float(fit.curve[-1] * self.y.n_labels - _COST_OF_LIES * lies)

    def _candour(self, fit: CrowdFit) -> Array:
        """Each label's expected information in nats, negative if it is worse than chance."""
        n_classes, right = len(self.y.classes), fit.accuracy
        information = xlogy(right, right * n_classes)
        information += xlogy(1 - right, (1 - right) * n_classes / (n_classes - 1))
        return np.sign(right - 1 / n_classes) * information
