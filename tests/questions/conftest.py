import numpy as np
import polars as pl
import pytest

PEOPLE = ["ana", "bo", "cy", "dee"]


@pytest.fixture
def study(tmp_path, monkeypatch):
    """Simulated answers to three questions. On ``tone`` alone, dee guesses."""
    rng = np.random.default_rng(0)
    n = 60
    tone, grade, length = rng.integers(2, size=n), rng.integers(4, size=n), rng.normal(50, 9, n)
    items = [f"t{i}" for i in range(n)]
    words = np.array(["calm", "angry"])
    labels = pl.concat(
        pl.DataFrame(
            {
                "item": items,
                "rater": name,
                "tone": words[tone ^ (rng.random(n) < (0.5 if name == "dee" else 0.05))],
                "grade": np.rint(grade + rng.normal(0, 0.4, n)).clip(0, 3).astype(int),
                "length": (length + rng.normal(0, 1, n)).round(2),
            }
        )
        for name in PEOPLE
    )
    monkeypatch.chdir(tmp_path)
    labels.write_csv("labels.csv")
    truth = {"item": items, "tone": words[tone], "grade": grade, "length": length.round(2)}
    pl.DataFrame(truth).write_csv("gold.csv")
    features = {
        "item": items,
        "x": tone + rng.normal(0, 0.2, n),
        "z": grade + rng.normal(0, 0.2, n),
    }
    pl.DataFrame(features).write_csv("features.csv")
    return labels
