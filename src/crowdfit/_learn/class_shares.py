"""Corrects the class shares for a bias that all annotators have in common.

If everyone leans towards a familiar class, the labels cannot show it, so the shares that they
give are taken to be off by an unknown factor. The James-Stein rule then draws the log shares
towards equality. It does nothing with up to three classes, and little where the shares differ by
far more than such a bias could explain.
"""

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._learn.stacking import offsets_for_shares, softmax

# The standard deviation of the bias in a class's log share.
_SHARED_BIAS = 0.35
# In nats: enough to move a disputed item, and too little to move one on which annotators agree.
_MAX_TILT = 1.5


def balancing_tilt(logits: Array) -> Array:
    """What to add to each class's logit so that the posterior has the corrected shares."""
    counts = softmax(logits).sum(axis=0)
    # A class that was declared but hardly used says nothing of the others' shares.
    used = counts >= 1
    tilt = np.zeros(len(counts))
    if used.sum() > 3:
        spread = np.log(counts[used]) - np.log(counts[used]).mean()
        kept = max(1 - (used.sum() - 3) * _SHARED_BIAS**2 / (spread @ spread + 1e-12), 0)
        tilt[used] = offsets_for_shares(logits[:, used], softmax(kept * spread[None])[0], _MAX_TILT)
    return tilt
