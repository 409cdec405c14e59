"""Applies fitted confusion matrices to labels: what aggregators and classifiers share."""

from functools import partial

from crowdfit._core.arrays import Array, safe_log
from crowdfit._core.errors import InputError
from crowdfit._data.annotations import Annotations
from crowdfit._em.blocks import LocalBlocks
from crowdfit._em.counts import Channel, Counts, add_newcomer, count_labels, expected_counts


def confusion_channel(log_prior: Array, confusion: Array, newcomer: Array) -> Channel:
    """The channel of (annotator, true class, given label) matrices, with the newcomer's last."""
    return add_newcomer(Channel.from_logs(log_prior, safe_log(confusion)), newcomer)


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
    return LocalBlocks(y).total(
        lambda block: count_labels(block, proba[block.first_item :][: block.n_items])
    )
