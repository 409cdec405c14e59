"""What every regressor promises, and what the default adds."""

import warnings
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_predict

import crowdfit
from crowdfit import simulate
from crowdfit._catalogue import KINDS, make_method
from crowdfit._labels.annotations import keep_labels, rebuild, votes_of
from crowdfit._learn.regression import parts

METHODS = list(KINDS["numeric"].train_methods)
NOISE, BIAS = np.array([1.0, 1.0, 2.0, 5.0]), np.array([-2.0, 0.0, 2.0, 0.0])


def problem(n_items, seed=0, unexplained=1.0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_items, 2))
    return X, 50 + 10 * X[:, 0] - 5 * X[:, 1] + rng.normal(0, unexplained, n_items)


X, TRUTH = problem(120)
NEW, NEW_TRUTH = problem(1000, 1)
Y = simulate.numeric_annotators(TRUTH, NOISE, BIAS, random_state=0)


@pytest.fixture(autouse=True)
def _few_trees(monkeypatch):
    monkeypatch.setattr(parts, "_TREES", 15)


def make(method):
    quick = {"epochs": 40} if method in ("rcdnn", "crowd-layer") else {}
    return make_method("numeric", method, quick, 0, uses_features=True)


@cache
def fitted(method):
    return make(method).fit(X, Y)


def rmse(values, truth):
    return np.sqrt(np.mean((values - truth) ** 2))


def covered(intervals, truth):
    return np.mean((intervals[:, 0] <= truth) & (truth <= intervals[:, 1]))


def rescaled(y, factor, offset=0.0):
    return rebuild(y, values=votes_of(y).values * factor + offset)


@pytest.mark.parametrize("method", METHODS)
def test_it_predicts_states_its_error_and_saves(method, tmp_path):
    model = fitted(method)
    error = rmse(model.predict(NEW), NEW_TRUTH)
    assert error < 1.7
    assert model.held_out_rmse_ == pytest.approx(error, rel=0.4)
    assert model.constant_rmse_ == pytest.approx(TRUTH.std(), rel=0.1)
    assert covered(model.predict_interval(NEW), NEW_TRUTH) > 0.9
    assert covered(model.intervals_, TRUTH) > 0.9
    assert model.score(NEW, NEW_TRUTH) == pytest.approx(1 - error**2 / NEW_TRUTH.var())
    assert model.consensus_.columns == ["item", "label", "low", "high", "votes"]
    assert model.predict(NEW[7:8]) == pytest.approx(model.predict(NEW)[7:8])
    assert not model.warnings_

    model.save(tmp_path / "model")
    loaded = crowdfit.load(tmp_path / "model")
    assert loaded.get_params() == model.get_params()
    assert loaded.consensus_.equals(model.consensus_)
    assert loaded.predict_consensus(X, Y) == pytest.approx(model.predict_consensus(X, Y))
    assert loaded.score(X, Y) == pytest.approx(model.score(X, Y))


