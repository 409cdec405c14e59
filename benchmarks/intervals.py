"""Checks how often the audit's 95% intervals hold an annotator's true accuracy.

    python -m benchmarks.intervals [DATA_FOLDER]

The simulated crowds err independently, with accuracies drawn evenly from 0.55 to 0.95. With the
data folder, real annotators with at least 20 gold labels are compared with their accuracy on gold.
No fit or audit sees gold, but for the table that gives them 200 random gold items.
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import crowdfit
from benchmarks.datasets import Crowd, human_sets, load_crowd
from benchmarks.reproduce.output import markdown
from crowdfit import simulate

METHODS = {"auto": crowdfit.AutoAggregator, "majority": crowdfit.MajorityVote}
INTERVALS = 400
FEWEST_GOLD = 20
GOOD = 0.8
GOLD_ITEMS, GOLD_DRAWS = 200, 10
GOLD_SETS = ("llmjudge", "mozafari", "music", "zencrowd")


class Design(NamedTuple):
    items: int
    annotators: int
    labels_per_item: int
    class_shares: tuple[float, ...]
    tail: float = 0.0


DESIGNS = {
    "3 annotators, 2 classes": Design(300, 3, 3, (0.5, 0.5)),
    "5 annotators, 3 classes": Design(200, 5, 5, (1 / 3,) * 3),
    "40 annotators, 2 labels an item": Design(2000, 40, 2, (1 / 3,) * 3),
    "30 annotators, classes 9 to 1": Design(1000, 30, 3, (0.9, 0.1)),
    "100 annotators, long tail, 10 classes": Design(2000, 100, 4, (0.1,) * 10, tail=1.0),
    "600 annotators, 5 labels each": Design(1000, 600, 3, (1 / 3,) * 3),
    "20 annotators, 1,500 labels each": Design(10_000, 20, 3, (0.25,) * 4),
}


def scores(table: pl.DataFrame, true: np.ndarray) -> np.ndarray:
    """For each annotator: covered, width, absolute error, error, and reliable if good, or NaN."""
    accuracy, low, high = table.select("accuracy", "accuracy_low", "accuracy_high").to_numpy().T
    found = np.where(true >= GOOD, (table["quality"] == "reliable").to_numpy(), np.nan)
    error = accuracy - true
    return np.c_[(low <= true) & (true <= high), high - low, np.abs(error), error, found]


def audited(method: type, y: crowdfit.Annotations, gold: dict | None = None) -> pl.DataFrame:
    """The annotator table, in the order of ``y.annotators``."""
    return crowdfit.audit(method().fit(y, gold), y).annotators.sort("annotator")


def simulated_scores(method: type, design: Design) -> np.ndarray:
    """Over enough crowds for ``INTERVALS`` intervals."""
    rows = []
    for seed in range(-(-INTERVALS // design.annotators)):
        rng = np.random.default_rng(seed)
        truth = rng.choice(len(design.class_shares), design.items, p=design.class_shares)
        true = rng.uniform(0.55, 0.95, design.annotators)
        y = simulate.confusion_annotators(
            truth, true, labels_per_item=design.labels_per_item, tail=design.tail, random_state=rng
        )
        rows += list(scores(audited(method, y), true[y.annotators]))
    return np.nanmean(rows, axis=0)


def real_scores(crowd: Crowd, gold: dict | None = None) -> np.ndarray:
    """Against accuracy on all the gold that the set has."""
    known = crowd.y[crowd.rows]
    right = known.classes[known.label_codes] == crowd.truth[known.item_codes]
    labels = known.labels_per_annotator()
    kept = labels >= FEWEST_GOLD
    true = np.bincount(known.annotator_codes, right, len(labels))[kept] / labels[kept]
    table = audited(crowdfit.AutoAggregator, crowd.y, gold).filter(kept)
    return np.nanmean(scores(table, true), axis=0)


def scores_with_gold(crowd: Crowd) -> np.ndarray:
    """The mean over draws of ``GOLD_ITEMS`` items."""
    rows = []
    for seed in range(GOLD_DRAWS):
        drawn = np.random.default_rng(seed).choice(len(crowd.rows), GOLD_ITEMS, replace=False)
        items = crowd.y.items[crowd.rows[drawn]]
        rows.append(real_scores(crowd, dict(zip(items, crowd.truth[drawn], strict=True))))
    return np.nanmean(rows, axis=0)


def show(heading: str, rows: dict[str, np.ndarray]) -> None:
    cells = [
        [name, *("" if np.isnan(value) else f"{100 * value:.1f}" for value in row)]
        for name, row in rows.items()
    ]
    columns = ["coverage", "width", "absolute error", "error", "good found"]
    print(markdown([heading, *columns], cells), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds crowd/")
    data = parser.parse_args().data
    warnings.simplefilter("ignore", crowdfit.CrowdfitWarning)
    warnings.filterwarnings("ignore", "Mean of empty slice")  # a crowd with nobody good
    if data is not None:
        real = {name: real_scores(load_crowd(data, name)) for name in human_sets(data)}
        real["mean"] = np.nanmean(list(real.values()), axis=0)
        show("real crowd", real | {"llmjudge": real_scores(load_crowd(data, "llmjudge"))})
        show("with gold", {name: scores_with_gold(load_crowd(data, name)) for name in GOLD_SETS})
    for name, method in METHODS.items():
        rows = {crowd: simulated_scores(method, design) for crowd, design in DESIGNS.items()}
        show(f"simulated crowd, `{name}`", rows)


if __name__ == "__main__":
    main()
