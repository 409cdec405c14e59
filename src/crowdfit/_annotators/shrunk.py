"""Two models of annotators, each drawn towards the crowd, that turn counts into a posterior.

    confusion:   P(label l | class k, annotator r) = confusion[r, k, l]
    competence:  P(label l | class k, annotator r) = c[r] * [l == k] + (1 - c[r]) * guesses[r, l]

The first is Dawid & Skene's (1979) with the prior of ``confusion.py``, and the second is MACE's
(Hovy et al., 2013). In both, a source that gives one class or abstains follows ``one_sided.py``.
Both get their parameters from additive counts alone. The counts of earlier batches are therefore
all the history that an update needs, and a row of zeros is a newcomer.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from crowdfit._annotators.case_mix import CaseMix
from crowdfit._annotators.confusion import (
    CROWD_PSEUDO_LABELS,
    SkillPrior,
    leaning_prior,
    shrink,
    shrunk_confusion,
)
from crowdfit._annotators.one_sided import SOURCE_FALSE_ALARMS, Sources
from crowdfit._annotators.overlap import ASSUMED_COMPETENCE
from crowdfit._annotators.weighted_vote import (
    RightCounts,
    VoteWeights,
    count_right,
    expected_right,
    know_or_guess,
    vote_proba,
)
from crowdfit._core.arrays import TINY, Array, normalize, safe_log
from crowdfit._em.blocks import Block, Statistics
from crowdfit._em.counts import Channel, Counts, class_posterior, count_labels, expected_counts

Parameters = TypeVar("Parameters")


@dataclass(frozen=True)
class Shrinkage(CaseMix):
    """How strongly annotators are drawn towards the crowd. Strengths count pseudo-labels."""

    # The prior on an annotator's skill, on each row of their matrix and on their guesses.
    prior_labels: float = 10.0
    # The prior on a row also grows by this share of the row's labels. Real annotators do not follow
    # the model, and with a prior that fades the hidden classes drift to fit their shared errors.
    prior_growth: float = 0.3
    # The prior on an annotator's competence, and on the rows of the matrices that are reported.
    crowd_labels: float = CROWD_PSEUDO_LABELS
    # The prior on each row of the crowd's matrix, and the share of known labels that it assumes.
    pattern_labels: float = 2.0
    assumed_competence: float = ASSUMED_COMPETENCE
    # Fixed-point steps that solve for each annotator's skill, and for their competence.
    skill_steps: int = 3
    competence_steps: int = 8
    # The same for their leaning towards one of two labels. With 0, the prior has no leaning.
    leaning_steps: int = 3
    # The class shares are drawn towards the vote's by this many items, and the crowd's competence
    # by this share of the way. With few labels an item, both would drift until one class took all.
    class_prior_items: float = 50.0
    competence_from_vote: float = 0.3
    # Under three votes cannot tell a common class from a common mistake, however many items have
    # them. The confusion model's pull on the class shares therefore grows by this many items for
    # each such item, times their share of the items to this power: a few fuller ones settle it.
    class_prior_growth: float = 2.0
    sparse_share_power: float = 4.0
    # Lone votes are thinned to this multiple of the rate at which items get a second opinion, and
    # one item counts for at most this many typical ones. See ``_copies/selection.py``.
    kept_per_checked: float = 2.0
    most_typical_items: float = 10.0
    # The chance of taking anyone in an ordinary crowd for a one-sided source.
    source_false_alarms: float = SOURCE_FALSE_ALARMS
    # Where the crowd shares its errors, experts too agree against it. Only pairs with under this
    # share of the expected disagreement are then taken for copies.
    strict_copy_ratio: float = 0.05
    # Past this many (annotator, class, class) cells a round would take seconds, and only the
    # competence model is fitted.
    most_confusion_cells: int = 2**24

    def affords_confusion(self, n_annotators: int, n_classes: int) -> bool:
        return n_annotators * n_classes**2 <= self.most_confusion_cells


class VoteSummary(NamedTuple):
    """What the plain vote says of the whole crowd."""

    pattern: Array  # (class, given label) counts on the items that the fit learns from
    checked: Array  # (class,) vote shares summed over those items
    lone: Array  # the same over the lone votes that it leaves out
    sparse_items: float = 0.0  # how many of those learned from have under three votes and no gold
    compared_items: float = 0.0  # how many have a second opinion
    unanimous_items: float = 0.0  # how many of those have labels that all agree

    @property
    def class_shares(self) -> Array:
        return normalize(self.checked + self.lone + 1)

    @property
    def mostly_lone(self) -> bool:
        """Whether most items have no second opinion."""
        return bool(2 * self.compared_items < np.sum(self.checked + self.lone) - 0.5)

    @property
    def lone_share(self) -> float:
        """The share of the items that have no second opinion."""
        return max(1 - self.compared_items / max(float(np.sum(self.checked + self.lone)), 1), 0)

    def sparsity(self, power: float) -> float:
        """1 if no item has three votes or gold, falling to 0 as more of them do."""
        return float((self.sparse_items / max(self.checked.sum(), 1)) ** power)

    def competence(self, assumed: float, strength: float) -> float:
        """The labels' agreement with the vote, from 0 at chance to 1, drawn towards ``assumed``."""
        n_labels, chance = self.pattern.sum(), self.class_shares @ self.class_shares
        beyond = np.maximum(np.trace(self.pattern) - n_labels * chance, 0)
        return float(shrink(beyond, n_labels * (1 - chance), assumed, strength))


