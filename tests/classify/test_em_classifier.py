import numpy as np
import pytest
from crowds import blobs
from scipy import sparse
from sklearn.datasets import make_moons
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OutputCodeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import crowdfit
from crowdfit import Annotations, EMClassifier, simulate
from crowdfit._core.errors import CrowdfitWarning, InputError

ESTIMATORS = {
    "default": None,
    "logistic": LogisticRegression(),
    "no probabilities": SVC(),
    "no weights": KNeighborsClassifier(),
    "only predict": OutputCodeClassifier(GaussianNB(), code_size=4),
    "boosting": HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=5, max_bins=16),
    "pipeline": make_pipeline(StandardScaler(), LogisticRegression()),
}


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ESTIMATORS)
def test_any_classifier_learns_from_a_crowd(name, container):
    features, truth, y = blobs()
    new, new_truth, _ = blobs(seed=1)
    model = EMClassifier(ESTIMATORS[name], cv=3, max_iter=2, random_state=0)
    model.fit(container(features), y)
    assert model.score(container(new), new_truth) > 0.9
    assert np.mean(model.labels_ == truth) > 0.95


def test_features_expose_a_spammer_when_every_item_has_one_label():
    features, truth, _ = blobs(300)
    y = simulate.confusion_annotators(truth, [0.95, 0.9, 1 / 3], labels_per_item=1, random_state=0)
    model = EMClassifier(random_state=0).fit(features, y)
    accuracy = model.predict_reliability(features).mean(axis=0)
    actual = np.bincount(y.annotator_codes, y.label_codes == truth) / y.labels_per_annotator()
    np.testing.assert_allclose(accuracy, actual, atol=0.06)
    assert np.mean(model.labels_ == truth) > 0.93 > np.mean(y.label_codes == truth)


def test_a_memorising_classifier_gains_no_confidence_from_noise():
    rng = np.random.default_rng(0)
    y = simulate.confusion_annotators(np.arange(120) % 2, [0.9, 0.9, 0.9], random_state=0)
    features = rng.normal(size=(120, 5))
    model = EMClassifier(KNeighborsClassifier(1), random_state=0).fit(features, y)
    assert model.predict_proba(features).max() < 0.7


def test_a_class_with_one_item_survives_the_folds():
    features, truth, _ = blobs(30, 2)
    truth[0] = 2
    y = Annotations.from_wide(np.tile(truth[:, None], 3))
    model = EMClassifier(SVC(), random_state=0).fit(features, y)
    assert model.predict_proba(features).shape == (30, 3)
    assert np.mean(model.labels_ == truth) > 0.95


def test_the_seed_reaches_the_wrapped_classifier():
    features, _, y = blobs(45)
    model = EMClassifier(RandomForestClassifier(3), cv=2, max_iter=1, random_state=4)
    first = model.fit(features, y).predict_proba(features)
    np.testing.assert_array_equal(model.fit(features, y).predict_proba(features), first)
    assert model.estimator.random_state is None


def test_grid_search_needs_no_gold():
    features, _, y = blobs()
    model = EMClassifier(KNeighborsClassifier(), max_iter=1, random_state=0)
    search = GridSearchCV(model, {"estimator__n_neighbors": [48, 7]}, cv=3).fit(features, y)
    assert search.best_params_ == {"estimator__n_neighbors": 7}


def test_only_the_default_classifier_saves(tmp_path):
    features, _, y = blobs()
    model = EMClassifier(random_state=0).fit(features, y)
    model.save(tmp_path / "model")
    loaded = crowdfit.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(features), model.predict_proba(features))
    with pytest.raises(InputError, match="skops"):
        EMClassifier(LogisticRegression(), max_iter=1).fit(features, y).save(tmp_path / "own")


@pytest.mark.parametrize("estimator", ["svm", LinearRegression(), SVC, EMClassifier()])
def test_what_is_not_a_plain_classifier_is_refused(estimator):
    features, _, y = blobs()
    with pytest.raises(InputError, match="scikit-learn classifier"):
        EMClassifier(estimator).fit(features, y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_gold_overrules_a_majority_that_renames_the_classes(n_classes):
    features, truth, _ = blobs(150, n_classes)
    honest = 0.85 * np.eye(n_classes) + 0.15 / n_classes
    matrices = [honest] * 3 + [np.roll(honest, 1, axis=1)] * 5
    y = simulate.confusion_annotators(truth, matrices, random_state=0)
    with pytest.warns(CrowdfitWarning, match="mirror image"):
        assert EMClassifier(random_state=0).fit(features, y).score(features, truth) < 0.1
    model = EMClassifier(random_state=0).fit(features, y, gold=dict(enumerate(truth[:10])))
    assert model.score(features, truth) > 0.95
    assert not model._summary()["ambiguous"]


def test_gold_that_only_lists_corrections_does_not_invert_an_honest_crowd():
    features, truth, y = blobs(150, 2)
    model = EMClassifier(random_state=0).fit(features, y, gold=dict(enumerate(1 - truth[:8])))
    assert model.score(features, truth) > 0.9
    np.testing.assert_array_equal(model.labels_[:8], 1 - truth[:8])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("estimator", [None, SVC()], ids=["default", "svm"])
def test_skill_that_varies_by_region_does_not_lose_to_the_vote(estimator, seed):
    features, truth = make_moons(400, noise=0.2, random_state=seed)
    new, new_truth = make_moons(500, noise=0.2, random_state=9)
    regions = simulate.clusters(features, random_state=seed)
    y = simulate.biased_coin(truth, regions, random_state=seed)
    model = EMClassifier(estimator, random_state=0).fit(features, y)
    vote = y.vote_counts().argmax(axis=1)
    assert np.mean(model.labels_ == truth) > np.mean(vote == truth) + 0.1
    assert model.score(new, new_truth) > SVC().fit(features, vote).score(new, new_truth)


def test_many_corrections_do_not_invert_a_sparse_crowd():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=1000)
    cells = (truth[:, None] ^ (rng.random((1000, 20)) > 0.7)).astype(float)
    cells[rng.random(cells.shape).argsort(axis=1) > 2] = np.nan
    wrong = np.flatnonzero((np.nanmean(cells, axis=1) > 0.5) != truth)
    features = rng.normal(size=(1000, 2)) + truth[:, None]
    model = EMClassifier(random_state=0).fit(features, cells, gold={i: truth[i] for i in wrong})
    assert np.mean(model.labels_ == truth) > 0.9
    np.testing.assert_array_equal(model.labels_[wrong], truth[wrong])
