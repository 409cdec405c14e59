import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError

import crowdfit
from crowdfit import Annotations, DawidSkene, InputError, audit, simulate
from crowdfit._catalogue import AGGREGATE_METHODS, make_estimator
from crowdfit._em.blocks import LocalBlocks
from crowdfit._labels.annotations import keep_labels, rebuild

TRUTH = np.arange(300) % 3
ACCURACIES = [0.9, 0.85, 0.8, 0.75, 1 / 3]


@pytest.fixture(scope="module")
def y():
    return simulate.confusion_annotators(TRUTH, ACCURACIES, random_state=0)


@pytest.fixture(scope="module")
def model(y):
    return DawidSkene().fit(y)


@pytest.mark.parametrize("method", AGGREGATE_METHODS)
def test_every_aggregator_gives_the_same_picture(method, y):
    result = audit(make_estimator(AGGREGATE_METHODS, method, seed=0).fit(y), y)
    table = result.annotators.sort("annotator")
    assert table["verdict"].to_list() == ["reliable"] * 4 + ["random"]
    assert table["accuracy"].to_numpy() == pytest.approx(ACCURACIES, abs=0.06)
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert summary["krippendorff_alpha"] == pytest.approx(crowdfit.krippendorff_alpha(y))


def test_a_classifier_can_disagree_and_vouch_for_lone_labels():
    X = np.eye(3)[TRUTH] + np.random.default_rng(1).normal(0, 0.1, (300, 3))
    y = simulate.confusion_annotators(TRUTH, [0.9, 0.9, 0.5], labels_per_item=1, random_state=0)
    result = audit(crowdfit.MALFC().fit(X, y), y, X)
    doubted = result.review.filter(reason="the classifier disagrees")["item"]
    assert sorted(doubted) == np.flatnonzero(y.label_codes != TRUTH).tolist()
    assert result.annotators["verdict"].to_list() == ["reliable", "reliable", "weak"]


def test_blocks_do_not_change_the_result(model, y, monkeypatch):
    whole = audit(model, y, gold={5: 2, 250: 0})
    monkeypatch.setitem(LocalBlocks.__init__.__kwdefaults__, "block_labels", 400)
    assert len(LocalBlocks(y).blocks) > 2
    cut = audit(model, y, gold={5: 2, 250: 0})
    assert_frame_equal(cut.annotators, whole.annotators)
    assert_frame_equal(cut.review.sort("item"), whole.review.sort("item"))


def test_a_new_batch_may_have_new_annotators_and_fewer_classes(model):
    rows = [(f"new-{n}", who, 1 + n % 2) for n in range(30) for who in ("0", "1", "newcomer")]
    batch = Annotations.from_frame(pl.DataFrame(rows, ["item", "annotator", "label"], orient="row"))
    result = audit(model, batch)
    assert sorted(result.annotators["annotator"]) == ["0", "1", "newcomer"]
    assert dict(result.review.select("item", "label").rows()) == {row[0]: row[2] for row in rows}


def test_a_slice_keeps_idle_annotators(model, y):
    table = audit(model, keep_labels(y, y.annotator_codes != 1)[:50]).annotators
    assert table.select("annotator", "labels", "verdict").row(-1) == (1, 0, "too-few-labels")


