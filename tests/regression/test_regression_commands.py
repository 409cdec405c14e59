import json

import numpy as np
import polars as pl
import pytest

from crowdfit import simulate

TRAIN = ("train", "labels.csv", "--kind", "numeric", "--features", "features.csv", "--out", "out")


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 120, 120), rng.choice(["north", "south"], 120)
    truth = 3 * area + 80 * (town == "south") + rng.normal(0, 10, 120)
    y = simulate.numeric_annotators(truth[:80], [15, 20, 60], random_state=0)
    y.to_frame().write_csv("labels.csv")
    pl.DataFrame({"area": area, "town": town}).with_row_index("item").write_csv("features.csv")
    pl.DataFrame({"label": truth}).with_row_index("item").write_csv("gold.csv")


def test_train_predict_and_evaluate(run, tmp_path):
    assert "a constant guess misses by" in run(*TRAIN).stdout
    held_out = json.loads((tmp_path / "out/summary.json").read_text())["held_out"]
    assert held_out["features_help"]
    assert held_out["rmse"] < held_out["constant_rmse"] / 4
    assert "From features alone" in (tmp_path / "out/report.html").read_text(encoding="utf-8")

    features, labels = ("--features", "features.csv"), ("--labels", "labels.csv")
    for sources, votes in [(features, 0), (labels, 240), (features + labels, 240)]:
        run("predict", "out", *sources, "--out", "new.csv")
        table = pl.read_csv("new.csv")
        assert table.columns == pl.read_csv("out/consensus.csv").columns
        assert (len(table), table["votes"].sum()) == (80 if sources == labels else 120, votes)
        scores = run("evaluate", "new.csv", "--gold", "gold.csv", "--kind", "numeric", "--json")
        assert json.loads(scores.stdout)["r2"] > 0.95
        assert json.loads(scores.stdout)["coverage"] > 0.88


@pytest.mark.parametrize("gold", [(), ("--gold", "gold.csv")])
def test_compare(run, gold):
    methods = ("--methods", "ma-lfc,ma-gpr", "--splits", 2)
    said = run("compare", *TRAIN[1:], *methods, *gold).stdout
    assert "ma-gpr" in said
    assert ("label_rmse" in said) != bool(gold)


def test_a_method_for_classes_names_those_for_numbers(run):
    assert "ma-gpr" in run(*TRAIN, "--method", "kaar", status=2).stderr
