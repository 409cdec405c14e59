import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdfit
from crowdfit._metrics.intervals import with_intervals
from crowdfit._metrics.numbers import score_numbers

FIT = ("aggregate", "labels.csv", "--out", "out")


def estimates():
    return pl.read_csv("out/estimates.csv", schema_overrides={"of": pl.String})


def test_a_fit_with_gold_leads_with_its_estimates(run, files, misled):
    printed = run(*FIT, "--gold", "gold.csv").stdout.splitlines()
    table = estimates()
    assert table.columns == ["quantity", "of", "estimate", "low", "high"]
    y = crowdfit.read_annotations("labels.csv")
    assert_frame_equal(table, crowdfit.estimate(y, pl.read_csv("gold.csv")))
    people = pl.read_csv("out/annotators.csv").select("accuracy", "accuracy_low", "accuracy_high")
    assert table.filter(quantity="annotator_accuracy")[:, 2:].rows() == people.rows()
    _, _, accuracy, low, high = table.filter(quantity="consensus_accuracy").row(0)
    assert low < np.mean(pl.read_csv("out/consensus.csv")["label"].to_numpy() == misled[1]) < high

    assert "Gold:" in printed[1]
    assert f"{accuracy:.1%}" in printed[2]
    assert "crowdfit panel" in printed[-2]
    page = Path("out/report.html").read_text("utf-8")
    assert page.index("What the gold showed") < page.index("<h2>Findings")
    assert f'title="{table["estimate"][1]:.0%} of the items' in page

    run(*FIT)
    assert not Path("out/estimates.csv").exists()
    Path("out/estimates.csv").write_text("mine")
    run(*FIT)
    assert "not among the results" in run(*FIT, "--gold", "gold.csv", status=2).stderr
    assert Path("out/estimates.csv").read_text() == "mine"


def test_train_and_update_write_estimates_too(run, demo_folder):
    pl.read_csv("gold.csv").sample(60, seed=0).write_csv("some.csv")
    features = ("--features", "features.csv", "--method", "ma-lfc")
    run("train", "labels.csv", *features, "--gold", "some.csv", "--out", "out")
    assert estimates()["low"].count() == 3 + 1 + 5
    later = pl.read_csv("labels.csv").with_columns(pl.col("item") + 1000)
    later.write_csv("earlier.csv")
    run("aggregate", "earlier.csv", "--out", "first")
    run(*FIT, "--gold", "some.csv", "--update", "first/model.crowdfit")
    assert estimates()["low"].count() == 3 + 1 + 5


def test_a_filled_sample_is_gold_however_it_was_saved(run, files):
    drawn = run("sample", "labels.csv", "--size", 150, "--out", "sheet.csv", "--seed", 1)
    assert "150 of 1,500" in drawn.stdout
    assert "points" in drawn.stdout
    sheet = pl.read_csv("sheet.csv")
    assert sheet.columns == ["item", "probability", "label"]
    assert sheet["label"].count() == 0
    assert sheet["item"].n_unique() == 150
    assert sheet["probability"].to_list() == [0.1] * 150
    run("sample", "labels.csv", "--size", 150, "--out", "sheet.csv", "--seed", 1)
    assert pl.read_csv("sheet.csv").equals(sheet)

    filled = sheet.with_columns(label=pl.read_csv("truth.csv")["label"].gather(sheet["item"]))
    filled = filled.with_columns(
        label=pl.when(pl.int_range(150) < 120).then("label"),
        probability=pl.when(pl.col("item") % 2 == 0).then(0.08).otherwise(0.125),
    )
    expected = crowdfit.estimate(crowdfit.read_annotations("labels.csv"), filled)
    assert expected["low"].null_count() == 0
    commas = filled.write_csv(separator=";", line_terminator="\r\n").replace(".", ",")
    percent = filled.write_csv().replace("0.08", "8%").replace("0.125", "12.5%")
    for text in ("\ufeff" + commas.replace("probability", "Probability") + ";;\r\n", percent):
        Path("sheet.csv").write_bytes(text.encode())
        run(*FIT, "--gold", "sheet.csv")
        assert_frame_equal(estimates(), expected)
    refused = run("sample", "labels.csv", "--size", 150, "--out", "sheet.csv", status=2)
    assert "expert's work" in refused.stderr
    assert Path("sheet.csv").read_text() == percent


def test_a_sample_of_multi_label_answers_gives_estimates(run, files):
    tags = pl.col("label").replace_strict({0: "[]", 1: "a", 2: "a|b"})
    pl.read_csv("labels.csv").with_columns(tags).write_csv("tags.csv")
    reading = ("tags.csv", "--kind", "multi-label")
    assert "write []" in run("sample", *reading, "--size", 100, "--out", "sheet.csv").stdout
    truth = pl.read_csv("truth.csv").with_columns(tags)
    sheet = pl.read_csv("sheet.csv").drop("label").join(truth, on="item")
    sheet.write_csv("filled.csv")
    fit = ("aggregate", *reading, "--gold", "filled.csv", "--out", "a")
    assert "100 items; 95%" in run(*fit).stdout
    share = pl.read_csv("a/estimates.csv").row(0, named=True)
    assert share["low"] < truth["label"].str.contains("a").mean() < share["high"]
    # Blanks that stand for no class are skipped, which leaves no random sample.
    own = pl.read_csv("tags.csv").filter(annotator=0).select("item", "label")
    sheet = sheet.drop("label").join(own, on="item")
    sheet.with_columns(pl.col("label").replace("[]", None)).write_csv("filled.csv")
    assert "hand-picked" in run(*fit).stderr


