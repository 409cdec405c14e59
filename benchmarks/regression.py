"""Regression from crowds: real ratings of film reviews, the authors' toy problem, and intervals.

    python -m benchmarks.regression DATA [--methods auto ma-lfc] [--draws 30]

Every method runs at its defaults and gets no gold. The true values are used for scoring only, and
by the reference row that says so.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import make_friedman1
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score

import crowdfit
from benchmarks.datasets import load_learning
from crowdfit import simulate
from crowdfit._catalogue import KINDS, make_method

METHODS = list(KINDS["numeric"].train_methods)
NETWORKS = ("rcdnn", "crowd-layer")
# The settings of ``simulate.numeric_annotators``, and how many items have gold.
DESIGNS = {
    "3 labels an item, 20 annotators": ({"labels_per_item": 3}, 20, 0),
    "A panel of 2": ({}, 2, 0),
    "1 label an item, 5 annotators": ({"labels_per_item": 1}, 5, 0),
    "3 labels, 2% of them ten times too large": ({"labels_per_item": 3, "typos": 0.02}, 20, 0),
    "3 labels, a shared bias and scale, 40 gold items": ({"labels_per_item": 3}, 20, 40),
}


def make(method: str, seed: int = 0):
    return make_method("numeric", method, {}, seed, uses_features=True)


def rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean((truth - predicted) ** 2)))


def coverage(truth: np.ndarray, intervals: np.ndarray) -> float:
    return float(np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1])))


def movies(data: Path, methods: list[str]) -> Iterator[dict]:
    split = load_learning(data, "movies", "regress", "numeric")
    for method in methods:
        model = make(method).fit(split.train, split.y, text="text")
        ends = model.predict_interval(split.test)
        predicted = ends.mean(axis=1)
        yield {
            "method": method,
            "test R2": r2_score(split.test_truth, predicted),
            "test RMSE": rmse(split.test_truth, predicted),
            "stated RMSE": model.held_out_rmse_,
            "test coverage": coverage(split.test_truth, ends),
            "consensus RMSE": rmse(split.train_truth, model.labels_),
            "consensus coverage": coverage(split.train_truth, model.intervals_),
        }
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    train, test = words.fit_transform(split.train["text"]), words.transform(split.test["text"])
    for name, values in {
        "ridge on the mean": crowdfit.NumericAggregator("mean").fit_predict(split.y),
        "ridge on the consensus": crowdfit.NumericAggregator().fit_predict(split.y),
        "ridge on the truth": split.train_truth,
    }.items():
        predicted = RidgeCV(np.geomspace(0.01, 100, 9)).fit(train, values).predict(test)
        yield {
            "method": name,
            "test R2": r2_score(split.test_truth, predicted),
            "test RMSE": rmse(split.test_truth, predicted),
            "consensus RMSE": rmse(split.train_truth, values),
        }


def toy(methods: list[str], other_draws: int, network_draws: int) -> Iterator[dict]:
    def curve(x: np.ndarray) -> np.ndarray:
        return np.sin(2 * np.pi * x) * np.sin(6 * np.pi * x)

    grid = np.linspace(0, 1, 300)[:, None]
    for method in methods:
        scores, draws = [], network_draws if method in NETWORKS else other_draws
        for seed in range(draws):
            rng = np.random.default_rng(seed)
            x = rng.random(100)
            y = simulate.numeric_annotators(curve(x), simulate.noise_curves(x), random_state=rng)
            model, truth = make(method, seed).fit(x[:, None], y), curve(grid[:, 0])
            scores.append((model.score(grid, truth), coverage(truth, model.predict_interval(grid))))
        (r2, covered), spread = np.mean(scores, axis=0), np.std(scores, axis=0)[0]
        yield {"method": method, "draws": draws, "R2": r2, "sd": spread, "coverage": covered}


def intervals(draws: int) -> Iterator[dict]:
    """Friedman's first function, plus a part of each value that no feature explains."""
    for name, (settings, n_annotators, n_gold) in DESIGNS.items():
        rows = []
        for seed in range(draws):
            rng = np.random.default_rng(seed)
            X, truth = make_friedman1(1_300, noise=1.0, random_state=seed)
            train, test = truth[:300], truth[300:]
            noise, bias = np.geomspace(1, 6, n_annotators), rng.normal(0, 2, n_annotators)
            seen = 5 + 0.7 * train if n_gold else train
            y = simulate.numeric_annotators(
                seen, noise, bias - bias.mean(), random_state=rng, **settings
            )
            gold = dict(enumerate(train[:n_gold])) or None
            model = make("auto", seed).fit(X[:300], y, gold)
            alone = crowdfit.NumericAggregator().fit_predict(y, gold)
            rows.append(
                {
                    "labels alone": rmse(train[n_gold:], alone[n_gold:]),
                    "consensus": rmse(train[n_gold:], model.labels_[n_gold:]),
                    "consensus coverage": coverage(train[n_gold:], model.intervals_[n_gold:]),
                    "test RMSE": rmse(test, model.predict(X[300:])),
                    "stated RMSE": model.held_out_rmse_,
                    "test coverage": coverage(test, model.predict_interval(X[300:])),
                }
            )
        yield {"design": name} | pl.DataFrame(rows).mean().row(0, named=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--methods", nargs="+", default=METHODS, choices=METHODS)
    parser.add_argument("--draws", type=int, default=30, help="of the toy problem")
    parser.add_argument("--network-draws", type=int, default=10, help="likewise, for the networks")
    parser.add_argument("--only", choices=["movies", "toy", "intervals"])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", crowdfit.CrowdfitWarning)
    tables = {
        "movies": movies(arguments.data, arguments.methods),
        "toy": toy(arguments.methods, arguments.draws, arguments.network_draws),
        "intervals": intervals(5),
    }
    with pl.Config(tbl_cols=-1, float_precision=3, tbl_width_chars=200, fmt_str_lengths=60):
        for name in [arguments.only] if arguments.only else tables:
            print(name, pl.DataFrame(list(tables[name])), sep="\n", flush=True)


if __name__ == "__main__":
    main()
