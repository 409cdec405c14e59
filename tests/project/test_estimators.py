"""What every method promises, whichever model is behind it."""

import numpy as np
import polars as pl
import pytest
from crowds import blobs
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdfit
from crowdfit._catalogue import AGGREGATE_METHODS, TRAIN_METHODS, make_estimator

FEATURES, TRUTH, Y = blobs()


def accuracy(labels):
    return np.mean(labels == TRUTH)


def renamed(y):
    """The same crowd with every id and class renamed so that it sorts in reverse."""
    frame = y.to_frame().select(
        pl.format("{}-{}", pl.lit(name), 900 - pl.col(name)).alias(name)
        for name in ("item", "annotator", "label")
    )
    return crowdfit.Annotations.from_frame(frame)


@pytest.mark.parametrize("method", AGGREGATE_METHODS)
def test_aggregators(method, tmp_path):
    model = make_estimator(AGGREGATE_METHODS, method, seed=0).fit(Y)
    assert accuracy(model.labels_) > 0.85
    assert model.proba_.sum(axis=1) == pytest.approx(1)
    assert model.confusion_.shape == (5, 3, 3)
    assert model.confusion_.sum(axis=2) == pytest.approx(1)
    assert np.array_equal(clone(model).fit(Y).proba_, model.proba_)

    model.save(tmp_path / "model")
    loaded = crowdfit.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert np.array_equal(loaded.labels_, model.labels_)
    assert np.array_equal(loaded.predict_proba(Y[:20]), model.predict_proba(Y[:20]))

    mirrored = clone(model).fit(renamed(Y)).proba_[::-1, ::-1]
    # Random starts are drawn by position, so renaming changes them.
    assert mirrored == pytest.approx(model.proba_, abs=0.1 if "n_init" in vars(model) else 0.02)

    wrong = (TRUTH[0] + 1) % 3
    clamped = clone(model).fit(Y, gold={0: wrong, "absent": 0})
    assert (clamped.proba_[0, wrong], clamped.n_gold_) == (pytest.approx(1), 1)


@pytest.mark.parametrize("method", TRAIN_METHODS)
def test_classifiers(method, tmp_path):
    wrong = (TRUTH[0] + 1) % 3
    model = make_estimator(TRAIN_METHODS, method, seed=0).fit(FEATURES, Y, gold={0: wrong})
    proba, reliability = model.predict_proba(FEATURES), model.predict_reliability(FEATURES)
    assert accuracy(model.predict(FEATURES)) > 0.85
    assert accuracy(model.labels_) > 0.9
    assert model.labels_[0] == wrong
    assert proba.sum(axis=1) == pytest.approx(1, abs=1e-5)
    assert reliability.shape == (90, 5)
    assert 0 <= reliability.min() <= reliability.max() <= 1 + 1e-6
    assert model.predict_proba(FEATURES[7:8]) == pytest.approx(proba[7:8], abs=1e-5)
    assert clone(model).get_params() == model.get_params()

    model.save(tmp_path / "model")
    loaded = crowdfit.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert loaded.predict_proba(FEATURES) == pytest.approx(proba, abs=1e-6)
    assert loaded.predict_reliability(FEATURES) == pytest.approx(reliability, abs=1e-6)
    assert loaded.score(FEATURES, Y) == pytest.approx(model.score(FEATURES, Y))


def test_a_classifier_is_invariant_to_renaming():
    model, other = (
        crowdfit.MALFC().fit(FEATURES, Y),
        crowdfit.MALFC().fit(FEATURES[::-1], renamed(Y)),
    )
    assert other.predict_proba(FEATURES)[:, ::-1] == pytest.approx(
        model.predict_proba(FEATURES), abs=1e-3
    )


def test_pipeline_and_grid_search_need_no_gold():
    pipeline = make_pipeline(StandardScaler(), crowdfit.RCDNN(random_state=0))
    search = GridSearchCV(pipeline, {"rcdnn__epochs": [1, 40]}, cv=2, error_score="raise")
    search.fit(FEATURES, Y)
    assert search.best_params_ == {"rcdnn__epochs": 40}
    assert accuracy(search.predict(FEATURES)) > 0.85


def test_cross_val_predict_gives_classes_and_refuses_to_recode_the_crowd():
    assert accuracy(cross_val_predict(crowdfit.MALFC(), FEATURES, Y, cv=3)) > 0.85
    with pytest.raises(crowdfit.InputError, match="method='predict'"):
        cross_val_predict(crowdfit.MALFC(), FEATURES, Y, cv=3, method="predict_proba")
