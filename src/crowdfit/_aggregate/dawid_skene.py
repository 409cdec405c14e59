"""Noisy-channel EM with pooled annotators (Dawid & Skene 1979; Kumar & Narayanan 2014).

    P(class k, labels) = class_prior[k] * product over the labels of confusion[annotator, k, label]

The steps are in ``_annotators/noisy_channel.py``, since the classifiers use them too.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from crowdfit._aggregate.base import ChannelAggregator
from crowdfit._annotators.confusion import CROWD_PSEUDO_LABELS, crowd_confusion
from crowdfit._annotators.noisy_channel import NoisyChannel, pooled_annotators
from crowdfit._core.arrays import Array, safe_log
from crowdfit._core.errors import InputError
from crowdfit._core.settings import Seed, check_choice, check_number, make_rng
from crowdfit._em.blocks import Blocks, LocalBlocks
from crowdfit._em.counts import Channel, Counts, expected_counts, vote_counts
from crowdfit._labels.annotations import Annotations

_POOL_FOLDS = 3


class DawidSkene(ChannelAggregator):
    """One confusion matrix per annotator, fitted by EM.

    EM maximises the log-likelihood plus ``sum(pseudo_count * log confusion)``.

    Parameters
    ----------
    max_annotators : int, "auto" or None, default=None
        M in Kumar and Narayanan: the M - 1 busiest annotators keep their own matrix, and the rest
        share one. None pools nobody. "auto" picks M by the likelihood of held-out labels.
    smoothing : float or "crowd", default="crowd"
        A number is Laplace's pseudo-count for every cell; 0 is plain maximum likelihood. "crowd"
        adds five labels a row, spread as the whole crowd's are, which keeps an annotator with
        few labels from turning into noise.
    init : {"majority", "random"}, default="majority"
        Start from the vote or from random matrices. Only the start gives the hidden classes their
        meaning, so a random one can return them under each other's names.
    n_init : int, default=1
        The number of starts; those after the first are random. The highest objective wins.
    max_iter : int, default=100
        The most rounds to run.
    tol : float, default=1e-6
        Stop when a round changes the objective by less than this per label. With 0, exactly
        ``max_iter`` rounds are run.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the random starts, and the folds that choose M.

    Attributes
    ----------
    max_annotators_ : int
        The M that was used.
    pooled_ : ndarray of bool, of shape (n_annotators,)
        Marks those who share the pool's matrix.
    {shared_attributes}
    objectives_ : list of float
        The objective after each round.

    References
    ----------
    Dawid and Skene, "Maximum likelihood estimation of observer error-rates using the EM
    algorithm", Applied Statistics 28(1), 1979.

    Kumar and Narayanan, MediaEval 2014, for the pooling rule.

    Examples
    --------
    >>> from crowdfit import Annotations
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"], ["a", "a", "a"]])
    >>> DawidSkene().fit(y).labels_.tolist()
    ['a', 'b', 'a']
    """

    _state_fields = ("max_annotators_", "pooled_", "_pool_scores")

    def __init__(
        self,
        *,
        max_annotators: int | str | None = None,
        smoothing: float | str = "crowd",
        init: str = "majority",
        n_init: int = 1,
        max_iter: int = 100,
        tol: float = 1e-6,
        random_state: Seed = None,
    ) -> None:
        self.max_annotators = max_annotators
        self.smoothing = smoothing
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state

    def _fit(self, y: Annotations) -> Array:
        if self.max_annotators != "auto":
            return super()._fit(y)
        scores = self._score_pool_sizes(y)
        blocks = LocalBlocks(y)
        self._fit_pooled(blocks, max(scores, key=scores.__getitem__))
        self._pool_scores = {str(size): score for size, score in scores.items()}
        return blocks.rows(self._block_posterior())

    def _mends_collapse(self) -> bool:
        # Other settings ask for the papers' model exactly.
        return self.smoothing == "crowd" and self.init == "majority"

    def _fit_blocks(self, blocks: Blocks) -> None:
        if self.max_annotators == "auto":
            raise InputError("max_annotators='auto' does not run on a cluster. Give a number.")
        check_number("max_annotators", self.max_annotators, 1, integer=True, also=["auto", None])
        self._fit_pooled(blocks, None if self.max_annotators is None else int(self.max_annotators))
        self._pool_scores = {}

    def _fit_pooled(self, blocks: Blocks, max_annotators: int | None) -> None:
        check_number("smoothing", self.smoothing, also=["crowd"])
        check_choice("init", self.init, ["majority", "random"])
        check_number("n_init", self.n_init, 1, integer=True)
        votes = blocks.total(vote_counts)
        # Fixed from the vote: a prior that moved with the fit could let the objective fall.
        pseudo_counts = (
            CROWD_PSEUDO_LABELS * crowd_confusion(votes.labels)
            if self.smoothing == "crowd"
            else np.full(votes.labels.shape[1:], float(self.smoothing))
        )
        self.pooled_ = pooled_annotators(votes.labels.sum(axis=(1, 2)).round(), max_annotators)
        self.max_annotators_ = min(max_annotators or blocks.n_annotators, blocks.n_annotators)
        steps = NoisyChannel(pseudo_counts, self.pooled_)
        channel, counts = self._run_em(steps, blocks, self._starts(blocks, votes))
        self.class_prior_ = np.exp(channel.log_prior)
        self.confusion_ = np.exp(channel.log_table).transpose(0, 2, 1)
        self.newcomer_confusion_ = (
            self.confusion_[self.pooled_.argmax()]
            if self.pooled_.any()
            else crowd_confusion(counts.labels)
        )

    def _starts(self, blocks: Blocks, votes: Counts) -> Iterator[Counts]:
        rng = make_rng(self.random_state)
        for start in range(self.n_init):
            if start == 0 and self.init == "majority":
                yield votes
            else:
                confusion = rng.dirichlet(np.ones(blocks.n_classes), votes.labels.shape[:2])
                channel = Channel.from_logs(np.zeros(blocks.n_classes), safe_log(confusion))
                yield blocks.total(partial(expected_counts, channel))

    def _score_pool_sizes(self, y: Annotations) -> dict[int, float]:
        """Cross-validated log-likelihood per label, for sizes about a factor of 1.5 apart."""
        n_annotators = len(y.annotators)
        n_sizes = 2 + int(np.log(n_annotators) / np.log(1.5))
        sizes = np.unique(np.geomspace(1, n_annotators, n_sizes).round().astype(int)).tolist()
        voted = np.flatnonzero(y.labels_per_item())
        if len(voted) < _POOL_FOLDS:
            return {1: 0.0}
        # Without a seed the folds are still fixed, so that one input gives one answer.
        folds = make_rng(self.random_state or 0).permutation(len(voted)) % _POOL_FOLDS
        scores = dict.fromkeys(sizes, 0.0)
        for fold in range(_POOL_FOLDS):
            fitted, held_out = y[voted[folds != fold]], y[voted[folds == fold]]
            for size in sizes:
                model = type(self)(**self.get_params() | {"max_annotators": size}).fit(fitted)
                scores[size] += model.score(held_out) * held_out.n_labels / y.n_labels
        return scores

    def _summary(self) -> dict[str, Any]:
        pooling = {
            "max_annotators": self.max_annotators_,
            "annotators_pooled": int(self.pooled_.sum()),
        }
        scores = {"held_out_log_likelihood": self._pool_scores} if self._pool_scores else {}
        return super()._summary() | {"pooling": pooling | scores}
