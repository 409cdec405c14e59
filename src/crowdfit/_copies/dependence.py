"""Measures, without gold, how far annotators err on the same items.

    correlation = E[sum over pairs (x_a - p_a) (x_b - p_b)] / E[sum over pairs sd_a * sd_b]

Here ``x_a`` is 1 if annotator ``a``'s label is right, ``p_a`` is their accuracy on the item's class
and ``sd_a ** 2 = p_a (1 - p_a)``. The expectations are over each item's posterior.
"""

from typing import NamedTuple

import numpy as np

from crowdfit._copies.pairs import as_block
from crowdfit._copies.weighted_em import Fit
from crowdfit._copies.weights import WeightedLabels, label_weights
from crowdfit._em.incidence import by_annotator, label_items, sum_by
from crowdfit._em.remote import AnyPlace, sample
from crowdfit._labels.annotations import keep_labels

_SAMPLE_LABELS = 300_000
# What is expected of a crowd before its labels are seen: a mean and a standard deviation.
USUAL_CORRELATION, USUAL_SPREAD = 0.02, 0.02
# Small in itself, because the fit absorbs most of the dependence into its accuracies.
STRONG_CORRELATION = 0.046


class Dependence(NamedTuple):
    """Evidence on the correlation of errors, in a form that adds across batches."""

    weighted_sum: float = 0.0
    precision: float = 0.0

    def correlation(self, mean: float, spread: float) -> float:
        """The estimate under a normal prior, and never negative."""
        return max(0.0, (self.weighted_sum + mean / spread**2) / (self.precision + spread**-2))


def measure_dependence(given: AnyPlace, fit: Fit, labels: WeightedLabels) -> Dependence:
    """The correlation between two annotators' being right on one item, given its class.

    It is zero when the model holds. Copies and repeats are left out, being discounted already.
    """
    y, redundancy = sample(given, _SAMPLE_LABELS), labels.redundancy
    if (outsize := y.labels_per_item() > labels.most_labels).any():
        y = y[np.flatnonzero(~outsize)]
    proba = fit.proba(WeightedLabels(y, redundancy))
    block = as_block(keep_labels(y, label_weights(as_block(y), redundancy) == 1))
    votes = np.diff(block.indptr)
    mean_votes = votes[votes > 1].mean() if (votes > 1).any() else 0
    # With two votes an item, any correlation can be explained as accuracy.
    if mean_votes <= 2:
        return Dependence()
    accuracy = fit.model.accuracy(fit.counts)
    present, variance = by_annotator(block), accuracy * (1 - accuracy)
    slots = label_items(block) * block.n_classes + block.label_codes
    own_accuracy = accuracy[block.annotator_codes, block.label_codes]
    # Sums over pairs of labels, as the square of a sum less the sum of the squares.
    residuals = sum_by(slots, np.ones(len(slots)), proba.shape) - present @ accuracy
    squares = sum_by(slots, 1 - 2 * own_accuracy, proba.shape) + present @ accuracy**2
    most = (present @ np.sqrt(variance)) ** 2 - present @ variance
    # Dividing by the votes keeps a few much-labelled items from deciding.
    covariance, scale = (
        np.einsum("ik,ik->i", proba, table) / np.maximum(votes, 1)
        for table in (residuals**2 - squares, most)
    )
    correlation = covariance.sum() / scale.sum()
    error = np.sqrt(np.sum((covariance - correlation * scale) ** 2)) / scale.sum()
    error = max(error, np.sum(votes * (votes - 1) / 2) ** -0.5)
    # The fewer the votes, the more of the correlation the fit has absorbed.
    precision = (error * mean_votes / (mean_votes - 2)) ** -2
    return Dependence(float(correlation * precision), float(precision))
