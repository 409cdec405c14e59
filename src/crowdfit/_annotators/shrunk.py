"""The two models that are blended. Each turns additive counts into a posterior.

Both get their parameters from the counts alone. The counts of earlier batches are therefore all
the history that an update needs, and a row of zeros stands for a newcomer.
"""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from crowdfit._annotators.confusion import CROWD_PSEUDO_LABELS
from crowdfit._annotators.overlap import ASSUMED_COMPETENCE
from crowdfit._annotators.weighted_vote import (
    Ballot,
    Tally,
    ballot_posterior,
    know_or_guess,
    tally_labels,
)
from crowdfit._core.arrays import TINY, Array, normalize, safe_log
from crowdfit._em.blocks import Block
from crowdfit._em.counts import Channel, Counts, count_labels, state_posterior
from crowdfit._em.incidence import by_label

# How many labels an annotator is taken to have given as the prior expects.
_PRIOR_LABELS = 10.0
# The prior on a confusion row also grows with the row's labels. Real annotators do not follow the
# model, and with a prior that fades the hidden classes drift to fit their shared errors.
_PRIOR_GROWTH = 0.3
_SKILL_STEPS = 3
_COMPETENCE_STEPS = 8


class Member(Protocol):
    """Counts are named tuples: class totals, then arrays by annotator, then a log-likelihood."""

    def count(self, block: Block, posterior: Array, log_likelihood: float = 0.0) -> Any:
        """The counts under an (item, class) posterior. A row of zeros leaves its item out."""
        ...

    def estimate(self, counts: Any) -> Any:
        """Parameters from counts."""
        ...

    def posterior(self, parameters: Any, block: Block) -> tuple[Array, Array]:
        """The (item, class) posterior and each item's log evidence."""
        ...

    def log_likelihoods(self, parameters: Any, labels: sparse.csr_array) -> Array:
        """The (item, class) log-likelihood of the labels weighted in an (item, cell) matrix."""
        ...

    def confusion(self, counts: Any, annotators: Array | slice) -> Array:
        """The (annotator, true class, given label) matrices of some annotators."""
        ...

    def accuracy(self, counts: Any) -> Array:
        """The (annotator, class) diagonals of those matrices."""
        ...


def _class_log_prior(states: Array) -> Array:
    return safe_log(normalize(states + 1))


@dataclass(frozen=True)
class ConfusionMember:
    """A matrix for each annotator, drawn towards the crowd's pattern at the annotator's own skill.

    Skill moves the log-odds of every diagonal cell by the same amount. So a few labels are enough
    to say how good someone is, and many are needed to say that they confuse classes in their own
    way. The pattern comes from the vote and stays fixed, which keeps each class's meaning.
    """

    pattern: Array  # (true class, given label)
    # From 0 for annotators who err independently, whom the model fits, to 1 for a usual crowd.
    misfit: float = 1.0

    def count(self, block: Block, posterior: Array, log_likelihood: float = 0.0) -> Counts:
        return count_labels(block, posterior, log_likelihood)

    def estimate(self, counts: Counts) -> Channel:
        seen = np.einsum("rkl->rk", counts.labels)
        weights = self._expected(counts.labels, seen)
        strength = _PRIOR_LABELS + self._growth(counts.labels, weights, seen) * seen
        weights *= strength[:, :, None]
        weights += counts.labels
        weights /= (strength + seen)[:, :, None]
        return Channel.from_logs(_class_log_prior(counts.states), safe_log(weights))

    def posterior(self, parameters: Channel, block: Block) -> tuple[Array, Array]:
        return state_posterior(parameters, block)

    def log_likelihoods(self, parameters: Channel, labels: sparse.csr_array) -> Array:
        return labels @ parameters.log_table.reshape(-1, len(self.pattern))

    def confusion(self, counts: Counts, annotators: Array | slice) -> Array:
        # Without the prior's growth: it steadies the consensus, but would blur the description.
        expected = self._expected(counts.labels, np.einsum("rkl->rk", counts.labels))
        return normalize(counts.labels[annotators] + CROWD_PSEUDO_LABELS * expected[annotators])

    def accuracy(self, counts: Counts) -> Array:
        return np.einsum("rkk->rk", self.confusion(counts, slice(None)))

    def _growth(self, labels: Array, expected: Array, seen: Array) -> float:
        """The prior stops growing if the model fits and annotators clearly have their own ways."""
        if self.misfit >= 1:
            return _PRIOR_GROWTH
        predicted = expected * seen[:, :, None]
        pearson = np.sum((labels - predicted) ** 2 / (predicted + expected))
        by_chance = (len(self.pattern) - 1) * np.sum(seen / (seen + 1))
        return _PRIOR_GROWTH * max(self.misfit, float(by_chance / max(pearson, by_chance, TINY)))

    def _expected(self, labels: Array, seen: Array) -> Array:
        """The pattern, moved to match each annotator's overall accuracy."""
        n_classes = len(self.pattern)
        diagonal = np.diag(self.pattern)
        prior_seen = _PRIOR_LABELS * normalize(seen.sum(axis=0) + 1)
        mix = normalize(seen + prior_seen)
        right = np.einsum("rkk->r", labels) + prior_seen @ diagonal
        target = logit(right / (seen.sum(axis=1) + _PRIOR_LABELS))
        log_odds = np.tile(logit(diagonal), (len(labels), 1))
        for _ in range(_SKILL_STEPS):
            log_odds += (target - logit(np.einsum("rk,rk->r", mix, expit(log_odds))))[:, None]
        expected = expit(-log_odds)[:, :, None] * normalize(self.pattern - np.diag(diagonal))
        expected[:, range(n_classes), range(n_classes)] = expit(log_odds)
        return expected


