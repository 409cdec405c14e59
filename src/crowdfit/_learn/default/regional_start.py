"""A first consensus for crowds whose accuracy changes from one region of feature space to another.

The vote can be no better than chance in a region, and EM that starts from it may then learn that
region with its classes switched. So each partition of the space gets a small Bayesian model,

    P(label is right | annotator, cell) = accuracy[annotator, cell],

in which an annotator is equally accurate everywhere, varies by cell, or ignores the item.
With two classes the labels fix a cell's consensus only up to a swap. Every combination of swaps
is scored by how plausible it makes the annotators, how smooth the classes, and the gold.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, log_softmax, logsumexp, xlogy

from crowdfit._annotators.label_switching import gold_log_proba
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.posterior import posterior, softmax
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.kernel_ridge import gaussian_kernel, mean_squared_distance
from crowdfit._learn.local_accuracy import mapped_annotators
from crowdfit._learn.tuning import Tuning

_ACCURACIES = np.array([0.005, *np.linspace(0.05, 0.95, 19), 0.995])
_MAX_CELLS = 8
_MAX_SMOOTHNESS_ITEMS = 800
_ROUNDS = 12


def regional_start(
    y: Annotations,
    coordinates: Array,
    partitions: list[Array],
    rng: np.random.Generator,
    tuning: Tuning,
) -> Array:
    """The (item, class) posterior, averaged over the partitions that explain the labels best."""
    smoothness = _Smoothness(coordinates, rng) if len(y.classes) == 2 else None
    partitions = [cells for cells in partitions if cells.max() < _MAX_CELLS]
    posteriors, fits = [], []
    for cells in [np.zeros(len(y), dtype=int), *partitions]:
        model = _CellModel(y, cells, tuning)
        proba, fit = model.climb(normalize(y.vote_counts() + 0.1))
        if smoothness is not None:
            proba, fit = model.climb(model.best_swaps(proba, smoothness))
        posteriors.append(proba)
        fits.append(fit)
    shares = softmax(np.array([fits]) / (tuning.partition_slack * len(y)))[0]
    return np.tensordot(shares, posteriors, 1)


class _Smoothness:
    """The Gaussian-process evidence of a two-class labelling, on a sample of the items."""

    def __init__(self, coordinates: Array, rng: np.random.Generator) -> None:
        self.rows = rng.permutation(len(coordinates))[:_MAX_SMOOTHNESS_ITEMS]
        points = coordinates[self.rows]
        kernel = gaussian_kernel(points, points, 1 / mean_squared_distance(points))
        self.values, self.vectors = np.linalg.eigh(kernel)

    def log_evidence(self, labellings: Array) -> Array:
        """For each column of signed labels, at its best noise level and amplitude."""
        squares = (self.vectors.T @ labellings) ** 2
        spectra = self.values + np.geomspace(0.03, 30, 7)[:, None]
        misfit = len(self.rows) * np.log((1 / spectra) @ squares + 1e-12)
        return -(misfit + np.log(spectra).sum(axis=1, keepdims=True)).min(axis=0) / 2


class _Moments(NamedTuple):
    """The posterior of each annotator's accuracy, as (annotator, cell) moments."""

    mean: Array
    variance: Array
    attentive: Array  # (annotator, 1) the chance that they look at the item at all


