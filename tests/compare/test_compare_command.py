import json

import polars as pl
import pytest

pytestmark = pytest.mark.usefixtures("demo_folder")

COMMAND = ("compare", "labels.csv", "--out", "out", "--splits", 2)


def test_it_writes_its_results_and_resumes(run, demo_folder):
    flags = ("--methods", "majority,dawid-skene", "--gold", "gold.csv", "--set", "max_iter=3")
    first = run(*COMMAND, *flags, "--set", "dawid-skene.max_annotators=4")
    assert "Friedman" in first.stdout
    assert "not independent" in first.stdout
    out = demo_folder / "out"
    summary = json.loads((out / "comparison.json").read_text())
    settings = summary["methods"]["dawid-skene"]
    assert (summary["scored_on"], settings["max_iter"], settings["max_annotators"]) == (
        "gold",
        3,
        4,
    )
    means = pl.read_csv(out / "runs.csv").group_by("method").agg(pl.col("auc").mean())
    table = pl.read_csv(out / "comparison.csv").select("method", "auc")
    assert dict(table.rows()) == pytest.approx(dict(means.rows()))
    assert len(pl.read_csv(out / "post_hoc.csv")) == 1
    assert (out / "comparison.png").read_bytes().startswith(b"\x89PNG")
    assert "2 of 4 runs were already finished" in run(*COMMAND, *flags).stderr


def test_with_features_it_compares_classifiers_and_reports_one_that_refuses(run):
    methods = ("--method", "ma-lfc", "--method", "ma-dgrl", "--set", "ma-dgrl.max_iter=-1")
    result = run(*COMMAND, "--features", "features.csv", *methods)
    assert "Scored on held-out crowd labels" in result.stdout
    assert "ma-dgrl failed on 2 of 2 splits" in result.stderr
    assert pl.read_csv("out/comparison.csv")["splits"].to_list() == [2, 0]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--set", "depth=3"), "no setting 'depth'"),
        (("--set", "mace.max_iter=3"), "not among the methods"),
        (("--methods", "rcdnn"), "--features"),
        (("--embed", "model"), "--features"),
    ],
)
def test_bad_flags_exit_2(run, flags, message):
    assert message in run(*COMMAND, "--methods", "dawid-skene", *flags, status=2).stderr
