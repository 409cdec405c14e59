"""Checks how often the audit's 95% intervals hold an annotator's true accuracy.

    python -m benchmarks.intervals [DATA_FOLDER]

The simulated crowds err independently, with accuracies drawn evenly from 0.55 to 0.95. With the
data folder, real annotators with at least 20 gold labels are compared with their accuracy on gold.
No audit sees gold.
"""

import argparse
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

import crowdfit
from benchmarks.datasets import human_sets, load_crowd
from benchmarks.reproduce.output import markdown
from crowdfit import simulate

METHODS = {"auto": crowdfit.AutoAggregator, "majority": crowdfit.MajorityVote}
INTERVALS = 400
FEWEST_GOLD = 20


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


def estimates(method: type, y: crowdfit.Annotations) -> np.ndarray:
    """Accuracy, low and high, each following ``y.annotators``."""
    table = crowdfit.audit(method().fit(y), y).annotators.sort("annotator")
    return table.select("accuracy", "accuracy_low", "accuracy_high").to_numpy().T


def simulated_coverage(method: type, design: Design) -> float:
    """Over enough crowds for ``INTERVALS`` intervals."""
    covered = []
    for seed in range(-(-INTERVALS // design.annotators)):
        rng = np.random.default_rng(seed)
        truth = rng.choice(len(design.class_shares), design.items, p=design.class_shares)
        true = rng.uniform(0.55, 0.95, design.annotators)
        y = simulate.confusion_annotators(
            truth, true, labels_per_item=design.labels_per_item, tail=design.tail, random_state=rng
        )
        _, low, high = estimates(method, y)
        covered += list((low <= true[y.annotators]) & (true[y.annotators] <= high))
    return float(np.mean(covered))


def real_scores(data: Path, name: str) -> list[float]:
    """Coverage, mean absolute error and mean error, against accuracy on gold."""
    crowd = load_crowd(data, name)
    known = crowd.y[crowd.rows]
    right = known.classes[known.label_codes] == crowd.truth[known.item_codes]
    labels = known.labels_per_annotator()
    kept = labels >= FEWEST_GOLD
    true = np.bincount(known.annotator_codes, right, len(labels))[kept] / labels[kept]
    accuracy, low, high = estimates(crowdfit.AutoAggregator, crowd.y)[:, kept]
    error = accuracy - true
    return [np.mean((low <= true) & (true <= high)), np.abs(error).mean(), error.mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, nargs="?", help="the folder that holds crowd/")
    data = parser.parse_args().data
    warnings.simplefilter("ignore", crowdfit.CrowdfitWarning)
    rows = [
        [name, *(f"{simulated_coverage(method, design):.1%}" for method in METHODS.values())]
        for name, design in DESIGNS.items()
    ]
    print(markdown(["simulated crowd", *METHODS], rows), end="\n\n", flush=True)
    if data is not None:
        scores = {name: real_scores(data, name) for name in human_sets(data)}
        scores["mean"] = np.mean(list(scores.values()), axis=0)
        scores["llmjudge"] = real_scores(data, "llmjudge")
        rows = [[name, *(f"{value:.1%}" for value in row)] for name, row in scores.items()]
        print(markdown(["real crowd", "coverage", "absolute error", "error"], rows))


if __name__ == "__main__":
    main()
