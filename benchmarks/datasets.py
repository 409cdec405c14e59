"""Loads the benchmark data folder. True labels are returned apart, for scoring only."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import crowdfit

NOT_HUMAN_WITH_GOLD = ("llmjudge", "anaesthesia")
UCI_SETS = ("breast", "bupa", "ionosphere", "pima", "tic-tac-toe", "iris", "wine", "segmentation")


@dataclass(frozen=True)
class Crowd:
    """Labels, and the true class of the items at ``rows``."""

    frame: pl.DataFrame
    y: crowdfit.Annotations
    rows: np.ndarray
    truth: np.ndarray

    def score(self, proba: np.ndarray) -> dict:
        """Score (item, class) probabilities whose axes follow ``y``."""
        return crowdfit.evaluate(self.truth, proba[self.rows], self.y.classes)


@dataclass(frozen=True)
class Learning:
    """A fixed split. ``train`` follows ``y.items``; each truth follows its table."""

    y: crowdfit.Annotations
    train: pl.DataFrame
    train_truth: np.ndarray
    test: pl.DataFrame
    test_truth: np.ndarray


def human_sets(data: Path) -> list[str]:
    """The names of the crowds of people that have gold."""
    return sorted(p.name for p in (data / "crowd").iterdir() if p.name not in NOT_HUMAN_WITH_GOLD)


def load_crowd(data: Path, name: str) -> Crowd:
    """One labels-only set, with repeats counted."""
    frame = pl.read_csv(data / "crowd" / name / "labels.csv")
    y = crowdfit.Annotations.from_frame(frame, repeats="all")
    truth = pl.read_csv(data / "crowd" / name / "truth.csv")
    truth = truth.filter(np.isin(truth["item"].to_numpy(), y.items))
    rows = np.searchsorted(y.items, truth["item"].to_numpy())
    return Crowd(frame, y, rows, truth["label"].to_numpy())


def load_learning(data: Path, name: str, group: str = "learn", kind: str = "nominal") -> Learning:
    """One set with features and real crowd labels."""
    folder = data / group / name
    y = crowdfit.Annotations.from_frame(pl.read_csv(folder / "labels.csv"), kind=kind)
    parts = []
    for split in ("train", "test"):
        table = pl.read_parquet(folder / f"{split}.parquet")
        table = table.with_columns(pl.col("item").cast(pl.Int64)).sort("item")
        truth = pl.read_csv(folder / f"{split}_truth.csv")
        joined = table.select("item").join(truth, on="item", how="left", maintain_order="left")
        parts += [table, joined["label"].to_numpy()]
    return Learning(y, *parts)


def load_uci(data: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Unscaled features and true classes."""
    table = pl.read_csv(data / "uci" / f"{name}.csv", infer_schema_length=None)
    return table.drop("label").to_numpy().astype(float), table["label"].to_numpy()
