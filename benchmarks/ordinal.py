"""Scores the default on ordered grades beside the mean, the median and Crowd-Kit, without gold.

    python -m benchmarks.ordinal DATA_FOLDER [--no-peers]

The median of an even number of labels can fall between two grades. Each then gets half the credit.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import crowdfit
from crowdfit import simulate

SETS = (
    *("ordinal/nyt", "ordinal/art", "ordinal/summeval_llm", "ordinal/cebab_llm"),
    *("crowd/web", "crowd/llmjudge"),
)
PEERS = {"Crowd-Kit DS": "DawidSkene", "Crowd-Kit vote": "MajorityVote"}
THINNED_LABELS, DRAWS = 3, 5
# Each simulated crowd is drawn again until about this many items have been scored.
SIMULATED_ITEMS = 2000
# Items, annotators, labels an item, grades, the spread of biases and the typical noise.
SIMULATED = {
    "panel": (400, 5, 5, 5, 0.7, 0.5),
    "unbiased panel": (400, 5, 5, 5, 0, 0.7),
    "three on 50 items": (50, 3, 3, 7, 0.4, 0.6),
    "crowd": (1000, 60, 3, 5, 0.5, 0.7),
    "six labels each": (600, 400, 4, 5, 0.3, 0.7),
    "eleven grades": (300, 6, 4, 11, 1, 1),
}
Case = tuple[str, pl.DataFrame, pl.DataFrame]  # a name, labels and truth


def score(labels: pl.DataFrame, truth: pl.DataFrame, peers: bool) -> Iterator[dict]:
    """Each method's mean absolute error and accuracy."""
    y = crowdfit.Annotations.from_frame(labels, kind="ordinal")
    by_item = y.to_frame().group_by("item").agg("label").sort("item")["label"].list
    mean = by_item.mean().to_numpy()
    answers = {
        "auto": [crowdfit.AutoAggregator().fit(y).labels_],
        "auto, as classes": [crowdfit.AutoAggregator().fit(labels).labels_],
        "mean": [np.floor(mean + 0.5), np.ceil(mean - 0.5)],
        "median": [
            by_item.sort().list.get((by_item.len() - side) // 2).to_numpy() for side in (0, 1)
        ],
    }
    for name, method in PEERS.items() if peers else ():
        from crowdkit import aggregation

        frame = labels.to_pandas().set_axis(["task", "worker", "label"], axis=1)
        answers[name] = [getattr(aggregation, method)().fit_predict(frame)[y.items].to_numpy()]
    truth = truth.filter(np.isin(truth["item"].to_numpy(), y.items))
    rows = np.searchsorted(y.items, truth["item"].to_numpy())
    for name, given in answers.items():
        errors = np.abs(np.array(given, dtype=float)[:, rows] - truth["label"].to_numpy())
        yield {"method": name, "mae": errors.mean(), "accuracy": 100 * np.mean(errors == 0)}


def real(data: Path) -> Iterator[Case]:
    for path in SETS:
        folder = data / path
        yield folder.name, pl.read_csv(folder / "labels.csv"), pl.read_csv(folder / "truth.csv")


def thinned(data: Path) -> Iterator[Case]:
    for name, labels, truth in real(data):
        for seed in range(DRAWS):
            shuffled = labels.sample(fraction=1, shuffle=True, seed=seed)
            yield name, shuffled.group_by("item").head(THINNED_LABELS), truth


def simulated() -> Iterator[Case]:
    for name, (n_items, n_annotators, per_item, n_grades, bias, noise) in SIMULATED.items():
        for seed in range(SIMULATED_ITEMS // n_items):
            rng = np.random.default_rng(seed)
            truth = rng.binomial(n_grades - 1, rng.beta(2, 2, n_items))
            biases, noises = rng.normal(0, bias, n_annotators), rng.lognormal(0, 0.4, n_annotators)
            y = simulate.ordinal_annotators(
                truth, noise * noises, biases, labels_per_item=per_item, random_state=rng
            )
            yield name, y.to_frame(), pl.DataFrame({"label": truth}).with_row_index("item")


def report(title: str, cases: Iterator[Case], peers: bool) -> None:
    runs = pl.DataFrame(
        [{"set": name} | row for name, *case in cases for row in score(*case, peers)]
    )
    table = runs.pivot("method", index="set", values="mae", aggregate_function="mean")
    means = runs.group_by("method", maintain_order=True).agg(pl.col("mae", "accuracy").mean())
    style = {"tbl_formatting": "MARKDOWN", "tbl_hide_column_data_types": True}
    with pl.Config(**style, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(f"\n{title}: mean absolute error\n{table}\n{means}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds ordinal/ and crowd/")
    parser.add_argument("--no-peers", action="store_true", help="leave Crowd-Kit out")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    report("All labels", real(options.data), not options.no_peers)
    report(f"{THINNED_LABELS} labels an item, {DRAWS} draws", thinned(options.data), False)
    report("Simulated", simulated(), False)


if __name__ == "__main__":
    main()
