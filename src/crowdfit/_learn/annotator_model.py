"""How likely each label is under each true class, judged without the item that it belongs to.

    P(label | class, item) = (1 - share) * confusion[class, label] + share * local

``confusion`` is the annotator's shrunk matrix. ``local`` is the same with the diagonal replaced by
a map of their accuracy over feature space, and ``share`` grows with how much better that map
predicts their labels.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from crowdfit._annotators.confusion import (
    SkillPrior,
    crowd_confusion,
    leave_one_out,
    shrink,
    shrunk_confusion,
)
from crowdfit._annotators.ordinal import OrdinalPrior
from crowdfit._core.arrays import Array
from crowdfit._em.scoring import counts_under
from crowdfit._labels.annotations import Annotations
from crowdfit._learn.local_accuracy import LocalAccuracy
from crowdfit._learn.tuning import Tuning


@dataclass(frozen=True)
class AnnotatorModel:
    """The fitted annotators, as they apply to new items."""

    confusion: Array  # (annotator, true class, given label), with a newcomer's last
    mapped: Array  # the codes of the annotators whose accuracy has a map
    map_weights: Array  # (mapped annotator, basis function)
    map_shares: Array  # (mapped annotator,) how far the map replaces the matrix
    max_accuracy: float

    def chances(self, y: Annotations, basis: Array) -> Array:
        """The (label, true class) probability of each label."""
        who = y.annotator_codes
        items, shares, accuracy = y.item_codes, np.zeros(y.n_labels), np.zeros(y.n_labels)
        for row, code in enumerate(self.mapped):
            own = who == code
            shares[own] = self.map_shares[row]
            accuracy[own] = expit(basis[items[own]] @ self.map_weights[row])
        given, right = self.confusion[who, :, y.label_codes], _diagonal(self.confusion)[who]
        local = _at_accuracy(y, given, right, accuracy, self.max_accuracy)
        return given + shares[:, None] * (local - given)

    def reliability(self, proba: Array, basis: Array) -> Array:
        """Each annotator's chance of being right, as (item, annotator)."""
        chances = proba @ _diagonal(self.confusion[:-1]).T
        local = expit(basis @ self.map_weights.T)
        chances[:, self.mapped] += self.map_shares * (local - chances[:, self.mapped])
        return chances


class AnnotatorFit(NamedTuple):
    """The model, and what it says of each training label when fitted without that label."""

    model: AnnotatorModel
    chances: Array  # (label, true class) the probability of the label that was given
    accuracy: Array  # (label,) the annotator's accuracy there, averaged over the classes


def fit_annotators(
    y: Annotations, posterior: Array, by_votes: Array, local: LocalAccuracy | None, tuning: Tuning
) -> AnnotatorFit:
    """The M-step.

    How often annotators are right is judged by ``posterior``, which includes the classifier.
    Which classes they confuse is judged ``by_votes`` alone: a classifier learns the errors that
    annotators share, and would then vouch for them.
    """
    correct, limit = posterior[y.item_codes, y.label_codes], tuning.max_local_accuracy
    confusion, given, right = _fit_confusion(y, correct, by_votes, tuning)
    overall = right.mean(axis=1)
    if local is None:
        model = AnnotatorModel(confusion, np.empty(0, int), np.empty((0, 1)), np.empty(0), limit)
        return AnnotatorFit(model, given, overall)
    accuracy, mapped = local.update(correct), local.annotators
    by_map = _at_accuracy(y, given, right, accuracy, limit)
    gains = np.sum(posterior[y.item_codes] * np.log(by_map / given), axis=1)
    shares = np.zeros(len(y.annotators))
    shares[mapped] = expit(np.bincount(y.annotator_codes, gains, len(shares))[mapped] / 2)
    model = AnnotatorModel(confusion, mapped, local.weights.copy(), shares[mapped], limit)
    shares = shares[y.annotator_codes]
    chances = given + shares[:, None] * (by_map - given)
    return AnnotatorFit(model, chances, overall + shares * (accuracy - overall))


def _fit_confusion(
    y: Annotations, correct: Array, posterior: Array, tuning: Tuning
) -> tuple[Array, Array, Array]:
    """The matrices, and the held-out (label, true class) chances of that label and a right one."""
    who, said, own = y.annotator_codes, y.label_codes, posterior[y.item_codes]
    counts = counts_under(y, posterior).labels
    crowd, typical = crowd_confusion(counts), (correct.sum() + 1) / (len(correct) + 2)
    hits, tries = np.bincount(who, correct, len(counts)), y.labels_per_annotator()
    prior: SkillPrior | OrdinalPrior
    held_out: SkillPrior | OrdinalPrior
    prior, held_out = (
        SkillPrior.from_accuracy(crowd, typical, *record, tuning.skill_pseudo_labels)
        for record in ((hits, tries), (hits[who] - correct, tries[who] - 1))
    )
    if y.kind == "ordinal" and len(y.classes) > 2:
        prior = OrdinalPrior.from_counts(counts)
        held_out = prior._replace(annotators=who)
    totals = counts.sum(axis=2)[who]
    given = partial(leave_one_out, counts[who, :, said], totals, own, held_out.column(said))
    strength = max(tuning.row_pseudo_labels, key=lambda value: np.vdot(own, np.log(given(value))))
    others_right = _diagonal(counts)[who] - own * _is_right(y)
    right = shrink(others_right, totals - own, held_out.diagonal(), strength)
    confusion = shrunk_confusion(counts, prior.matrices(), strength)
    return np.concatenate([confusion, crowd[None]]), given(strength), right


def _at_accuracy(
    y: Annotations, given: Array, right: Array, accuracy: Array, limit: float
) -> Array:
    """The chance of each label at another accuracy, with mistakes spread as before."""
    accuracy = np.clip(accuracy, 1 - limit, limit)[:, None]
    return np.where(_is_right(y), accuracy, (1 - accuracy) * given / (1 - right))


def _is_right(y: Annotations) -> Array:
    return y.label_codes[:, None] == np.arange(len(y.classes))


def _diagonal(matrices: Array) -> Array:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
