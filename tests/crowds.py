"""Small simulated crowds that tests in several folders share."""

import numpy as np
import polars as pl

from crowdfit import Annotations, simulate


def from_rows(rows, **options):
    """Annotations from (item, annotator, label) triples."""
    frame = pl.DataFrame(rows, schema=["item", "annotator", "label"], orient="row")
    return Annotations.from_frame(frame, **options)


def blobs(n_items=90, n_classes=3, accuracies=(0.9, 0.85, 0.75, 0.65, 0.5), seed=0):
    """Well separated features, their true classes, and four simulated labels for each item."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(n_items) % n_classes)
    features = 4 * np.eye(n_classes, n_classes + 1)[truth] + rng.normal(
        size=(n_items, n_classes + 1)
    )
    y = simulate.confusion_annotators(truth, accuracies, labels_per_item=4, random_state=seed)
    return features, truth, y
