"""Simulated annotators, for experiments in which the true labels are known.

A simulator of classes takes one per item. Items and annotators are numbered from 0, and a wrong
label is drawn uniformly from the other classes unless a confusion matrix says otherwise.

By default everyone labels everything. With ``labels_per_item``, that many different annotators are
drawn for each item, the r-th with a weight of ``r ** -tail``: 0 shares the work evenly and 1 gives
a long tail. An annotator who is never drawn is not in the result.
"""

from crowdfit.simulate._classes import (
    PAPER_ERRORS,
    add_malicious,
    add_spammers,
    biased_coin,
    confusion_annotators,
    non_homogeneous,
)
from crowdfit.simulate._numbers import noise_curves, numeric_annotators, ordinal_annotators
from crowdfit.simulate._pairs import pairwise_annotators
from crowdfit.simulate._regions import clusters
from crowdfit.simulate._sets import multi_label_annotators

__all__ = [
    "PAPER_ERRORS",
    "add_malicious",
    "add_spammers",
    "biased_coin",
    "clusters",
    "confusion_annotators",
    "multi_label_annotators",
    "noise_curves",
    "non_homogeneous",
    "numeric_annotators",
    "ordinal_annotators",
    "pairwise_annotators",
]
