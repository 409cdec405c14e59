"""Fits a member to discounted labels, with the counts of earlier batches added at every step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._annotators.overlap import ASSUMED_COMPETENCE
from crowdfit._annotators.shrunk import ConfusionMember, Member
from crowdfit._copies.weights import Discounted
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.blocks import Block, add_statistics
from crowdfit._em.counts import count_votes
from crowdfit._em.driver import run_em

# Past this many cells in a table of (annotator, class, class), a round would take seconds.
_MOST_CONFUSION_CELLS = 2**24
_PATTERN_PSEUDO_LABELS = 2.0


class Survey(NamedTuple):
    """What the plain vote says of the whole crowd."""

    pattern: Array  # (class, given label) counts on the checked items
    checked: Array  # (class,) shares summed over the checked items
    lone: Array  # the same over the other items that have a vote


def survey_votes(labels: Discounted) -> Survey:
    """Count the labels against the discounted vote."""

    def survey(block: Block) -> Survey:
        shares, checked = labels.shares(block), labels.checked(block)
        pattern = (sparse.csr_array(count_votes(block)[checked]).T @ shares[checked]).T
        lone = block.voted & ~checked
        return Survey(pattern, shares[checked].sum(axis=0), shares[lone].sum(axis=0))

    return labels.blocks.total(survey)


def has_room_for_confusion(n_annotators: int, n_classes: int) -> bool:
    """Whether the confusion member's tables are small enough to fit."""
    return n_annotators * n_classes**2 <= _MOST_CONFUSION_CELLS


def confusion_member(survey: Survey, misfit: float = 1.0) -> ConfusionMember:
    """The confusion member around the crowd's pattern."""
    # Guesses follow the classes' frequencies, so a lone vote for a rare class is not overruled.
    guesses = (1 - ASSUMED_COMPETENCE) * normalize(survey.checked + survey.lone + 1)
    assumed = ASSUMED_COMPETENCE * np.eye(len(guesses)) + guesses
    return ConfusionMember(normalize(survey.pattern + _PATTERN_PSEUDO_LABELS * assumed), misfit)


def discounted_posterior(
    member: Member, parameters: Any, labels: Discounted, block: Block
) -> tuple[Array, Array]:
    """The (item, class) posterior and each item's log evidence, with copies counted once."""
    if (surplus := labels.surplus(block)) is not None:
        block = replace(block, item_log_prior=-member.log_likelihoods(parameters, surplus))
    return member.posterior(parameters, block)


@dataclass(frozen=True)
class MemberSteps:
    """EM over the checked items. A lone vote would only confirm what the model believes."""

    member: Member
    labels: Discounted
    history: Any = None  # the counts of earlier batches
    class_offset: Array | float = 0.0  # added to the class totals

    def e_step(self, parameters: Any, block: Block) -> Any:
        posterior, log_evidence = discounted_posterior(self.member, parameters, self.labels, block)
        checked = self.labels.checked(block)
        posterior[~checked] = 0
        return self.member.count(block, posterior, float(log_evidence[checked].sum()))

    def m_step(self, statistics: Any) -> Any:
        return self.member.estimate(self.totals(statistics))

    def objective(self, parameters: Any, statistics: Any) -> float:
        # The priors move with the fit, so there is no bound to climb. This shows when it settles.
        return float(statistics.log_likelihood)

    def totals(self, statistics: Any) -> Any:
        """The batch's counts with all that is added to them."""
        totals = statistics if self.history is None else add_statistics(statistics, self.history)
        return totals._replace(states=np.maximum(totals.states + self.class_offset, 0))


class Fit(NamedTuple):
    """A member and its counts over all batches."""

    member: Member
    counts: Any
    n_iter: int = 0
    converged: bool = True

    def proba(self, labels: Discounted) -> Callable[[Block], Array]:
        """A function from one of the blocks to its (item, class) posterior."""
        parameters = self.member.estimate(self.counts)
        return lambda block: discounted_posterior(self.member, parameters, labels, block)[0]


def fit_member(steps: MemberSteps, max_iter: int, tol: float, start: Array | None = None) -> Fit:
    """Run EM from an (item, class) ``start``, by default the vote, and from any gold."""
    run = run_em(steps, steps.labels.blocks, _starts(steps, start), max_iter=max_iter, tol=tol)
    return Fit(steps.member, steps.totals(run.statistics), len(run.objectives), run.converged)


def _starts(steps: MemberSteps, start: Array | None) -> Iterator[Any]:
    member, labels = steps.member, steps.labels

    def from_start(block: Block) -> Any:
        proba = labels.shares(block) if start is None else block.rows_of(start)
        return member.count(block, proba * labels.checked(block)[:, None])

    def from_gold(block: Block) -> Any:
        gold = np.full(block.n_items, -1) if block.gold_codes is None else block.gold_codes
        return member.count(block, (gold[:, None] == np.arange(block.n_classes)).astype(float))

    # The vote misleads when most annotators are wrong together, which only gold or history shows.
    if steps.history is None:
        yield labels.blocks.total(from_start)
    if steps.history is not None or labels.blocks.blocks[0].gold_codes is not None:
        yield labels.blocks.total(from_gold)
