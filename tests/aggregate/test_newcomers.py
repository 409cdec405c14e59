"""Annotators who were not in the fit count once each, whatever the kind of label."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import crowdfit
from crowdfit import Annotations, AutoAggregator, simulate
from crowdfit._catalogue import KINDS, make_method

RNG = np.random.default_rng(0)
TRUTH = RNG.integers(0, 4, 200)
GRADES = np.clip(np.rint(TRUTH[:, None] + RNG.normal(0, 0.6, (200, 5))), 0, 3).astype(int)
CROWDS = {
    "nominal": simulate.confusion_annotators(TRUTH, [0.7] * 5, random_state=0),
    "ordinal": Annotations.from_wide(GRADES),
    "numeric": simulate.numeric_annotators(RNG.normal(50, 15, 200), [4] * 5, random_state=0),
    "multi-label": simulate.multi_label_annotators(
        RNG.random((200, 3)) < 0.4, [0.7] * 5, random_state=0
    ),
    "pairwise": simulate.pairwise_annotators(RNG.normal(size=15), [1] * 5, 600, random_state=0),
}
NEW = pl.col("annotator") + 10


def doubt(table):
    if "low" in table:
        return (table["high"] - table["low"]).mean()
    return (1 - table["confidence"]).mean()


@pytest.mark.parametrize(
    ("kind", "method"), [(kind, name) for kind in KINDS for name in KINDS[kind].aggregate_methods]
)
def test_several_newcomers_say_about_as_much_as_known_annotators(run, tmp_path, kind, method):
    frame = CROWDS[kind].to_frame()
    read = crowdfit.Preferences.from_frame
    y = read(frame) if kind == "pairwise" else Annotations.from_frame(frame, kind=kind)
    make_method(kind, method, {}, 0, uses_features=False).fit(y).save(model := tmp_path / "model")
    labels, out, doubts = tmp_path / "labels.csv", tmp_path / "out.csv", []
    for who in (pl.col("annotator"), pl.col("annotator").replace(0, 10), NEW):
        frame.with_columns(who).write_csv(labels)
        run("predict", model, "--labels", labels, "--out", out)
        doubts.append(doubt(pl.read_csv(out)))
    known, *others = doubts
    assert all(0.6 * known < each < 1.6 * known for each in others)


@pytest.mark.parametrize("kind", ["nominal", "ordinal", "multi-label"])
@pytest.mark.filterwarnings("ignore:The model knows none")
def test_a_newcomer_who_repeats_a_label_has_one_vote(kind):
    frame = CROWDS[kind].to_frame()
    y = Annotations.from_frame(frame, kind=kind)
    model = make_method(kind, "auto", {}, 0, uses_features=False).fit(y)
    own = frame.filter(annotator=0).with_columns(NEW)
    once, often = (
        model.predict_proba(Annotations.from_frame(pl.concat([own] * n), kind=kind, repeats="all"))
        for n in (1, 5)
    )
    assert often == pytest.approx(once)


def test_a_file_of_format_version_1_still_counts_each_repeat_of_a_newcomer():
    model = crowdfit.load(Path(__file__).parents[1] / "fixtures/models/v1/aggregate-auto.crowdfit")
    assert isinstance(model, AutoAggregator)
    votes = {"item": 0, "label": model.classes_[0]}
    one, three = (
        Annotations.from_frame(pl.DataFrame({"annotator": list(who), **votes}), repeats="all")
        for who in ("xxx", "xyz")
    )
    assert model.predict_proba(one) == pytest.approx(model.predict_proba(three))


def test_predict_names_the_newcomers(run, demo_folder):
    run("aggregate", "labels.csv", "--out", "out")
    predict = ("predict", "out", "--out", "batch.csv", "--labels")
    assert "does not know" not in run(*predict, "labels.csv").stderr
    pl.read_csv("labels.csv").with_columns(pl.col("annotator").replace(0, 10)).write_csv("new.csv")
    assert "does not know 1 of the batch's 5 annotators ('10')" in run(*predict, "new.csv").stderr
