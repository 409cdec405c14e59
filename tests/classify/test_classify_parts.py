"""The parts of EMClassifier and AutoClassifier, against independent oracles."""

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn import kernel_ridge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.tree import ExtraTreeRegressor

from crowdfit import Annotations, simulate
from crowdfit._copies.groups import bloc_weights, one_label_a_bloc
from crowdfit._em.posterior import softmax
from crowdfit._learn.annotator_model import fit_annotators
from crowdfit._learn.class_shares import balancing_tilt
from crowdfit._learn.default.budget import Budget
from crowdfit._learn.default.forest import Forest
from crowdfit._learn.default.network import consensus_as_labels
from crowdfit._learn.default.regional_start import regional_start
from crowdfit._learn.kernel_ridge import Smoother, gaussian_kernel, mean_squared_distance
from crowdfit._learn.local_accuracy import LocalAccuracy, newton_logistic
from crowdfit._learn.stacking import stack
from crowdfit._learn.tuning import Tuning


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_kernel_is_gaussian_plus_one(rng, container):
    points = rng.normal(size=(60, 40)) * (rng.random((60, 40)) < np.linspace(0, 0.2, 40))
    kernel = gaussian_kernel(container(points[:7]), container(points), 0.3)
    np.testing.assert_allclose(kernel, rbf_kernel(points[:7], points, gamma=0.3) + 1)


def test_kernel_fit_matches_scikit_learn(rng):
    points, targets, new = rng.normal(size=(25, 3)), rng.random((25, 2)), rng.normal(size=(4, 3))
    oracle = kernel_ridge.KernelRidge(0.3, kernel="precomputed")
    oracle.fit(gaussian_kernel(points, points, 0.2), targets)
    scores = Smoother(points, points, 0.2).fit(targets, 0.3).scores(new)
    np.testing.assert_allclose(scores, oracle.predict(gaussian_kernel(new, points, 0.2)))


@pytest.mark.parametrize("n_landmarks", [8, 20])
def test_leave_one_out_scores_equal_refitting_without_the_item(rng, n_landmarks):
    points, targets = rng.normal(size=(20, 3)), rng.random((20, 2))
    landmarks = points if n_landmarks == 20 else points[:n_landmarks]
    held_out = Smoother(points, landmarks, 0.5).held_out(targets, 0.2)
    design, penalty = (
        gaussian_kernel(points, landmarks, 0.5),
        gaussian_kernel(landmarks, landmarks, 0.5),
    )
    for item in range(20):
        rest, wanted = np.delete(design, item, 0), np.delete(targets, item, 0)
        weights = np.linalg.solve(rest.T @ rest + 0.2 * penalty, rest.T @ wanted)
        np.testing.assert_allclose(held_out[item], design[item] @ weights, atol=1e-7)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_mean_squared_distance_is_the_mean_over_pairs(rng, container):
    points = rng.normal(size=(9, 4))
    by_pairs = np.square(points[:, None] - points).sum(axis=2).mean()
    assert mean_squared_distance(container(points)) == pytest.approx(by_pairs)


def test_newton_steps_reach_the_logistic_optimum_and_approximate_refits(rng):
    design = rng.normal(size=(80, 3))
    targets = rng.random(80) < expit(design[:, 0])
    weights, _, held_out = newton_logistic(design, targets, np.zeros(3), np.full(3, 0.5), 20)
    oracle = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10)
    np.testing.assert_allclose(weights, oracle.fit(design, targets).coef_[0], atol=1e-5)
    for row in range(5):
        oracle.fit(np.delete(design, row, 0), np.delete(targets, row))
        assert held_out[row] == pytest.approx(design[row] @ oracle.coef_[0], abs=0.01)


def test_stacking_recovers_true_logits_through_label_noise_and_ignores_a_mirror_image(rng):
    logits = 2 * rng.normal(size=(4000, 3))
    truth = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
    y = simulate.confusion_annotators(truth, [0.7], random_state=0)
    evidence = np.log(np.where(y.vote_counts(), 0.7, 0.15))
    stacked = stack([logits / 5, rng.normal(size=logits.shape)], np.full(3, 1 / 3), evidence)
    np.testing.assert_allclose(stacked.weights, [5, 0], rtol=0.1, atol=0.1)
    assert stack([-logits], np.full(3, 1 / 3), evidence).weights[0] == 0


