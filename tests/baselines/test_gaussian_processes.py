"""The Laplace approximation and EP against scikit-learn, quadrature and numerical gradients."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.optimize import approx_fprime
from sklearn.datasets import make_moons
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.preprocessing import scale

from crowdfit import GPCMV, MAGPC, Annotations, simulate
from crowdfit._learn.kernel.kernel import Kernel, median_distance, search_loss
from crowdfit._learn.kernel.laplace import LaplaceEvidence, find_mode
from crowdfit._learn.kernel.process import Factor
from crowdfit._learn.kernel.propagation import PropagationEvidence, Sites, tilt

POINTS, TRUTH = make_moons(40, noise=0.3, random_state=0)
POINTS = scale(POINTS)
NEW = np.random.default_rng(0).normal(size=(15, 2))


def scikit_learn_process(amplitude, lengths):
    kernel = ConstantKernel(amplitude**2) * RBF(lengths)
    return GaussianProcessClassifier(kernel, optimizer=None).fit(POINTS, TRUTH)


@pytest.mark.parametrize("lengths", [[0.8], [0.6, 2.0]])
def test_laplace_evidence_and_gradient_equal_scikit_learns(lengths):
    peer = scikit_learn_process(3.0, lengths)
    evidence, gradient = peer.log_marginal_likelihood(peer.kernel_.theta, eval_gradient=True)
    logs = np.log([3.0, *lengths])
    loss, ours = search_loss(logs, logs, POINTS, LaplaceEvidence(TRUTH[None], tol=1e-9))
    assert -loss == pytest.approx(evidence)
    gradient[0] *= 2  # scikit-learn's parameter is the square of the amplitude
    np.testing.assert_allclose(-ours, gradient, rtol=1e-5)


@pytest.mark.parametrize(
    "evidence",
    [
        LaplaceEvidence(np.random.default_rng(1).dirichlet(np.ones(3), 40).T, tol=1e-10),
        PropagationEvidence([Sites(40)], [TRUTH.astype(float)], tol=1e-12),
    ],
    ids=["laplace, soft targets", "propagation"],
)
def test_search_gradient_is_numerical_gradient(evidence):
    def loss(logs):
        return search_loss(logs, np.zeros(3), POINTS, evidence)

    logs = np.array([0.5, -0.3, 0.4])
    numerical = approx_fprime(logs, lambda logs: loss(logs)[0], 1e-6)
    np.testing.assert_allclose(loss(logs)[1], numerical, atol=1e-3)


def test_newton_recovers_from_a_bad_guess():
    gram = Kernel(30.0, np.ones(1))(POINTS, POINTS)
    good = find_mode(gram, TRUTH, np.zeros(40), tol=1e-8)
    bad = find_mode(gram, TRUTH, 20 * (0.5 - TRUTH), tol=1e-8)
    assert bad.converged
    np.testing.assert_allclose(bad.latent, good.latent, atol=1e-5)


@pytest.mark.parametrize("per_feature", [False, True])
def test_one_perfect_annotator_makes_gpc_mv_the_ordinary_classifier(per_feature):
    model = GPCMV(per_feature=per_feature).fit(POINTS, Annotations.from_wide(TRUTH[:, None]))
    kernel = model._summary()["kernel"]
    assert len(kernel["lengths"]) == 1 + per_feature
    peer = scikit_learn_process(**kernel)
    # The two average the logistic function over the latent value by different approximations.
    np.testing.assert_allclose(model.predict_proba(NEW), peer.predict_proba(NEW), atol=0.015)
    start = scikit_learn_process(2.0, median_distance(POINTS))
    assert peer.log_marginal_likelihood() > start.log_marginal_likelihood()


def test_cavity_is_the_posterior_without_the_rows_own_site():
    rng = np.random.default_rng(2)
    gram = Kernel(2.0, np.ones(1))(POINTS, POINTS)
    precision, shift = rng.uniform(0.05, 1, 40), rng.normal(size=40)
    factor = Factor(gram, precision)
    mean, variance = factor.cavity(gram, factor.weights(gram, shift))
    others = np.arange(40) != 7
    covariance = np.linalg.solve(np.eye(40) + gram * (precision * others), gram)
    assert variance[7] == pytest.approx(covariance[7, 7])
    assert mean[7] == pytest.approx(covariance[7] @ (shift * others))


@pytest.mark.parametrize("support", [0.0, 0.2, 0.5, 0.97, 1.0])
@pytest.mark.parametrize(("mean", "variance"), [(0.3, 1.0), (-2.0, 0.2), (4.0, 9.0)])
def test_tilted_moments_equal_quadrature(mean, variance, support):
    latent = mean + np.sqrt(variance) * np.linspace(-12, 12, 4001)
    likelihood = support * stats.norm.cdf(latent) + (1 - support) * stats.norm.sf(latent)
    density = stats.norm.pdf(latent, mean, np.sqrt(variance)) * likelihood
    mass, first, second = (integrate.simpson(density * latent**n, x=latent) for n in range(3))
    expected = [np.log(mass), first / mass, second / mass - (first / mass) ** 2]
    np.testing.assert_allclose(tilt(*np.array([mean, variance, support])), expected, atol=1e-7)


def test_propagation_evidence_is_close_to_the_exact_orthant_probability():
    gram, signs = Kernel(1.5, np.ones(1))(POINTS[:4], POINTS[:4]), 2 * TRUTH[:4] - 1
    exact = stats.multivariate_normal(cov=(gram + np.eye(4)) * np.outer(signs, signs), seed=0)
    evidence, _ = PropagationEvidence([Sites(4)], [TRUTH[:4]], tol=1e-9)(gram)
    assert evidence == pytest.approx(np.log(exact.cdf(np.zeros(4))), abs=0.01)


def sequential_probit_ep(kernel):
    """Algorithms 3.5 and 3.6 of Rasmussen & Williams, with explicit inverses."""
    gram, precision, shift = kernel(POINTS), np.zeros(40), np.zeros(40)
    for row in np.tile(np.arange(40), 6):
        covariance = np.linalg.solve(np.eye(40) + gram * precision, gram)
        v = 1 / (1 / covariance[row, row] - precision[row])
        m = v * (covariance[row] @ shift / covariance[row, row] - shift[row])
        sign = 2 * TRUTH[row] - 1
        z = sign * m / np.sqrt(1 + v)
        ratio = stats.norm.pdf(z) / stats.norm.cdf(z)
        new_v = v - v**2 * ratio * (z + ratio) / (1 + v)
        precision[row] = 1 / new_v - 1 / v
        shift[row] = (m + sign * v * ratio / np.sqrt(1 + v)) / new_v - m / v
    cross = kernel(NEW, POINTS)
    gain = cross @ np.linalg.inv(gram + np.diag(1 / precision))
    variance = kernel.diag(NEW) - np.sum(gain * cross, axis=1)
    return stats.norm.cdf(gain @ (shift / precision) / np.sqrt(1 + variance))


@pytest.mark.parametrize("search_items", [400, 25])
def test_perfect_annotators_make_ma_gpc_ordinary_probit_ep(search_items):
    y = Annotations.from_wide(np.tile(TRUTH[:, None], 5))
    model = MAGPC(tol=1e-7, search_items=search_items).fit(POINTS, y)
    found = model._summary()["kernel"]
    expected = sequential_probit_ep(found["amplitude"] ** 2 * RBF(found["lengths"]))
    np.testing.assert_allclose(model.predict_proba(NEW)[:, 1], expected, atol=1e-3)


def test_ma_gpc_recovers_sensitivity_and_specificity():
    points, truth = make_moons(300, noise=0.15, random_state=1)
    rates = np.array([[0.95, 0.6], [0.6, 0.9], [0.8, 0.8], [0.3, 0.4]])
    confusion = [[[first, 1 - first], [1 - second, second]] for first, second in rates]
    y = simulate.confusion_annotators(truth, confusion, random_state=0)
    model = MAGPC(search_items=100).fit(points, y)
    np.testing.assert_allclose(model.sensitivity_, rates, atol=0.1)
    np.testing.assert_allclose(model.specificity_, rates[:, ::-1], atol=0.1)
