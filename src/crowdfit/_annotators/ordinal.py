"""Annotators of ordered grades, who see where an item lies on a line and name a grade near it.

    P(label l | position x, annotator r) ~ exp(-q[r] (x - l)^2 - a[r] |x - l| + b[r] l + u[r, l])

A grade is a stretch of the line, so an item on a border divides annotators without anyone erring.
``q`` and ``a`` say how closely someone follows the item, ``b`` how lenient they are, and ``u``
which grades they favour. With ``a = 0`` this is the generalised partial credit model (Muraki,
Applied Psychological Measurement 16(2), 1992), in which ``b`` and ``u`` move the thresholds between
neighbouring grades. ``a`` allows for those who are often exact and otherwise far off.

Each annotator's weights have a Gaussian prior around the crowd's spread with no bias, and the true
grades' shares are drawn towards those of the labels. These two fix the line in place. Annotators
may have been given different items, as in two clinics, and each then has their own mix of grades.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from crowdfit._annotators.case_mix import CaseMix
from crowdfit._annotators.confusion import shrunk_confusion
from crowdfit._annotators.shrunk import VoteSummary
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._em.blocks import Block
from crowdfit._em.counts import Channel, Counts, class_posterior, count_labels, expected_counts
from crowdfit._em.threads import map_in_order, slices

_RARELY = 0.05


@dataclass(frozen=True)
class OrdinalTuning(CaseMix):
    """The model's constants. A fitted aggregator saves its own."""

    # The positions within a grade. A scale of more than ``finest_grades`` has one.
    positions: int = 3
    finest_grades: int = 15
    # How many labels' worth the prior on each of an annotator's weights is.
    prior_labels: float = 5.0
    # Someone with this many labels has them count by half. Each has drawn its item towards itself,
    # and with few labels that decides how precise they look.
    few_labels: float = 10.0
    # The share of labels that are slips, which can land on any grade.
    slips: float = 0.05
    # Added to the variance of an item's labels to give the crowd's spread, in squared grades.
    extra_variance: float = 0.1
    # The grades' shares are smoothed over this share of the scale, which matters on long ones.
    smoothing: float = 0.04
    # ``u`` is linear between at most this many grades.
    knots: int = 7
    # An annotator's fit stops after this many steps, or one that promises less log-likelihood.
    newton_steps: int = 25
    newton_gain: float = 0.01

    def line(self, n_grades: int) -> Array:
        """The positions, in grades from 0."""
        within = self.positions if n_grades <= self.finest_grades else 1
        return (np.arange(n_grades * within) + 0.5) / within - 0.5


