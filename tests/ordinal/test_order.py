import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdfit
from crowdfit import Annotations, CrowdfitWarning, InputError

WORDS = ["low", "medium", "high"]
WORD_GRADES = Path(__file__).parent / "cases" / "word-grades.csv"


def read(labels, **options):
    return Annotations.from_wide([[label, label] for label in labels], kind="ordinal", **options)


@pytest.mark.parametrize(
    "grades",
    [
        ["0 - none", "2", "9", "10 - worst"],
        ["5%", "10%", "100%"],
        ["-3 (bad)", "-2", "0", "+1"],
        ["1 star", "2 stars", "10 stars"],
        ["Grade 2", "Grade 3", "Grade 10"],
        ["poor (1)", "fair (2)", "good (3)"],
        ["1 poor", "2 fair", "3 good"],
        ["0-5", "6-10", "11+"],
        ["0,5", "1", "1,5"],
        [-1.5, 0.5, 2.5],
    ],
)
def test_numbers_give_the_order(grades):
    assert read(grades[::-1]).classes.tolist() == grades


@pytest.mark.parametrize(
    "grades",
    [
        WORDS,
        ["A2", "B1", "C3"],
        ["30 minutes", "1 hour", "2 days"],
        ["1", "2", "unsure"],
        ["1", "1 - none", "2"],
    ],
)
def test_an_unknown_order_is_refused(grades):
    with pytest.raises(InputError, match=r"not known.*classes="):
        read(grades)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_ordered_type_gives_the_order(library, tmp_path):
    grades, labels = ["none", *WORDS], ["high", "low", "medium", "high"]
    long = {"item": [1, 1, 2, 2], "annotator": ["a", "b"] * 2}
    if library == "pandas":
        column = pd.Categorical(labels, grades, ordered=True)
        frame, wide = (
            pd.DataFrame(long | {"label": column}),
            pd.DataFrame(dict.fromkeys("ab", column)),
        )
        frame.to_parquet(tmp_path / "long.parquet")
    else:
        column = pl.Series(labels, dtype=pl.Enum(grades))
        frame, wide = (
            pl.DataFrame(long | {"label": column}),
            pl.DataFrame(dict.fromkeys("ab", column)),
        )
        frame.write_parquet(tmp_path / "long.parquet")
    from_file = crowdfit.read_annotations(tmp_path / "long.parquet", kind="ordinal")
    for y in (Annotations.from_frame(frame, kind="ordinal"), from_file):
        assert (y.classes.tolist(), y.to_frame()["label"].to_list()) == (grades, labels)
    assert Annotations.from_wide(wide, kind="ordinal").classes.tolist() == grades
    assert crowdfit.agreement(frame).order_known


def test_an_unordered_categorical_gives_no_order():
    frame = pd.DataFrame({"item": [1, 2, 3], "annotator": "a", "label": pd.Categorical(WORDS)})
    with pytest.raises(InputError, match="not known"):
        Annotations.from_frame(frame, kind="ordinal")


def test_a_grade_that_only_gold_has_takes_its_place():
    with pytest.warns(CrowdfitWarning, match="no annotator used"):
        y = read(["1", "2", "4 - best"]).with_gold({1: "3", 2: "4"}).with_gold({0: "0", 1: "3"})
    assert y.classes.tolist() == ["0", "1", "2", "3", "4 - best"]
    assert y.gold == {0: "0", 1: "3", 2: "4 - best"}
    assert (y[1:].kind, y[1:].to_frame()["label"].to_list()[::2]) == ("ordinal", ["2", "4 - best"])
    with pytest.raises(InputError, match="no place among the grades"):
        read(WORDS, classes=WORDS).with_gold({0: "low", 1: "extreme"})


def test_the_order_survives_a_model_file_predict_update_and_evaluate(run, tmp_path):
    out, predicted, gold = tmp_path / "out", tmp_path / "predicted.csv", tmp_path / "gold.csv"
    run("aggregate", WORD_GRADES, "--kind", "ordinal", "--classes", ",".join(WORDS), "--out", out)
    run("predict", out / "model.crowdfit", "--labels", WORD_GRADES, "--out", predicted)
    table = pl.read_csv(predicted)
    assert_frame_equal(table, pl.read_csv(out / "consensus.csv"), abs_tol=1e-12, rel_tol=0)
    assert table.columns[4:] == ["p_low", "p_medium", "p_high", "expected"]
    assert table["expected"].to_numpy() == pytest.approx(table[:, 4:7].to_numpy() @ [1, 2, 3])
    run("aggregate", WORD_GRADES, "--update", out / "model.crowdfit", "--out", tmp_path / "next")
    assert pl.read_csv(tmp_path / "next" / "consensus.csv").columns == table.columns
    assert "bias" in pl.read_csv(tmp_path / "next" / "annotators.csv").columns

    table.select("item", label=pl.lit("high")).write_csv(gold)
    mae = np.mean([2 - WORDS.index(label) for label in table["label"]])
    scoring = ["evaluate", predicted, "--gold", gold, "--kind", "ordinal", "--json"]
    assert json.loads(run(*scoring).stdout)["mae"] == pytest.approx(mae)
    table.drop("expected").write_csv(predicted)
    assert "--classes" in run(*scoring, status=2).stderr
    assert json.loads(run(*scoring, "--classes", ",".join(WORDS)).stdout)["mae"] == pytest.approx(
        mae
    )


def test_a_model_of_grades_orders_a_plain_frame_in_python():
    y = crowdfit.read_annotations(WORD_GRADES, kind="ordinal", classes=WORDS)
    model = crowdfit.AutoAggregator().fit(y)
    assert model.predict_proba(y.to_frame()) == pytest.approx(model.proba_)
    assert crowdfit.audit(model, y.to_frame()).agreement.headline == crowdfit.agreement(y).headline


def test_a_number_far_beyond_the_grades_is_warned_of():
    with pytest.warns(CrowdfitWarning, match="'9' was read as a grade.* from 1 to 5"):
        read([1, 2, 3, 4, 5, 9])
    with warnings.catch_warnings(action="error"):
        read([1, 2, 3, 4, 5, 9], classes=[1, 2, 3, 4, 5, 9])
        read([1, 2, 5, 10, 100])


@pytest.mark.parametrize(
    ("stem", "known"), [("class_", False), ("Topic ", False), ("Grade ", True)]
)
def test_serial_names_give_nominal_labels_no_order(stem, known):
    measured = crowdfit.agreement([[f"{stem}{n}", f"{stem}{n % 3}"] for n in range(4)])
    assert ("Krippendorff's alpha, ordinal" in measured.figures()) == known
