"""Checks what ``train`` says of itself against the truth, on the real crowds with features.

    python -m benchmarks.classifier_calibration DATA_FOLDER [--methods auto] [--sets music]

True labels are for scoring only. Polarity is read as words alone, with no embedding. Finished runs
are kept in benchmarks/results/classifier_calibration.jsonl.
"""

import argparse
import warnings
from functools import partial
from pathlib import Path

import crowdfit
from benchmarks.datasets import load_learning
from benchmarks.reproduce.output import markdown
from benchmarks.reproduce.runs import Runs
from crowdfit._catalogue import TRAIN_METHODS, make_estimator

RESULTS = Path(__file__).parent / "results" / "classifier_calibration.jsonl"
SETS = ("music", "labelme", "polarity")
COLUMNS = ("consensus accuracy", "mean confidence", "estimated accuracy", "test accuracy")


def run(data: Path, name: str, method: str) -> dict:
    learning = load_learning(data, name)
    text = "text" if "text" in learning.train.columns else None
    with warnings.catch_warnings(action="ignore"):
        model = make_estimator(TRAIN_METHODS, method, seed=0)
        model.fit(learning.train, learning.y, text=text)
    figures = (
        crowdfit.evaluate(learning.train_truth, model.proba_, model.classes_)["accuracy"],
        model.proba_.max(axis=1).mean(),
        model.held_out_["accuracy"],
        model.score(learning.test, learning.test_truth),
    )
    return {name: value and 100 * value for name, value in zip(COLUMNS, figures, strict=True)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--methods", nargs="+", choices=TRAIN_METHODS, default=["auto", "ma-lfc", "rcdnn"]
    )
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--results", type=Path, default=RESULTS, help="a new file runs afresh")
    options = parser.parse_args()
    runs, rows = Runs(options.results), []
    for method in options.methods:
        for name in options.sets:
            result = runs.get(partial(run, options.data, name, method), set=name, method=method)
            cells = ["" if result[key] is None else f"{result[key]:.1f}" for key in COLUMNS]
            rows.append([f"{method}, {name}", *cells])
    print(markdown(["method, set", *COLUMNS], rows))


if __name__ == "__main__":
    main()