class OrdinalModel:
    """The model as ``AnnotatorModel`` steps. Its posterior is over positions, grade by grade.

    ``teams`` is as for ``ConfusionModel``.
    """

    def __init__(self, tuning: OrdinalTuning, votes: VoteSummary, teams: float) -> None:
        self.tuning, self.teams = tuning, teams
        grades = np.arange(len(votes.class_shares))
        self._line = tuning.line(len(grades))
        self._within = len(self._line) // len(grades)
        # Half the mean squared difference of two labels, with one pair's worth of prior.
        squares = np.sum(votes.pattern * (grades[:, None] - grades) ** 2)
        self._variance = (squares + 1) / (votes.pattern.sum() + 1) / 2 + tuning.extra_variance
        self._unseen_slips = tuning.slips * votes.lone_share
        self._prior = np.repeat(votes.class_shares, self._within) / self._within

    def count(self, block: Block, posterior: Array, log_likelihood: float = 0.0) -> Counts:
        if posterior.shape[1] < len(self._line):
            # A start, which is over grades: a split vote puts the item between them.
            voted, mean = posterior.sum(axis=1), posterior @ np.arange(block.n_classes)
            posterior = normalize(np.exp(-2 * (mean[:, None] - self._line) ** 2)) * voted[:, None]
        counts = count_labels(block, posterior, log_likelihood)
        return self._by_grade(counts)

    def _by_grade(self, counts: Counts) -> Counts:
        return counts._replace(states=counts.states.reshape(-1, self._within).sum(axis=1))

    def estimate(self, counts: Counts) -> Channel:
        from scipy.ndimage import gaussian_filter1d

        met = np.einsum("rxl->rx", counts.labels).reshape(len(counts.labels), -1, self._within)
        met = met.sum(axis=2)
        # Left wholly to the fit, the grades would drift along the line, and the biases with them.
        # Given and true grades are both counted by label, since items' mean labels run low where
        # only the high ones got a second look.
        grades = normalize((counts.states + 1) * np.sqrt(_grades_given(counts) / (met.sum(0) + 1)))
        grades = normalize(gaussian_filter1d(grades, self.tuning.smoothing * len(grades)))
        within = np.einsum("rxl->x", counts.labels).reshape(-1, self._within)
        prior = grades[:, None] * normalize(within + self.tuning.prior_labels)
        mix = self.tuning.mix_per_label(met, counts.states.sum(), self.teams)
        table = safe_log(self._chances(counts.labels)) + np.repeat(mix, self._within, 1)[..., None]
        return Channel.from_logs(np.log(prior).ravel(), table)

    def expected(self, parameters: Channel, block: Block) -> Counts:
        return self._by_grade(expected_counts(parameters, block))

    def proba(self, parameters: Channel, block: Block) -> Array:
        return class_posterior(parameters, block)

    def confusion(self, counts: Counts, annotators: Array | slice) -> Array:
        labels = counts.labels[annotators]
        shape = (len(labels), -1, self._within, labels.shape[2])
        expected = self._chances(labels).reshape(shape).mean(axis=2)
        return shrunk_confusion(labels.reshape(shape).sum(axis=2), expected)

    def accuracy(self, counts: Counts) -> Array:
        return np.einsum("rkk->rk", self.confusion(counts, slice(None)))

    def _chances(self, labels: Array) -> Array:
        # Slips are added after the fit, and nothing refutes those on lone labels. Left in the
        # counts, they would be added again in every round, until the annotator was only noise.
        labels = np.maximum(labels - self._unseen_slips * labels.mean(axis=2, keepdims=True), 0)
        squares = labels.sum(axis=(1, 2), keepdims=True) ** 2
        labels = labels * (squares / (squares + self.tuning.few_labels**2))
        return label_chances(labels, self._line, self._prior, self._variance, self.tuning)


def _grades_given(counts: Counts) -> Array:
    """How often each grade was given, but not by anyone who nearly always gives one grade."""
    given = np.einsum("rxl->rl", counts.labels)
    n_labels = given.sum(axis=1)
    varied = n_labels - given.max(axis=1) > _RARELY * n_labels - 1
    # Where most do so, that grade is simply common.
    return given[varied | (2 * n_labels @ varied < n_labels.sum())].sum(axis=0) + 1


class OrdinalPrior(NamedTuple):
    """The model's confusion matrices in the place of a ``SkillPrior``, for some annotators."""

    confusion: Array  # (annotator, true grade, given label)
    annotators: Array  # (level,) which of them each level is

    @classmethod
    def from_counts(cls, label_counts: Array) -> Self:
        """Fit (annotator, true grade, given label) counts, with one position in each grade."""
        tuning, line = OrdinalTuning(), np.arange(label_counts.shape[1], dtype=float)
        crowd = label_counts.sum(axis=0)
        variance = np.sum(crowd * (line[:, None] - line) ** 2) / (crowd.sum() + 1)
        shares, variance = normalize(crowd.sum(axis=1) + 1), variance + tuning.extra_variance
        return cls(
            label_chances(label_counts, line, shares, variance, tuning),
            np.arange(len(label_counts)),
        )

    def diagonal(self) -> Array:
        return np.einsum("rkk->rk", self.confusion)[self.annotators]

    def column(self, labels: Array) -> Array:
        return self.confusion[self.annotators, :, labels]

    def matrices(self) -> Array:
        return self.confusion[self.annotators]


