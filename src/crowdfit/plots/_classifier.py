"""Pictures of a fitted classifier and its annotators.

With more than two features, items are drawn on their first two principal components, and the
background shows the model's output for the nearest items.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from crowdfit._columns.ids import match_classes
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._core.figures import class_colours, new_figure, plain, plain_names
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.learner import FeaturesLike, absolute_correlation
from crowdfit._store.estimator import tags_of
from crowdfit.plots._annotators import annotator_positions
from crowdfit.plots._grid import draw_grid, room_for
from crowdfit.plots._plane import Plane, Predict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_MAPS = 10
_MAPS_PER_ROW = 5
_MAX_CORRELATED = 30
_MAX_LEGEND_ENTRIES = 20
_UNIT_SCALE = {"vmin": 0, "vmax": 1, "cmap": "viridis"}


def plot_decision_regions(
    model: BaseEstimator, X: FeaturesLike, labels: ArrayLike | None = None, *, resolution: int = 150
) -> "Figure":
    """Shade the plane by the predicted class, paler where the model is unsure.

    Parameters
    ----------
    model : classifier or pipeline
        Fitted, with ``predict_proba`` and one class for each item. It need not be crowdfit's.
    X : data frame, array or sparse matrix of shape (item, feature)
        The rows to draw as dots.
    labels : array-like of shape (item,), optional
        The classes that colour the dots. By default, the predicted ones.
    resolution : int, default=150
        The number of pixels along each side.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from matplotlib.patches import Patch

    last = _last_step(model)
    of_another_job = tags_of(last) is not None and not isinstance(last, CrowdClassifier)
    if of_another_job or not hasattr(model, "predict_proba"):
        raise InputError(
            f"{type(last).__name__} is not a classifier with predict_proba and one class an item."
        )
    check_is_fitted(model)
    plane, classes = Plane.of(model, X, resolution), np.asarray(model.classes_)
    if labels is None:
        codes = model.predict_proba(plane.sample).argmax(axis=1)
    else:
        codes = match_classes(plane.per_item(labels, "labels"), classes)
    proba, colours = plane.evaluate(model.predict_proba), class_colours(len(classes))
    image = colours[proba.argmax(axis=2)]
    image[..., 3] = 0.5 * proba.max(axis=2) ** 2 + 0.05

    figure = new_figure(6.4, 4.6)
    axes = figure.subplots()
    plane.draw(axes, image)
    dots = np.where(codes[:, None] >= 0, colours[codes], (0.6, 0.6, 0.6, 1))
    across, up = plane.points.T
    axes.scatter(across, up, c=dots, s=_dot_size(plane), edgecolors="black", linewidths=0.4)
    axes.set_title("Decision regions" + _caveat(plane))
    plane.name_axes(figure)
    if len(classes) <= _MAX_LEGEND_ENTRIES:
        patches = [Patch(color=colour) for colour in colours]
        # A leading space keeps Matplotlib from hiding names that start with an underscore.
        names = [f" {name}" for name in plain_names(classes)]
        figure.legend(patches, names, title="class", loc="outside right center", frameon=False)
    return figure


def plot_reliability(
    model: BaseEstimator,
    X: FeaturesLike,
    accuracy: ArrayLike | None = None,
    *,
    annotators: Sequence[object] | None = None,
    resolution: int = 100,
) -> "Figure":
    """Map where each annotator can be trusted.

    Parameters
    ----------
    model : classifier or pipeline
        A fitted crowdfit classifier, or a pipeline that ends with one.
    X : data frame, array or sparse matrix of shape (item, feature)
        The rows to draw as dots.
    accuracy : array-like of shape (item, annotator), optional
        The known chance that each of ``model.annotators_`` is right on each row of ``X``, as in a
        simulation. It is drawn above the estimate.
    annotators : sequence, optional
        The ids to draw; by default the first ten.
    resolution : int, default=100
        The number of pixels along each side of a map.

    Returns
    -------
    matplotlib.figure.Figure
    """
    crowd_model, ids, chosen = _choose_annotators(model, annotators, _MAX_MAPS)
    plane = Plane.of(model, X, resolution)
    if accuracy is not None:
        if np.shape(accuracy)[1:] != (len(ids),):
            raise InputError(f"accuracy must have a column for each of the {len(ids)} annotators.")
        known = plane.per_item(accuracy, "accuracy").astype(float)
    maps = plane.evaluate(_reliability(model, crowd_model, chosen))

    n_columns, panels = min(len(chosen), _MAPS_PER_ROW), 1 if accuracy is None else 2
    n_rows = panels * math.ceil(len(chosen) / n_columns)
    figure = new_figure(max(2.2 * n_columns + 1.4, 6), 2.1 * n_rows + 0.9)
    grid = figure.subplots(n_rows, n_columns, sharex=True, sharey=True, squeeze=False)
    for place, annotator in enumerate(chosen):
        band, column = divmod(place, n_columns)
        top, bottom = grid[band * panels, column], grid[(band + 1) * panels - 1, column]
        top.set_title(f"annotator {plain(ids[annotator])}", fontsize="medium")
        image = plane.draw(bottom, maps[..., place], **_UNIT_SCALE)
        size = _dot_size(plane)
        bottom.scatter(*plane.points.T, s=size / 6, c="white", edgecolors="black", linewidths=0.2)
        if accuracy is not None:
            top.scatter(*plane.points.T, s=size / 2, c=known[:, annotator], **_UNIT_SCALE)
            if column == 0:
                top.set_ylabel("known accuracy")
                bottom.set_ylabel("estimated reliability")
    for axes in grid.flat:
        axes.set_visible(axes.has_data())
    figure.colorbar(image, ax=grid, label="reliability", aspect=15 * n_rows, pad=0.02)
    figure.suptitle("Reliability of each annotator" + _caveat(plane))
    plane.name_axes(figure)
    return figure


