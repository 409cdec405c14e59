"""Numbers on a cluster must give what one process gives."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from crowdfit import simulate

RNG = np.random.default_rng(0)
TRUTH = RNG.normal(50, 15, 400)
LABELS = (
    simulate.numeric_annotators(
        TRUTH + 3,
        RNG.uniform(1, 8, 12),
        RNG.normal(0, 3, 12),
        typos=0.01,
        labels_per_item=4,
        random_state=1,
    )
    .to_frame()
    .sample(fraction=1, shuffle=True, seed=0)
)


@pytest.mark.parametrize("options", [("--gold", "gold.csv"), ("--method", "median")])
def test_the_cluster_equals_one_process(cluster, tmp_path, run, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    first = pl.int_range(pl.len()) == 0
    LABELS.with_columns(label=pl.when(first).then(-999).otherwise("label")).write_parquet(
        "y.parquet"
    )
    pl.DataFrame({"item": range(30), "label": TRUTH[:30]}).write_csv("gold.csv")
    options += ("--set", "max_iter=2")
    command = ("aggregate", "y.parquet", "--kind", "numeric", "--missing=-999", *options)
    run(*command, "--out", "one")
    run(*command, "--out", "many", "--scheduler", cluster.scheduler_address)

    assert len(list((tmp_path / "many" / "consensus").iterdir())) > 1
    close = {"rel_tol": 0, "abs_tol": 1e-6}
    many = pl.read_parquet("many/consensus/*.parquet").sort("item")
    assert_frame_equal(many, pl.read_csv("one/consensus.csv"), **close)
    for name in ("annotators.csv", "review.csv"):
        assert_frame_equal(pl.read_csv(f"many/{name}"), pl.read_csv(f"one/{name}"), **close)

    scores = []
    for folder in ("one", "many"):
        run("predict", folder, "--labels", "y.parquet", "--out", f"{folder}.csv")
        scores.append(json.loads(run("evaluate", folder, "--gold", "gold.csv", "--json").stdout))
    assert_frame_equal(pl.read_csv("many.csv"), pl.read_csv("one.csv"), **close)
    assert scores[1] == pytest.approx(scores[0], abs=1e-6)


def test_grades_keep_their_order_on_a_cluster(cluster, tmp_path, run, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LABELS.with_columns((pl.col("label") // 25).clip(0, 3).cast(int)).write_parquet("y.parquet")
    command = ("aggregate", "y.parquet", "--kind", "ordinal", "--method", "majority")
    run(*command, "--out", "one")
    run(*command, "--out", "many", "--scheduler", cluster.scheduler_address)
    many = pl.read_parquet("many/consensus/*.parquet").sort("item")
    assert_frame_equal(many, pl.read_csv("one/consensus.csv"))