def label_chances(
    counts: Array, line: Array, shares: Array, variance: float, tuning: OrdinalTuning
) -> Array:
    """Fit every annotator, and return their (annotator, position, given label) probabilities.

    ``counts`` has the same axes. ``shares`` says how common each position on the ``line`` is, and
    ``variance`` is that of a typical annotator's labels about a position.
    """
    n_grades = counts.shape[2]
    grades, gaps = np.arange(n_grades), np.arange(n_grades) - line[:, None]
    knots = np.linspace(0, n_grades - 1, min(n_grades, tuning.knots))
    favours = [np.interp(grades, knots, row) for row in np.eye(len(knots))]
    terms = np.array(np.broadcast_arrays(-(gaps**2), gaps, -np.abs(gaps), *favours))
    typical = np.zeros(len(terms))
    typical[0] = 1 / (2 * variance)
    usual = normalize(np.exp(typical[0] * terms[0]))
    centred = terms - np.einsum("xl,fxl->fx", usual, terms)[:, :, None]
    # What one label says of each weight, so that the prior's strength counts labels.
    information = np.einsum("x,xl,fxl->f", shares, usual, centred**2)
    precision = tuning.prior_labels * information + 1e-3

    def fit(rows: slice) -> Array:
        own = np.ascontiguousarray(counts[rows])
        n_labels = own.sum(axis=(1, 2)) + tuning.prior_labels
        # The start is the Gaussian with the annotator's own bias and variance.
        bias = np.tensordot(own, gaps) / n_labels
        spread = (np.tensordot(own, gaps**2) + tuning.prior_labels * variance) / n_labels - bias**2
        start = np.zeros((len(own), len(terms)))
        start[:, 0], start[:, 1] = 1 / (2 * spread), bias / spread
        return _climb(own, terms, start, typical, precision, tuning)

    parts = map_in_order(fit, slices(len(counts), terms.size))
    return (1 - tuning.slips) * np.concatenate(list(parts)) + tuning.slips / n_grades


def _climb(
    counts: Array,
    terms: Array,
    weights: Array,
    mean: Array,
    precision: Array,
    tuning: OrdinalTuning,
) -> Array:
    """Newton's method for every annotator at once. A step that does harm is retried shorter."""
    n_terms, seen = len(terms), np.einsum("rxl->rx", counts)
    flat = terms.reshape(n_terms, -1)
    products = (flat[:, None] * flat).reshape(n_terms**2, -1).T
    observed = counts.reshape(len(counts), -1) @ flat.T

    def evaluate(rows: Array, weights: Array) -> tuple[Array, Array]:
        # Labels come first, since NumPy reduces a short last axis slowly.
        scores = weights @ terms.transpose(2, 0, 1)
        top = scores.max(axis=0)
        chances = np.exp(scores - top)
        totals = chances.sum(axis=0)
        fit = np.sum(weights * observed[rows], 1) - np.sum(seen[rows] * (top + np.log(totals)), 1)
        return (chances / totals).transpose(1, 2, 0), fit - (weights - mean) ** 2 @ precision / 2

    rows, length = np.arange(len(counts)), np.ones(len(counts))
    chances, objective = evaluate(rows, weights)
    for _ in range(tuning.newton_steps):
        own, met = chances[rows], seen[rows, :, None]
        expected = (met * own).reshape(len(rows), -1)
        gradient = observed[rows] - expected @ flat.T - (weights[rows] - mean) * precision
        means = (own.transpose(1, 0, 2) @ terms.transpose(1, 2, 0)).transpose(1, 0, 2)
        curvature = (expected @ products).reshape(-1, n_terms, n_terms) + np.diag(precision)
        curvature -= (means * met).transpose(0, 2, 1) @ means
        step = np.linalg.solve(curvature, gradient[..., None])[..., 0]
        trial = weights[rows] + length[rows, None] * step
        trial_chances, trial_objective = evaluate(rows, trial)
        better = trial_objective >= objective[rows]
        moved = rows[better]
        weights[moved], chances[moved] = trial[better], trial_chances[better]
        objective[moved] = trial_objective[better]
        length[rows] = np.where(better, np.minimum(2 * length[rows], 1), length[rows] / 4)
        if not len(rows := rows[np.sum(gradient * step, axis=1) > tuning.newton_gain]):
            break
    return chances
