"""The page's content on a classifier: reliability maps and training curves."""

from itertools import compress
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn.utils.extmath import randomized_svd

from crowdfit._audit.classes.audit import ClassAudit
from crowdfit._audit.result import workings_of
from crowdfit._columns.ids import id_series, match_ids
from crowdfit._columns.wording import figure
from crowdfit._core.arrays import Array
from crowdfit._learn.base import CrowdClassifier
from crowdfit._learn.learner import feature_matrix, training_curves

_MOST_POINTS = 500
_MOST_MAPS = 7
_MOST_CANDIDATES = 50
# With fewer labels, a pattern in an annotator's map is the model's guess.
_FEWEST_LABELS = 30
# A map shows something if reliability, averaged over neighbours, spans this much of its range and
# explains this share of its variance.
_NEIGHBOURS, _LEAST_SPAN, _LEAST_EXPLAINED = 10, 0.2, 0.3
_MOST_COLOURS = 10
_SHADES = 5
_MOST_CURVES = 8
_MOST_STEPS = 200


def reliability_maps(audit: ClassAudit) -> dict[str, Any] | None:
    """A sample of items on two principal components: by class, then by annotators' reliability.

    Only annotators whose reliability visibly changes across that plane get a map.
    """
    workings = workings_of(audit)
    model, y = workings.model, workings.y
    if workings.features is None or not isinstance(model, CrowdClassifier):
        return None
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:_MOST_POINTS])
    sample = workings.features[rows]
    points, reliability = _project(feature_matrix(model, sample)), model.predict_reliability(sample)
    labels = workings.assessed["label"][rows]
    commonest = np.sort(np.argsort(-np.bincount(labels), kind="stable")[:_MOST_COLOURS])
    ids = id_series("annotator", y.annotators)
    where = dict(audit.weak_regions.select("annotator", "where").rows())
    columns = match_ids(y.annotators, model.annotators_)
    sizes = y.labels_per_annotator()
    busiest = np.argsort(-sizes, kind="stable")[: np.sum(sizes >= _FEWEST_LABELS)].tolist()
    chosen = sorted((at for at in busiest if columns[at] >= 0), key=lambda at: ids[at] not in where)
    chosen = chosen[:_MOST_CANDIDATES]
    varied = _varies_by_place(points, reliability[:, columns[chosen]])
    panels = []
    for at in list(compress(chosen, varied))[:_MOST_MAPS]:
        shades = np.clip((reliability[:, columns[at]] * _SHADES).astype(int), 0, _SHADES - 1)
        layers = [_dots(points[shades == shade]) for shade in range(_SHADES)]
        panels.append({"annotator": ids[at], "where": where.get(ids[at]), "layers": layers})
    return {
        "n_items": len(rows),
        "classes": [(y.classes[label], _dots(points[labels == label])) for label in commonest],
        "other_classes": _dots(points[~np.isin(labels, commonest)]),
        "panels": panels,
    }


def curves(audit: ClassAudit) -> list[dict[str, Any]]:
    """Each series that the model recorded, as a line in a 100 x 50 box."""
    drawn = []
    for name, series in training_curves(workings_of(audit).model).items():
        values = np.asarray(series, dtype=float)
        steps = np.flatnonzero(np.isfinite(values))
        if len(steps) < 2:
            continue
        low, high = values[steps].min(), values[steps].max()
        steps = steps[np.linspace(0, len(steps) - 1, min(len(steps), _MOST_STEPS)).astype(int)]
        heights = (values[steps] - low) / (high - low or 1)
        places = zip(100 * steps / (len(values) - 1), 50 * (1 - heights), strict=True)
        drawn.append(
            {
                "name": name.replace("_", " "),
                "points": " ".join(f"{across:.1f},{down:.1f}" for across, down in places),
                "low": figure(low),
                "high": figure(high),
                "steps": len(values),
            }
        )
    return drawn[:_MOST_CURVES]


def _varies_by_place(points: Array, reliability: Array) -> Array:
    """For each column of (item, annotator) values, whether its map is neither flat nor speckle."""
    if len(points) <= 2 * _NEIGHBOURS:
        return np.zeros(reliability.shape[1], dtype=bool)
    local = reliability[KDTree(points).query(points, _NEIGHBOURS + 1)[1][:, 1:]].mean(axis=1)
    span = np.ptp(np.quantile(local, [0.05, 0.95], axis=0), axis=0)
    unexplained = np.mean((reliability - local) ** 2, axis=0)
    patterned = unexplained <= (1 - _LEAST_EXPLAINED) * reliability.var(axis=0)
    return np.asarray((span >= _LEAST_SPAN) & patterned)


def _project(matrix: Any) -> Array:
    """(item, 2) whole numbers from 0 to 200. Outliers are drawn in, or they would set the scale."""
    if sparse.issparse(matrix):
        matrix = matrix[:, np.unique(matrix.nonzero()[1])].toarray()
    centred = np.hstack([matrix - matrix.mean(axis=0), np.zeros((len(matrix), 2))])
    points = np.zeros((len(matrix), 2))
    points[:, : len(matrix)] = randomized_svd(centred, 2, random_state=0)[0]
    low, high = np.quantile(points, [0.005, 0.995], axis=0)
    scaled = np.clip((points - low) / np.maximum(high - low, 1e-12), 0, 1)
    return (200 * scaled).round().astype(int)


def _dots(points: Array) -> str:
    """An SVG path whose round caps draw one dot for each point."""
    return "".join(f"M{across} {down}h0" for across, down in points.tolist())
