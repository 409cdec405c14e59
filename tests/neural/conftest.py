from types import SimpleNamespace

import numpy as np
import pytest

from crowdfit import simulate


@pytest.fixture(scope="session")
def blobs():
    """Three separate classes, labelled by two good annotators, a fair one and a spammer."""
    rng = np.random.default_rng(0)
    truth = np.arange(180) % 3
    X = 3.5 * np.eye(4)[truth] + rng.normal(size=(180, 4))
    y = simulate.confusion_annotators(
        truth, [0.9, 0.85, 0.6, 1 / 3], labels_per_item=3, random_state=0
    )
    return SimpleNamespace(X=X, y=y, truth=truth)
