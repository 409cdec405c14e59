from typing import ClassVar

import numpy as np
import polars as pl
import pytest
from crowds import blobs, from_rows
from polars.testing import assert_frame_equal
from sklearn.base import BaseEstimator
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdfit
from crowdfit import CrowdfitWarning, InputError, compare, simulate
from crowdfit._core.notices import warn

X, TRUTH, Y = blobs()
GOLD = dict(enumerate(TRUTH.tolist()))


class Spy(BaseEstimator):
    """Records what it is shown, and always answers with the class numbered ``answer``."""

    fits: ClassVar[list] = []
    asked: ClassVar[list] = []

    def __init__(self, answer=0, fault=None, random_state=None):
        self.answer = answer
        self.fault = fault
        self.random_state = random_state

    def fit(self, *data):
        y = data[-1]
        if self.fault:
            self.fault()
        self.fits.append(data)
        self.classes_ = y.classes
        self.proba_ = np.eye(len(y.classes))[[self.answer] * len(y)]
        return self

    def predict_proba(self, features):
        self.asked.append(features)
        return self.proba_[[0] * len(features)]


@pytest.fixture(autouse=True)
def _fresh_spy():
    Spy.fits.clear()
    Spy.asked.clear()


def scores(result):
    return result.runs.drop("seconds")


def test_classifiers_are_scored_on_unseen_items_and_never_shown_gold():
    features = pl.DataFrame({"item": Y.items, "number": Y.items}).reverse()
    result = compare(Y.with_gold(GOLD), [Spy()], X=features, splits=3)
    for (train, y), test in zip(Spy.fits, Spy.asked, strict=True):
        assert y.gold == {}
        assert train["number"].to_list() == y.items.tolist()
        assert sorted([*train["number"], *test["number"]]) == list(range(90))
        assert np.bincount(TRUTH[test["number"]]).tolist() == [9, 9, 9]
    assert len({tuple(test["number"]) for test in Spy.asked}) == 3
    assert result.runs["accuracy"].to_list() == pytest.approx([1 / 3] * 3)


def test_a_class_that_only_gold_has_stays_hidden():
    with pytest.warns(CrowdfitWarning):
        compare(Y, [Spy()], gold=GOLD | {0: 7}, splits=1)
    assert Spy.fits[0][0].classes.tolist() == [0, 1, 2]


def test_an_aggregator_is_scored_on_the_gold_of_the_items_that_it_fits():
    gold = {item: label for item, label in GOLD.items() if item % 2}
    result = compare(Y, [Spy(), "dawid-skene"], gold=gold, splits=1)
    ((train,),) = Spy.fits
    model = crowdfit.DawidSkene().fit(train)
    odd = train.items % 2 == 1
    expected = crowdfit.evaluate(TRUTH[train.items[odd]], model.proba_[odd], model.classes_)
    row = result.runs.row(1, named=True)
    assert (row["accuracy"], row["brier"]) == (expected["accuracy"], expected["brier"])


def test_without_gold_a_classifier_is_scored_on_the_labels_of_unseen_items():
    result = compare(Y, [Spy(1)], X=Y.items[:, None], splits=1)
    held_out = Y[Spy.asked[0].ravel()]
    assert result.runs["agreement"][0] == np.mean(held_out.label_codes == 1)
    assert result.scored_on == "held-out crowd labels"


def test_without_gold_an_aggregator_loses_one_annotator_of_an_item_with_their_repeats():
    rows = [(item, who, (item + who) % 2) for item in range(20) for who in (0, 0, 1, 1, 2, 2)]
    y = from_rows([*rows, (20, 0, 1), (20, 0, 1)], repeats="all")
    result = compare(y, [Spy()], splits=1, test_size=0.5)
    ((train,),) = Spy.fits
    assert sorted(train.labels_per_item().tolist()) == [2] + [4] * 10 + [6] * 10
    hidden = y.to_frame().join(train.to_frame(), on=["item", "annotator"], how="anti")
    assert len(hidden) == 20
    assert result.runs["agreement"][0] == (hidden["label"] == 0).mean()


@pytest.mark.parametrize("metric", [None, "accuracy", "brier"])
def test_the_better_method_wins_with_gold_or_without(metric):
    truth = np.arange(1_500) % 3
    y = simulate.confusion_annotators(truth, [0.95] * 3 + [1 / 3] * 5, random_state=0)
    gold = metric and dict(enumerate(truth))
    result = compare(y, ["majority", "dawid-skene"], gold=gold, splits=6, metric=metric)
    assert result.summary.select("method", "rank").rows() == [("dawid-skene", 1), ("majority", 2)]
    assert result.friedman.statistic == pytest.approx(6)
    assert result.post_hoc.row(0)[:3] == ("dawid-skene", "majority", 1)
    own = result.runs.filter(method="dawid-skene")[result.metric].to_numpy()
    assert result.summary[f"{result.metric}_sd"][0] == pytest.approx(own.std(ddof=1))
    names = [text.get_text() for text in result.plot().axes[0].get_yticklabels()]
    assert names == ["dawid-skene", "majority"]


def test_estimators_and_pipelines_are_named_and_left_unfitted():
    model = crowdfit.MALFC()
    result = compare(
        Y, [model, make_pipeline(StandardScaler(), model), Spy(), Spy(1)], X=X, splits=1
    )
    assert result.runs["method"].to_list() == ["MALFC", "Pipeline", "Spy()", "Spy(answer=1)"]
    assert result.runs["agreement"][0] == result.runs["agreement"][1] > 0.6
    assert not hasattr(model, "classes_")
    assert result.friedman is None
    assert result.post_hoc.is_empty()


