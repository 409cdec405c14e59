"""What the variational models share: Dirichlet algebra, and a channel of expected logarithms."""

from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln

from crowdfit._aggregate.base import ChannelAggregator
from crowdfit._core.arrays import Array, safe_log
from crowdfit._em.counts import Channel


class Variational(NamedTuple):
    """Expected log parameters, and the divergence of their posterior from their prior."""

    channel: Channel
    divergence: float


def dirichlet_update(prior: Array, counts: Array) -> tuple[Array, float]:
    """E[log p] under Dirichlet(prior + counts) along the last axis, and its KL from the prior."""
    posterior = prior + counts
    expected_log = digamma(posterior) - digamma(posterior.sum(axis=-1, keepdims=True))
    log_ratio = np.sum(_log_beta(prior) - _log_beta(posterior))
    return expected_log, float(log_ratio + np.sum(counts * expected_log))


def _log_beta(concentration: Array) -> Array:
    return gammaln(concentration).sum(axis=-1) - gammaln(concentration.sum(axis=-1))


class VariationalAggregator(ChannelAggregator):
    """Labels items with the expected logarithms, which ``confusion_`` alone does not give."""

    _state_fields = ("_log_prior", "_log_table")

    def _keep_channel(self, channel: Channel, newcomer: Array) -> None:
        """``newcomer`` is the (state, given label) matrix of any annotator not in the fit."""
        self._log_prior = channel.log_prior
        self._log_table = np.concatenate([channel.log_table, safe_log(newcomer).T[None]])

    def _channel(self) -> Channel:
        return Channel(self._log_prior, self._log_table)
