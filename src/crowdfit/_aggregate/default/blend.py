"""Blends the two models' posteriors into probabilities that can be believed.

For an item with ``n`` effective votes, each model's posterior ``p`` is first tempered:

    gap[k] = (max(log p) - log p[k]) * n ** -vote_discount
    tempered = (1 - u) * softmax(-c * arcsinh(gap / c)) + u / n_classes

Here ``c`` is the tuning's ``linear_log_odds`` and ``u`` its ``uniform_share``. With a support ``s``
below 1, the gaps are those of ``(1 - s) * log(class_shares) - s * gap``, and the top class is
lifted if it would be overtaken. The consensus is the weighted mean of the two models, with a
``guessed_share`` spread over all classes. With gold it is then
``softmax(sharpness * log(mean) + class_shift)``.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from crowdfit._aggregate.default.ordinal import towards_bell
from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._annotators.calibration import temper
from crowdfit._annotators.confusion import shrink
from crowdfit._annotators.shrunk import VoteSummary
from crowdfit._checks.chance import too_perfect
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._em.posterior import softmax

# Weak evidence still picks the label, by a narrow lead, unless another class is far commoner.
_LEAST_KEPT, _MOST_LIFT = 1e-3, np.log(4)
# After this many items without a split vote, copies are as likely as near-perfect annotators.
_EVEN_ODDS_ITEMS = 300
_MOST_GUESSED = 0.9


class Blend(NamedTuple):
    """How the models' posteriors become the consensus."""

    competence_share: float  # the confusion model has the rest
    vote_discount: float
    sharpness: float = 1.0
    class_shift: Array | None = None
    support: float = 1.0  # see ``support.py``
    class_shares: Array | None = None
    bell_share: float = 0.0  # for grades; see ``towards_bell``
    keeps_lone_votes: bool = False  # see ``keep_votes``, which follows ``apply``
    guessed_share: float = 0.0  # see ``guessed_share``

    @classmethod
    def without_gold(cls, correlation: float, votes: VoteSummary, tuning: Tuning) -> Self:
        """The more annotators err together, the less many votes and a flexible model are worth.

        That model is also worth less where items have too few votes to show its matrices.
        """
        relative = correlation / tuning.strong_correlation
        sparsity = votes.sparsity(tuning.sparse_share_power)
        confusion_share = (1 - tuning.sparse_competence_share * sparsity) / (relative**2 + 1)
        return cls(1 - confusion_share, tuning.full_discount * min(relative, 1))

    def apply(self, posteriors: Sequence[Array], votes: Array, tuning: Tuning) -> Array:
        """The consensus from each model's (item, class) posterior and each item's votes."""
        tempered = [self.temper(posterior, votes, tuning) for posterior in posteriors]
        proba = tempered[0] + self.competence_share * (tempered[-1] - tempered[0])
        if self.guessed_share:
            proba += self.guessed_share * (1 / proba.shape[1] - proba)
        if self.class_shift is None:
            return proba
        return softmax(self.sharpness * safe_log(proba) + self.class_shift)

    def temper(self, posterior: Array, votes: Array, tuning: Tuning) -> Array:
        """One model's posterior made less certain. Unordered classes keep their top one."""
        if self.bell_share:
            posterior = towards_bell(posterior, self.bell_share)
        logs = safe_log(np.ascontiguousarray(posterior.T))
        discount = np.clip(votes, 1, tuning.most_votes) ** -self.vote_discount
        gaps = (logs.max(axis=0) - logs) * discount
        if self.class_shares is not None and self.support < 1:
            # Stretched, so that the shares come through the compression below as they are.
            log_shares = np.log(self.class_shares / self.class_shares.max())
            linear = tuning.linear_log_odds
            gaps = self._towards_shares(gaps, linear * np.sinh(log_shares / linear))
        return temper(gaps.T, tuning.linear_log_odds, tuning.uniform_share)

    def _towards_shares(self, gaps: Array, log_shares: Array) -> Array:
        """(class, item) gaps at the support. The top class is lifted if it would be overtaken."""
        logs = (1 - self.support) * (log_shares[:, None] - _LEAST_KEPT * gaps) - self.support * gaps
        lifted = np.minimum(logs.max(axis=0) + _LEAST_KEPT, logs + _MOST_LIFT)
        logs = np.where((gaps == 0) & (logs < logs.max(axis=0)), lifted, logs)
        return logs.max(axis=0) - logs

    def with_support(self, support: float, class_shares: Array) -> Self:
        """The less is borne out, the more the flexible model has fitted noise."""
        share = 1 - support * (1 - self.competence_share)
        return self._replace(competence_share=share, support=support, class_shares=class_shares)


def guessed_share(votes: VoteSummary, right: Array, tuning: Tuning) -> float:
    """The share of the consensus that is taken for a guess, because annotators never differ.

    The longer that lasts, the likelier their labels are copies of one answer, whose competence can
    only be assumed or measured on gold. ``right`` marks the gold items that they have right.
    """
    items, chance = votes.unanimous_items, float(votes.class_shares @ votes.class_shares)
    if items < votes.compared_items or not too_perfect(items, chance):
        return 0.0
    guessed = np.sum(~right) / (1 - 1 / len(votes.class_shares))
    share = shrink(
        guessed, np.array(len(right)), 1 - tuning.assumed_competence, tuning.crowd_labels
    )
    return min(float(share), _MOST_GUESSED) * items / (items + _EVEN_ODDS_ITEMS)


def keep_votes(proba: Array, votes: Array) -> Array:
    """Give each item's vote, where it is not -1, at least a narrow lead."""
    rows = np.flatnonzero(votes >= 0)
    rows = rows[proba[rows, votes[rows]] < proba[rows].max(axis=1)]
    lifted = proba.copy()
    lifted[rows, votes[rows]] = proba[rows].max(axis=1) * (1 + _LEAST_KEPT)
    return normalize(lifted)
