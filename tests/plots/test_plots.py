import io

import numpy as np
import polars as pl
import pytest
from crowds import blobs
from matplotlib.colors import to_rgba
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import crowdfit
from crowdfit import Annotations, InputError
from crowdfit._learn.base import CrowdClassifier
from crowdfit.plots import plot_annotator_correlation, plot_decision_regions, plot_reliability

X, TRUTH, Y = blobs(n_items=60, n_classes=2)
PLANE = X[:, :2]


class Known(CrowdClassifier):
    """Class 1 lies to the right. Annotators 0 and 2 depend on x, and annotator 1 on y."""

    def _fit(self, features, y):
        return None

    def _predict_proba(self, features):
        return np.eye(2)[(features[:, 0] > 0).astype(int)]

    def _predict_reliability(self, features):
        right, up = (features[:, :2] > 0).T
        flat = np.full(len(features), 0.7)
        return np.column_stack([right, up, ~right, flat, flat])[:, : len(self.annotators_)]


def images(figure):
    return [np.asarray(image.get_array()) for axes in figure.axes for image in axes.images]


def svg(figure):
    import matplotlib

    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(text, format="svg")
    return text.getvalue()


@pytest.fixture(scope="module")
def model():
    return Known().fit(PLANE, Y)


def test_regions_lie_where_the_model_puts_them(model):
    figure = plot_decision_regions(model, PLANE, TRUTH, resolution=20)
    (image,) = images(figure)
    left, right = figure.axes[0].images[0].get_extent()[:2]
    across = left + (right - left) * (np.arange(20) + 0.5) / 20
    colours = np.array([to_rgba("tab:blue"), to_rgba("tab:orange")])
    expected = colours[(across > PLANE[:, 0].mean()).astype(int), :3]
    np.testing.assert_allclose(image[..., :3], np.broadcast_to(expected, (20, 20, 3)))
    np.testing.assert_allclose(figure.axes[0].collections[0].get_facecolors(), colours[TRUTH])


def test_each_annotator_gets_their_own_map_and_known_accuracy(model):
    accuracy = np.random.default_rng(0).random((60, 5))
    figure = plot_reliability(model, PLANE, accuracy, annotators=[1, "2"], resolution=10)
    up, left = images(figure)
    assert (up[0].max(), up[-1].min(), figure.axes[2].images[0].origin) == (0, 1, "lower")
    assert (left[:, 0].min(), left[:, -1].max()) == (1, 0)
    assert figure.axes[1].get_title() == "annotator 2"
    np.testing.assert_allclose(figure.axes[1].collections[0].get_array(), accuracy[:, 2])


def test_correlation_is_derived_from_reliability_unless_the_model_has_its_own():
    model = Known().fit(PLANE, Y)
    true, estimate = images(plot_annotator_correlation(model, PLANE, true=-np.eye(5)))
    expected = np.eye(5)
    expected[:3, :3] = np.abs(np.corrcoef(model.predict_reliability(PLANE)[:, :3].T))
    np.testing.assert_allclose(estimate, expected, atol=1e-9)
    np.testing.assert_allclose(true, np.eye(5))
    model.annotator_correlation_ = np.full((5, 5), 0.25)
    np.testing.assert_allclose(images(plot_annotator_correlation(model))[0], 0.25)


FRAME = pl.DataFrame({"item": Y.items, "a": X[:, 0], "b": X[:, 1]})


@pytest.mark.parametrize(
    ("features", "options", "axis"),
    [
        (FRAME, {}, "a"),
        (FRAME.to_pandas(), {}, "a"),
        (X, {}, "first principal component"),
        (FRAME.with_columns(b=pl.Series(["x", "y"] * 30)), {}, "first principal component"),
        (FRAME.with_columns(b=pl.Series([None, *X[1:, 1]])), {}, "first principal component"),
        (
            FRAME.with_columns(t=pl.format("w{}", "item")),
            {"text": "t"},
            "first principal component",
        ),
    ],
)
def test_any_features_can_be_drawn(features, options, axis):
    model = Known().fit(features, Y, **options)
    figure = plot_reliability(model, features, annotators=[0], resolution=12)
    assert figure.get_supxlabel() == axis
    (image,) = images(figure)
    assert image.min() < 0.2 < 0.8 < image.max()


def test_pipelines_and_plain_classifiers_can_be_drawn(model):
    pipeline = make_pipeline(StandardScaler(), Known()).fit(PLANE, Y)
    found, expected = (images(plot_reliability(m, PLANE, resolution=8)) for m in (pipeline, model))
    np.testing.assert_allclose(found, expected)
    line = LogisticRegression().fit(X[:, :1], TRUTH)
    (image,) = images(plot_decision_regions(line, X[:, :1], resolution=8))
    assert len(np.unique(image[..., 0])) == 2


def test_names_are_drawn_as_they_are_written():
    classes, name = np.array(["_low", r"$\bad{$"]), "$5 or $6"
    y = Annotations.from_wide(pl.DataFrame({name: classes[TRUTH], "b\n": classes[TRUTH]}))
    table = pl.DataFrame({"$x^$": X[:, 0], "y": X[:, 1]})
    model = Known().fit(table, y)
    regions = svg(plot_decision_regions(model, table, resolution=4))
    assert all(f"{text}</text>" in regions for text in [*classes, "$x^$"])
    assert f"{name}</text>" in svg(plot_reliability(model, table, resolution=4))
    assert f"{name}</text>" in svg(plot_annotator_correlation(model, table))


def test_pyplot_does_not_manage_the_figure(model):
    assert plot_annotator_correlation(model, PLANE).canvas.manager is None


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda m: plot_decision_regions(m, PLANE, TRUTH[:5]), "one row for each of the 60"),
        (lambda m: plot_decision_regions(m, PLANE[:0]), "no items"),
        (lambda m: plot_decision_regions(crowdfit.MajorityVote().fit(Y), X), "not a classifier"),
        (lambda m: plot_reliability(m, PLANE, np.ones((60, 2))), "each of the 5 annotators"),
        (lambda m: plot_reliability(m, PLANE, annotators=["nobody"]), "got 'nobody'"),
        (lambda m: plot_reliability(LogisticRegression(), PLANE), "does not estimate reliability"),
        (lambda m: plot_annotator_correlation(m), "Pass features as X"),
        (lambda m: plot_annotator_correlation(m, PLANE, np.eye(2)), "5 x 5"),
    ],
)
def test_bad_arguments_are_refused(model, draw, message):
    with pytest.raises(InputError, match=message):
        draw(model)


@pytest.mark.parametrize(
    "draw", [plot_decision_regions, plot_reliability, plot_annotator_correlation]
)
def test_a_learner_of_numbers_or_sets_is_refused(draw):
    numbers = crowdfit.simulate.numeric_annotators(X[:, 0], [0.1] * 3, random_state=0)
    sets = crowdfit.simulate.multi_label_annotators(PLANE > 0, [0.9] * 3, random_state=0)
    for model, y in ((crowdfit.MALFCR(), numbers), (crowdfit.MultiLabelClassifier(), sets)):
        with pytest.raises(InputError, match=type(model).__name__):
            draw(make_pipeline(StandardScaler(), model).fit(PLANE, y), PLANE)
