"""Applies fitted confusion matrices to labels: what aggregators and classifiers share."""

from functools import partial

import numpy as np

from crowdfit._core.arrays import TINY, Array
from crowdfit._core.errors import InputError
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.counts import Channel, Counts, count_labels, expected_counts
from crowdfit._labels.annotations import Annotations


def confusion_channel(log_prior: Array, confusion: Array, newcomer: Array) -> Channel:
    """The channel of (annotator, true class, given label) matrices, with the newcomer's last."""
    table = np.empty((len(confusion) + 1, *newcomer.T.shape))
    np.maximum(confusion.transpose(0, 2, 1), TINY, out=table[:-1])
    np.maximum(newcomer.T, TINY, out=table[-1])
    return Channel(log_prior, np.log(table, out=table))


def mean_log_likelihood(
    channel: Channel, y: Annotations, item_log_prior: Array | None = None
) -> float:
    """The log-likelihood per label: a score that needs no gold."""
    if y.n_labels == 0:
        raise InputError("There are no labels to score. Give at least one labelled item.")
    counts = LocalBlocks(y, item_log_prior).total(partial(expected_counts, channel))
    return counts.log_likelihood / y.n_labels


def counts_under(y: Annotations, proba: Array) -> Counts:
    """Expected counts when ``proba`` is each item's class posterior."""
    return LocalBlocks(y).total(lambda block: count_labels(block, block.rows_of(proba)))
