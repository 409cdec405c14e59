"""What users can expect of each baseline, on awkward crowds too."""

import json

import numpy as np
import pytest
from crowds import from_rows
from sklearn.datasets import make_blobs

import crowdfit
from crowdfit import Annotations, InputError, simulate
from crowdfit._catalogue import TRAIN_METHODS, make_estimator
from crowdfit._labels.annotations import keep_labels

KERNEL_METHODS = ["gpc-mv", "ma-gpc", "kaar", "lkaar-lr", "lkaar-svm", "lkaar-gpc"]
METHODS = ["ma-lfc", "ma-dgrl", "ma-mae", *KERNEL_METHODS]
POINTS, TRUTH = make_blobs(180, centers=[[0, 0], [5, 0], [0, 5]], random_state=0)
CROWD = simulate.confusion_annotators(
    TRUTH[:90], [0.95, 0.8, 0.8, 0.34], labels_per_item=3, random_state=0
)


def make(method, **settings):
    return make_estimator(TRAIN_METHODS, method, settings)


@pytest.mark.parametrize("method", METHODS)
def test_learns_three_classes_from_incomplete_labels(method, tmp_path):
    model = make(method).fit(POINTS[:90], CROWD)
    assert model.score(POINTS[90:], TRUTH[90:]) > 0.9
    assert np.mean(model.labels_ == TRUTH[:90]) > 0.9
    reliability = model.predict_reliability(POINTS[90:])
    assert 0 <= reliability.min() <= reliability.max() <= 1
    assert reliability.mean(axis=0).argmin() == 3
    assert json.loads(json.dumps(model._summary()))["convergence"]["converged"] is True

    model.save(tmp_path / "model.crowdfit")
    loaded = crowdfit.load(tmp_path / "model.crowdfit")
    np.testing.assert_allclose(loaded.predict_reliability(POINTS[90:]), reliability)
    np.testing.assert_allclose(loaded.predict_proba(POINTS[:1]), model.predict_proba(POINTS)[:1])


@pytest.mark.parametrize("method", METHODS)
def test_gold_overrules_a_crowd_that_is_always_wrong(method):
    y = Annotations.from_wide(np.tile((TRUTH[:60, None] + 1) % 3, 2))
    model = make(method).fit(POINTS[:60], y, gold=dict(enumerate(TRUTH[:50])))
    np.testing.assert_array_equal(model.labels_[:50], TRUTH[:50])
    assert model.score(POINTS[90:], TRUTH[90:]) > 0.85


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("features", [POINTS[:7], np.ones((7, 2))], ids=["varied", "constant"])
def test_awkward_crowds_give_probabilities(method, features):
    """A repeat, an item and an annotator without labels, gold alone, and an unused class."""
    rows = [(0, "a", 0), (0, "a", 1), (1, "a", 1), (2, "a", 0), (2, "b", 2), (3, "c", 1)]
    rows += [(4, "c", 1), (5, "d", 0), (6, "d", 0)]
    y = from_rows(rows, classes=[0, 1, 2, 3], repeats="all")
    y = keep_labels(y, y.item_codes < 5)
    for gold in (None, {5: 2}):
        model = make(method).fit(features, y, gold=gold)
        np.testing.assert_allclose(model.predict_proba(1e3 * POINTS[:9]).sum(axis=1), 1)
        np.testing.assert_allclose(model.proba_.sum(axis=1), 1)
        assert np.isfinite(model.predict_reliability(POINTS[:9])).all()


@pytest.mark.parametrize("method", ["ma-mae", "lkaar-lr"])
def test_reliability_follows_the_region_where_an_annotator_is_expert(method):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(400, 2))
    errors = [[0.0, 0.5, 0.2], [0.5, 0.0, 0.2]]
    y = simulate.biased_coin(points[:, 0] > 0, 1 * (points[:, 1] > 0), errors, random_state=0)
    low, high = make(method).fit(points, y).predict_reliability([[1, -1.2], [1, 1.2]])
    assert low[0] > low[1] + 0.2
    assert high[1] > high[0] + 0.2


@pytest.mark.parametrize("method", KERNEL_METHODS)
def test_kernel_methods_refuse_large_sets_and_name_another_method(method):
    y = Annotations.from_wide(np.arange(5_001)[:, None] % 2)
    with pytest.raises(InputError, match=r"at most 5,000 .* 5,001.*ma-lfc.*max_items"):
        make(method).fit(np.zeros((5_001, 1)), y)


@pytest.mark.parametrize(
    ("method", "setting", "value"),
    [
        ("ma-lfc", "penalty", 0),
        ("ma-lfc", "smoothing", -1),
        ("ma-dgrl", "max_iter", 0),
        ("ma-mae", "annotator_penalty", "high"),
        ("gpc-mv", "per_feature", "yes"),
        ("ma-gpc", "tol", -1),
        ("kaar", "search_items", 1.5),
        ("lkaar-lr", "base", "tree"),
    ],
)
def test_a_bad_setting_is_named(method, setting, value):
    with pytest.raises(InputError, match=setting):
        make(method, **{setting: value}).fit(POINTS[:90], CROWD)