class _CellModel:
    """One accuracy per annotator and cell, on a grid, with mistakes spread evenly."""

    def __init__(self, y: Annotations, cells: Array, tuning: Tuning) -> None:
        self.y, self.cells, self.n_cells = y, cells, int(cells.max()) + 1
        self.n_classes, self.busy = len(y.classes), mapped_annotators(y, tuning)
        self.slots = y.annotator_codes * self.n_cells + cells[y.item_codes]
        self.votes = y.item_codes * self.n_classes + y.label_codes
        self.tries = self._by_slot(np.ones(y.n_labels))
        wrong = (1 - _ACCURACIES) / (self.n_classes - 1)
        self.log_right, self.log_wrong = np.log(_ACCURACIES), np.log(wrong)
        information = xlogy(_ACCURACIES, _ACCURACIES) + (1 - _ACCURACIES) * self.log_wrong
        adversarial = (information + np.log(self.n_classes)) * (wrong > _ACCURACIES)
        self.log_prior = log_softmax(-tuning.adversarial_prior * adversarial)
        given = np.zeros((len(y.annotators), self.n_classes))
        np.add.at(given, (y.annotator_codes, y.label_codes), 1)
        self.label_shares = normalize(given + 1)[y.annotator_codes, y.label_codes]
        self.inattentive = (
            gammaln(given + 1).sum(axis=1)
            + gammaln(self.n_classes)
            - gammaln(given.sum(axis=1) + self.n_classes)
        )

    def climb(self, proba: Array) -> tuple[Array, float]:
        """Run EM. Return the posterior and an estimate of the held-out log-likelihood."""
        for round_ in range(_ROUNDS):
            right = proba.ravel()[self.votes]
            moments = self._moments(self._by_slot(right))
            mean, variance = moments.mean.ravel()[self.slots], moments.variance.ravel()[self.slots]
            # To first order, this takes the label's own pull out of the accuracy that weighs it.
            accuracy = mean - variance * (right - mean) / (mean * (1 - mean))
            accuracy = np.clip(accuracy, _ACCURACIES[0], _ACCURACIES[-1])
            # A poor vote makes everyone look inattentive, so nobody is written off at first.
            attentive = moments.attentive[self.y.annotator_codes] if round_ >= _ROUNDS // 2 else 1
            guess = (1 - attentive) * self.label_shares
            if_right = np.log(attentive * accuracy + guess)
            if_wrong = np.log(attentive * (1 - accuracy) / (self.n_classes - 1) + guess)
            scores = np.bincount(self.votes, if_right - if_wrong, proba.size)
            in_cell = np.eye(self.n_cells)[self.cells].T @ proba
            prior = normalize(np.maximum(in_cell[self.cells] - proba, 0) + 1)
            proba, fits = posterior(scores.reshape(proba.shape) + np.log(prior))
        return proba, float(fits.sum() + if_wrong.sum())

    def best_swaps(self, proba: Array, smoothness: _Smoothness) -> Array:
        """Swap the two classes in the cells where that is most plausible."""
        swaps = np.array(list(itertools.product([0, 1], repeat=self.n_cells)))
        signs = 1 - 2 * swaps
        signed = (proba[:, 1] - proba[:, 0])[smoothness.rows]
        scores = smoothness.log_evidence(signed[:, None] * signs.T[self.cells[smoothness.rows]])
        scores += self._annotator_evidence(proba, swaps)
        if (gold := self.y.gold_codes) is not None:
            rows = np.flatnonzero(gold >= 0)
            logs = gold_log_proba(proba)
            odds = logs[rows, gold[rows]] - logs[rows, 1 - gold[rows]]
            # Gold only says which cells to swap together. Whether to swap all is decided later.
            scores += np.abs(signs @ np.bincount(self.cells[rows], odds, self.n_cells)) / 2
        return np.where(swaps[scores.argmax()][self.cells, None], proba[:, ::-1], proba)

    def _annotator_evidence(self, proba: Array, swaps: Array) -> Array:
        hits, tries = self._by_slot(proba.ravel()[self.votes]), self.tries
        change = tries - 2 * hits
        busy_hits, busy_tries = hits[self.busy], tries[self.busy]
        as_is = logsumexp(self._on_grid(busy_hits, busy_tries), axis=-1)
        swapped = logsumexp(self._on_grid(busy_tries - busy_hits, busy_tries), axis=-1)
        varying = as_is.sum(axis=1) + swaps @ (swapped - as_is).T
        total_hits = hits.sum(axis=1) + swaps @ change.T
        steady = logsumexp(self._on_grid(total_hits[:, self.busy], busy_tries.sum(axis=1)), axis=-1)
        mapped = np.logaddexp(np.logaddexp(steady, varying), self.inattentive[self.busy])
        # The others are too thin to judge one by one, and are taken to share one accuracy.
        thin_hits = np.delete(total_hits, self.busy, axis=1).sum(axis=1)
        thin = self._on_grid(thin_hits, tries.sum() - busy_tries.sum())
        return mapped.sum(axis=1) + logsumexp(thin, axis=-1)

    def _moments(self, hits: Array) -> _Moments:
        powers = np.stack([_ACCURACIES, _ACCURACIES**2], axis=1)
        steady, evidence = posterior(self._on_grid(hits.sum(axis=1), self.tries.sum(axis=1)))
        moments = np.repeat((steady @ powers)[:, None], self.n_cells, axis=1)
        by_cell = self._on_grid(hits[self.busy].ravel(), self.tries[self.busy].ravel())
        varying, cell_evidence = posterior(by_cell)
        cell_evidence = cell_evidence.reshape(-1, self.n_cells).sum(axis=1)
        evidence[self.busy] = np.logaddexp(evidence[self.busy], cell_evidence)
        share = np.exp(cell_evidence - evidence[self.busy])[:, None, None]
        local = (varying @ powers).reshape(-1, self.n_cells, 2)
        moments[self.busy] += share * (local - moments[self.busy])
        attentive = np.exp(evidence - np.logaddexp(evidence, self.inattentive))
        return _Moments(moments[..., 0], moments[..., 1] - moments[..., 0] ** 2, attentive)

    def _on_grid(self, hits: Array, tries: Array) -> Array:
        """Log prior plus log-likelihood, with a last axis for the accuracy."""
        misses = np.asarray(tries - hits)
        return (
            hits[..., None] * self.log_right + misses[..., None] * self.log_wrong + self.log_prior
        )

    def _by_slot(self, values: Array) -> Array:
        n_slots = len(self.y.annotators) * self.n_cells
        return np.bincount(self.slots, values, n_slots).reshape(-1, self.n_cells)
