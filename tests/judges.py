"""Simulated panels in which everyone labels every item, and some copy a shared source."""

import numpy as np

from crowdfit import Annotations


def panel(independent, copies=0, *, source=0.65, fidelity=1.0, n_items=600, n_classes=3, seed=0):
    """The truth and the labels: first the copies, then one annotator for each accuracy."""
    rng = np.random.default_rng(seed)

    def noisy(labels, accuracy):
        wrong = rng.random(n_items) > accuracy
        return (labels + wrong * rng.integers(1, n_classes, n_items)) % n_classes

    truth = rng.integers(n_classes, size=n_items)
    shared = noisy(truth, source)
    columns = [noisy(shared, fidelity) for _ in range(copies)]
    columns += [noisy(truth, accuracy) for accuracy in independent]
    return truth, Annotations.from_wide(np.column_stack(columns))