class CompetenceMember:
    """MACE's annotators, who know or else guess, with a fitted class prior and the crowd as prior.

    It cannot describe one class being taken for another, and so it cannot drift that way either.
    """

    def count(self, block: Block, posterior: Array, log_likelihood: float = 0.0) -> Tally:
        return tally_labels(block, posterior, log_likelihood)

    def estimate(self, counts: Tally) -> Ballot:
        competence, guesses = self._habits(counts)
        wrong = (1 - competence[:, None]) * guesses
        log_right = safe_log(competence[:, None] + wrong)
        return Ballot(_class_log_prior(counts.states), safe_log(wrong), log_right)

    def posterior(self, parameters: Ballot, block: Block) -> tuple[Array, Array]:
        return ballot_posterior(parameters, block)

    def log_likelihoods(self, parameters: Ballot, labels: sparse.csr_array) -> Array:
        log_prior, log_wrong, log_right = parameters
        gains = labels.data * (log_right - log_wrong).ravel()[labels.indices]
        return by_label(labels, gains, len(log_prior)) + (labels @ log_wrong.ravel())[:, None]

    def confusion(self, counts: Tally, annotators: Array | slice) -> Array:
        competence, guesses = self._habits(counts)
        return know_or_guess(competence[annotators], guesses[annotators])

    def accuracy(self, counts: Tally) -> Array:
        return np.exp(self.estimate(counts).log_right)

    def _habits(self, counts: Tally) -> tuple[Array, Array]:
        """Each annotator's competence and guesses, by EM on which right labels were known."""
        states, right, given, _ = counts
        n_labels = given.sum(axis=1)
        classes = normalize(states + 1)
        crowd_guesses = normalize(given.sum(axis=0) + CROWD_PSEUDO_LABELS * classes)
        # The start: accuracy beyond what the annotator's own mix of labels would get by chance.
        chance = np.einsum("rl,l->r", given, classes)
        beyond = (right.sum(axis=1) - chance) / (n_labels - chance + 1)
        known = np.minimum(np.maximum(beyond, 0.01)[:, None] * given, right)
        for _ in range(_COMPETENCE_STEPS):
            crowd = _shrink(known.sum(), n_labels.sum(), ASSUMED_COMPETENCE)
            competence = _shrink(known.sum(axis=1), n_labels, crowd)
            guesses = normalize(np.maximum(given - known, 0) + _PRIOR_LABELS * crowd_guesses)
            knowing = competence[:, None]
            known = right * knowing / (knowing + (1 - knowing) * guesses)
        return competence, guesses


def _shrink(successes: Array, trials: Array, expected: Array | float) -> Array:
    return (successes + CROWD_PSEUDO_LABELS * expected) / (trials + CROWD_PSEUDO_LABELS)
