"""Lines a fitted model up with the labels that it is given, and with a pool."""

from collections.abc import Callable
from typing import Any

import numpy as np

from crowdfit._catalogue import check_kind
from crowdfit._columns.ids import match_ids
from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError, show_some
from crowdfit._core.notices import collecting_warnings
from crowdfit._core.settings import make_rng
from crowdfit._em.remote import sample_rows
from crowdfit._labels.annotations import Annotations, GoldLike
from crowdfit._labels.base import Labels
from crowdfit._labels.fitting import has_gold
from crowdfit._labels.from_files import reader_of
from crowdfit._plan.gains import LocalFactor
from crowdfit._plan.pool import Pool
from crowdfit._store.estimator import (
    Estimator,
    Tags,
    check_fitted,
    fitted_grades,
    fitted_kind,
    fitted_votes,
    gold_rows,
    prediction_table,
    tags_of,
)

_LOCAL_CELLS = 2**23  # of (item, annotator)
_COMPARED_LABELS, _SHUFFLES = 10_000, 20


def labels_for(model: Estimator, y: object, gold: GoldLike, usage: str) -> Labels:
    """What a user gave as labels, as the kind that the model takes. ``usage`` shows the call."""
    if (tags := tags_of(model)) is None:
        raise InputError(
            f"{usage.partition('(')[0]} needs a fitted crowdfit model first, and got "
            f"{type(model).__name__}. Call it as {usage}."
        )
    check_fitted(model)
    # A model of grades knows their order, so a frame need not state it.
    assumed = "nominal" if fitted_grades(model) else fitted_kind(model)
    kind = y.kind if isinstance(y, Labels) else assumed
    check_kind(type(model).__name__, tags.kinds, kind)
    return reader_of(kind).in_memory(y, gold, kind)


def has_fitted_items(model: Any, y: Annotations) -> bool:
    """Whether these are the items of the fit, in order.

    Ids do not show it, since they may restart in each batch, as an array's row numbers do. So the
    fitted consensus must also be nearer to what these labels say than to chance.
    """
    if y.items is model.items_:
        return True
    if not np.array_equal(y.items, model.items_):
        return False
    rows = np.arange(len(y))[sample_rows(y, _COMPARED_LABELS)]
    if (known := gold_rows(model)) is not None:
        rows = np.setdiff1d(rows, known)
    if not len(rows := rows[y.labels_per_item()[rows] > 0]):
        return True
    then = model.consensus_["label"].gather(rows).to_numpy()
    with collecting_warnings(quietly=True):
        now = prediction_table(model, None, y[rows])["label"].to_numpy()

    def distance(labels: Array) -> float:
        return float(np.mean(abs(then - labels) if y.kind == "numeric" else then != labels))

    by_chance = np.mean([distance(make_rng(seed).permutation(now)) for seed in range(_SHUFFLES)])
    return bool(2 * distance(now) <= by_chance)


def ids_restart(model: Any, y: Annotations) -> bool:
    """Whether the fitted ids name other items here."""
    return np.array_equal(y.items, model.items_) and not has_fitted_items(model, y)


def is_fitted_to(model: Any, y: Annotations) -> bool:
    """Whether the model's own consensus is that of ``y``: the same items, and no new label."""
    votes = fitted_votes(model)
    same_votes = votes is None or np.array_equal(votes, y.labels_per_item())
    return same_votes and has_fitted_items(model, y)


def belief_of(model: Any, y: Annotations, pool: Pool) -> Array:
    """The model's (item, class) probabilities for the labelled items."""
    if is_fitted_to(model, y):
        return model.proba_
    if (tags_of(model) or Tags()).uses_features:
        return model.predict_consensus(features_of(pool, np.arange(len(y))), y)
    return model.predict_proba(y)


def model_rows(model: Any, pool: Pool) -> Array:
    """Each annotator's position in the model. Those it does not know come one past its last."""
    rows = match_ids(pool.annotators, model.annotators_)
    return np.where(rows < 0, len(model.annotators_), rows)


def settled_items(model: Any, y: Annotations, pool: Pool) -> Array:
    """Marks the items that have gold, in the labels or in the fit."""
    settled = np.pad(has_gold(y), (0, len(pool.items) - len(y)))
    if (rows := gold_rows(model)) is not None and len(rows) and not ids_restart(model, y):
        places = match_ids(model.items_[rows], pool.items)
        settled[places[places >= 0]] = True
    return settled


def features_of(pool: Pool, items: Array) -> Any:
    """The features of the items at these positions; None if the pool has none."""
    if pool.features is None:
        return None
    rows = pool.feature_rows[items]
    if (rows < 0).any():
        raise InputError(
            f"The labelled items {show_some(pool.items[items[rows < 0]])} match no row of the "
            "features. Use the same ids in both, or leave those items out of the labels."
        )
    return pool.features[rows]


def described_only(pool: Pool, labelled: Array) -> Array:
    """The positions of the items that have features, other than those at ``labelled``."""
    described = pool.feature_rows >= 0
    described[labelled] = False
    return np.flatnonzero(described)


def without_consensus(pool: Pool, labelled: Array, uses_features: bool) -> Array:
    """Marks the items of which the model can say nothing."""
    unknown = (pool.feature_rows < 0) | (not uses_features)
    unknown[labelled] = False
    return unknown


def local_factors(
    pool: Pool, doubt: Array, rows: Array, n_known: int, factors: Callable[[Any], Array]
) -> LocalFactor:
    """Tabulate ``factors``, from features to (item, known annotator), for the most doubtful items.

    ``rows`` is from ``model_rows``. For other items and for newcomers the factor is 1.
    """
    described = np.flatnonzero(pool.feature_rows >= 0)
    items = described[np.argsort(-doubt[described], kind="stable")[: _LOCAL_CELLS // n_known]]
    table = np.ones((len(items) + 1, n_known + 1), dtype=np.float32)
    if len(items):
        table[:-1, :-1] = factors(features_of(pool, items))
    places = np.full(len(pool.items), -1)
    places[items] = np.arange(len(items))
    return lambda tasks, annotators: table[places[tasks], rows[annotators]]
