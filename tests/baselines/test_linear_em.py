"""MA-LFC, MA-DGRL and MA-MAE against scikit-learn and likelihoods written out label by label."""

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from crowdfit import MADGRL, MALFC, MAMAE, Annotations, simulate
from crowdfit._em.blocks import LocalBlocks
from crowdfit._learn.linear.ma_dgrl import GuessingSteps
from crowdfit._learn.linear.ma_lfc import ConfusionSteps
from crowdfit._learn.linear.ma_mae import ExpertiseSteps
from crowdfit._learn.linear.softmax import softmax_loss

POINTS, TRUTH = make_blobs(600, centers=[[0, 0], [4, 0], [0, 4]], random_state=0)
POINTS = scale(POINTS)
ACCURACIES = np.array([0.9, 0.7, 0.55, 1 / 3])
CROWD = simulate.confusion_annotators(TRUTH, ACCURACIES, labels_per_item=3, random_state=0)
SMALL = CROWD[:12].with_gold({0: TRUTH[0], 5: TRUTH[5]})
(BLOCK,) = LocalBlocks(SMALL).blocks
PRIOR = np.random.default_rng(0).dirichlet(np.ones(3), 12)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_softmax_gradient_is_numerical_gradient(container):
    rng = np.random.default_rng(0)
    flat, arguments = rng.normal(size=9), (container(POINTS[:20]), rng.random((20, 3)), 0.7)
    numerical = approx_fprime(flat, lambda flat: softmax_loss(flat, *arguments)[0])
    np.testing.assert_allclose(softmax_loss(flat, *arguments)[1], numerical, atol=1e-4)


def enumerated_likelihood(label_chance):
    """Sum over each item's true class; ``label_chance`` takes item, annotator, truth and label."""
    joint = PRIOR.copy()
    for item, annotator, label in SMALL.to_frame().iter_rows():
        joint[item] *= [label_chance(item, annotator, truth, label) for truth in range(3)]
    for item, truth in SMALL.gold.items():
        joint[item] *= np.arange(3) == truth
    return np.log(joint.sum(axis=1)).sum(), joint / joint.sum(axis=1, keepdims=True)


def test_ma_lfc_e_step_equals_enumeration():
    steps = ConfusionSteps(POINTS[:12], SMALL, 1.0, smoothing=0.1)
    fitted = steps.fit_annotators(steps.start())
    expected, posterior = enumerated_likelihood(lambda _, *cell: fitted[cell])
    found = steps.expect(fitted, np.log(PRIOR), BLOCK)
    assert found.log_likelihood == pytest.approx(expected)
    np.testing.assert_allclose(found.targets, posterior)


def test_ma_mae_e_step_equals_enumeration():
    steps = ExpertiseSteps(POINTS[:12], SMALL, 1.0, annotator_penalty=1.0)
    fitted = steps.fit_annotators(steps.start())

    def label_chance(item, annotator, truth, label):
        weights = np.exp(np.append(POINTS[item], 1) @ fitted[annotator])
        return (weights[1] if truth == label else weights[0] / 2) / weights.sum()

    expected, posterior = enumerated_likelihood(label_chance)
    found = steps.expect(fitted, np.log(PRIOR), BLOCK)
    assert found.log_likelihood == pytest.approx(expected)
    np.testing.assert_allclose(found.targets, posterior)


def test_ma_dgrl_likelihood_is_a_mixture_for_each_label():
    steps = GuessingSteps(POINTS[:12], SMALL, 1.0)
    fitted = np.array([0.9, 0.6, 0.3, 0.1])
    expected = sum(np.log(PRIOR[cell]) for cell in SMALL.gold.items())
    for item, annotator, label in SMALL.to_frame().iter_rows():
        drawn = SMALL.gold[item] == label if item in SMALL.gold else PRIOR[item, label]
        earnest = fitted[annotator]
        expected += np.log(earnest * drawn + (1 - earnest) / 3)
    found = steps.expect(fitted, np.log(PRIOR), BLOCK)
    assert found.log_likelihood == pytest.approx(expected)


@pytest.mark.parametrize("method", [MALFC, MADGRL, MAMAE])
@pytest.mark.parametrize("gold", [None, dict(enumerate(TRUTH[:30]))])
def test_no_round_lowers_the_objective(method, gold):
    model = method(max_iter=12, tol=0).fit(POINTS[:150], CROWD[:150], gold=gold)
    assert (model.n_iter_, model.converged_) == (12, False)
    assert np.diff(model.objectives_).min() > -1e-8


@pytest.mark.parametrize("method", [MALFC, MADGRL, MAMAE])
def test_one_perfect_annotator_gives_logistic_regression(method):
    points, truth = make_blobs(90, centers=[[0, 0], [6, 0], [0, 6]], random_state=0)
    points = scale(points)
    model = method(tol=1e-7).fit(points, Annotations.from_wide(truth[:, None]))
    expected = LogisticRegression(tol=1e-8).fit(points, truth).predict_proba(points)
    np.testing.assert_allclose(model.predict_proba(points), expected, atol=0.03)


def test_ma_lfc_recovers_accuracies():
    sensitivity = MALFC().fit(POINTS, CROWD).sensitivity_
    np.testing.assert_allclose(sensitivity.mean(axis=1), ACCURACIES, atol=0.05)


def test_ma_dgrl_recovers_the_share_of_earnest_labels():
    reliability = MADGRL(tol=1e-6).fit(POINTS, CROWD).reliability_
    np.testing.assert_allclose(reliability, (3 * ACCURACIES - 1) / 2, atol=0.08)


@pytest.mark.parametrize("method", [MALFC, MADGRL])
def test_sparse_features_are_learned_from(method):
    features = sparse.csr_array(np.maximum(POINTS, 0))
    assert method().fit(features, CROWD).score(features, TRUTH) > 0.9
