"""Measures, without gold, how far annotators err on the same items."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._copies.pairs import as_block, sample_rows, take
from crowdfit._copies.weighted_em import Fit
from crowdfit._copies.weights import Discounted, label_weights
from crowdfit._em.incidence import by_annotator, label_items, sum_by
from crowdfit._labels.annotations import Annotations, keep_labels

_SAMPLE_LABELS = 300_000
# What is expected of a crowd before its labels are seen: a mean and a standard deviation.
_USUAL_CORRELATION, _USUAL_SPREAD = 0.02, 0.02
# Small in itself, because the fit absorbs most of the dependence into its accuracies.
STRONG_CORRELATION = 0.046


class Dependence(NamedTuple):
    """Evidence on the correlation of errors, in a form that adds across batches."""

    weighted_sum: float = 0.0
    precision: float = 0.0

    @property
    def correlation(self) -> float:
        """The estimate, drawn towards what is usual."""
        prior = _USUAL_SPREAD**-2
        return max(0.0, (self.weighted_sum + prior * _USUAL_CORRELATION) / (self.precision + prior))

    @property
    def misfit(self) -> float:
        """0 for independent annotators, rising to 1 at the usual correlation."""
        return min(self.correlation / _USUAL_CORRELATION, 1)

    @property
    def evident_correlation(self) -> float:
        """The estimate drawn towards zero: what the labels themselves show."""
        return max(0.0, self.weighted_sum / (self.precision + _USUAL_SPREAD**-2))


def measure_dependence(y: Annotations, fit: Fit, redundancy: sparse.csr_array) -> Dependence:
    """The correlation between two annotators' being right on one item, given its class.

    It is zero when the model holds. Copies and repeats are left out, being discounted already.
    """
    sample = take(y, sample_rows(y, _SAMPLE_LABELS))
    labels = Discounted(sample, redundancy)
    proba = labels.blocks.rows(fit.proba(labels))
    block = as_block(keep_labels(sample, label_weights(as_block(sample), redundancy) == 1))
    votes = np.diff(block.indptr)
    mean_votes = votes[votes > 1].mean() if (votes > 1).any() else 0
    # With two votes an item, any correlation can be explained as accuracy.
    if mean_votes <= 2:
        return Dependence()
    accuracy = fit.member.accuracy(fit.counts)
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
