"""Bayes' rule over the classes, with gold: the last step of every E-step."""

from typing import Literal

import numpy as np

from crowdfit._core.arrays import Array

# NumPy reduces short rows slowly, so it pays to lay them out by column first.
_SHORT_ROW = 24


def rule_out(log_joint: Array, gold_codes: Array | None, n_classes: int | None = None) -> Array:
    """(item, state) log weights, with every state outside a gold item's class made impossible.

    A state is a class or, given ``n_classes``, one of its equally many neighbouring subtypes.
    """
    if gold_codes is None:
        return log_joint
    n_states, gold = log_joint.shape[-1], gold_codes[:, None]
    classes = np.arange(n_states) // (n_states // (n_classes or n_states))
    return np.where((gold >= 0) & (gold != classes), -np.inf, log_joint)


def posterior(log_joint: Array, gold_codes: Array | None = None) -> tuple[Array, Array]:
    """The (item, class) posterior and each item's log evidence, from log joint probabilities."""
    order: Literal["F", "K"] = "F" if log_joint.shape[1] < _SHORT_ROW else "K"
    weights = np.array(rule_out(log_joint, gold_codes), dtype=float, order=order)
    peaks = weights.max(axis=1)
    weights -= peaks[:, None]
    totals = np.exp(weights, out=weights).sum(axis=1)
    weights /= totals[:, None]
    return weights, peaks + np.log(totals)


def softmax(log_joint: Array, gold_codes: Array | None = None) -> Array:
    """The posterior alone."""
    return posterior(log_joint, gold_codes)[0]
