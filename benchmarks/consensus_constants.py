"""Checks how much of AutoAggregator's score comes from its constants suiting these very crowds.

    python -m benchmarks.consensus_constants DATA_FOLDER

Each human set in turn is left out. The constants are chosen from a grid by the mean Brier score of
the other sets, and the set that was left out is scored with them.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from unittest.mock import patch

import numpy as np

import crowdfit
from benchmarks.datasets import Crowd, human_sets, load_crowd
from crowdfit._aggregate.default import calibration
from crowdfit._annotators import shrunk as members
from crowdfit._copies.search import redundancy_of
from crowdfit._copies.weights import Discounted

# The middle value of each is the one in use.
FIT_GRID = {"_PRIOR_LABELS": (5, 10, 20), "_PRIOR_GROWTH": (0.1, 0.3, 0.6)}
CALIBRATION_GRID = {
    "STRONG_CORRELATION": (0.03, 0.046, 0.07),
    "_FULL_DISCOUNT": (0.4, 0.6, 0.8),
    "_KNEE": (3, 5, 10),
    "_DOUBT": (0, 0.02, 0.05),
}


def settings(grid: dict) -> list[dict]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def predictions(crowd: Crowd, fitting: dict, calibrations: list[dict]) -> Iterator[np.ndarray]:
    """Fit once, and yield the scored items' probabilities under each calibration."""
    with patch.multiple(members, **fitting):
        knowledge = crowdfit.AutoAggregator().fit(crowd.y)._knowledge
        redundancy = redundancy_of(knowledge.copies, knowledge.n_annotators)
        labels = Discounted(crowd.y[crowd.rows], redundancy)
        posteriors = [labels.blocks.rows(fit.proba(labels)) for fit in knowledge.fits]
    votes = labels.blocks.rows(labels.votes)
    for constants in calibrations:
        with patch.multiple(calibration, **constants):
            blend = calibration.Calibration.without_gold(knowledge.dependence.correlation)
            proba = blend.apply(posteriors, votes)
        yield proba


def brier_scores(crowd: Crowd) -> list[float]:
    """The Brier score at every point of the two grids."""
    truth = crowd.truth[:, None] == crowd.y.classes
    return [
        np.sum((proba - truth) ** 2) / len(truth)
        for fitting in settings(FIT_GRID)
        for proba in predictions(crowd, fitting, settings(CALIBRATION_GRID))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds crowd/")
    data = parser.parse_args().data
    crowds = {name: load_crowd(data, name) for name in human_sets(data)}
    points = list(product(settings(FIT_GRID), settings(CALIBRATION_GRID)))
    briers = np.array([brier_scores(crowd) for crowd in crowds.values()])
    scores = []
    for position, (name, crowd) in enumerate(crowds.items()):
        fitting, constants = points[np.delete(briers, position, axis=0).mean(axis=0).argmin()]
        proba = next(predictions(crowd, fitting, [constants]))
        score = crowdfit.evaluate(crowd.truth, proba, crowd.y.classes)
        scores.append([score["accuracy"] * 100, score["brier"], score["ece"]])
        print(f"{name:15}", *(f"{value:7.3f}" for value in scores[-1]), fitting | constants)
    print("left out: accuracy {:.2f}, Brier {:.3f}, ECE {:.3f}".format(*np.mean(scores, axis=0)))
    low, median, high = np.percentile(briers.mean(axis=0), [0, 50, 100])
    print(f"mean Brier over {len(points)} settings: {low:.3f} to {high:.3f}, median {median:.3f}")


if __name__ == "__main__":
    main()