@pytest.mark.parametrize("method", METHODS)
def test_the_unit_does_not_matter(method):
    model, factor, offset = fitted(method), 1e-60, -3e-57
    other = clone(model).fit(X, rescaled(Y, factor, offset))
    back = (other.predict_interval(NEW[:50]) - offset) / factor
    assert back == pytest.approx(model.predict_interval(NEW[:50]), abs=1e-4)
    assert (other.intervals_ - offset) / factor == pytest.approx(model.intervals_, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_gold_stands_and_corrects_a_shared_scale(method):
    y = keep_labels(rescaled(Y, 0.5, 40), Y.item_codes > 1)
    model = make(method).fit(X, y, dict(zip(range(1, 31), TRUTH[1:31], strict=True)))
    assert model.n_gold_ == 30
    assert (model.intervals_[1:31] == TRUTH[1:31, None]).all()
    assert model.labels_[0] == pytest.approx(model.predict(X[:1])[0])
    assert rmse(model.predict(NEW), NEW_TRUTH) < 1.8
    assert covered(model.predict_interval(NEW), NEW_TRUTH) > 0.9


@pytest.mark.parametrize("method", METHODS[:4])
def test_features_that_say_nothing_are_warned_of(method):
    with pytest.warns(crowdfit.CrowdfitWarning, match="features add nothing"):
        model = make(method).fit(NEW[:120], Y)
    assert covered(model.intervals_, TRUTH) > 0.9
    assert covered(model.predict_interval(X), NEW_TRUTH[:120]) > 0.9


@pytest.mark.parametrize("method", METHODS[:4])
@pytest.mark.parametrize("case", ["constant labels", "constant features", "one annotator", "wild"])
def test_degenerate_input_gives_numbers(method, case):
    features, y = X[:8], Y[:8]
    if case == "constant labels":
        y = rescaled(y, 0, 3)
    elif case == "constant features":
        features = np.ones((8, 2))
    elif case == "one annotator":
        y = keep_labels(y, y.annotator_codes == 0)
    else:
        y = rebuild(y, values=np.append(1e140, votes_of(y).values[1:]))
    model = make(method)
    model.set_params(**{"epochs": 3} if "epochs" in model.get_params() else {})
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", crowdfit.CrowdfitWarning)
        model.fit(features, y)
        assert np.isfinite(model.predict_interval(features)).all()
    assert np.isfinite(model.intervals_).all()
    assert case != "constant labels" or model.labels_ == pytest.approx(3)


def test_features_improve_the_consensus_and_typos_do_not_move_it():
    y = simulate.numeric_annotators(TRUTH, [3, 3, 4], typos=0.03, random_state=0)
    model, alone = make("auto").fit(X, y), crowdfit.NumericAggregator().fit(y)
    assert rmse(model.labels_, TRUTH) < 0.7 * rmse(alone.labels_, TRUTH)
    assert rmse(model.predict(NEW), NEW_TRUTH) < 1.25


def test_features_tell_two_annotators_apart():
    model = make("auto").fit(X, simulate.numeric_annotators(TRUTH, [1, 6], random_state=0))
    assert model.noise_[0] < 2.5 < 5 < model.noise_[1]


def test_features_measure_annotators_who_never_meet():
    y = simulate.numeric_annotators(TRUTH, [1, 1], [-4, 4], labels_per_item=1, random_state=0)
    with pytest.warns(crowdfit.CrowdfitWarning, match="never overlap"):
        model = make("auto").fit(X, y)
    assert model.bias_ == pytest.approx([-4, 4], abs=0.7)
    assert covered(model.intervals_, TRUTH) > 0.9
    assert covered(model.predict_interval(NEW), NEW_TRUTH) > 0.9


def test_a_team_with_the_higher_items_is_not_called_biased():
    truth = np.sort(problem(120, 2, unexplained=10)[1])
    features = truth[:, None] + np.random.default_rng(3).normal(0, 12, (120, 1))
    y = simulate.numeric_annotators(truth, [1] * 4, random_state=0)
    model = make("auto").fit(
        features, keep_labels(y, (y.item_codes < 60) == (y.annotator_codes < 2))
    )
    assert model.bias_ == pytest.approx(0, abs=0.5)
    assert covered(model.intervals_, truth) > 0.9


def test_intervals_grow_with_the_value_where_errors_do():
    rng = np.random.default_rng(4)
    x = rng.uniform(1, 10, (1400, 1))
    truth = x[:, 0] * rng.normal(10, 1, 1400)
    y = simulate.numeric_annotators(truth[:400], [1, 1, 1], random_state=0)
    intervals = make("ma-lfc").fit(x[:400], y).predict_interval(x)
    for part in (x[:, 0] < 3, x[:, 0] > 8):
        assert 0.9 < covered(intervals[part], truth[part]) < 0.999


@pytest.mark.parametrize("factor", [100, 0.01])
def test_gold_in_another_unit(factor):
    model = make("ma-lfc").fit(X, rescaled(Y, factor), dict(enumerate(TRUTH[:30])))
    assert rmse(model.predict(NEW), NEW_TRUTH) < 1.2


def test_a_new_batch_is_combined_by_precision():
    model = fitted("auto")
    y = simulate.numeric_annotators(NEW_TRUTH, NOISE, BIAS, labels_per_item=1, random_state=1)
    both, labels = model.predict_consensus(NEW, y), model.predict_consensus(None, y)
    errors = [rmse(values, NEW_TRUTH) for values in (both[:, 0], labels[:, 0], model.predict(NEW))]
    assert errors[0] < 0.9 * min(errors[1:])
    assert 0.92 < covered(both[:, 1:], NEW_TRUTH) < 0.985


def test_a_label_that_the_features_contradict_is_not_dragged_or_trusted():
    model = fitted("auto")
    batch = pl.DataFrame({"item": [0, 1, 1], "annotator": [1, 0, 1], "label": [65.0, 63.0, 65.0]})
    lone, checked = model.predict_consensus([[-1, 0], [-1, 0]], batch)
    assert lone[1] < 41 < 65 < lone[2]
    assert checked[0] == pytest.approx(65, abs=0.5)


def test_rows_outside_the_training_range_get_wide_intervals():
    with pytest.warns(crowdfit.CrowdfitWarning, match="outside the range"):
        near, far = np.ptp(fitted("auto").predict_interval([[0, 0], [5, 0]]), axis=1)
    assert far > 10 * near


def test_text_and_a_table_both_count():
    rng = np.random.default_rng(0)
    mood, size = rng.integers(3, size=200), rng.normal(size=200)
    words = [f"a {('bad', 'fair', 'fine')[m]} w{rng.integers(30)}" for m in mood]
    table, truth = pl.DataFrame({"text": words, "size": size}), 2 * mood + size
    y = simulate.numeric_annotators(truth[:150], [0.5, 0.5, 1], random_state=0)
    model = make("auto").fit(table[:150], y, text="text")
    assert model.score(table[150:], truth[150:]) > 0.9


@pytest.mark.parametrize("matrix", [np.array, sparse.csr_array])
def test_the_routes_for_large_tables(monkeypatch, matrix):
    monkeypatch.setattr(parts, "_MOST_TO_FACTOR", 1)
    monkeypatch.setattr(parts, "_MOST_LANDMARKS", 45)
    monkeypatch.setattr(parts, "_MOST_KERNEL_ITEMS", 100)
    model = make("auto").fit(matrix(X), Y)
    assert rmse(model.predict(matrix(NEW)), NEW_TRUTH) < 1.2


def test_scikit_learn_splits_and_searches_without_gold():
    search = GridSearchCV(crowdfit.MALFCR(), {"penalty": [1e5, 1]}, cv=2, error_score="raise")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", crowdfit.CrowdfitWarning)
        assert search.fit(X, Y).best_params_ == {"penalty": 1}
    assert rmse(cross_val_predict(crowdfit.MALFCR(), X, Y, cv=3), TRUTH) < 1.5


def test_a_column_is_scored_as_one_annotator_and_says_so():
    with pytest.warns(crowdfit.CrowdfitWarning, match=r"one annotator's labels.*np\.ravel"):
        assert crowdfit.MALFCR().fit(X, Y).score(X, TRUTH[:, None]) < 0


def test_refusals():
    classes = simulate.confusion_annotators([0, 1] * 60, [0.9, 0.9], random_state=0)
    with pytest.raises(crowdfit.InputError, match="takes numeric labels"):
        make("auto").fit(X, classes)
    with pytest.raises(crowdfit.InputError, match="takes numeric labels"):
        fitted("auto").predict_consensus(X, classes)
    with pytest.raises(crowdfit.InputError, match="needs 5 labelled items"):
        make("auto").fit(X[:4], Y[:4])
    # Before the features are looked at, which could take minutes.
    with pytest.raises(crowdfit.InputError, match="at most 100 labelled items; there are 120"):
        crowdfit.MAGPR(max_items=100).fit(None, Y)
