"""What every method promises, whichever model is behind it."""

import pickle

import numpy as np
import polars as pl
import pytest
from crowds import blobs
from judges import panel
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdfit
from crowdfit._catalogue import (
    AGGREGATE_METHODS,
    TRAIN_METHODS,
    installed_estimators,
    make_estimator,
)

FEATURES, TRUTH, Y = blobs()
LONG_TAIL = np.arange(300) % 4
CROWDS = {
    "dense": (TRUTH, Y),
    "near-copies": panel([0.8, 0.75, 0.7, 0.6], 3, fidelity=0.97, n_items=300),
    "long tail": (
        LONG_TAIL,
        crowdfit.simulate.confusion_annotators(
            LONG_TAIL, np.linspace(0.9, 0.4, 50), labels_per_item=3, tail=1, random_state=0
        ),
    ),
}


def accuracy(labels):
    return np.mean(labels == TRUTH)


def shuffled(count):
    """The new name of each of the ids from 0 to ``count``."""
    return np.random.default_rng(0).permutation(count)


def renamed(y):
    """The same crowd, with ids and classes that sort in another order."""
    ids = {"item": y.items, "annotator": y.annotators, "label": y.classes}
    new = {
        name: dict(zip(old.tolist(), shuffled(len(old)).tolist(), strict=True))
        for name, old in ids.items()
    }
    frame = y.to_frame().select(pl.col(name).replace_strict(new[name]) for name in ids)
    gold = {new["item"][item]: new["label"][label] for item, label in y.gold.items()}
    return crowdfit.Annotations.from_frame(frame).with_gold(gold or None)


def named_back(proba):
    return proba[np.ix_(*map(shuffled, proba.shape))]


def is_deterministic(method):
    return "random_state" not in make_estimator(TRAIN_METHODS, method).get_params()


@pytest.mark.parametrize("name", installed_estimators())
def test_every_public_model_is_a_scikit_learn_estimator(name, tmp_path):
    model = getattr(crowdfit, name)()
    assert isinstance(model, BaseEstimator)
    assert repr(model) == f"{name}()"
    assert type(pickle.loads(pickle.dumps(model))) is type(model)
    with pytest.raises(NotFittedError):
        model.save(tmp_path / "model")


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
    assert (type(loaded), loaded.get_params()) == (type(model), model.get_params())
    assert np.array_equal(loaded.labels_, model.labels_)
    assert np.array_equal(loaded.predict_proba(Y[:20]), model.predict_proba(Y[:20]))

    wrong = (TRUTH[0] + 1) % 3
    clamped = clone(model).fit(Y, gold={0: wrong, "absent": 0})
    assert (clamped.proba_[0, wrong], clamped.n_gold_) == (pytest.approx(1), 1)


@pytest.mark.parametrize("n_gold", [0, 40])
@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.parametrize("method", [name for name in AGGREGATE_METHODS if name != "ebcc"])
def test_renaming_does_not_move_an_aggregator(method, crowd, n_gold):
    truth, y = CROWDS[crowd]
    y = y.with_gold(dict(enumerate(truth[:n_gold].tolist())) or None)
    model = make_estimator(AGGREGATE_METHODS, method)
    other = named_back(clone(model).fit(renamed(y)).proba_)
    assert other == pytest.approx(model.fit(y).proba_, abs=1e-9)


def test_renaming_moves_ebcc_little():
    """Its random starts are drawn by position."""
    model = crowdfit.EBCC(random_state=0)
    other = named_back(clone(model).fit(renamed(Y)).proba_)
    assert other == pytest.approx(model.fit(Y).proba_, abs=0.02)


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


@pytest.mark.parametrize("search_items", [None, 50])
@pytest.mark.parametrize("method", [name for name in TRAIN_METHODS if is_deterministic(name)])
def test_renaming_does_not_move_a_deterministic_classifier(method, search_items):
    model = make_estimator(TRAIN_METHODS, method)
    if "search_items" in model.get_params():
        model.set_params(search_items=search_items)
    model.fit(FEATURES, Y)
    other = clone(model).fit(FEATURES[np.argsort(shuffled(len(Y)))], renamed(Y))
    assert named_back(other.proba_) == pytest.approx(model.proba_, abs=1e-9)
    assert other.predict_proba(FEATURES)[:, shuffled(3)] == pytest.approx(
        model.predict_proba(FEATURES), abs=1e-9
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
