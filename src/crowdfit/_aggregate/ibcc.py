"""Variational IBCC (Kim & Ghahramani, AISTATS 2012; Simpson et al. 2013).

    q(class k) ~ exp(E[log class_prior[k]] + sum over the labels of E[log confusion[r, k, label]])

The class prior and each row of a matrix have Dirichlet priors, and so Dirichlet posteriors.
"""

from dataclasses import dataclass

import numpy as np

from crowdfit._aggregate.variational import Variational, VariationalAggregator, dirichlet_update
from crowdfit._annotators.confusion import crowd_confusion
from crowdfit._core.arrays import Array, normalize
from crowdfit._core.settings import check_number
from crowdfit._em.blocks import Block, Blocks
from crowdfit._em.counts import Channel, Counts, expected_counts, vote_counts


def confusion_prior(right: float, wrong: float, n_classes: int) -> Array:
    """Dirichlet pseudo-counts by (true class, given label)."""
    check_number("prior_right", right, above=True)
    check_number("prior_wrong", wrong, above=True)
    return np.where(np.eye(n_classes, dtype=bool), float(right), float(wrong))


@dataclass(frozen=True)
class IBCCSteps:
    """Maximises the evidence lower bound."""

    class_prior: Array  # (class,)
    label_prior: Array  # (state, given label)

    def e_step(self, parameters: Variational, block: Block) -> Counts:
        return expected_counts(parameters.channel, block)

    def m_step(self, statistics: Counts) -> Variational:
        log_prior, state_divergence = self.update_states(statistics.states)
        log_confusion, divergence = dirichlet_update(self.label_prior, statistics.labels)
        channel = Channel.from_logs(log_prior, log_confusion)
        return Variational(channel, state_divergence + divergence)

    def objective(self, parameters: Variational, statistics: Counts) -> float:
        return statistics.log_likelihood - parameters.divergence

    def update_states(self, counts: Array) -> tuple[Array, float]:
        """The expected log-probability of each state, and its divergence from the prior."""
        return dirichlet_update(self.class_prior, counts)


class IBCC(VariationalAggregator):
    """Dawid-Skene with Dirichlet priors, keeping the uncertainty of each confusion matrix.

    Parameters
    ----------
    prior_right : float, default=4.0
        The pseudo-count on the diagonal of every confusion matrix.
    prior_wrong : float, default=1.0
        The pseudo-count off the diagonal. Both defaults are those of Li, Rubinstein and Cohn.
    max_iter : int, default=500
        The most rounds to run.
    tol : float, default=1e-7
        Stop when a round changes the objective by less than this per label. With 0, exactly
        ``max_iter`` rounds are run.

    Attributes
    ----------
    {shared_attributes}
    objectives_ : list of float
        The evidence lower bound after each round.

    References
    ----------
    Kim and Ghahramani, "Bayesian classifier combination", AISTATS 2012.

    Li, Rubinstein and Cohn, "Exploiting worker correlation for label aggregation in
    crowdsourcing", ICML 2019.

    Examples
    --------
    >>> from crowdfit import Annotations
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"], ["a", "a", "a"]])
    >>> IBCC().fit(y).labels_.tolist()
    ['a', 'b', 'a']
    """

    def __init__(
        self,
        *,
        prior_right: float = 4.0,
        prior_wrong: float = 1.0,
        max_iter: int = 500,
        tol: float = 1e-7,
    ) -> None:
        self.prior_right = prior_right
        self.prior_wrong = prior_wrong
        self.max_iter = max_iter
        self.tol = tol

    def _fit_blocks(self, blocks: Blocks) -> None:
        prior = confusion_prior(self.prior_right, self.prior_wrong, blocks.n_classes)
        steps = IBCCSteps(np.ones(blocks.n_classes), prior)
        fitted, counts = self._run_em(steps, blocks, [blocks.total(vote_counts)])
        self.class_prior_ = normalize(counts.states + steps.class_prior)
        self.confusion_ = normalize(counts.labels + prior)
        self.newcomer_confusion_ = crowd_confusion(counts.labels)
        self._keep_channel(fitted.channel, self.newcomer_confusion_)
