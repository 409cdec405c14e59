"""MACE (Hovy, Berg-Kirkpatrick, Vaswani & Hovy, NAACL 2013), fitted by variational Bayes."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._aggregate.variational import VariationalAggregator, dirichlet_update
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Block, Blocks
from crowdfit._em.counts import Channel, expected_counts, vote_counts
from crowdfit._em.driver import run_em


class Habits(NamedTuple):
    channel: Channel
    known_share: Array  # (annotator, label): the part of the right labels that were not guesses
    divergence: float


class Answers(NamedTuple):
    """Expected counts by (annotator, given label)."""

    known: Array
    given: Array
    log_likelihood: float


@dataclass(frozen=True)
class MACESteps:
    """Maximises the evidence lower bound under Beta and Dirichlet priors."""

    competence_prior: float
    guess_prior: float

    def e_step(self, parameters: Habits, block: Block) -> Answers:
        counts = expected_counts(parameters.channel, block)
        known = np.einsum("rkk->rk", counts.labels) * parameters.known_share
        return Answers(known, counts.labels.sum(axis=1), counts.log_likelihood)

    def m_step(self, statistics: Answers) -> Habits:
        modes, guesses = _modes_and_guesses(statistics)
        n_classes = guesses.shape[1]
        log_modes, mode_divergence = dirichlet_update(np.full(2, self.competence_prior), modes)
        log_guesses, divergence = dirichlet_update(np.full(n_classes, self.guess_prior), guesses)
        log_known, log_guessed = log_modes[:, :1], log_modes[:, 1:] + log_guesses
        log_right = np.logaddexp(log_known, log_guessed)
        diagonal = np.eye(n_classes, dtype=bool)
        log_table = np.where(diagonal, log_right[:, :, None], log_guessed[:, :, None])
        channel = Channel(np.full(n_classes, -np.log(n_classes)), log_table)
        return Habits(channel, np.exp(log_known - log_right), mode_divergence + divergence)

    def objective(self, parameters: Habits, statistics: Answers) -> float:
        return statistics.log_likelihood - parameters.divergence

    def confusion(self, statistics: Answers) -> tuple[Array, Array]:
        """The posterior means of each annotator's competence and confusion matrix."""
        modes, guesses = _modes_and_guesses(statistics)
        competence = normalize(modes + self.competence_prior)[:, :1, None]
        guessed = (1 - competence) * normalize(guesses + self.guess_prior)[:, None]
        return competence.ravel(), competence * np.eye(guesses.shape[1]) + guessed


def _modes_and_guesses(answers: Answers) -> tuple[Array, Array]:
    """Each annotator's (known, guessed) totals, and their guesses by label."""
    guesses = np.maximum(answers.given - answers.known, 0)
    return np.column_stack([answers.known.sum(axis=1), guesses.sum(axis=1)]), guesses


class MACE(VariationalAggregator):
    """Each annotator either knows an item's class, or guesses from a distribution of their own.

    The classes are taken to be equally likely, as in the paper. The paper's ten random starts
    are replaced by one from the vote, so the fit is deterministic.

    Parameters
    ----------
    competence_prior, guess_prior
        The pseudo-counts for knowing and for guessing, and for each class among the guesses.
    max_iter, tol
        Stop when a round gains less than ``tol`` per label. ``tol=0`` runs ``max_iter`` rounds.

    Attributes
    ----------
    competence_ : (annotator,)
        The share of each annotator's labels that are not guesses.

    >>> from crowdfit import Annotations
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"], ["a", "a", "a"]])
    >>> MACE().fit(y).labels_.tolist()
    ['a', 'b', 'a']
    """

    _state_fields = ("competence_",)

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
        votes = blocks.total(vote_counts).labels
        # Of the labels that agree with the vote, one in K could be a lucky guess.
        known = np.einsum("rkk->rk", votes) * (1 - 1 / blocks.n_classes)
        start = Answers(known, votes.sum(axis=1), 0.0)
        run = run_em(steps, blocks, [start], max_iter=self.max_iter, tol=self.tol)
        self._record_run(run)
        known, given, _ = run.statistics
        crowd = Answers(known.sum(axis=0)[None], given.sum(axis=0)[None], 0.0)
        self.competence_, self.confusion_ = steps.confusion(run.statistics)
        self.newcomer_confusion_ = steps.confusion(crowd)[1][0]
        self._keep_channel(run.parameters.channel, self.newcomer_confusion_)
        self.class_prior_ = normalize(
            blocks.total(partial(expected_counts, self._channel())).states
        )