def test_an_annotators_chances_sum_to_one_over_the_labels(rng):
    truth, basis = rng.integers(3, size=60), np.c_[np.ones(60), rng.normal(size=60)]
    y = simulate.confusion_annotators(truth, [0.9, 0.6], random_state=0)
    posterior = 0.9 * np.eye(3)[truth] + 0.1 / 3
    local = LocalAccuracy(y, basis, np.arange(2), Tuning())
    model = fit_annotators(y, posterior, posterior, local, Tuning()).model
    batches = (Annotations.from_wide(np.full((60, 2), k), classes=range(3)) for k in range(3))
    np.testing.assert_allclose(sum(model.chances(batch, basis) for batch in batches), 1)


def test_regional_start_finds_the_expert_where_the_vote_is_worse_than_chance(rng):
    points = rng.normal(size=(400, 2))
    truth, cells = (points[:, 1] > 0).astype(int), (points[:, 0] > 0).astype(int)
    errors = [[0.02, 0.7, 0.7, 0.75, 0.4], [0.4, 0.1, 0.2, 0.3, 0.3]]
    y = simulate.biased_coin(truth, cells, errors, random_state=0)
    assert np.mean((y.vote_counts().argmax(axis=1) == truth)[cells == 0]) < 0.5
    start = regional_start(y, points, [cells], rng, Tuning())
    assert np.mean((start.argmax(axis=1) == truth)[cells == 0]) > 0.85


def test_class_shares_are_evened_only_where_a_shared_bias_could_explain_them(rng):
    def shares_after(shares, sureness):
        truth = np.repeat(np.arange(len(shares)), np.multiply(shares, 400).astype(int))
        logits = sureness * np.eye(len(shares))[truth]
        return softmax(logits + balancing_tilt(logits, Tuning())).mean(axis=0)

    mild, steep = [0.15, 0.15, 0.2, 0.2, 0.3], [0.8, 0.1, 0.05, 0.03, 0.02]
    assert np.ptp(shares_after(mild, 3)) < 0.03
    np.testing.assert_allclose(shares_after(mild, 12), mild, atol=1e-3)
    assert shares_after(steep, 6)[0] > 0.75
    assert not balancing_tilt(rng.normal(size=(50, 3)) + np.arange(3), Tuning()).any()


def test_forest_arrays_predict_as_scikit_learns_trees_do(rng):
    points, targets, new = rng.normal(size=(60, 4)), rng.random((60, 3)), rng.normal(size=(30, 4))
    trees = [
        ExtraTreeRegressor(max_depth=d, random_state=d).fit(points, targets) for d in (1, 4, 9)
    ]
    forest = Forest.from_trees([tree.tree_ for tree in trees], 0.02)
    expected = np.mean([tree.predict(new) for tree in trees], axis=0)
    np.testing.assert_allclose(forest.scores(new), np.log(expected + 0.02), rtol=1e-5)


def test_out_of_bag_scores_know_nothing_of_random_labels(rng):
    points, classes = rng.normal(size=(300, 6)), rng.integers(2, size=300)
    forest, held_out = Forest.fit(points, np.eye(2)[classes], rng, Budget(0), Tuning())
    assert np.mean(forest.scores(points).argmax(axis=1) == classes) > 0.8
    assert np.mean(held_out.argmax(axis=1) == classes) < 0.6


def test_a_bloc_counts_once_an_item(rng):
    y = Annotations.from_wide([["a", "a", "b"], ["b", None, "b"]])
    blocs = np.array([0, 0, -1, -1])
    assert bloc_weights(y, blocs).tolist() == [0.5, 0.5, 1, 1, 1]
    assert one_label_a_bloc(y, blocs, rng).vote_counts().tolist() == [[1, 1], [0, 2]]


def test_stand_in_labels_follow_the_targets(rng):
    y = Annotations.from_wide([["a", "b"], ["c", "c"]])
    labels = consensus_as_labels(y, np.array([[0.25, 0.75, 0], [0, 0, 1]]), rng)
    assert labels.vote_counts().tolist() == [[1, 3, 0], [0, 0, 4]]
