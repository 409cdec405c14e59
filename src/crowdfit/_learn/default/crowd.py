"""Chooses between annotators who are the same everywhere and annotators who are not."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import rel_entr, xlogy

from crowdfit._core.arrays import Array
from crowdfit._labels.annotations import Annotations, keep_labels
from crowdfit._learn.alternation import Alternation, CrowdFit, vote_start
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.regional_start import regional_start
from crowdfit._learn.default.regions import Regions
from crowdfit._learn.kernel_ridge import KernelLearner
from crowdfit._learn.local_accuracy import LocalAccuracy
from crowdfit._learn.stacking import best_scale, softmax

UNIFORM, REGIONAL = "confusion matrices", "accuracy by region"

_MAX_ITER = 15
_TOL = 0.003
# Maps also soak up errors that annotators share, which raises the likelihood a little without
# making the consensus truer. So they must win by this many nats an item.
_REGIONAL_MARGIN = 0.05
# The likelihood cannot see a region that is upside down, but such a fit needs liars there. This
# share of the information that labels carry by being wrong is counted against a fit.
_COST_OF_LIES = 0.9
# A camp that lies equally everywhere hides no such region. It costs a fixed number of nats, some
# more for each member, and a multiple of the information in the ups and downs of their accuracy.
_COST_OF_A_CAMP = 40.0
_COST_OF_A_LIAR = 3.0
_COST_OF_UNEVENNESS = 6.0
# Below this share of the best annotator's information, someone is taken to be guessing.
_TELLING_SHARE = 0.03
_MOSTLY_TELLING = 0.5
_MAX_REPAIRS = 5
_SMALLEST_AREA = 0.04
_CLEAR_GAIN = 1.0
# An area's edge is rough until EM has run, which costs a good swap up to this many nats an item.
_BOUNDARY_COST = 0.04
_MAX_ITEMS_TO_SEARCH = 5_000


@dataclass(frozen=True)
class CrowdChoice:
    """The annotator model that won, and the held-out log-likelihood per label of each."""

    name: str
    fit: CrowdFit
    scores: dict[str, float]


class _Candidate(NamedTuple):
    fit: CrowdFit
    merit: float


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
        uniform = self._climb(votes, None, 0.3)
        scores = {UNIFORM: uniform.curve[-1]}
        local = LocalAccuracy(y, basis, regions.groups())
        if not len(local.annotators) or self.budget.spent():
            return CrowdChoice(UNIFORM, uniform, scores)

        points = regions.coordinates(features)
        cells = regions.cells(points)
        best = self._judge(self._climb(votes, local, 0.4))
        # Each kind of crowd misleads some of the starts.
        for start in partial(regional_start, y, points, cells, rng), uniform.without_gold:
            if not self.budget.spent():
                best = self._better(best, self._climb(start(), local, 0.5))
        # Many guessers drown every start, but even a poor fit shows who they are.
        telling = self._telling_labels(best.fit)
        if telling.mean() < _MOSTLY_TELLING and not self.budget.spent():
            narrow = CrowdSearch(keep_labels(y, telling), self.kernel, self.budget.share(0.5))
            found = narrow.choose(features, regions, basis, rng).fit
            best = self._better(best, self._climb(found.without_gold(), local, 0.6))

        regional = best.fit
        if (regional.curve[-1] - uniform.curve[-1]) * y.n_labels / len(y) > _REGIONAL_MARGIN:
            regional = self._repair(best, local, cells) if len(y.classes) == 2 else regional
            return CrowdChoice(REGIONAL, regional, scores | {REGIONAL: regional.curve[-1]})
        return CrowdChoice(UNIFORM, uniform, scores | {REGIONAL: regional.curve[-1]})

    def _telling_labels(self, fit: CrowdFit) -> Array:
        """Marks the labels of those who carry a fair share of the best annotator's information."""
        information = self._annotator_means(np.abs(self._candour(fit)))
        return information >= _TELLING_SHARE * information.max()

    def _annotator_means(self, values: Array) -> Array:
        """For each label, the mean of ``values`` over its annotator's labels."""
        who = self.y.annotator_codes
        return np.bincount(who, values)[who] / np.bincount(who)[who]

    def _climb(self, start: Array, local: LocalAccuracy | None, time_share: float) -> CrowdFit:
        stop = self.budget.share(time_share).spent
        return Alternation(self.y, self.kernel.held_out, _MAX_ITER, _TOL, stop).run(start, local)

    def _repair(self, best: _Candidate, local: LocalAccuracy, cells: list[Array]) -> CrowdFit:
        """Swap two classes within one area at a time, and keep each swap that raises the merit."""
        untried = self._swaps_worth_trying(best.fit, cells)
        for _ in range(_MAX_REPAIRS):
            if not untried or self.budget.spent():
                break
            start = _swap(best.fit.without_gold(), untried.pop())
            turned = self._judge(self._climb(start, local, 1))
            if turned.merit > best.merit + _CLEAR_GAIN:
                best, untried = turned, self._swaps_worth_trying(turned.fit, cells)
        return best.fit

    def _swaps_worth_trying(self, fit: CrowdFit, cells: list[Array]) -> list[Array]:
        """Masks of items, the most promising last: cells, and where liars make the consensus."""
        candour = np.bincount(self.y.item_codes, self._candour(fit), len(self.y))
        areas = [candour < 0]
        if len(self.y) <= _MAX_ITEMS_TO_SEARCH:
            areas += [partition == cell for partition in cells for cell in np.unique(partition)]

        def quick_merit(area: Array) -> float:
            # The annotators' maps are taken to follow the swap at no cost.
            evidence = _swap(fit.vote_evidence, area)
            targets = softmax(evidence)
            scores = self.kernel.held_out(targets)
            _, likelihood = best_scale(scores, targets.mean(axis=0), evidence)
            return float(likelihood - _COST_OF_LIES * candour[area].sum())

        areas = [area for area in areas if area.mean() >= _SMALLEST_AREA]
        as_is = quick_merit(np.zeros(len(self.y), dtype=bool))
        gains = np.array([quick_merit(area) - as_is for area in areas])
        floor = -_BOUNDARY_COST * len(self.y)
        return [areas[index] for index in np.argsort(gains) if gains[index] > floor]

    def _better(self, best: _Candidate, fit: CrowdFit) -> _Candidate:
        rival = self._judge(fit)
        return rival if rival.merit > best.merit else best

    def _judge(self, fit: CrowdFit) -> _Candidate:
        """Each fit is judged with the kernel that suits it, or the simplest boundary would win."""
        likelihood = self.kernel.best_likelihood(fit.targets(), fit.evidence)
        return _Candidate(fit, likelihood - self._cost_of_lies(fit))

    def _cost_of_lies(self, fit: CrowdFit) -> float:
        who, right = self.y.annotator_codes, fit.accuracy
        by_label = _COST_OF_LIES * np.bincount(who, np.maximum(-self._candour(fit), 0))
        usual = self._annotator_means(right)
        unevenness = np.bincount(who, rel_entr(right, usual) + rel_entr(1 - right, 1 - usual))
        as_steady_liar = _COST_OF_A_LIAR + _COST_OF_UNEVENNESS * unevenness
        with_camp = _COST_OF_A_CAMP + np.minimum(by_label, as_steady_liar).sum()
        return float(min(by_label.sum(), with_camp))

    def _candour(self, fit: CrowdFit) -> Array:
        """Each label's expected information in nats, negative if it is worse than chance."""
        n_classes, right = len(self.y.classes), fit.accuracy
        information = xlogy(right, right * n_classes)
        information += xlogy(1 - right, (1 - right) * n_classes / (n_classes - 1))
        return np.sign(right - 1 / n_classes) * information


def _swap(values: Array, area: Array) -> Array:
    return np.where(area[:, None], values[:, ::-1], values)