def _log_class_prior(totals: Array, votes: VoteSummary, strength: float) -> Array:
    return safe_log(normalize(totals + 1 + strength * votes.class_shares))


def _source_weights(
    sources: Sources, right: Array, given: Array, totals: Array, shrinkage: Shrinkage
) -> tuple[Array, Array, Array]:
    """``Sources.log_weights`` from (annotator, given label) counts of right and of all labels."""
    cells, prior = sources[:2], (shrinkage.assumed_competence, shrinkage.crowd_labels)
    return sources.log_weights(right[cells], given[cells], totals + 1, *prior)


class AnnotatorModel(Protocol[Parameters, Statistics]):
    """Counts are named tuples: class totals, then arrays by annotator, then a log-likelihood."""

    def count(self, block: Block, posterior: Array, log_likelihood: float = 0.0) -> Statistics:
        """The counts under an (item, class) posterior. A row of zeros leaves its item out."""

    def estimate(self, counts: Statistics) -> Parameters:
        """Parameters from counts."""

    def expected(self, parameters: Parameters, block: Block) -> Statistics:
        """The counts under the model's own posterior, by the block's ``item_weights``."""

    def proba(self, parameters: Parameters, block: Block) -> Array:
        """The (item, class) posterior."""

    def confusion(self, counts: Statistics, annotators: Array | slice) -> Array:
        """The (annotator, true class, given label) matrices of some annotators."""

    def accuracy(self, counts: Statistics) -> Array:
        """The (annotator, class) diagonals of those matrices."""


class ConfusionModel:
    """A matrix for each annotator, drawn towards the crowd's pattern at the annotator's own skill.

    The pattern comes from the vote and stays fixed, which keeps each class's meaning. ``misfit``
    runs from 0 for annotators who err independently, as the model assumes, to 1 for a usual crowd.
    ``teams``, also from 0 to 1, is how far an item's prior follows its annotators' ``case_mix``.
    """

    count = staticmethod(count_labels)
    expected = staticmethod(expected_counts)
    proba = staticmethod(class_posterior)

    def __init__(
        self, shrinkage: Shrinkage, votes: VoteSummary, misfit: float = 1.0, teams: float = 0.0
    ) -> None:
        self.shrinkage, self.misfit, known = shrinkage, misfit, shrinkage.assumed_competence
        # Guesses follow the classes' frequencies, so a lone vote for a rare class is not overruled.
        assumed = know_or_guess(np.array([known]), votes.class_shares[None])[0]
        self.votes, self.teams = votes, teams
        self.pattern = shrunk_confusion(votes.pattern, assumed, shrinkage.pattern_labels)
        unsettled = votes.sparse_items * votes.sparsity(shrinkage.sparse_share_power)
        self._class_prior_items = (
            shrinkage.class_prior_items + shrinkage.class_prior_growth * unsettled
        )

    def estimate(self, counts: Counts) -> Channel:
        prior, seen = self._prior(counts), np.einsum("rkl->rk", counts.labels)[:, :, None]
        shrinkage, grown = self.shrinkage, self._growth(counts.labels, prior, seen) * seen
        # With more classes a leaning is not mistaken for skill, and fitting one only adds noise.
        strength, steps = shrinkage.prior_labels, shrinkage.leaning_steps * (len(self.pattern) == 2)
        # The part that grows has no leaning: it is there to hold the classes' meaning.
        own = leaning_prior(self.pattern, counts.labels, strength, steps) if steps else prior
        confusion = shrink(counts.labels + grown * prior, seen + grown, own, strength)
        log_prior = _log_class_prior(counts.states, self.votes, self._class_prior_items)
        log_confusion, given = safe_log(confusion), np.einsum("rkl->rl", counts.labels)
        if self.teams:
            mix = shrinkage.mix_per_label(seen[..., 0], counts.states.sum(), self.teams)
            log_confusion += mix[..., None]
        sources = Sources.find(given, shrinkage.source_false_alarms)
        if len(sources.annotators):
            right, (rows, classes, _) = np.einsum("rkk->rk", counts.labels), sources
            hit, miss, silence = _source_weights(sources, right, given, counts.states, shrinkage)
            log_confusion[rows, :, classes] = miss[:, None]
            log_confusion[rows, classes, classes] = hit
            log_prior += silence
        return Channel.from_logs(log_prior, log_confusion)

    def confusion(self, counts: Counts, annotators: Array | slice) -> Array:
        # Without the prior's growth: it steadies the consensus, but would blur the description.
        prior = self._prior(counts)[annotators]
        return shrunk_confusion(counts.labels[annotators], prior, self.shrinkage.crowd_labels)

    def accuracy(self, counts: Counts) -> Array:
        return np.einsum("rkk->rk", self.confusion(counts, slice(None)))

    def _prior(self, counts: Counts) -> Array:
        strength, steps = self.shrinkage.prior_labels, self.shrinkage.skill_steps
        return SkillPrior.from_counts(self.pattern, counts.labels, strength, steps).matrices()

    def _growth(self, labels: Array, prior: Array, seen: Array) -> float:
        """The prior stops growing if the model fits and annotators clearly have their own ways."""
        if self.misfit >= 1:
            return self.shrinkage.prior_growth
        pearson = np.sum((labels - prior * seen) ** 2 / (prior * seen + prior))
        by_chance = (len(self.pattern) - 1) * np.sum(seen / (seen + 1))
        alike = float(by_chance / max(pearson, by_chance, TINY))
        return self.shrinkage.prior_growth * max(self.misfit, alike)