@pytest.mark.filterwarnings("ignore::crowdfit.CrowdfitWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(25))
def test_any_small_crowd_gives_sound_tables_and_a_page(seed, tmp_path):
    rng = np.random.default_rng(seed)
    n_items, n_annotators, n_classes, n_labels = rng.integers([1, 1, 1, 1], [30, 6, 5, 150])
    columns = rng.integers([n_items, n_annotators, n_classes], size=(n_labels, 3))
    frame = pl.DataFrame(columns, ["item", "annotator", "label"], orient="row")
    y = Annotations.from_frame(frame, classes=range(n_classes + 1), repeats="all")
    gold = {y.items[0]: n_classes} if seed % 3 == 0 else None
    model = make_estimator(AGGREGATE_METHODS, ["auto", "majority"][seed % 2]).fit(y)
    result = audit(model, y, rng.normal(size=(len(y), 2)), gold=gold)
    bounds = result.annotators.select("accuracy_low", "accuracy", "accuracy_high").to_numpy()
    assert np.all(np.diff(bounds, prepend=0, append=1) >= 0)
    assert result.annotators["labels"].sum() == n_labels
    assert sorted(result.review["item"]) == y.items.tolist()
    assert result.review["risk"].is_between(0, 1).all()
    json.dumps(result.summary(), allow_nan=False)
    crowdfit.write_report(result, tmp_path / "report.html")
    assert "nan%" not in (tmp_path / "report.html").read_text("utf-8")


def test_wrong_arguments_name_the_mend(model, y):
    with pytest.raises(InputError, match=r"audit\(model, y\)"):
        audit(y, model)
    with pytest.raises(NotFittedError):
        audit(DawidSkene(), y)
    with pytest.raises(InputError, match="no votes"):
        audit(model, y[:0])
    with pytest.raises(InputError, match="not among the model's classes"):
        audit(model, [[0, 7]])


@pytest.mark.parametrize("method", ["AutoAggregator", "DawidSkene", "EMClassifier"])
def test_a_new_batch_whose_ids_restart_is_not_taken_for_the_fitted_one(method):
    rng = np.random.default_rng(0)
    truths = rng.integers(3, size=(2, 200))
    first, second = (simulate.confusion_annotators(t, [0.85] * 4, random_state=0) for t in truths)
    features = [rng.normal(size=(200, 2))] if method == "EMClassifier" else []
    model = getattr(crowdfit, method)().fit(*features, first, gold=dict(enumerate(truths[0, :40])))
    result = crowdfit.audit(model, second)
    assert (result.review["label"] == truths[1][result.review["item"]]).mean() > 0.9
    assert result.annotators["verdict"].to_list() == ["reliable"] * 4
    assert result.annotators["gold_labels"].sum() == 0
    again = crowdfit.audit(model, first.to_frame())
    assert again.annotators.equals(crowdfit.audit(model, first).annotators)


def batch_of(kind, seed):
    """Simulated labels whose items are numbered from 0."""
    rng = np.random.default_rng(seed)
    if kind == "numeric":
        return Annotations.from_wide(
            rng.normal(0, 5, (100, 1)) + rng.normal(size=(100, 4)), kind=kind
        )
    if kind == "nominal":
        return simulate.confusion_annotators(
            rng.integers(3, size=100), [0.8] * 4, random_state=seed
        )
    named = (rng.random((100, 1, 3)) < 0.5) ^ (rng.random((100, 4, 3)) < 0.1)
    cells = [["|".join(np.array([*"abc"])[answer]) or "a" for answer in row] for row in named]
    return Annotations.from_wide(cells, kind=kind)


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        ("nominal", "AutoAggregator"),
        ("numeric", "NumericAggregator"),
        ("multi-label", "MultiLabelAggregator"),
    ],
)
def test_ids_that_restart_change_no_audit_and_no_plan(kind, method):
    first, second = batch_of(kind, 0), batch_of(kind, 1)
    model = getattr(crowdfit, method)().fit(
        first, gold=dict(enumerate(first.to_frame()["label"][:40:4]))
    )
    apart = rebuild(second, items=second.items + 1000)
    audits = [crowdfit.audit(model, y) for y in (second, apart)]
    assert audits[0].annotators.equals(audits[1].annotators)
    assert audits[0].review.drop("item").equals(audits[1].review.drop("item"))
    plans = [crowdfit.plan(model, y, budget=20, capacity={9: 20}) for y in (second, apart)]
    assert len(plans[0]) == 20
    assert plans[0].with_columns(pl.col("item") + 1000).equals(plans[1])
    again = crowdfit.audit(model, batch_of(kind, 0))
    assert again.review.equals(crowdfit.audit(model, first).review)


def test_a_gold_label_or_two_do_not_outweigh_hundreds_of_checked_ones():
    rng = np.random.default_rng(0)
    truth, accuracies = rng.integers(5, size=20_000), rng.uniform(0.35, 0.9, 200)
    y = simulate.confusion_annotators(truth, accuracies, labels_per_item=5, random_state=0)
    y = y.with_gold(dict(enumerate(truth[:60])))
    annotators = audit(crowdfit.AutoAggregator().fit(y), y).annotators.sort("annotator")
    assert np.abs(annotators["accuracy"].to_numpy() - accuracies).max() < 0.1
    assert set(annotators["verdict"]) == {"reliable", "weak"}
