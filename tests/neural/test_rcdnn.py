import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from crowdfit import RCDNN, CrowdfitWarning, simulate
from crowdfit._catalogue import TRAIN_METHODS, make_estimator


@pytest.fixture(scope="module")
def halves():
    """Annotators 0 and 1 are 90% right on the left and guess on the right; 2 is the reverse."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 2))
    truth, right = (X[:, 1] > 0).astype(int), (X[:, 0] > 0).astype(int)
    errors = [[0.1, 0.1, 0.5, 0.2], [0.5, 0.5, 0.1, 0.2]]
    y = simulate.biased_coin(truth, right, errors, random_state=0)
    return X, truth, RCDNN(random_state=0).fit(X, y)


def test_reliability_follows_the_region(halves):
    X, truth, model = halves
    reliability = model.predict_reliability(X)
    left, right = reliability[X[:, 0] < 0].mean(axis=0), reliability[X[:, 0] > 0].mean(axis=0)
    assert min(left[0], left[1], right[2]) > 0.75
    assert max(right[0], right[1], left[2]) < 0.25
    assert model.score(X, truth) > 0.95


def test_correlation_is_pearsons_of_the_reliability_weights(halves):
    model = halves[2]
    weights = model._network.head.dense.weight.detach().numpy()
    expected = np.mean([np.abs(np.corrcoef(member)) for member in weights], axis=0)
    np.testing.assert_allclose(model.annotator_correlation_, expected)
    assert expected[0, 1] > expected[0, 3]


def test_the_spread_is_widest_at_the_boundary(halves):
    spread = halves[2].predict_spread(np.array([[0.0, 0.0], [0.0, 3.0]]))
    assert spread[0, 0] > spread[1, 0] > 0


def test_one_network_without_passes_has_no_spread(blobs):
    model = RCDNN(n_init=1, passes=0, epochs=5, random_state=0).fit(blobs.X, blobs.y)
    assert not model.predict_spread(blobs.X).any()


@pytest.mark.parametrize(
    "settings", [{"loss": "mixture", "activation": "relu"}, {"loss": "gce", "activation": "selu"}]
)
def test_other_losses_and_activations_learn(blobs, settings):
    model = RCDNN(epochs=60, n_init=2, random_state=0, **settings).fit(blobs.X, blobs.y)
    assert model.score(blobs.X, blobs.truth) > 0.93
    assert model.predict_reliability(blobs.X).mean(axis=0).argmin() == 3


def test_the_search_keeps_the_best_cell_of_the_papers_grid(blobs):
    model = RCDNN(search=True, epochs=20, n_init=2, random_state=0).fit(blobs.X, blobs.y)
    scores = {(c["rho"], c["penalty"]): c["log_likelihood"] for c in model.search_scores_}
    assert set(scores) == {(r, p) for r in (0.5, 1, 1.5) for p in (0.001, 0.01, 0.1)}
    assert scores[model.rho_, model.penalty_] == max(scores.values()) > -np.log(3)
    assert model._design["layers"][0]["width"] == 16 * model.rho_


def test_collapse_is_reported(blobs):
    noise = simulate.confusion_annotators(blobs.truth, [1 / 3] * 4, random_state=0)
    with pytest.warns(CrowdfitWarning, match="collapsed"):
        RCDNN(penalty=100, epochs=100, n_init=2, random_state=0).fit(blobs.X, noise)


@pytest.mark.parametrize("accuracies", [[0.9] * 3 + [0.1] * 2, [0.7] * 4 + [0.02]])
def test_liars_are_reported_and_do_not_capture_the_fit(accuracies):
    truth = np.arange(200) % 2
    X = truth[:, None] + np.random.default_rng(0).normal(size=(200, 2)) / 4
    y = simulate.confusion_annotators(truth, accuracies, random_state=0)
    with pytest.warns(CrowdfitWarning, match="may be inverted"):
        model = RCDNN(random_state=0).fit(X, y)
    assert model.score(X, truth) > 0.95
    assert model.predict_reliability(X)[:, -1].mean() < 0.1


def test_pipelines_and_grid_searches_need_no_gold(blobs):
    pipeline = make_pipeline(StandardScaler(), RCDNN(n_init=1, passes=0, random_state=0))
    search = GridSearchCV(pipeline, {"rcdnn__epochs": [1, 30]}, cv=2).fit(blobs.X, blobs.y)
    assert search.best_params_ == {"rcdnn__epochs": 30}


@pytest.mark.filterwarnings("ignore::crowdfit._core.errors.CrowdfitWarning")
@pytest.mark.parametrize(("n_features", "n_annotators"), [(4, 3), (80, 40)])
def test_the_published_method_is_one_network_of_the_papers_widths(n_features, n_annotators):
    rng = np.random.default_rng(0)
    y = simulate.confusion_annotators(np.arange(30) % 3, [0.8] * n_annotators, random_state=0)
    model = make_estimator(TRAIN_METHODS, "rcdnn-paper", {"epochs": 2, "cv": 0}, seed=0)
    design = model.fit(rng.normal(size=(30, n_features)), y)._design
    assert (design["members"], design["input_dropout"], model.warm_up) == (1, 0, 0)
    widths = [layer["width"] for layer in design["layers"]]
    assert widths == [round(model.rho_ * n_features), 3 + n_annotators]
    grid = [(rho, penalty) for rho in (0.5, 1, 1.5) for penalty in (0.001, 0.01, 0.1)]
    assert [(cell["rho"], cell["penalty"]) for cell in model.search_scores_] == grid
