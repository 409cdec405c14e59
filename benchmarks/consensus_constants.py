"""Checks how much of AutoAggregator's score comes from its constants suiting these very crowds.

    python -m benchmarks.consensus_constants DATA_FOLDER

Each human set in turn is left out. The constants are chosen from a grid by the mean Brier score of
the other sets, and the set that was left out is scored with them.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

import crowdfit
from benchmarks.datasets import Crowd, human_sets, load_crowd
from crowdfit._aggregate.default.blend import Blend
from crowdfit._aggregate.default.fitting import fit_batch
from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._copies.search import redundancy_of
from crowdfit._copies.weights import WeightedLabels, effective_votes

# Fields of Tuning. The values in use lie within these ranges.
FIT_GRID = {"prior_labels": (5, 10, 20), "prior_growth": (0.1, 0.3, 0.6)}
BLEND_GRID = {
    "strong_correlation": (0.025, 0.035, 0.05),
    "full_discount": (0.3, 0.5, 0.7),
    "linear_log_odds": (3, 5, 10),
    "uniform_share": (0.01, 0.03, 0.05),
}


def settings(grid: dict) -> list[dict]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def predictions(crowd: Crowd, fitting: dict, blends: list[dict]) -> Iterator[np.ndarray]:
    """Fit once, and yield the scored items' probabilities under each blend."""
    stopping = crowdfit.AutoAggregator().get_params()
    ensemble = fit_batch(crowd.y, None, Tuning(**fitting), **stopping)
    redundancy = redundancy_of(ensemble.copies, ensemble.n_annotators)
    labels = WeightedLabels(crowd.y[crowd.rows], redundancy)
    posteriors = [fit.proba(labels) for fit in ensemble.fits]
    votes = labels.rows(effective_votes)
    for constants in blends:
        tuning = replace(ensemble.tuning, **constants)
        blend = Blend.without_gold(ensemble.correlation, ensemble.votes, tuning)
        blend = blend.with_support(ensemble.blend.support, ensemble.votes.class_shares)
        blend = blend._replace(guessed_share=ensemble.blend.guessed_share)
        yield blend.apply(posteriors, votes, tuning)


def brier_scores(crowd: Crowd) -> list[float]:
    """The Brier score at every point of the two grids."""
    truth = crowd.truth[:, None] == crowd.y.classes
    return [
        np.sum((proba - truth) ** 2) / len(truth)
        for fitting in settings(FIT_GRID)
        for proba in predictions(crowd, fitting, settings(BLEND_GRID))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds crowd/")
    data = parser.parse_args().data
    crowds = {name: load_crowd(data, name) for name in human_sets(data)}
    points = list(product(settings(FIT_GRID), settings(BLEND_GRID)))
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
