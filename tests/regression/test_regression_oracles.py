"""The regressors' mathematics, against closed forms and numerical gradients."""

import numpy as np
import pytest
import torch
from scipy import optimize, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from sklearn.kernel_ridge import KernelRidge

import crowdfit
from crowdfit import nn, simulate
from crowdfit._labels.annotations import votes_of
from crowdfit._learn.kernel_ridge import Smoother, gaussian_kernel
from crowdfit._learn.neural.batches import Labels
from crowdfit._learn.neural.number_heads import NumberMaps, shared_residual_costs
from crowdfit._learn.regression.process import kernel_loss, posterior
from crowdfit._learn.regression.spread import prediction_spread

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 2))
X = (X - X.mean(axis=0)) / X.std(axis=0)


def crowd(truth):
    y = simulate.numeric_annotators(truth, [0.2, 0.5, 1], labels_per_item=2, random_state=0)
    return y, X[y.item_codes], votes_of(y).values


def test_ma_lfcr_is_weighted_least_squares_on_every_label():
    y, rows, labels = crowd(X @ [2, -1] + 7)
    model = crowdfit.MALFCR(penalty=0, tol=1e-9).fit(X, y)
    design, scatter = np.c_[rows, np.ones(len(rows))], model.scatter_[y.annotator_codes]
    weights = np.linalg.lstsq(design / scatter[:, None], labels / scatter)[0]
    assert model.predict(rows) == pytest.approx(design @ weights)
    squares = (labels - design @ weights) ** 2
    own = [np.append(squares[y.annotator_codes == r], np.median(squares)).mean() for r in range(3)]
    assert model.scatter_**2 == pytest.approx(own, rel=1e-4)


def test_ma_gpr_is_the_process_on_every_label_at_a_peak_of_its_evidence():
    y, rows, labels = crowd(2 * np.sin(2 * X[:, 0]) + X[:, 1])
    model = crowdfit.MAGPR(tol=1e-4).fit(X, y)
    centre, scale = model._units.centre, model._units.scale

    def process(amplitude=1.0, length=1.0, noise=(1, 1, 1)):
        kernel = ConstantKernel((amplitude * scale * model._kernel["amplitude"]) ** 2) * RBF(
            length * model._kernel["lengths"][0]
        )
        variances = (model.scatter_ * noise)[y.annotator_codes] ** 2
        oracle = GaussianProcessRegressor(kernel, alpha=variances, optimizer=None)
        return oracle.fit(rows, labels - centre)

    assert model.predict(X / 2) == pytest.approx(process().predict(X / 2) + centre, abs=1e-3)
    peak = process().log_marginal_likelihood_value_
    for step in (0.8, 1.25):
        moves = [{"amplitude": step}, {"length": step}]
        moves += [{"noise": step**row} for row in np.eye(3)]
        assert all(process(**move).log_marginal_likelihood_value_ < peak for move in moves)


@pytest.mark.parametrize("n_lengths", [1, 2])
def test_the_evidence_and_its_gradient(n_lengths):
    values, variances = np.sin(X[:20, 0]), np.linspace(0.1, 1, 20)
    gram = RBF()(X[:20])
    expected = stats.multivariate_normal(cov=gram + np.diag(variances)).logpdf(values)
    assert posterior(gram, values, variances).log_evidence == pytest.approx(expected, rel=1e-5)
    logs, rest = np.linspace(-0.5, 0.5, n_lengths + 2), (X[:20], values, variances, 0.3)
    start = np.zeros(n_lengths + 1)
    numerical = optimize.approx_fprime(logs, lambda at: kernel_loss(at, start, *rest)[0])
    assert kernel_loss(logs, start, *rest)[1] == pytest.approx(numerical, abs=1e-4)


@pytest.mark.parametrize("as_landmarks", [False, True])
def test_a_weighted_smoother_leaves_each_item_out(as_landmarks):
    points, values, weights = X[:15], X[:15, 0] ** 2, np.geomspace(0.1, 10, 15)
    roots, gram = np.sqrt(weights), gaussian_kernel(points, points, 2.0)
    smoother = Smoother(points, points.copy() if as_landmarks else points, 2.0, roots)
    found = smoother.held_out((roots * values)[:, None], 0.5)[:, 0] / roots
    for item, rest in enumerate(~np.eye(15, dtype=bool)):
        oracle = KernelRidge(0.5, kernel="precomputed")
        oracle.fit(gram[rest][:, rest], values[rest], weights[rest])
        assert found[item] == pytest.approx(oracle.predict(gram[[item]][:, rest])[0], abs=1e-6)


def test_the_labels_own_noise_is_taken_out_of_the_error():
    rng = np.random.default_rng(0)
    variances = rng.uniform(0.5, 8, 20_000)
    spread = prediction_spread(rng.normal(0, np.sqrt(2 + variances)), variances, 0.05)
    assert spread.low < 2 < spread.high
    assert spread.likely == pytest.approx(2, rel=0.06)