def refuse():
    raise InputError("Too large.")


def crash():
    raise ZeroDivisionError("a fault")


def test_a_method_that_fails_is_reported_and_the_rest_are_ranked(tmp_path):
    methods = {"big": Spy(fault=refuse), "buggy": Spy(fault=crash), "a": Spy(), "b": "majority"}
    with pytest.warns(CrowdfitWarning, match="failed on 2 of 2 splits"):
        result = compare(Y, methods, splits=2, folder=tmp_path)
    assert result.failures == {"big": "Too large.", "buggy": "ZeroDivisionError: a fault"}
    assert result.summary["rank"].to_list() == [1, 2, None, None]
    assert len(list(tmp_path.iterdir())) == 4
    assert len(result.plot().axes[0].get_yticklabels()) == 2
    with pytest.raises(InputError, match=r"No method could be fitted\. Spy: Too large"):
        compare(Y, [Spy(fault=refuse)])


def test_gold_of_one_class_has_no_auc_to_rank_by():
    gold = {item: label for item, label in GOLD.items() if label == 0}
    result = compare(Y, ["majority", "one-coin"], gold=gold, splits=2, metric="auc")
    assert result.summary["rank"].to_list() == [None, None]
    assert result.friedman is None
    assert not result.plot().axes[0].get_yticklabels()


def stop_the_third_fit():
    warn("Take care.")
    if len(Spy.fits) == 2:
        Spy.fits.append(None)
        raise KeyboardInterrupt


def test_an_interrupted_comparison_resumes_with_its_warnings(tmp_path):
    methods = [Spy(fault=stop_the_third_fit)]
    with pytest.raises(KeyboardInterrupt):
        compare(Y, methods, splits=4, folder=tmp_path)
    with pytest.warns(CrowdfitWarning, match="Take care"):
        resumed = compare(Y, methods, splits=4, folder=tmp_path)
    assert (resumed.n_resumed, len(Spy.fits)) == (2, 5)
    assert_frame_equal(scores(resumed), scores(compare(Y, [Spy()], splits=4)))
    with pytest.warns(CrowdfitWarning, match="Take care"):
        assert compare(Y, methods, splits=4, folder=tmp_path).n_resumed == 4


FRAME = pl.DataFrame(X).with_columns(
    kind=pl.Series(["a", "b"] * 45, dtype=pl.Categorical), vector=pl.Series(X.tolist())
)


@pytest.mark.parametrize(
    "change",
    [
        {"y": blobs(seed=1)[2]},
        {"X": FRAME.with_columns(pl.col("kind").reverse())},
        {"X": FRAME.with_columns(pl.col("vector").reverse())},
        {"X": None},
        {"gold": GOLD | {0: (GOLD[0] + 1) % 3}},
        {"gold": None},
        {"methods": {"m": Spy(1)}},
        {"test_size": 0.5},
        {"random_state": 1},
    ],
)
def test_runs_of_other_data_or_settings_are_not_reused(tmp_path, change):
    call = {"y": Y, "methods": {"m": Spy()}, "X": FRAME, "gold": GOLD, "folder": tmp_path}
    compare(**call, splits=1)
    assert compare(**call | change, splits=1).n_resumed == 0
    assert compare(**call | {"X": pl.concat([FRAME[:9], FRAME[9:]])}, splits=2).n_resumed == 1


def test_a_damaged_run_is_done_again(tmp_path):
    first = compare(Y, ["majority"], splits=3, folder=tmp_path)
    for path, text in zip(tmp_path.iterdir(), ['{"scores": {"agr', "[]"], strict=False):
        path.write_text(text)
    second = compare(Y, ["majority"], splits=3, folder=tmp_path)
    assert second.n_resumed == 1
    assert_frame_equal(scores(first), scores(second))


def test_an_estimator_that_cannot_be_hashed_is_never_reused(tmp_path):
    assert compare(Y, [Spy(fault=lambda: None)], splits=1, folder=tmp_path).failures == {}
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("where", [{"n_jobs": 2}, {"scheduler": "local"}])
def test_processes_and_a_cluster_give_the_same_scores(where, monkeypatch):
    monkeypatch.setenv("CROWDFIT_THREADS", "1")
    if "scheduler" in where:
        pytest.importorskip("distributed")
    methods = ["majority", crowdfit.DawidSkene(init="random")]
    assert_frame_equal(
        scores(compare(Y, methods, splits=3, **where)), scores(compare(Y, methods, splits=3))
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["nonesuch"]}, "no method 'nonesuch'"),
        ({"methods": ["ma-lfc"]}, "is a classifier"),
        ({"methods": [crowdfit.MajorityVote()], "X": X}, "uses no features"),
        ({"methods": ["majority", "majority"]}, "listed twice"),
        ({"methods": []}, "no methods"),
        ({"methods": [crowdfit.DawidSkene]}, "neither"),
        ({"y": X, "methods": Y}, "X=features"),
        ({"metric": "auc"}, "Without gold, metric must be one of 'agreement'"),
        ({"splits": 0}, "splits must be"),
        ({"test_size": 1}, "test_size must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"text": "t"}, "X="),
        ({"gold": {0: 1}}, "two items with gold"),
        ({"y": from_rows([(0, "a", 0), (1, "b", 1)])}, "several annotators"),
        ({"methods": "ma-lfc", "X": np.full((90, 1), np.inf)}, "^The feature column 0 is infinite"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        compare(**{"y": Y, "methods": ["majority"]} | arguments)
