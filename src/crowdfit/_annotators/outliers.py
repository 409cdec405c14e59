"""Finds the numbers that lie too far from the rest of their item's labels to be noise.

A label is measured against its item's median, which it cannot move. It loses its weight gradually,
as under Hampel's redescending estimator (JASA 69, 1974), so that a fit can settle.
"""

import numpy as np

from crowdfit._core.arrays import Array

# In standard deviations of the difference between two labels: full weight up to the first, and
# none from the second. Under Gaussian noise a label loses half its weight once in 100,000 or less.
NEAR, FAR = 3.5, 5.0
_MAD_TO_SD = 1.4826


def ramp(distance: Array, near: float = NEAR, far: float = FAR) -> Array:
    """1 up to ``near``, falling evenly to 0 at ``far``."""
    return np.clip((far - distance) / (far - near), 0, 1)


def order_within(groups: Array, values: Array) -> Array:
    """Positions that sort ``values`` within each run of the sorted ``groups``."""
    ranks = np.empty(len(values), dtype=np.int64)
    ranks[np.argsort(values)] = np.arange(len(values))
    return np.argsort(groups.astype(np.int64) * len(values) + ranks)


def label_trust(
    items: Array, values: Array, variances: Array, surprise: Array, growth: Array
) -> Array:
    """The share of its weight that each label keeps.

    Parameters
    ----------
    items : ndarray of shape (n_labels,)
        Sorted, with every label of each item.
    values, variances : ndarray of shape (n_labels,)
        The labels less their bias, and the noise to allow them.
    surprise : ndarray of shape (n_labels,)
        Standard deviations from the mean of all labels. It decides where an item's labels split
        evenly, and both halves stay if both are usual values.
    growth : ndarray of shape (n_labels,)
        More noise to allow the whole item, if this label is its median.
    """
    _, starts, groups, sizes = np.unique(
        items, return_index=True, return_inverse=True, return_counts=True
    )
    order, middle = order_within(groups, values), starts + (sizes - 1) // 2
    lower, upper = order[middle], order[starts + sizes // 2]
    centre = np.where(surprise[lower] <= surprise[upper], lower, upper)[groups]
    distance = np.abs(values - values[centre]) / np.sqrt(
        variances + (variances + 2 * growth)[centre]
    )
    # An item on which everyone is far apart is hard, and has no outlier.
    typical = distance[order_within(groups, distance)[middle]]
    distance /= np.maximum(_MAD_TO_SD * typical, 1)[groups]
    even = (2 * np.bincount(groups, distance > NEAR) >= sizes)[groups]
    return ramp(np.where(even, np.minimum(distance, surprise), distance))