@dataclass(frozen=True)
class CompetenceModel:
    """MACE's annotators, who know or else guess, with a fitted class prior and the crowd as prior.

    It cannot describe one class being taken for another, and so it cannot drift that way either.
    """

    shrinkage: Shrinkage
    votes: VoteSummary
    count = staticmethod(count_right)
    expected = staticmethod(expected_right)
    proba = staticmethod(vote_proba)

    def estimate(self, counts: RightCounts) -> VoteWeights:
        competence, guesses = self._competence_and_guesses(counts)
        wrong = (1 - competence[:, None]) * guesses
        log_wrong, log_right = safe_log(wrong), safe_log(competence[:, None] + wrong)
        (states, right, given, _), shrinkage = counts, self.shrinkage
        log_prior = _log_class_prior(states, self.votes, shrinkage.class_prior_items)
        sources = Sources.find(given, shrinkage.source_false_alarms)
        if len(sources.annotators):
            hit, miss, silence = _source_weights(sources, right, given, states, shrinkage)
            log_right[sources[:2]], log_wrong[sources[:2]] = hit, miss
            log_prior += silence
        return VoteWeights(log_prior, log_wrong, log_right)

    def confusion(self, counts: RightCounts, annotators: Array | slice) -> Array:
        competence, guesses = self._competence_and_guesses(counts)
        return know_or_guess(competence[annotators], guesses[annotators])

    def accuracy(self, counts: RightCounts) -> Array:
        competence, guesses = self._competence_and_guesses(counts)
        return competence[:, None] + (1 - competence[:, None]) * guesses

    def _competence_and_guesses(self, counts: RightCounts) -> tuple[Array, Array]:
        """Found by EM on which of the right labels were known, and not lucky guesses."""
        (states, right, given, _), prior = counts, self.shrinkage
        n_labels, classes, strength = given.sum(axis=1), normalize(states + 1), prior.crowd_labels
        crowd_guesses = normalize(given.sum(axis=0) + strength * classes)
        # The start: accuracy beyond what the annotator's own mix of labels would get by chance.
        chance = np.einsum("rl,l->r", given, classes)
        beyond = (right.sum(axis=1) - chance) / (n_labels - chance + 1)
        known = np.minimum(np.maximum(beyond, 0.01)[:, None] * given, right)
        by_vote = self.votes.competence(prior.assumed_competence, strength)
        for _ in range(prior.competence_steps):
            crowd = shrink(known.sum(), n_labels.sum(), prior.assumed_competence, strength)
            crowd += prior.competence_from_vote * (by_vote - crowd)
            competence = shrink(known.sum(axis=1), n_labels, crowd, strength)
            guesses = normalize(np.maximum(given - known, 0) + prior.prior_labels * crowd_guesses)
            knowing = competence[:, None]
            known = right * knowing / (knowing + (1 - knowing) * guesses)
        return competence, guesses
