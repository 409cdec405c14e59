"""Chooses between annotators who are the same everywhere and annotators who are not.

The second model has many local optima, some with the classes switched in one region. Fits from
several starts are compared by

    merit = held-out log-likelihood - a charge for the annotators who are worse than chance.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr, xlogy

from crowdfit._core.arrays import Array
from crowdfit._em.posterior import softmax
from crowdfit._labels.annotations import Annotations, keep_labels
from crowdfit._learn.alternation import Alternation, CrowdFit
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.regional_start import regional_start
from crowdfit._learn.default.regions import Regions
from crowdfit._learn.kernel_ridge import KernelLearner
from crowdfit._learn.learner import Matrix
from crowdfit._learn.local_accuracy import LocalAccuracy
from crowdfit._learn.stacking import best_scale
from crowdfit._learn.teams import fit_team_mix
from crowdfit._learn.tuning import Tuning
from crowdfit._learn.votes import vote_start

UNIFORM, REGIONAL = "confusion matrices", "accuracy by region"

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
    """Fits each annotator model, with the kernel classifier as the prior on each item's class."""

    y: Annotations
    kernel: KernelLearner
    budget: Budget
    tuning: Tuning

    @cached_property
    def team_mix(self) -> Array | None:
        """It depends on the labels alone, so every start shares it."""
        return fit_team_mix(self.y)

    def choose(
        self, features: Matrix, regions: Regions, basis: Array, rng: np.random.Generator
    ) -> CrowdChoice:
        """The regional model if it is clearly better, and otherwise the uniform one."""
        y, tuning, votes = self.y, self.tuning, vote_start(self.y)
        self.kernel.tune(votes, np.log(votes))
        uniform = self._climb(votes, None, 0.3)
        scores = {UNIFORM: uniform.curve[-1]}
        local = LocalAccuracy(y, basis, regions.groups(), self.tuning)
        if not len(local.annotators) or self.budget.spent():
            return CrowdChoice(UNIFORM, uniform, scores)

        regional = self._judge(self._climb(votes, local, 0.4))
        points = regions.coordinates(features)
        cells = regions.cells(points)
        if tuning.regional_search:
            # Each kind of crowd misleads some of the starts.
            by_cells = partial(regional_start, y, points, cells, rng, tuning)
            for start in by_cells, uniform.without_gold:
                if not self.budget.spent():
                    regional = self._better(regional, self._climb(start(), local, 0.5))
            # Many guessers drown every start, but even a poor fit shows who they are.
            kept = self._informative_labels(regional.fit)
            if kept.mean() < tuning.min_informative_labels and not self.budget.spent():
                narrow = replace(self, y=keep_labels(y, kept), budget=self.budget.share(0.5))
                found = narrow.choose(features, regions, basis, rng).fit
                regional = self._better(regional, self._climb(found.without_gold(), local, 0.6))

        fit = regional.fit
        if (fit.curve[-1] - uniform.curve[-1]) * y.n_labels / len(y) <= tuning.regional_margin:
            return CrowdChoice(UNIFORM, uniform, scores | {REGIONAL: fit.curve[-1]})
        if tuning.regional_search and len(y.classes) == 2:
            fit = self._repair(regional, local, cells)
        return CrowdChoice(REGIONAL, fit, scores | {REGIONAL: fit.curve[-1]})

    def _informative_labels(self, fit: CrowdFit) -> Array:
        """Marks the labels of those who carry a fair share of the best annotator's information."""
        information = self._annotator_means(np.abs(self._signed_information(fit)))
        return information >= self.tuning.informative_share * information.max()

    def _annotator_means(self, values: Array) -> Array:
        """For each label, the mean of ``values`` over its annotator's labels."""
        who = self.y.annotator_codes
        return np.bincount(who, values)[who] / np.bincount(who)[who]

    def _climb(self, start: Array, local: LocalAccuracy | None, time_share: float) -> CrowdFit:
        stop = self.budget.share(time_share).spent
        em = Alternation(self.y, self.kernel.held_out, self.tuning, self.team_mix, stop)
        return em.run(start, local)

    def _repair(self, best: _Candidate, local: LocalAccuracy, cells: list[Array]) -> CrowdFit:
        """Swap two classes within one area at a time, and keep each swap that raises the merit."""
        untried = self._swaps_worth_trying(best.fit, cells)
        for _ in range(self.tuning.max_swaps):
            if not untried or self.budget.spent():
                break
            start = _swap(best.fit.without_gold(), untried.pop())
            swapped = self._judge(self._climb(start, local, 1))
            if swapped.merit > best.merit + self.tuning.min_swap_gain:
                best, untried = swapped, self._swaps_worth_trying(swapped.fit, cells)
        return best.fit

    def _swaps_worth_trying(self, fit: CrowdFit, cells: list[Array]) -> list[Array]:
        """Masks of items, the most promising last: cells, and where adversaries prevail."""
        information = np.bincount(self.y.item_codes, self._signed_information(fit), len(self.y))
        areas = [information < 0]
        if len(self.y) <= _MAX_ITEMS_TO_SEARCH:
            areas += [partition == cell for partition in cells for cell in np.unique(partition)]

        def quick_merit(area: Array) -> float:
            # The annotators' maps are taken to follow the swap at no cost.
            evidence = _swap(fit.vote_evidence, area)
            targets = softmax(evidence)
            scores = self.kernel.held_out(targets)
            _, likelihood = best_scale(scores, targets.mean(axis=0), evidence)
            return float(likelihood - self.tuning.adversarial_cost * information[area].sum())

        areas = [area for area in areas if area.mean() >= self.tuning.min_swap_share]
        as_is = quick_merit(np.zeros(len(self.y), dtype=bool))
        gains = np.array([quick_merit(area) - as_is for area in areas])
        floor = -self.tuning.boundary_cost * len(self.y)
        return [areas[index] for index in np.argsort(gains) if gains[index] > floor]

    def _better(self, best: _Candidate, fit: CrowdFit) -> _Candidate:
        rival = self._judge(fit)
        return rival if rival.merit > best.merit else best

    def _judge(self, fit: CrowdFit) -> _Candidate:
        """Each fit is judged with the kernel that suits it, or the simplest boundary would win."""
        likelihood = self.kernel.best_likelihood(fit.targets(), fit.evidence)
        return _Candidate(fit, likelihood - self._adversarial_cost(fit))

    def _adversarial_cost(self, fit: CrowdFit) -> float:
        who, right, tuning = self.y.annotator_codes, fit.accuracy, self.tuning
        wrong = np.maximum(-self._signed_information(fit), 0)
        by_label, usual = (
            tuning.adversarial_cost * np.bincount(who, wrong),
            self._annotator_means(right),
        )
        unevenness = np.bincount(who, rel_entr(right, usual) + rel_entr(1 - right, 1 - usual))
        if_steady = tuning.adversary_cost + tuning.unevenness_cost * unevenness
        return float(min(by_label.sum(), tuning.group_cost + np.minimum(by_label, if_steady).sum()))

    def _signed_information(self, fit: CrowdFit) -> Array:
        """Each label's expected information in nats, negative if it is worse than chance."""
        n_classes, right = len(self.y.classes), fit.accuracy
        information = xlogy(right, right * n_classes)
        information += xlogy(1 - right, (1 - right) * n_classes / (n_classes - 1))
        return np.sign(right - 1 / n_classes) * information


def _swap(values: Array, area: Array) -> Array:
    return np.where(area[:, None], values[:, ::-1], values)