@pytest.mark.parametrize("residual", [1e-9, 0.7])
def test_rcdnns_costs_add_up_to_each_items_joint_density(residual):
    rows, (misses, logs) = np.array([0, 0, 0, 2, 3, 3]), X[:6].T
    parts = (torch.tensor(part[None]) for part in (misses, logs, np.array([residual])))
    costs = shared_residual_costs(*parts, torch.tensor(rows), 4)[0].numpy()
    for own in rows == np.array([[0], [2], [3]]):
        joint = stats.multivariate_normal(cov=np.diag(np.exp(logs[own])) + residual)
        constant = own.sum() * np.log(2 * np.pi) / 2
        assert costs[own].sum() + constant == pytest.approx(-joint.logpdf(misses[own]))


@pytest.mark.parametrize(("kind", "said"), [("B", 7), ("S", 6), ("S+B", 11), ("B+S", 21)])
def test_the_crowd_layers_maps(kind, said):
    head = NumberMaps(1, 0, 1, 2, kind=kind)
    head.load_state_dict({"bias": torch.tensor([[0, 5.0]]), "scale": torch.tensor([[1, 3.0]])})
    labels = Labels(torch.tensor([0]), torch.tensor([1]), torch.tensor([1.0]), torch.ones(1, 1))
    assert head.costs(None, torch.tensor([[[2.0]]]), labels).item() == (said - 1) ** 2 / 2


def test_the_simulator_has_the_authors_mean_variances():
    noise = simulate.noise_curves(np.linspace(0, 1, 4000))
    assert np.mean(noise**2, axis=0) == pytest.approx([0.13, 0.21, 1.81, 2.65, 4.11], abs=0.006)
    y = simulate.numeric_annotators(np.zeros(4000), noise, random_state=0)
    scores = votes_of(y).values.reshape(-1, 5) / noise
    assert scores.std(axis=0) == pytest.approx(1, abs=0.04)
    with pytest.raises(crowdfit.InputError, match="from 0 to 1"):
        simulate.noise_curves([0.5, 2])


def test_rcdnn_finds_where_each_annotator_is_noisy():
    x = np.random.default_rng(0).uniform(-1, 1, 400)
    noise = np.c_[np.where(x < 0, 1, 4), np.where(x < 0, 4, 1), np.full(400, 2)]
    y = simulate.numeric_annotators(30 * x, noise, [5, 0, -5], random_state=0)
    model = crowdfit.RCDNNRegressor(epochs=60, random_state=0).fit(x[:, None], y)
    found = model.predict_noise([[-0.6], [0.6]])
    assert found == pytest.approx(np.array([[1, 4, 2], [4, 1, 2]]), rel=0.4)
    with pytest.warns(crowdfit.CrowdfitWarning, match="outside the range"):
        model.predict_interval([[9]])
    near, far = model.predict_spread([[0], [9]])
    assert 0 < 2 * near < far


def test_rcdnn_trains_a_backbone_on_images(tmp_path):
    truth = np.random.default_rng(0).normal(size=150)
    images = truth[:, None, None, None] + np.random.default_rng(1).normal(0, 0.3, (150, 1, 4, 4))
    y = simulate.numeric_annotators(truth, [0.3, 0.3, 1], random_state=0)
    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(1, 2, 3)
    model = crowdfit.RCDNNRegressor(backbone=backbone, epochs=25, random_state=0).fit(images, y)
    assert model.score(images, truth) > 0.9
    assert np.mean((model.intervals_[:, 0] < truth) & (truth < model.intervals_[:, 1])) > 0.9
    model.save(tmp_path / "model")
    loaded = crowdfit.load(tmp_path / "model", backbone=backbone)
    assert loaded.predict_noise(images) == pytest.approx(model.predict_noise(images), rel=1e-5)


def test_a_chained_likelihood_of_ones_own():
    def poisson(item, annotator, labels):
        return torch.distributions.Poisson((item + annotator)[:, 0].exp()).log_prob(labels)

    y = crowdfit.Annotations.from_wide([[1, 4], [np.nan, 2], [0, 7]], kind="numeric")
    network, inputs = nn.ChainedNetwork(torch.nn.Identity(), poisson, 2, 2), torch.tensor(X[:2])
    network.double().weight.data = torch.tensor(X[2:4, None])
    batch = nn.batch_labels(y, [1, 2])
    item, annotators = (part.detach().numpy() for part in network(inputs))
    rates = np.exp(item + annotators[..., 0])[[0, 1, 1], [1, 0, 1]]
    expected = -stats.poisson.logpmf([2, 0, 7], rates).mean()
    assert network.loss(inputs, *batch).item() == pytest.approx(expected)

    network.likelihood = lambda item, annotator, labels: item - labels
    with pytest.raises(crowdfit.InputError, match="one number for each"):
        network.loss(inputs, *batch)
