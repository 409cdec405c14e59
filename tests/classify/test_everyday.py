"""The classifiers as a scikit-learn user meets them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from crowds import blobs
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import crowdfit
from crowdfit import MALFC, Annotations, EMClassifier, InputError

FEATURES, TRUTH, Y = blobs(45)
WORDS = np.array(["dull plot", "fine acting", "odd film"])
TEXTS = [f"{WORDS[label]} number{row % 7}" for row, label in enumerate(TRUTH)]


def around(estimator, **settings):
    return EMClassifier(estimator, cv=2, max_iter=1, random_state=0, **settings)


@pytest.mark.parametrize("container", [list, tuple, np.array, pl.Series, pd.Series])
def test_a_text_model_predicts_from_strings(container):
    table = pl.DataFrame({"review": TEXTS})
    model = MALFC(cv=0).fit(table, Y, text="review")
    np.testing.assert_array_equal(model.predict_proba(container(TEXTS)), model.predict_proba(table))
    np.testing.assert_array_equal(*(model.predict_consensus(X, Y) for X in (TEXTS, table)))


@pytest.mark.parametrize("container", [list, pd.Series])
def test_a_model_learns_from_strings(container):
    named = MALFC(cv=0).fit(pl.DataFrame({"review": TEXTS}), Y, text="review")
    model = MALFC(cv=0).fit(container(TEXTS), Y)
    np.testing.assert_array_equal(model.predict_proba(TEXTS), named.predict_proba(TEXTS))


def test_strings_alone_do_not_stand_for_a_wider_table():
    model = MALFC(cv=0).fit(pl.DataFrame({"review": TEXTS, "x": FEATURES[:, 0]}), Y, text="review")
    with pytest.raises(InputError, match=r"lack columns.*x"):
        model.predict(TEXTS)


def test_true_classes_are_matched_as_gold_is(tmp_path):
    Y.to_frame().write_csv(tmp_path / "labels.csv")
    y = crowdfit.read_annotations(tmp_path / "labels.csv")
    truth = TRUTH[y.items.astype(int)]
    model = MALFC(cv=0).fit(X := FEATURES[y.items.astype(int)], y)
    right = model.predict(X).astype(int) == truth
    assert right.mean() > 0.9
    for spelled in (truth, truth.astype(float), truth.astype(str), pd.Series(truth), list(truth)):
        assert model.score(X, spelled) == right.mean()
    assert model.score(X, [None] * 5 + truth[5:].tolist()) == right[5:].mean()
    with pytest.warns(crowdfit.CrowdfitWarning, match="true classes '9' are not among"):
        assert model.score(X, [9] * 5 + truth[5:].tolist()) == right[5:].sum() / 45
    assert model.score(X, truth, sample_weight=right) == 1
    with pytest.raises(InputError, match="None of the true classes"):
        model.score(X, truth + 10)
    with pytest.raises(InputError, match="45 rows of features and 1 true"):
        model.score(X, truth[:1])


def test_a_column_is_scored_as_one_annotator_and_says_so():
    model, column = MALFC(cv=0).fit(FEATURES, Y), TRUTH[:, None]
    with pytest.warns(crowdfit.CrowdfitWarning, match=r"one annotator's labels.*np\.ravel"):
        assert model.score(FEATURES, column) == model.score(FEATURES, Annotations.from_wide(column))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_counts_reach_naive_bayes_as_they_are(container):
    counts = np.random.default_rng(0).poisson(1 + 6 * np.eye(3)[TRUTH])
    model = around(MultinomialNB()).fit(container(counts), Y)
    assert model.score(container(counts), TRUTH) > 0.9
    assert model.estimator_.feature_count_.sum() == pytest.approx(counts.sum(), rel=0.1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_column_transformer_finds_its_columns_by_name(frame):
    columns = {"item": np.arange(45), "kind": WORDS[TRUTH], "size": FEATURES[:, 3], "note": TEXTS}
    steps = (OneHotEncoder(), ["kind"]), (StandardScaler(), ["size"])
    model = around(make_pipeline(make_column_transformer(*steps), LogisticRegression()))
    model.fit(frame({name: values[::-1] for name, values in columns.items()}), Y)
    table = frame(dict(reversed(columns.items())))
    assert model.score(table, TRUTH) == 1
    assert np.mean(model.predict_consensus(table, Y).argmax(axis=1) == TRUTH) > 0.95
    assert len(crowdfit.audit(model, Y, table).annotators) == 5
    with pytest.raises(InputError, match=r"lack columns.*kind"):
        model.predict(table[["size", "note"]])


@pytest.mark.parametrize("container", [list, np.array, pd.Series, "a column"])
def test_a_text_pipeline_reads_raw_strings(container):
    wide = np.tile(TRUTH[:, None], 3).astype(float)
    wide[:3] = np.nan
    y = Annotations.from_wide(wide)
    model = around(make_pipeline(TfidfVectorizer(), MultinomialNB()))
    if container == "a column":
        model.fit(X := pl.DataFrame({"review": TEXTS}), y, text="review")
    else:
        model.fit(X := container(TEXTS), y)
    assert model.predict(["fine acting", "so odd"]).tolist() == [1, 2]
    np.testing.assert_array_equal(model.labels_, TRUTH)
    assert model.predict_reliability(X).shape == (45, 3)
    assert len(crowdfit.audit(model, y, X).annotators) == 3


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        MultinomialNB(),
        make_pipeline(StandardScaler(with_mean=False), LogisticRegression()),
    ],
)
def test_a_classifier_that_reads_no_strings_has_them_prepared(estimator):
    assert around(estimator).fit(TEXTS, Y).predict(["fine acting", "so odd"]).tolist() == [1, 2]


def test_a_text_pipeline_never_classifies_the_names_of_columns():
    model = around(make_pipeline(TfidfVectorizer(), MultinomialNB())).fit(TEXTS, Y)
    assert model.score(pd.DataFrame({"text": TEXTS}), TRUTH) == model.score(TEXTS, TRUTH)
    with pytest.raises(InputError, match=r"lack columns.*text"):
        model.predict(pd.DataFrame({"body": TEXTS}))
    with pytest.raises(InputError, match="in a list"):
        model.predict("fine acting")


def test_a_pipeline_that_only_scales_still_has_gaps_filled_and_categories_encoded():
    table = pl.DataFrame({"kind": WORDS[TRUTH], "size": [None, *FEATURES[1:, 0]]})
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    assert around(pipeline).fit(table, Y).score(table, TRUTH) == 1
    with pytest.raises(ValueError, match="could not convert"):
        around(pipeline, prepare=False).fit(table, Y)


@pytest.mark.parametrize(("prepare", "mean"), [("auto", 100), (True, 0)])
def test_prepare_decides_who_scales(prepare, mean):
    model = around(make_pipeline(StandardScaler(), SVC()), prepare=prepare).fit(FEATURES + 100, Y)
    assert model.estimator_[0].mean_.mean() == pytest.approx(mean, abs=2)


@pytest.mark.parametrize("n_classes", [3, 4])
def test_one_against_one_scores_are_not_taken_for_classes(n_classes):
    features, _, y = blobs(48, n_classes)
    models = (around(SVC(decision_function_shape=shape)) for shape in ("ovo", "ovr"))
    np.testing.assert_allclose(*(one.fit(features, y).predict_proba(features) for one in models))


def test_metadata_routing_changes_nothing():
    model = around(make_pipeline(StandardScaler(), LogisticRegression()))
    expected = model.fit(FEATURES, Y).predict_proba(FEATURES)
    with sklearn.config_context(enable_metadata_routing=True):
        np.testing.assert_array_equal(model.fit(FEATURES, Y).predict_proba(FEATURES), expected)
        outer = make_pipeline(StandardScaler(), model).fit(FEATURES, Y)
        assert outer.score(FEATURES, TRUTH) > 0.9
