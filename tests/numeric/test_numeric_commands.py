"""The audit of numbers, and the commands from end to end."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import pearsonr
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import crowdfit
from crowdfit import Annotations, NumericAggregator
from crowdfit._store.estimator import Estimator, Tags

RNG = np.random.default_rng(0)
TRUTH = RNG.normal(50, 15, 150)
PANEL = {
    **{f"good{n}": TRUTH + RNG.normal(0, 3, 150) for n in range(5)},
    "biased": TRUTH + RNG.normal(9, 3, 150),
    "noisy": TRUTH + RNG.normal(0, 10, 150),
    "constant": np.full(150, 50.0),
    "random": RNG.uniform(0, 100, 150),
    "other-scale": (TRUTH + RNG.normal(0, 3, 150)) / 10,
    "other-scale, reversed": 100 - TRUTH + RNG.normal(0, 3, 150),
    "other-scale, large": (TRUTH + RNG.normal(0, 3, 150)) * 10,
    "too-few-labels": np.where(np.arange(150) < 4, TRUTH, np.nan),
}
PANEL["good0"][5] = 700
SHEET = pl.DataFrame({"item": range(150)} | PANEL, nan_to_null=True)
Y = Annotations.from_wide(SHEET.drop("other-scale", "other-scale, large"), kind="numeric")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Y.to_frame().with_columns(pl.col("annotator").replace("good0", "<b>")).write_csv("labels.csv")
    pl.DataFrame({"item": range(150), "label": TRUTH}).write_csv("truth.csv")
    return tmp_path


@pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning")
@pytest.mark.parametrize("method", ["auto", "mean"])
def test_each_fault_gets_its_verdict(method):
    y = Annotations.from_wide(SHEET, kind="numeric")
    model = NumericAggregator(method).fit(y)
    table = crowdfit.audit(model, y).annotators
    assert table.columns[:5] == ["annotator", "labels", "bias", "noise", "verdict"]
    for name, verdict in table.select("annotator", "verdict").rows():
        assert verdict == ("reliable" if name.startswith("good") else name.split(",")[0])
    assert table["annotator"][0].startswith("good")
    assert method == "mean" or np.abs(model.labels_ - TRUTH).mean() < 2.5


def test_the_queue_starts_with_slips():
    gold = dict(enumerate(TRUTH[:40])) | {9: 900}
    del gold[5]
    with pytest.warns(crowdfit.CrowdfitWarning, match="gold is far"):
        model = NumericAggregator().fit(Y, gold)
    review = crowdfit.audit(model, Y, gold=gold).review
    assert review.select("item", "reason", "outlier", "outlier_by").rows()[:2] == [
        (9, "gold is far from the labels", None, None),
        (5, "one label is far from the others", 700, "good0"),
    ]
    assert len(review) == 150 - 38


def test_gold_shows_a_bias_that_all_share():
    table = TRUTH[:, None] + np.random.default_rng(1).normal([8, 8, 0], 2, (150, 3))
    y = Annotations.from_wide(table, kind="numeric").with_gold(dict(enumerate(TRUTH[:40])))
    annotators = crowdfit.audit(NumericAggregator().fit(y), y).annotators.sort("annotator")
    assert annotators["bias"].to_list() == pytest.approx([8, 8, 0], abs=0.7)
    assert annotators["verdict"].to_list() == ["biased", "biased", "reliable"]


def test_a_regressor_is_audited_by_its_public_results():
    class Regressor(Estimator):
        _tags = Tags(kinds=("numeric",), uses_features=True)
        _kind = "numeric"
        items_, annotators_, n_gold_, warnings_ = Y.items, Y.annotators, 0, ()
        consensus_ = NumericAggregator().fit(Y).consensus_

        def fit(self):
            self.fitted_ = True
            return self

        def predict(self, X):
            return X["guess"].to_numpy()

    features = pl.DataFrame({"item": range(150), "guess": TRUTH}).with_columns(
        pl.col("guess") + 40 * (pl.col("item") == 77)
    )
    review = crowdfit.audit(Regressor().fit(), Y, features).review
    assert review.select("item", "reason").row(1) == (77, "the features suggest another value")


def test_aggregate_predict_and_evaluate(folder, run):
    run("aggregate", "labels.csv", "--kind", "numeric", "--out", "out")
    consensus = pl.read_csv("out/consensus.csv")
    assert consensus.columns == ["item", "label", "low", "high", "votes"]
    summary = json.loads((folder / "out/summary.json").read_text())
    assert (summary["kind"], summary["outliers"]) == ("numeric", 1)
    assert summary["agreement"] == json.loads(
        run("agreement", "labels.csv", "--kind", "numeric", "--json").stdout
    )
    page = (folder / "out/report.html").read_text()
    assert page.count("<svg") == 4
    assert "<b>" not in page

    run("predict", "out", "--labels", "labels.csv", "--out", "again.csv")
    assert pl.read_csv("again.csv").equals(consensus)

    command = ("evaluate", "again.csv", "--gold", "truth.csv", "--kind", "numeric")
    scores, labels = json.loads(run(*command, "--json").stdout), consensus["label"]
    assert scores["rmse_low"] < scores["rmse"] < scores["rmse_high"]
    figures = {key: scores[key] for key in scores if not key.endswith(("_low", "_high"))}
    assert figures == pytest.approx(
        {
            "items": 150,
            "rmse": root_mean_squared_error(TRUTH, labels),
            "mae": mean_absolute_error(TRUTH, labels),
            "r": pearsonr(TRUTH, labels)[0],
            "r2": r2_score(TRUTH, labels),
            "coverage": np.mean(
                pl.Series(TRUTH).is_between(consensus["low"], consensus["high"]).to_numpy()
            ),
        }
    )
    assert "Root mean square error" in run(*command).stdout
    assert "Use --kind numeric" in run(*command[:-1], "nominal", status=2).stderr


@pytest.mark.parametrize(
    ("gold", "metric"), [(("--gold", "truth.csv"), "rmse"), ((), "label_rmse")]
)
def test_compare(folder, run, gold, metric):
    run("compare", "labels.csv", "--kind", "numeric", "--splits", 2, "--out", "out", *gold)
    table = pl.read_csv("out/comparison.csv")
    assert set(table["method"]) == {"auto", "mean", "median", "gaussian"}
    assert table[metric].null_count() == 0
    assert not gold or table["method"][0] == "auto"


def test_a_method_for_classes_is_refused(folder, run):
    for command in (("aggregate", "--method"), ("compare", "--methods")):
        result = run(*command, "mace", "labels.csv", "--kind", "numeric", "--out", "o", status=2)
        assert "auto, mean, median, gaussian" in result.stderr
