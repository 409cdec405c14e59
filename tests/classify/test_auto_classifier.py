import json
import warnings
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from crowds import blobs
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.svm import SVC

import crowdfit
from crowdfit import Annotations, AutoClassifier, simulate
from crowdfit._core.errors import CrowdfitWarning, InputError
from crowdfit._labels.annotations import keep_labels
from crowdfit._learn import kernel_ridge
from crowdfit._learn.default import ensemble
from crowdfit._learn.tuning import Tuning

# Few trees, and no network unless a test asks for it.
QUICK = Tuning(n_trees=25, min_network_items=10**6)


def fit(features, y, tuning=QUICK, **options):
    model = AutoClassifier(random_state=0)
    model._tuning = tuning
    with warnings.catch_warnings(action="error"):
        return model.fit(features, y, **options)


def test_the_classifier_as_shipped_comes_close_to_training_on_gold():
    pytest.importorskip("torch")
    features, truth = make_moons(2320, noise=0.25, random_state=0)
    y = simulate.confusion_annotators(truth[:320], [0.85, 0.7, 0.55, 0.5, 0.5], random_state=0)
    model = AutoClassifier(random_state=0).fit(features[:320], y)
    assert list(model.selection_["families"]) == ["kernel", "forest", "rank-kernel", "annot-mix"]
    assert np.mean(y.vote_counts().argmax(axis=1) == truth[:320]) < 0.8
    on_gold = SVC().fit(features[:320], truth[:320]).score(features[320:], truth[320:])
    assert model.score(features[320:], truth[320:]) > on_gold - 0.025


