import numpy as np
import polars as pl
import pytest

from crowdfit import simulate


@pytest.fixture(scope="session")
def misled():
    """Simulated annotators who all take half of class 1 for class 0, and the true classes."""
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 1500, p=[0.5, 0.46, 0.04])
    seen = np.where((truth == 1) & (rng.random(len(truth)) < 0.5), 0, truth)
    return simulate.confusion_annotators(seen, [0.9, 0.85, 0.8, 0.8, 0.7], random_state=0), truth


@pytest.fixture
def files(misled, tmp_path, monkeypatch):
    """Works in a folder with those labels, all the truth, and 150 random items of it as gold."""
    y, truth = misled
    monkeypatch.chdir(tmp_path)
    y.to_frame().write_csv("labels.csv")
    table = pl.DataFrame({"item": y.items, "label": truth})
    table.write_csv("truth.csv")
    table.sample(150, seed=0).write_csv("gold.csv")
    return tmp_path
