"""The gains of multi-label answers: those of one yes-or-no question for each class, summed."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from crowdfit._aggregate.sets.estimator import rates_of
from crowdfit._aggregate.sets.rule import fit_rule
from crowdfit._annotators.detection import Detection
from crowdfit._core.arrays import Array
from crowdfit._em.set_blocks import SetBlocks
from crowdfit._labels.annotations import Annotations
from crowdfit._labels.fitting import has_evidence
from crowdfit._labels.sets import in_set_classes
from crowdfit._plan.fitted import (
    belief_of,
    described_only,
    features_of,
    model_rows,
    settled_items,
    without_consensus,
)
from crowdfit._plan.gains import Gains, who_labelled
from crowdfit._plan.pool import Pool
from crowdfit._plan.simulation import simulated_accuracy
from crowdfit._store.estimator import Tags, tags_of

_CELLS_AT_ONCE = 2**20
_EDGE = 1e-6


class SetGains(Gains):
    """``proba`` is (task, class), and ``rows`` gives each annotator's place in ``rates``."""

    measure = "share of items with every class right"
    least_gain = 0.02

    def __init__(
        self, proba: Array, rates: Detection, rows: Array, asked: sparse.csr_array, settled: Array
    ) -> None:
        self.proba, self.recall, self.false_alarm = (
            np.clip(each, _EDGE, 1 - _EDGE)
            for each in (proba, rates.recall[rows], rates.false_alarm[rows])
        )
        self.asked, self.settled = asked, settled
        self.doubt = 2 * np.einsum("nk,nk->n", self.proba, 1 - self.proba)
        self.merit = self._information(self.proba.mean(axis=0)[None], np.arange(len(rows)))

    def information(self, tasks: Array, annotators: Array) -> Array:
        parts = np.array_split(
            np.arange(len(tasks)), len(tasks) * self.proba.shape[1] // _CELLS_AT_ONCE + 1
        )
        return np.concatenate(
            [self._information(self.proba[tasks[at]], annotators[at]) for at in parts]
        )

    def forecast(self, tasks: Array, annotators: Array, rng: np.random.Generator) -> float:
        now, labels = _confidence(self.proba), (tasks, annotators)
        return simulated_accuracy(
            self._simulate, now, self.settled, labels, self.proba.shape[1], rng
        )

    def _simulate(
        self, tasks: Array, places: Array, annotators: Array, rng: np.random.Generator
    ) -> Array:
        proba, recall, alarm = (
            self.proba[tasks],
            self.recall[annotators],
            self.false_alarm[annotators],
        )
        applies = (rng.random(proba.shape) < proba)[places]
        named = rng.random(applies.shape) < np.where(applies, recall, alarm)
        odds = logit(proba)
        np.add.at(odds, places, np.log(np.where(named, recall / alarm, (1 - recall) / (1 - alarm))))
        return _confidence(expit(odds))

    def _information(self, proba: Array, annotators: Array) -> Array:
        """The summed variance before an answer over that after it, less 1."""
        recall, alarm = self.recall[annotators], self.false_alarm[annotators]
        named, variance = proba * recall + (1 - proba) * alarm, proba * (1 - proba)
        removed = np.sum(
            (variance * np.maximum(recall - alarm, _EDGE)) ** 2 / (named * (1 - named)), axis=1
        )
        return removed / (variance.sum(axis=1) - removed)


def set_gains(model: Any, given: Annotations, pool: Pool) -> SetGains:
    """The ``plan`` part of multi-label answers."""
    y, tags = in_set_classes(given, model.classes_), tags_of(model) or Tags()
    belief = belief_of(model, y, pool)
    rates, rows = rates_of(model), model_rows(model, pool)
    if rates is None:
        rule = fit_rule(y).rule
        rates, rows = rule.rates, np.minimum(np.arange(pool.shape[1]), len(y.annotators))
        if not tags.uses_features:
            # A vote is certain of a lone answer.
            belief = (belief + SetBlocks(y).rows(rule.proba)) / 2
    proba, labelled = np.tile(rates.share, (len(pool.items), 1)), np.flatnonzero(has_evidence(y))
    proba[labelled] = belief[labelled]
    if tags.uses_features and len(unlabelled := described_only(pool, labelled)):
        proba[unlabelled] = model.predict_proba(features_of(pool, unlabelled))
    gains = SetGains(proba, rates, rows, who_labelled(y, pool.shape), settled_items(model, y, pool))
    gains.first_gain = 1.0 * without_consensus(pool, labelled, tags.uses_features)
    return gains


def _confidence(proba: Array) -> Array:
    return np.maximum(proba, 1 - proba).prod(axis=1)
