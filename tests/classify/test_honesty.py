"""The confidence of a classifier's consensus, and what it says of its own accuracy."""

import json

import numpy as np
import pytest
from crowds import blobs
from scipy.special import logit

import crowdfit
from crowdfit import MALFC, Annotations, AutoClassifier, EMClassifier, InputError, simulate
from crowdfit._catalogue import TRAIN_METHODS, make_estimator
from crowdfit._learn.held_out import assess
from crowdfit._learn.tuning import Tuning

pytestmark = pytest.mark.filterwarnings("ignore::crowdfit._core.errors.CrowdfitWarning")


def make(method, **settings):
    model = make_estimator(TRAIN_METHODS, method, settings, seed=0)
    model._tuning = Tuning(families=("kernel",), regional_search=False)
    return model


def overlapping(n_items, seed, misled=0.0):
    """Four classes that overlap. On the ``misled`` share of items, annotators err together."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=n_items)
    features = 1.8 * np.eye(4)[truth] + rng.normal(size=(n_items, 4))
    lure = (truth + rng.integers(1, 4, n_items)) % 4
    lured = (rng.random((n_items, 1)) < misled) & (rng.random((n_items, 5)) < 0.7)
    seen = np.where(lured, lure[:, None], truth[:, None])
    labels = np.where(rng.random(seen.shape) < 0.85, seen, rng.integers(4, size=seen.shape))
    return features, truth, Annotations.from_wide(labels)


def overconfidence(proba, truth):
    return proba.max(axis=1).mean() - np.mean(proba.argmax(axis=1) == truth)


@pytest.mark.parametrize("method", ["auto", "ma-lfc"])
def test_confidence_allows_for_annotators_who_err_together(method):
    features, truth, y = overlapping(400, 0, misled=0.25)
    new, new_truth, batch = overlapping(1000, 1, misled=0.25)
    model = make(method).fit(features, y)
    tempered = model.predict_consensus(new, batch)
    assert abs(overconfidence(model.proba_, truth)) < 0.05
    assert abs(overconfidence(tempered, new_truth)) < 0.05

    model._tempering = None
    plain = model.predict_consensus(new, batch)
    assert overconfidence(plain, new_truth) > 0.07
    np.testing.assert_array_equal(plain.argmax(axis=1), tempered.argmax(axis=1))


@pytest.mark.parametrize("method", ["auto", "ma-lfc", "gpc-mv"])
def test_the_estimated_accuracy_is_near_that_on_new_items(method):
    features, truth, _ = overlapping(300, 0)
    y = simulate.confusion_annotators(truth, [0.75, 0.7, 0.6], random_state=0)
    new, new_truth, _ = overlapping(3000, 1)
    model = make(method).fit(features, y)
    assert model.held_out_["accuracy"] == pytest.approx(model.score(new, new_truth), abs=0.06)
    assert model.held_out_["constant_guess"] == pytest.approx(0.28, abs=0.05)
    assert abs(overconfidence(model.proba_, truth)) < 0.06
    assert not [message for message in model.warnings_ if "add nothing" in message]


def test_the_estimate_ignores_the_classifiers_confidence_and_the_annotators_noise():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=5000)
    predicted, label = (np.where(rng.random(5000) < p, truth, 1 - truth) for p in (0.8, 0.75))
    y, evidence = Annotations.from_wide(label[:, None]), np.log(0.25 + 0.5 * np.eye(2)[label])
    assert np.mean(predicted == label) < 0.67
    for confidence in (0.55, 0.999):
        record = assess(y, logit(confidence) * np.eye(2)[predicted], evidence)
        assert record["accuracy"] == pytest.approx(0.8, abs=0.03)


def test_the_estimate_holds_with_few_items_a_class():
    truth = np.arange(300) % 100
    y, scores = Annotations.from_wide(np.tile(truth[:, None], 3)), 9 * np.eye(100)[truth]
    assert assess(y, scores, scores)["accuracy"] > 0.98


@pytest.mark.parametrize("n_classes", [2, 30])
@pytest.mark.parametrize("method", ["auto", "ma-lfc"])
def test_random_labels_stay_near_chance(method, n_classes):
    rng = np.random.default_rng(0)
    y, batch = (Annotations.from_wide(rng.integers(n_classes, size=(150, 4))) for _ in range(2))
    features = rng.normal(size=(150, 5))
    model = make(method).fit(features, y)
    for proba in (model.proba_, model.predict_consensus(features, batch)):
        assert proba.max(axis=1).mean() < 1 / n_classes + 0.03
    assert model.held_out_["accuracy"] < 1 / n_classes + 0.06
    assert any("features add nothing" in message for message in model.warnings_)


@pytest.mark.parametrize("witness", ["features", "gold"])
def test_one_expert_among_guessers_is_not_taken_for_random(witness):
    features, truth, _ = blobs(240)
    y = simulate.confusion_annotators(truth, [0.97, 1 / 3, 1 / 3], random_state=0)
    gold = dict(enumerate(truth[:60])) if witness == "gold" else None
    model = make("auto").fit(features * (witness == "features"), y, gold=gold)
    assert model.proba_[60:].max(axis=1).mean() > 0.6


@pytest.mark.parametrize("method", ["auto", "ma-lfc", "rcdnn"])
def test_useless_features_are_named_and_leave_a_good_crowd_confident(method):
    _, truth, y = blobs(120, accuracies=[0.9] * 4)
    model = make(method).fit(np.random.default_rng(0).normal(size=(120, 20)), y)
    assert any("features add nothing" in message for message in model.warnings_)
    assert model.held_out_["accuracy"] < model.held_out_["constant_guess"] + 0.08
    assert abs(overconfidence(model.proba_, truth)) < 0.05


@pytest.mark.parametrize("method", ["ma-lfc", "rcdnn"])
def test_cross_validation_does_not_change_the_classifier(method):
    features, _, y = blobs(45)
    with_folds, without = (make(method, cv=cv).fit(features, y) for cv in (3, 0))
    np.testing.assert_array_equal(*(one.predict_proba(features) for one in (with_folds, without)))
    assert without.held_out_["accuracy"] is None
    with pytest.raises(InputError, match="cv must be at least 2"):
        make(method, cv=1).fit(features, y)


@pytest.mark.parametrize("model", [MALFC(), EMClassifier(random_state=0)], ids=type)
def test_an_item_without_labels_has_the_classifiers_probabilities(model):
    features, truth, _ = blobs(45)
    wide = np.tile(truth[:, None], 3).astype(float)
    wide[:5] = np.nan
    model.fit(features, y := Annotations.from_wide(wide))
    for proba in (model.proba_, model.predict_consensus(features, y)):
        np.testing.assert_allclose(proba[:5], model.predict_proba(features[:5]))


@pytest.mark.parametrize(("method", "calibrated"), [("ma-lfc", True), ("lkaar-lr", False)])
def test_train_says_how_good_the_classifier_is(run, demo_folder, method, calibrated):
    command = f"train labels.csv --features features.csv --method {method} --out o"
    said = run(*command.split()).output
    summary = json.loads((demo_folder / "o" / "summary.json").read_text())
    assert summary["consensus_calibrated"] is calibrated
    assert ("not calibrated" in said) is not calibrated
    if calibrated:
        assert f"estimated accuracy {summary['held_out']['accuracy']:.0%}" in said
        assert f"constant guess has {summary['held_out']['constant_guess']:.0%}" in said
    else:
        assert summary["held_out"]["method"] in said


@pytest.mark.parametrize("estimator", [AutoClassifier, EMClassifier])
def test_the_pull_to_equal_shares_can_be_turned_off(estimator):
    rng = np.random.default_rng(0)
    shares = np.array([0.26, 0.22, 0.16, 0.13, 0.12, 0.11])
    truth = np.repeat(np.arange(6), (200 * shares).astype(int))
    features = np.eye(6)[truth] + rng.normal(size=(len(truth), 6))
    y = simulate.confusion_annotators(truth, [0.7] * 3, random_state=0)
    spreads = []
    for equalize in (True, False):
        model = estimator(equalize_shares=equalize, random_state=0)
        model._tuning = make("auto")._tuning
        spreads.append(np.ptp(model.fit(features, y).predict_proba(features).mean(axis=0)))
    assert spreads[1] == pytest.approx(np.ptp(shares), abs=0.04)
    assert spreads[0] < spreads[1] - 0.03


@pytest.mark.parametrize("method", TRAIN_METHODS)
def test_a_thousand_classes_are_refused_at_once(method):
    y = Annotations.from_wide(np.arange(1000).reshape(-1, 20), classes=range(1000))
    with pytest.raises(InputError, match=r"1,000.*Merge classes"):
        make(method).fit(np.arange(50)[:, None], y)


def test_an_older_file_says_that_it_has_no_estimate():
    from store.model_fixtures import FOLDER

    held_out = crowdfit.load(FOLDER / "v1" / "train-ma-lfc.crowdfit").held_out_
    assert held_out["accuracy"] is None
    assert "earlier release" in held_out["method"]
