"""Scores aggregators on the real crowds, thinned to several ways of collecting labels.

    python -m benchmarks.consensus_designs DATA_FOLDER [--methods auto mace] [--seeds 2] [--sparse]

The designs are in ``designs.py``. A set's figure is its mean over the seeds, and a tie among the
top classes scores as a random choice among them would.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.datasets import Crowd, human_sets, load_crowd
from benchmarks.designs import DESIGNS, SPARSE_DESIGNS, Design, Replay
from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator


def accuracy(crowd: Crowd, proba: np.ndarray) -> float:
    top = (scored := proba[crowd.rows]) == scored.max(axis=1, keepdims=True)
    right = top[crowd.truth[:, None] == crowd.y.classes]
    return 100 * float(np.mean(right / top.sum(axis=1)))


def runs(
    data: Path, designs: dict[str, Design], methods: list[str], n_seeds: int
) -> Iterator[dict]:
    for name in human_sets(data):
        crowd = load_crowd(data, name)
        for design, seed in product(designs, range(n_seeds)):
            y = designs[design](Replay(crowd.y, seed))
            vote = accuracy(crowd, y.vote_counts())
            for method in methods:
                proba = make_estimator(AGGREGATE_METHODS, method, seed=0).fit(y).proba_
                figures = {"accuracy": accuracy(crowd, proba), "ece": crowd.score(proba)["ece"]}
                yield {"design": design, "method": method, "set": name, "vote": vote} | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds crowd/")
    parser.add_argument("--methods", nargs="+", choices=AGGREGATE_METHODS, default=["auto"])
    parser.add_argument("--seeds", type=int, default=2)
    parser.add_argument("--sparse", action="store_true", help="1.1 to 2 labels an item")
    options = parser.parse_args()
    designs = SPARSE_DESIGNS if options.sparse else DESIGNS
    with warnings.catch_warnings(action="ignore"):
        table = pl.DataFrame(list(runs(options.data, designs, options.methods, options.seeds)))
    sets = table.group_by("design", "method", "set", maintain_order=True).mean()
    lead = pl.col("accuracy") - pl.col("vote")
    means = sets.group_by("design", "method", maintain_order=True).agg(
        pl.col("vote", "accuracy", "ece").mean(),
        least_lead=lead.min(),
        on=pl.col("set").get(lead.arg_min()),
    )
    style = {"tbl_formatting": "MARKDOWN", "tbl_hide_column_data_types": True}
    with pl.Config(**style, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        print(means)


if __name__ == "__main__":
    main()
