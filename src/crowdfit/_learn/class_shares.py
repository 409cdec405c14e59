"""Corrects the class shares for a bias that all annotators have in common.

If everyone leans towards a familiar class, the labels cannot show it, so the shares that they
give are taken to be off by an unknown factor. The James-Stein rule then draws the log shares
towards equality: with ``d`` their deviations from their mean, and K classes,

    corrected d = max(1 - (K - 3) * shared_bias**2 / |d|**2, 0) * d.

It does nothing with up to three classes, and little where the shares differ by
far more than such a bias could explain.
"""

import numpy as np

from crowdfit._core.arrays import Array, normalize
from crowdfit._em.posterior import softmax
from crowdfit._learn.stacking import offsets_for_shares
from crowdfit._learn.tuning import Tuning


def balancing_tilt(logits: Array, tuning: Tuning) -> Array:
    """What to add to each class's logit so that the posterior has the corrected shares."""
    counts = softmax(logits).sum(axis=0)
    # A class that was declared but hardly used says nothing of the others' shares.
    used = counts >= 1
    tilt = np.zeros(len(counts))
    if used.sum() > 3:
        spread = np.log(counts[used]) - np.log(counts[used]).mean()
        kept = max(1 - (used.sum() - 3) * tuning.shared_bias**2 / (spread @ spread + 1e-12), 0)
        shares = normalize(np.exp(kept * spread))
        tilt[used] = offsets_for_shares(logits[:, used], shares, tuning.max_tilt)
    return tilt
