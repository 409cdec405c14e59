"""The plain vote: ``proba[n, k]`` is the share of item ``n``'s labels that name class ``k``."""

from functools import partial
from typing import Any

import numpy as np

from crowdfit._aggregate.base import ChannelAggregator
from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Blocks
from crowdfit._em.counts import vote_counts, vote_shares
from crowdfit._labels.annotations import Annotations


class MajorityVote(ChannelAggregator):
    """Each item gets the class with the most votes; ``proba_`` holds the shares of the vote.

    A tie goes to the earliest class and is marked in ``ties_``.

    Attributes
    ----------
    ties_ : ndarray of bool, of shape (n_items,)
        Marks the items on which several classes share the most votes.
    {shared_attributes}
    objectives_ : list of float
        Empty, since the vote takes no rounds.

    Examples
    --------
    >>> from crowdfit import Annotations
    >>> vote = MajorityVote().fit(Annotations.from_wide([["a", "b", "b"], ["a", "b", None]]))
    >>> vote.labels_.tolist(), vote.ties_.tolist()
    (['b', 'a'], [False, True])
    """

    _can_collapse = False

    @property
    def ties_(self) -> Array:
        """Marks the items on which several classes share the most votes."""
        leaders = np.sum(self.proba_ == self.proba_.max(axis=1, keepdims=True), axis=1)
        ties: Array = (leaders > 1) & self._labelled
        return ties

    def _fit_blocks(self, blocks: Blocks) -> None:
        self._describe_annotators(blocks.total(vote_counts))

    def _block_posterior(self) -> "partial[Array]":
        return partial(vote_shares)

    def _unchecked_votes(self, y: Annotations) -> Array:
        return self._posterior(y)

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {"ties": int(self.ties_.sum())}