def plot_annotator_correlation(
    model: BaseEstimator,
    X: "FeaturesLike | None" = None,
    true: ArrayLike | None = None,
    *,
    annotators: Sequence[object] | None = None,
) -> "Figure":
    """Show which annotators are good and bad in the same places, as absolute correlations.

    Parameters
    ----------
    model : classifier or pipeline
        A fitted crowdfit classifier, or a pipeline that ends with one.
    X : data frame, array or sparse matrix of shape (item, feature), optional
        Needed for a model without ``annotator_correlation_``: its reliabilities are then
        correlated over these rows.
    true : array-like of shape (annotator, annotator), optional
        The known correlation of ``model.annotators_``, drawn beside the estimate.
    annotators : sequence, optional
        The ids to draw; by default the first thirty.

    Returns
    -------
    matplotlib.figure.Figure
    """
    crowd_model, ids, chosen = _choose_annotators(model, annotators, _MAX_CORRELATED)
    cells, matrices = np.ix_(chosen, chosen), {}
    if true is not None:
        if np.shape(true) != (len(ids), len(ids)):
            raise InputError(
                f"true must be a {len(ids)} x {len(ids)} matrix, one row an annotator."
            )
        matrices["True"] = np.asarray(true, dtype=float)[cells]
    if (own := getattr(crowd_model, "annotator_correlation_", None)) is not None:
        matrices["Estimated"] = np.asarray(own)[cells]
    elif X is not None:
        matrices["Estimated"] = absolute_correlation(_reliability(model, crowd_model, chosen)(X).T)
    else:
        raise InputError(
            f"{type(crowd_model).__name__} has no annotator_correlation_. Pass features as X, and "
            "it is derived from the annotators' reliability on them."
        )

    side = 3.3 + 0.12 * len(chosen) + room_for(ids[chosen])
    figure = new_figure(side * len(matrices) + 1, side)
    grid = figure.subplots(1, len(matrices), squeeze=False)[0]
    for axes, (title, matrix) in zip(grid, matrices.items(), strict=True):
        image = draw_grid(axes, np.abs(matrix), ids[chosen])
        axes.set(title=f"{title} correlation of annotators")
    figure.colorbar(image, ax=grid, label="absolute correlation", shrink=0.85)
    return figure


def _last_step(model: BaseEstimator) -> BaseEstimator:
    return model[-1] if isinstance(model, Pipeline) else model


def _choose_annotators(
    model: BaseEstimator, wanted: Sequence[object] | None, most: int
) -> tuple[CrowdClassifier, Array, Array]:
    """The crowd classifier, which may end a pipeline; its annotators; and the positions to draw."""
    if not isinstance(crowd_model := _last_step(model), CrowdClassifier):
        raise InputError(
            f"{type(crowd_model).__name__} does not estimate reliability from features. "
            "Give a crowdfit classifier, such as AutoClassifier or RCDNN."
        )
    check_is_fitted(crowd_model)
    ids = crowd_model.annotators_
    if wanted is None:
        return crowd_model, ids, np.arange(min(len(ids), most))
    return crowd_model, ids, annotator_positions(wanted, ids)


def _reliability(model: BaseEstimator, crowd_model: CrowdClassifier, chosen: Array) -> Predict:
    def predict(X: Any) -> Array:
        prepared = model[:-1].transform(X) if model is not crowd_model and len(model) > 1 else X
        return np.asarray(crowd_model.predict_reliability(prepared))[:, chosen]

    return predict


def _dot_size(plane: Plane) -> float:
    return float(np.clip(8_000 / len(plane.points), 4, 28))


def _caveat(plane: Plane) -> str:
    return ", shaded by the nearest items" if plane.projected else ""
