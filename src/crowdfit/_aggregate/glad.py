"""GLAD (Whitehill et al., NeurIPS 2009): annotators have an ability and items an easiness.

    P(annotator r is right on item n) = sigmoid(ability[r] * easiness[n])

A wrong label is any other class. Ability and log easiness are both Normal(1, 1).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit, ndtri

from crowdfit._aggregate.base import Aggregator
from crowdfit._core.arrays import Array
from crowdfit._em.blocks import Block, LocalBlocks
from crowdfit._em.counts import vote_shares
from crowdfit._em.incidence import label_items, label_slots, sum_by
from crowdfit._em.posterior import posterior, rule_out
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations

_N_LEVELS = 5
# Equally likely levels of easiness: the midpoints of its prior's quintiles.
EASINESS = np.exp(1 + ndtri((np.arange(_N_LEVELS) + 0.5) / _N_LEVELS))
_NEWTON_STEPS = 50


class LevelCounts(NamedTuple):
    """Expected numbers of labels by (level of easiness, annotator)."""

    right: Array
    given: Array
    log_likelihood: float


def joint_posterior(ability: Array, levels: Array, block: Block) -> tuple[Array, Array]:
    """The (level of easiness, class, item) posterior and each item's log evidence."""
    n_items, n_classes, items = block.n_items, block.n_classes, label_items(block)
    slots, annotators = label_slots(block), block.annotator_codes.astype(np.intp)
    scores = np.empty((n_classes, len(levels), n_items))
    for level, logit in enumerate(np.outer(levels, ability)):
        log_wrong = log_expit(-logit) - np.log(n_classes - 1)
        gain = log_expit(logit) - log_wrong
        scores[:, level] = sum_by(slots, gain[annotators], (n_classes, n_items))
        scores[:, level] += sum_by(items, log_wrong[annotators], (n_items,))
    n_states = n_classes * len(levels)
    log_joint = rule_out(scores.reshape(n_states, n_items).T, block.gold_codes, n_classes)
    proba, log_evidence = posterior(log_joint)
    return proba.T.reshape(scores.shape).swapaxes(0, 1), log_evidence - np.log(n_states)


def _count(proba: Array, block: Block, log_likelihood: float = 0.0) -> LevelCounts:
    items, slots = label_items(block), label_slots(block)
    annotators, shape = block.annotator_codes.astype(np.intp), (block.n_annotators,)
    right = [sum_by(annotators, level.ravel()[slots], shape) for level in proba]
    given = [sum_by(annotators, level.sum(axis=0)[items], shape) for level in proba]
    return LevelCounts(np.array(right), np.array(given), log_likelihood)


def _vote_counts(block: Block) -> LevelCounts:
    return _count(np.tile(vote_shares(block).T / _N_LEVELS, (_N_LEVELS, 1, 1)), block)


class GLADSteps:
    """Maximises the log-likelihood, with class and easiness summed out, plus the log prior."""

    def e_step(self, parameters: Array, block: Block) -> LevelCounts:
        proba, log_evidence = joint_posterior(parameters, EASINESS, block)
        return _count(proba, block, float(log_evidence[block.voted].sum()))

    def m_step(self, statistics: LevelCounts) -> Array:
        # The slope is steepest at zero, so Newton's method from there never overshoots.
        ability = np.zeros(statistics.right.shape[1])
        for _ in range(_NEWTON_STEPS):
            chance = expit(np.outer(EASINESS, ability))
            slope = EASINESS @ (statistics.right - statistics.given * chance) - (ability - 1)
            step = slope / (EASINESS**2 @ (statistics.given * chance * (1 - chance)) + 1)
            ability += step
            if np.abs(step).max() < 1e-6:
                break
        return ability

    def objective(self, parameters: Array, statistics: LevelCounts) -> float:
        return statistics.log_likelihood - float(np.sum((parameters - 1) ** 2)) / 2


def _item_rows(ability: Array, levels: Array, block: Block) -> Array:
    """Each item's class posterior, then its expected easiness."""
    proba, _ = joint_posterior(ability, levels, block)
    return np.column_stack([proba.sum(axis=0).T, levels @ proba.sum(axis=1)])


class GLAD(Aggregator):
    """Weighs each vote by the annotator's ability and by how easy the item seems.

    The paper fits an easiness to each item by gradient ascent. Here it is summed out over five
    levels, which needs one pass a round and treats a new batch exactly as the fitted one. The
    classes are taken to be equally likely.

    Parameters
    ----------
    max_iter : int, default=100
        The most rounds to run.
    tol : float, default=1e-5
        Stop when a round changes the objective by less than this per label. With 0, exactly
        ``max_iter`` rounds are run.

    Attributes
    ----------
    ability_ : ndarray of shape (n_annotators,)
        Each annotator's ability. At 0 half of their labels are right, whatever the item.
    easiness_ : ndarray of shape (n_items,)
        The posterior mean of each item's easiness.
    {shared_attributes}
    objectives_ : list of float
        The objective after each round.

    References
    ----------
    Whitehill, Ruvolo, Wu, Bergsma and Movellan, "Whose vote should count more: optimal
    integration of labels from labelers of unknown expertise", NeurIPS 2009.

    Examples
    --------
    >>> from crowdfit import Annotations
    >>> y = Annotations.from_wide([["a", "a", "b"], ["b", "b", "b"], ["a", "a", "a"]])
    >>> GLAD().fit(y).labels_.tolist()
    ['a', 'b', 'a']
    """

    _state_fields = ("ability_", "easiness_", "_newcomer_ability", "_levels")

    def __init__(self, *, max_iter: int = 100, tol: float = 1e-5) -> None:
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, y: Annotations) -> Array:
        blocks = LocalBlocks(y)
        ability, _ = self._run_em(GLADSteps(), blocks, [blocks.total(_vote_counts)])
        self.ability_, self._levels = ability, EASINESS
        self._newcomer_ability = float(np.average(self.ability_, weights=y.labels_per_annotator()))
        rows = blocks.rows(partial(_item_rows, self.ability_, EASINESS))
        proba, self.easiness_ = rows[:, :-1].copy(), rows[:, -1].copy()
        self._describe_annotators(counts_under(y, proba))
        return proba

    def _posterior(self, batch: Annotations) -> Array:
        ability = np.append(self.ability_, self._newcomer_ability)
        return LocalBlocks(batch).rows(partial(_item_rows, ability, self._levels))[:, :-1]