@pytest.fixture(scope="module")
def halves():
    """Annotator 0 is 90% right where the first feature is positive, and guesses elsewhere."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(600, 6))
    truth = (features[:, 1] + features[:, 2] + rng.logistic(0, 0.5, 600) > 0).astype(int)
    errors = [[0.5, 0.2, 0.25, 0.3], [0.1, 0.2, 0.25, 0.3]]
    y = simulate.biased_coin(truth, (features[:, 0] > 0).astype(int), errors, random_state=0)
    return features, truth, y, fit(features, y)


def test_reliability_follows_the_region(halves):
    *_, model = halves
    new = np.random.default_rng(1).normal(size=(500, 6))
    reliability, good = model.predict_reliability(new), new[:, 0] > 0
    assert reliability[good, 0].mean() == pytest.approx(0.9, abs=0.08)
    assert reliability[~good, 0].mean() == pytest.approx(0.5, abs=0.08)
    np.testing.assert_allclose(reliability[:, 1:].mean(axis=0), [0.8, 0.75, 0.7], atol=0.06)
    assert reliability[:, 1:].std(axis=0).max() < 0.06


def test_probabilities_are_near_the_true_ones(halves):
    *_, model = halves
    new = np.random.default_rng(1).normal(size=(500, 6))
    true_proba = 1 / (1 + np.exp(-2 * (new[:, 1] + new[:, 2])))
    assert np.abs(model.predict_proba(new)[:, 1] - true_proba).mean() < 0.07


def test_the_consensus_beats_both_the_vote_and_the_classifier(halves):
    features, truth, y, model = halves
    alone = max(np.mean(y.vote_counts().argmax(axis=1) == truth), model.score(features, truth))
    assert np.mean(model.labels_ == truth) > alone + 0.03


def test_a_new_batch_weighs_a_label_by_where_it_was_given(halves):
    *_, model = halves
    batch = Annotations.from_wide([[1], [1]], classes=[0, 1])
    places = np.array([[-1.5, 0, 0, 0, 0, 0], [1.5, 0, 0, 0, 0, 0]])
    gain = model.predict_consensus(places, batch)[:, 1] - model.predict_proba(places)[:, 1]
    assert abs(gain[0]) < 0.1 < 0.25 < gain[1]


def test_a_row_does_not_depend_on_the_others(halves):
    features, *_, model = halves
    for predict in (model.predict_proba, model.predict_reliability):
        np.testing.assert_allclose(predict(features[3:4]), predict(features)[3:4], atol=1e-8)


def test_the_summary_explains_the_choice(halves):
    selection = json.loads(json.dumps(halves[-1]._summary(), allow_nan=False))["selection"]
    assert sum(family["weight"] for family in selection["families"].values()) == pytest.approx(1)
    assert {*selection["families"], *selection["skipped"]} == set(ensemble._FAMILIES)
    assert selection["annotator_model"] in selection["reason"]


def test_the_papers_biased_coin_is_undone():
    features, truth = make_moons(400, noise=0.2, random_state=0)
    y = simulate.biased_coin(truth, simulate.clusters(features, random_state=0), random_state=0)
    model = fit(features, y)
    assert model.selection_["annotator_model"] == "accuracy by region"
    assert np.mean(y.vote_counts().argmax(axis=1) == truth) < 0.72
    assert model.score(*make_moons(400, noise=0.2, random_state=1)) > 0.92
    # The first two annotators are each other's opposites.
    assert model.annotator_correlation_[0, 1] > 0.5


def test_a_malicious_majority_is_flagged_and_settled_by_gold():
    features, truth, y = blobs(150, 2, accuracies=[0.85] * 4)
    y = simulate.add_malicious(y, truth, 8, error=0.85, random_state=0)
    with pytest.warns(CrowdfitWarning, match="mirror image"):
        assert AutoClassifier(random_state=0).fit(features, y).ambiguous_
    assert fit(features, y, gold=dict(enumerate(truth[:10]))).score(features, truth) > 0.95


@pytest.mark.parametrize("seed", range(2))
def test_a_steady_group_of_adversaries_leaves_no_region_switched(seed):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(600, 5))
    truth = (features[:, 0] + rng.logistic(0, 0.7, 600) > 0).astype(int)
    y = simulate.biased_coin(truth, simulate.clusters(features, random_state=rng), random_state=rng)
    y = simulate.add_malicious(y, truth, 20, random_state=rng)
    model = fit(features, y, gold=dict(enumerate(truth[:10])))
    assert np.mean(model.labels_ == truth) > 0.9


def test_a_few_good_annotators_are_found_among_many_guessers():
    features, truth, _ = blobs(300, 2)
    y = simulate.add_spammers(
        simulate.confusion_annotators(truth, [0.95] * 3, random_state=0), truth, 20, random_state=0
    )
    # Some items are left to the guessers alone.
    y = keep_labels(y, (y.annotator_codes >= 3) | (y.item_codes >= 30))
    model = fit(features, y)
    assert np.mean(model.labels_ == truth) > 0.95
    reliability = model.predict_reliability(features).mean(axis=0)
    assert reliability[:3].min() > 0.9 > 0.6 > reliability[3:].max()


@pytest.mark.parametrize(
    "accuracies", [[0.5] * 4, [0.95, 0.5, 0.5, 0.5], [0.9, 0.9, 0.1, 0.1, 0.5]]
)
def test_features_do_not_excuse_random_shuffled_or_evenly_split_annotators(accuracies):
    features, _, y = blobs(200, 2, accuracies=accuracies)
    model = AutoClassifier(random_state=0)
    model._tuning = QUICK
    with pytest.warns(CrowdfitWarning):
        model.fit(features, y)
    assert any("no more often than chance" in warning for warning in model.warnings_)


def test_a_bloc_of_copies_does_not_become_the_consensus():
    features, truth, _ = blobs(240)
    labels = simulate.confusion_annotators(truth, [0.8, 0.8, 0.75, 0.45], random_state=0)
    model = fit(features, labels.label_codes.reshape(-1, 4)[:, [0, 1, 2, 3, 3, 3, 3]])
    assert model.selection_["near_copies"] == 4
    assert np.mean(model.labels_ == truth) > 0.95


def test_copies_count_once_in_a_batch_without_features_too():
    features, truth, _ = blobs(240)
    labels = simulate.confusion_annotators(truth, [0.8, 0.8, 0.75, 0.6], random_state=0)
    table = labels.label_codes.reshape(-1, 4)
    model = fit(features, copied := table[:, [0, 1, 2, 3, 3, 3, 3]])
    with_copies, without = (model.predict_consensus(None, y) for y in (copied, table))
    np.testing.assert_allclose(with_copies, without, atol=0.02)


def test_teams_are_measured_once(monkeypatch):
    calls = []
    monkeypatch.setattr("crowdfit._learn.teams.team_evidence", calls.append)
    features, _, y = blobs()
    assert len(fit(features, y).selection_["annotator_models"]) == 2
    crowdfit.MALFC(cv=0).fit(features, y)
    assert len(calls) == 2


def test_every_dense_family_is_repeatable_and_saves(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr(crowdfit.AnnotMix, "_steps", 20)
    features, _, y = blobs()
    tuning = replace(QUICK, min_network_items=0)
    model = fit(features, y, tuning)
    assert list(model._ensemble.classifiers) == ["kernel", "forest", "rank-kernel", "annot-mix"]
    model.save(tmp_path / "model")
    for other in (fit(features, y, tuning), crowdfit.load(tmp_path / "model")):
        np.testing.assert_array_equal(other.predict_proba(features), model.predict_proba(features))
        np.testing.assert_array_equal(other.annotator_correlation_, model.annotator_correlation_)


@pytest.mark.parametrize("family", ["forest", "annot-mix"])
def test_retuning_does_not_move_a_saved_model(halves, family, tmp_path, monkeypatch):
    pytest.importorskip("torch")
    features, y = halves[0][:200], halves[2][:200]

    def said(model):
        return np.hstack(
            [
                model.predict_proba(features),
                model.predict_reliability(features),
                model.predict_consensus(features, y),
                model.predict_consensus(None, y),
            ]
        )

    # The model is fitted with other values than the shipped ones, and opened under those.
    retuned = Tuning(
        softening=0.4,
        linear_log_odds=2.0,
        uniform_share=0.1,
        max_local_accuracy=0.7,
        step_steepness=4.0,
        forest_floor=0.2,
        network_floor=0.1,
        n_trees=20,
        min_network_items=0,
        regional_search=False,
        families=(family,),
    )
    with monkeypatch.context() as patch:
        patch.setattr(crowdfit.AnnotMix, "_steps", 40)
        patch.setattr("crowdfit._learn.base._DOUBT", 0.3)
        patch.setattr("crowdfit._learn.neural.base._NORM_EPSILON", 0.5)
        model = fit(features, y, retuned)
        before = said(model)
        model.save(tmp_path / "model")
    np.testing.assert_allclose(said(crowdfit.load(tmp_path / "model")), before, atol=1e-12)


def test_the_published_confusion_is_the_one_that_weighs_labels():
    features, _, y = blobs(39)
    model, batch = fit(features, y), Annotations.from_wide([[2, 1]], classes=range(3))
    likelihood = model.confusion_[0, :, 2] * model.confusion_[1, :, 1]
    expected = model.predict_proba(features[:1]) * likelihood**QUICK.softening
    model._tempering = None
    consensus = model.predict_consensus(features[:1], batch)
    np.testing.assert_allclose(consensus, expected / expected.sum())


def test_wide_sparse_features_get_a_linear_classifier(tmp_path):
    rng, truth = np.random.default_rng(0), np.arange(400) % 2
    rates = np.full((2, 1200), 0.01)
    rates[0, :40] = rates[1, 40:80] = 0.12
    words = sparse.csr_array((rng.random((400, 1200)) < rates[truth]).astype(float))
    y = simulate.confusion_annotators(truth[:300], [0.8, 0.8, 0.7], random_state=0)
    fit(words[:300], y).save(tmp_path / "model")
    model = crowdfit.load(tmp_path / "model")
    assert list(model.selection_["families"]) == ["kernel", "linear"]
    assert model.score(words[300:], truth[300:]) > 0.9


def test_landmarks_and_thousands_of_annotators(monkeypatch):
    monkeypatch.setattr(kernel_ridge, "_MAX_EXACT_ITEMS", 100)
    features, truth, y = blobs(2000, accuracies=np.resize([0.9, 0.4], 3000))
    model = fit(features, y)
    assert model._ensemble.classifiers["kernel"].landmarks.shape[0] == 100
    assert model.score(features, truth) > 0.98


def test_a_spent_budget_leaves_one_round_and_the_kernel():
    features, truth, y = blobs()
    model = AutoClassifier(time_budget=1e-6, random_state=0).fit(features, y)
    assert list(model.selection_["families"]) == ["kernel"]
    assert model.selection_["skipped"]["forest"] == "the time budget ran out"
    assert model._summary()["convergence"]["iterations"] == 1
    assert model.score(features, truth) > 0.95


@pytest.mark.parametrize(
    "setting", [{"time_budget": 0}, {"time_budget": "1"}, {"device": "abacus"}]
)
def test_bad_settings_are_refused(setting):
    features, _, y = blobs(30)
    with pytest.raises(InputError, match=next(iter(setting))):
        AutoClassifier(**setting).fit(features, y)


def _without_labels(wide):
    wide[::3] = np.nan


def _one_label_each(wide):
    wide[np.arange(30)[:, None] % 3 != np.arange(3)] = np.nan


def _one_annotator(wide):
    wide[:, 1:] = np.nan


def _rare_class(wide):
    wide[0] = 3


@pytest.mark.parametrize("spoil", [_without_labels, _one_label_each, _one_annotator, _rare_class])
def test_thirty_items_are_enough(spoil):
    features, truth, _ = blobs(30)
    wide = np.tile(truth[:, None], 3).astype(float)
    spoil(wide)
    model = fit(features, Annotations.from_wide(wide))
    assert np.mean(model.labels_ == truth) > 0.9
    assert model.score(features, truth) > 0.9
    np.testing.assert_allclose(model.proba_.sum(axis=1), 1)


@pytest.mark.parametrize("n_items", [1, 2, 60])
def test_constant_features_leave_the_votes_standing(n_items):
    truth = np.arange(n_items) % 2
    y = Annotations.from_wide(np.tile(truth[:, None], 3), classes=[0, 1, 2])
    with pytest.warns(CrowdfitWarning, match="add nothing") if n_items > 2 else nullcontext():
        model = AutoClassifier(random_state=0).fit(np.ones((n_items, 2)), y)
    np.testing.assert_array_equal(model.labels_, truth)
    assert np.isfinite(model.predict_reliability(np.zeros((2, 2)))).all()
