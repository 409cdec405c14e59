"""MACE (Hovy, Berg-Kirkpatrick, Vaswani & Hovy, NAACL 2013), fitted by variational Bayes.

    P(label l | class k, annotator r) = c[r] * [l == k] + (1 - c[r]) * guesses[r, l]

The competence ``c[r]`` has a Beta prior, and ``guesses[r]`` a Dirichlet prior.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._aggregate.base import ChannelAggregator
from crowdfit._aggregate.variational import dirichlet_update
from crowdfit._annotators.weighted_vote import (
    RightCounts,
    VoteWeights,
    expected_right,
    know_or_guess,
    right_under_vote,
    vote_proba,
)
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Block, Blocks


class MACEParameters(NamedTuple):
    """Expected log weights, and the divergence of their posterior from their prior."""

    weights: VoteWeights
    divergence: float


@dataclass(frozen=True)
class MACESteps:
    """Maximises the evidence lower bound. In its counts, a lucky guess is not counted as right."""

    competence_prior: float
    guess_prior: float

    def e_step(self, parameters: MACEParameters, block: Block) -> RightCounts:
        weights = parameters.weights
        counts = expected_right(weights, block)
        luck = np.exp(weights.log_wrong - weights.log_right)
        return counts._replace(right=counts.right * (1 - luck))

    def m_step(self, statistics: RightCounts) -> MACEParameters:
        modes, guesses = _modes_and_guesses(statistics)
        n_classes = guesses.shape[1]
        log_modes, mode_divergence = dirichlet_update(np.full(2, self.competence_prior), modes)
        log_guesses, divergence = dirichlet_update(np.full(n_classes, self.guess_prior), guesses)
        log_wrong = log_modes[:, 1:] + log_guesses
        log_prior = np.full(n_classes, -np.log(n_classes))
        weights = VoteWeights(log_prior, log_wrong, np.logaddexp(log_modes[:, :1], log_wrong))
        return MACEParameters(weights, mode_divergence + divergence)

    def objective(self, parameters: MACEParameters, statistics: RightCounts) -> float:
        return statistics.log_likelihood - parameters.divergence

    def means(self, statistics: RightCounts) -> tuple[Array, Array]:
        """The posterior means of each annotator's competence and distribution of guesses."""
        modes, guesses = _modes_and_guesses(statistics)
        return normalize(modes + self.competence_prior)[:, 0], normalize(guesses + self.guess_prior)


def _modes_and_guesses(counts: RightCounts) -> tuple[Array, Array]:
    """Each annotator's (known, guessed) totals, and their guesses by label."""
    guesses = np.maximum(counts.given - counts.right, 0)
    return np.column_stack([counts.right.sum(axis=1), guesses.sum(axis=1)]), guesses


class MACE(ChannelAggregator):
    """Each annotator either knows an item's class, or guesses from a distribution of their own.

    The classes are taken to be equally likely, as in the paper. The paper's ten random starts
    are replaced by one from the vote, so the fit is deterministic.

    Parameters
    ----------
    competence_prior : float, default=0.5
        The pseudo-count for knowing, and for guessing.
    guess_prior : float, default=10.0
        The pseudo-count for each class among an annotator's guesses.
    max_iter : int, default=200
        The most rounds to run.
    tol : float, default=1e-6
        Stop when a round changes the objective by less than this per label. With 0, exactly
        ``max_iter`` rounds are run.

    Attributes
    ----------
    competence_ : ndarray of shape (n_annotators,)
        The share of each annotator's labels that are not guesses.
    {shared_attributes}
    objectives_ : list of float
        The evidence lower bound after each round.

    References
    ----------
    Hovy, Berg-Kirkpatrick, Vaswani and Hovy, "Learning whom to trust with MACE", NAACL 2013.

    Examples
    --------
    >>> from crowdfit import Annotations
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"], ["a", "a", "a"]])
    >>> MACE().fit(y).labels_.tolist()
    ['a', 'b', 'a']
    """

    _state_fields = ("competence_", "_log_wrong", "_log_right")

    def __init__(
        self,
        *,
        competence_prior: float = 0.5,
        guess_prior: float = 10.0,
        max_iter: int = 200,
        tol: float = 1e-6,
    ) -> None:
        self.competence_prior = competence_prior
        self.guess_prior = guess_prior
        self.max_iter = max_iter
        self.tol = tol

    def _fit_blocks(self, blocks: Blocks) -> None:
        check_number("competence_prior", self.competence_prior, above=True)
        check_number("guess_prior", self.guess_prior, above=True)
        steps = MACESteps(self.competence_prior, self.guess_prior)
        votes = blocks.total(right_under_vote)
        # Of the labels that agree with the vote, one in K could be a lucky guess.
        start = votes._replace(right=votes.right * (1 - 1 / blocks.n_classes))
        parameters, counts = self._run_em(steps, blocks, [start])
        states, right, given, _ = counts
        crowd = RightCounts(states, right.sum(axis=0)[None], given.sum(axis=0)[None], 0.0)
        self.competence_, guesses = steps.means(counts)
        self.confusion_ = know_or_guess(self.competence_, guesses)
        self.newcomer_confusion_ = know_or_guess(*steps.means(crowd))[0]
        self.class_prior_ = normalize(states)
        fitted, newcomer = parameters.weights, steps.m_step(crowd).weights
        self._log_wrong = np.vstack([fitted.log_wrong, newcomer.log_wrong])
        self._log_right = np.vstack([fitted.log_right, newcomer.log_right])

    def _block_posterior(self) -> "partial[Array]":
        uniform = np.zeros(len(self.class_prior_))
        return partial(vote_proba, VoteWeights(uniform, self._log_wrong, self._log_right))
