"""How likely each label is under each true class, judged without the item that it belongs to.

An annotator's confusion matrix is drawn towards the crowd's, made as accurate as they are
overall. Where a map of their accuracy over feature space predicts their labels better, it takes
the place of the matrix's diagonal.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from crowdfit._annotators.confusion import crowd_confusion
from crowdfit._core.arrays import Array, normalize
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.local_accuracy import LocalAccuracy

_ROW_PSEUDO_LABELS = (4.0, 16.0, 64.0)
_SKILL_PSEUDO_LABELS = 4.0
_MAX_LOCAL_ACCURACY = 0.995


@dataclass(frozen=True)
class Panel:
    """The fitted annotators, as they apply to new items."""

    confusion: Array  # (annotator, true class, given label), with a newcomer's last
    mapped: Array  # the codes of the annotators whose accuracy has a map
    map_weights: Array  # (mapped annotator, basis function)
    map_shares: Array  # (mapped annotator,) how far the map replaces the matrix

    def chances(self, y: Annotations, basis: Array) -> Array:
        """The (label, true class) probability of each label."""
        who = y.annotator_codes
        items, shares, accuracy = y.item_codes, np.zeros(y.n_labels), np.zeros(y.n_labels)
        for code, weights, share in zip(
            self.mapped, self.map_weights, self.map_shares, strict=True
        ):
            own = who == code
            shares[own], accuracy[own] = share, expit(basis[items[own]] @ weights)
        plain = _Chances(self.confusion[who, :, y.label_codes], _diagonal(self.confusion)[who])
        local = _with_accuracy(plain, y, accuracy)
        return plain.given + shares[:, None] * (local - plain.given)

    def reliability(self, proba: Array, basis: Array) -> Array:
        """Each annotator's chance of being right, as (item, annotator)."""
        chances = proba @ _diagonal(self.confusion[:-1]).T
        local = expit(basis @ self.map_weights.T)
        chances[:, self.mapped] += self.map_shares * (local - chances[:, self.mapped])
        return chances


class Verdict(NamedTuple):
    """What the fitted annotators say of each training label, judged without its item."""

    chances: Array  # (label, true class) the probability of the label that was given
    accuracy: Array  # (label,) the annotator's accuracy there, averaged over the classes


class _Chances(NamedTuple):
    """For each label and true class: the chance of that label, and of the right one."""

    given: Array
    right: Array


def fit_panel(
    y: Annotations, posterior: Array, by_votes: Array, local: LocalAccuracy | None
) -> tuple[Panel, Verdict]:
    """The M-step.

    How often annotators are right is judged by ``posterior``, which includes the classifier.
    Which classes they confuse is judged ``by_votes`` alone: a classifier learns the errors that
    annotators share, and would then vouch for them.
    """
    right = posterior[y.item_codes, y.label_codes]
    confusion, plain = _fit_confusion(y, right, by_votes)
    overall = plain.right.mean(axis=1)
    if local is None:
        panel = Panel(confusion, np.empty(0, dtype=int), np.empty((0, 1)), np.empty(0))
        return panel, Verdict(plain.given, overall)
    accuracy = local.update(right)
    mapped = _with_accuracy(plain, y, accuracy)
    gains = np.sum(posterior[y.item_codes] * np.log(mapped / plain.given), axis=1)
    shares = np.zeros(len(y.annotators))
    shares[local.annotators] = expit(_by_annotator(y, gains)[local.annotators] / 2)
    panel = Panel(confusion, local.annotators, local.weights.copy(), shares[local.annotators])
    shares = shares[y.annotator_codes]
    chances = plain.given + shares[:, None] * (mapped - plain.given)
    return panel, Verdict(chances, overall + shares * (accuracy - overall))


def sum_by_item(y: Annotations, values: Array) -> Array:
    """Add up (label, class) values over each item's labels."""
    ones, labels = np.ones(y.n_labels), np.arange(y.n_labels)
    return sparse.csr_array((ones, labels, y.indptr), shape=(len(y), y.n_labels)) @ values


def _fit_confusion(y: Annotations, right: Array, posterior: Array) -> tuple[Array, _Chances]:
    who, said, own = y.annotator_codes, y.label_codes, posterior[y.item_codes]
    counts = counts_under(y, posterior).labels
    crowd = crowd_confusion(counts)
    typical = (right.sum() + 1) / (len(right) + 2)
    hits = _by_annotator(y, right) + _SKILL_PSEUDO_LABELS * typical
    tries = y.labels_per_annotator() + _SKILL_PSEUDO_LABELS
    mistakes = normalize(crowd * (1 - np.eye(len(crowd))))

    def expected_right(accuracy: Array) -> Array:
        return expit(logit(_diagonal(crowd)) + (logit(accuracy) - logit(typical))[:, None])

    is_right = _is_right(y)
    prior_right = expected_right((hits[who] - right) / (tries[who] - 1))
    prior_given = np.where(is_right, prior_right, (1 - prior_right) * mistakes.T[said])
    others, totals = counts[who, :, said] - own, counts.sum(axis=2)[who] - own

    def given(strength: float) -> Array:
        return (np.maximum(others, 0) + strength * prior_given) / (totals + strength)

    strength = max(_ROW_PSEUDO_LABELS, key=lambda value: np.vdot(own, np.log(given(value))))
    others_right = _diagonal(counts)[who] - own * is_right
    chances = _Chances(
        given(strength), (others_right + strength * prior_right) / (totals + strength)
    )
    diagonal = expected_right(hits / tries)[:, :, None]
    prior = diagonal * np.eye(len(crowd)) + (1 - diagonal) * mistakes
    return np.concatenate([normalize(counts + strength * prior), crowd[None]]), chances


def _with_accuracy(plain: _Chances, y: Annotations, accuracy: Array) -> Array:
    """The chance of each label at the given accuracy, with mistakes spread as before."""
    accuracy = np.clip(accuracy, 1 - _MAX_LOCAL_ACCURACY, _MAX_LOCAL_ACCURACY)[:, None]
    return np.where(_is_right(y), accuracy, (1 - accuracy) * plain.given / (1 - plain.right))


def _is_right(y: Annotations) -> Array:
    return y.label_codes[:, None] == np.arange(len(y.classes))


def _by_annotator(y: Annotations, values: Array) -> Array:
    return np.bincount(y.annotator_codes, values, len(y.annotators))


def _diagonal(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
