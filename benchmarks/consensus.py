"""Scores the aggregators beside Crowd-Kit's on real crowds. No model is given any gold.

    python -m benchmarks.consensus DATA_FOLDER [--methods auto peer-mace] [--sets rte web] [--fresh]

Finished runs are kept under benchmarks/results/consensus. Times are comparable only when they come
from one run on a quiet machine, which is what ``--fresh`` is for.
"""

import argparse
import json
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import crowdfit
from benchmarks.datasets import Crowd, human_sets, load_crowd
from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator

RESULTS = Path(__file__).parent / "results" / "consensus"
PEERS = {"peer-dawid-skene": "DawidSkene", "peer-mace": "MACE", "peer-glad": "GLAD"}
JUDGES = "llmjudge"
SPEED_PAIRS = (("auto", "peer-mace"), ("mace", "peer-mace"), ("glad", "peer-glad"))


def run(method: str, crowd: Crowd) -> dict:
    """Time one method with its defaults, from a pandas frame to probabilities, and score it."""
    frame = crowd.frame.to_pandas().set_axis(["task", "worker", "label"], axis=1)
    if method in PEERS:
        from crowdkit import aggregation

        model = getattr(aggregation, PEERS[method])()
    else:
        model = make_estimator(AGGREGATE_METHODS, method, seed=0)
    wall, cpu = time.perf_counter(), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        if method in PEERS:
            table = model.fit_predict_proba(frame)
            proba = table.reindex(index=crowd.y.items, columns=crowd.y.classes).fillna(0).to_numpy()
        else:
            proba = model.fit(crowdfit.Annotations.from_frame(frame, repeats="all")).proba_
    seconds = {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}
    scores = crowd.score(proba)
    return {key: scores[key] for key in ("accuracy", "brier", "ece")} | seconds


def collect(data: Path, methods: list[str], sets: list[str], fresh: bool) -> pl.DataFrame:
    """One row for each method and set, from the kept runs where there are any."""
    RESULTS.mkdir(parents=True, exist_ok=True)
    rows = []
    for name in sets:
        crowd = load_crowd(data, name)
        for method in methods:
            path = RESULTS / f"{method}.{name}.json"
            if fresh or not path.exists():
                print(f"{name}: {method}", file=sys.stderr)
                path.write_text(json.dumps(run(method, crowd)))
            rows.append({"set": name, "method": method} | json.loads(path.read_text()))
    return pl.DataFrame(rows).with_columns(pl.col("accuracy") * 100)


def report(runs: pl.DataFrame) -> None:
    """Print each set's figures, the means over the human sets, and the ratios of time."""
    human = runs.filter(pl.col("set") != JUDGES)
    means = human.group_by("method", maintain_order=True).agg(
        pl.col("accuracy", "brier", "ece").mean(), pl.col("seconds", "cpu_seconds").sum()
    )
    style = {"tbl_formatting": "MARKDOWN", "tbl_hide_column_data_types": True}
    with pl.Config(**style, tbl_rows=-1, tbl_cols=-1, tbl_width_chars=200, float_precision=3):
        for figure in ("accuracy", "brier", "ece"):
            print(f"\n{figure}\n{runs.pivot('method', index='set', values=figure)}")
        print(f"\nmean scores and total times on {human['set'].n_unique()} human sets\n{means}")
    seconds = dict(means.select("method", "seconds").iter_rows())
    for ours, peer in SPEED_PAIRS:
        if ours in seconds and peer in seconds:
            print(f"{ours} is {np.divide(seconds[peer], seconds[ours]):.0f}x as fast as {peer}")


def main() -> None:
    methods = [*AGGREGATE_METHODS, *PEERS]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder that holds crowd/")
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--sets", nargs="+", help=f"default: the human sets and {JUDGES}")
    parser.add_argument("--fresh", action="store_true", help="run again what was kept")
    options = parser.parse_args()
    sets = options.sets or [*human_sets(options.data), JUDGES]
    report(collect(options.data, options.methods, sets, options.fresh))


if __name__ == "__main__":
    main()
