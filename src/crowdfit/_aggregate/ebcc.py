"""EBCC (Li, Rubinstein & Cohn, ICML 2019): IBCC with hidden subtypes of each class.

    P(labels | class k) = sum_m share[k, m] * product over the labels of confusion[r, k, m, label]

Annotators are independent given the subtype ``m``, and so can err together given only the class.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from crowdfit._aggregate.ibcc import IBCCSteps, confusion_prior
from crowdfit._aggregate.variational import Variational, VariationalAggregator, dirichlet_update
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, option
from crowdfit._core.notices import warn
from crowdfit._core.settings import Seed, check_number, make_rng
from crowdfit._em.blocks import Block, Blocks
from crowdfit._em.counts import (
    Channel,
    Counts,
    class_posterior,
    count_labels,
    vote_counts,
    vote_shares,
)
from crowdfit._em.driver import run_em

# The Dirichlet mass over a class's subtypes. Being small, it lets unneeded ones die out.
_SUBTYPE_MASS = 0.1
# A round holds several tables of (annotator, class, subtype, label); this is 1 GiB each.
_MAX_CELLS = 2**27
# Starts that differ on this share of the items, and on this many, have found different answers.
_MOST_CHANGED, _FEWEST_CHANGED = 0.04, 5


@dataclass(frozen=True)
class EBCCSteps(IBCCSteps):
    """A state is a class and one of its subtypes."""

    def update_states(self, counts: Array) -> tuple[Array, float]:
        counts = counts.reshape(len(self.class_prior), -1)
        n_subtypes = counts.shape[1]
        log_class, class_divergence = super().update_states(counts.sum(axis=1))
        subtype_prior = np.full(n_subtypes, _SUBTYPE_MASS / n_subtypes)
        log_subtype, divergence = dirichlet_update(subtype_prior, counts)
        return (log_class[:, None] + log_subtype).ravel(), class_divergence + divergence


def _random_start(seed: int, n_subtypes: int, block: Block) -> Counts:
    """The vote, with each item's share of a class split at random among its subtypes."""
    shares = vote_shares(block)
    rng = np.random.default_rng([seed, block.first_item])
    states = shares[:, :, None] * rng.dirichlet(np.ones(n_subtypes), shares.shape)
    return count_labels(block, states.reshape(block.n_items, -1))


class _Changes(NamedTuple):
    items: int
    changed: int


def _count_changes(channels: list[Channel], block: Block) -> _Changes:
    """The labelled items, and those whose class is not the same under all the channels."""
    classes = np.stack([class_posterior(channel, block).argmax(axis=1) for channel in channels])
    changed = np.count_nonzero(np.ptp(classes, axis=0)[block.voted])
    return _Changes(int(block.voted.sum()), int(changed))


class EBCC(VariationalAggregator):
    """Each class has subtypes with their own confusion rows, so annotators can err together.

    ``confusion_`` averages over the subtypes.

    Parameters
    ----------
    n_subtypes : int, default=10
        The most subtypes for each class.
    prior_right : float, default=4.0
        The pseudo-count on the diagonal of every confusion matrix.
    prior_wrong : float, default=1.0
        The pseudo-count off the diagonal. Both defaults are those of Li, Rubinstein and Cohn.
    n_init : int, default=3
        The number of random starts. The highest evidence bound wins, with a warning if the starts
        end in different answers. The paper uses 40.
    max_iter : int, default=500
        The most rounds to run.
    tol : float, default=1e-6
        Stop when a round changes the objective by less than this per label. With 0, exactly
        ``max_iter`` rounds are run.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the starts.

    Attributes
    ----------
    {shared_attributes}
    objectives_ : list of float
        The evidence lower bound after each round.

    References
    ----------
    Li, Rubinstein and Cohn, "Exploiting worker correlation for label aggregation in
    crowdsourcing", ICML 2019.

    Examples
    --------
    >>> from crowdfit import Annotations
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"], ["a", "a", "a"]])
    >>> EBCC(random_state=0).fit(y).labels_.tolist()
    ['a', 'b', 'a']
    """

    def __init__(
        self,
        *,
        n_subtypes: int = 10,
        prior_right: float = 4.0,
        prior_wrong: float = 1.0,
        n_init: int = 3,
        max_iter: int = 500,
        tol: float = 1e-6,
        random_state: Seed = None,
    ) -> None:
        self.n_subtypes = n_subtypes
        self.prior_right = prior_right
        self.prior_wrong = prior_wrong
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _fit_blocks(self, blocks: Blocks) -> None:
        check_number("n_subtypes", self.n_subtypes, 1, integer=True)
        check_number("n_init", self.n_init, 1, integer=True)
        n_classes, n_subtypes = blocks.n_classes, self.n_subtypes
        if blocks.n_annotators * n_classes**2 * n_subtypes > _MAX_CELLS:
            raise InputError(
                f"EBCC's tables for {blocks.n_annotators:,} annotators, {n_classes} classes and "
                f"{n_subtypes} subtypes are too large. Lower n_subtypes, or use the method auto."
            )
        prior = confusion_prior(self.prior_right, self.prior_wrong, n_classes)
        # A class that got no vote still needs a proper prior.
        class_prior = np.maximum(blocks.total(vote_counts).states, 1 / n_classes)
        steps = EBCCSteps(class_prior, np.repeat(prior, n_subtypes, axis=0))
        seeds = make_rng(self.random_state).integers(2**32, size=self.n_init).tolist()
        starts = (blocks.total(partial(_random_start, seed, n_subtypes)) for seed in seeds)
        fitted, counts = self._best_run(steps, blocks, starts)
        states = counts.states.reshape(n_classes, n_subtypes).sum(axis=1)
        labels = counts.labels.reshape(-1, n_classes, n_subtypes, n_classes).sum(axis=2)
        self._describe_annotators(Counts(states, labels, 0.0))
        newcomer = np.repeat(self.newcomer_confusion_, n_subtypes, axis=0)
        self._keep_channel(fitted.channel, newcomer)

    def _best_run(
        self, steps: EBCCSteps, blocks: Blocks, starts: Iterable[Counts]
    ) -> tuple[Variational, Counts]:
        """Labels say little of which class a subtype belongs to, so starts can end far apart."""
        runs = (
            run_em(steps, blocks, [one], max_iter=self.max_iter, tol=self.tol) for one in starts
        )
        best, change = next(runs), _Changes(0, 0)
        for run in runs:
            channels = [best.parameters.channel, run.parameters.channel]
            change = max(change, blocks.total(partial(_count_changes, channels)))
            best = max(best, run, key=lambda one: one.objectives[-1])
        if change.changed >= max(_MOST_CHANGED * change.items, _FEWEST_CHANGED):
            warn(
                f"EBCC's random starts disagree on {change.changed:,} of {change.items:,} items, "
                "so its result depends on the seed, as is common where annotators copy one "
                f"another. Raise n_init, or use {option('method', 'auto')}, which has no seed."
            )
        self.n_iter_, self.converged_ = len(best.objectives), best.converged
        self.objectives_ = best.objectives
        return best.parameters, best.statistics