def test_evaluate_warns_of_gold_that_the_fit_saw(run, files):
    def warning(predictions, gold):
        return run("evaluate", predictions, "--gold", gold).stderr

    truth = pl.read_csv("truth.csv")
    truth.join(pl.read_csv("gold.csv"), on="item", how="anti").write_csv("other.csv")
    for method in ("majority", "auto"):
        run(*FIT, "--gold", "gold.csv", "--method", method)
        shutil.copy("out/consensus.csv", "moved.csv")
        for predictions in ("out/consensus.csv", "moved.csv"):
            assert "150 of the scored items" in warning(predictions, "gold.csv")
            assert warning(predictions, "other.csv") == ""
        assert "150 of the scored items" in warning("out/consensus.csv", "truth.csv")
    assert "150 of the scored items" in warning("moved.csv", "truth.csv")
    run(*FIT, "--method", "majority")
    shutil.copy("out/consensus.csv", "moved.csv")
    assert warning("moved.csv", "truth.csv") == ""


def test_evaluate_warns_of_gold_from_the_queue(run, files):
    run("aggregate", "labels.csv", "--method", "dawid-skene", "--out", "fit")
    top = pl.read_csv("fit/review.csv").head(10).select("item")
    top.join(pl.read_csv("truth.csv"), on="item").write_csv("top.csv")
    assert "more doubtful than the others" in run("evaluate", "fit", "--gold", "top.csv").stderr
    for fair in ("gold.csv", "truth.csv"):
        assert not run("evaluate", "fit", "--gold", fair).stderr


def test_evaluate_warns_of_a_ranking_that_had_gold(run, files):
    rows = [(who, a, b, b) for who in "xy" for a, b in ("ab", "bc", "ac")]
    pl.DataFrame(rows, ["annotator", "left", "right", "label"], orient="row").write_csv("pairs.csv")
    pl.DataFrame({"item": [*"abc"], "score": [1, 2, 3]}).write_csv("order.csv")
    gold = ("--gold", "order.csv")
    for given in (gold, ()):
        run("aggregate", "pairs.csv", "--kind", "pairwise", *given, "--out", "ranked")
        said = run("evaluate", "ranked", "--kind", "pairwise", *gold).stderr
        assert ("was given gold" in said) == bool(given)


def test_evaluate_gives_intervals(run, files):
    pl.DataFrame({"item": range(100), "label": [0, 1] * 50}).write_csv("a.csv")
    pl.DataFrame({"item": range(100), "label": [0, 1] * 45 + [1, 0] * 5}).write_csv("b.csv")
    scores = json.loads(run("evaluate", "a.csv", "--gold", "b.csv", "--json").stdout)
    # Wilson's interval for 90 of 100.
    assert (scores["accuracy_low"], scores["accuracy_high"]) == pytest.approx(
        (0.8256, 0.9448), 1e-3
    )
    assert scores["f1_macro_low"] < 0.9 < scores["f1_macro_high"]
    assert scores["auc_low"] is None
    perfect = json.loads(run("evaluate", "a.csv", "--gold", "a.csv", "--json").stdout)
    assert 0.9 < perfect["f1_macro_low"] < 0.98
    same = crowdfit.evaluate([0, 1] * 50, np.eye(2)[[0, 1] * 50], [0, 1], intervals=True)
    assert same["f1_macro_low"] == perfect["f1_macro_low"]


def test_the_error_of_a_mean_is_the_textbook_one():
    errors = np.random.default_rng(0).exponential(size=20)
    scores = with_intervals(lambda rows: score_numbers(errors[rows], 2 * errors[rows]), errors)
    half = 2.093 * errors.std(ddof=1) / np.sqrt(20)
    assert scores["mae_high"] - scores["mae"] == pytest.approx(half, rel=1e-3)


def test_panel_reads_costs_and_refuses_too_little_gold(run, files):
    Path("costs.csv").write_text("Annotator;Cost\n0;0,5\n1;0,25\n2;1\n3;1\n4;2\n")
    command = ("panel", "labels.csv", "--gold", "gold.csv", "--costs", "costs.csv")
    chosen = json.loads(run(*command, "--json").stdout)
    assert chosen["cost_of_all"] == 4.75
    assert chosen["gold_items"] == 150
    assert run(*command).stdout.startswith("Keep ")
    assert "needs gold for 30" in run("panel", "labels.csv", status=2).stderr
