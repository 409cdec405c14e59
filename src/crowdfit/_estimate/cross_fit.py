"""Fits that have not seen the gold that will grade them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from crowdfit._catalogue import kind_part, make_method
from crowdfit._columns.ids import match_classes
from crowdfit._core.arrays import Array
from crowdfit._core.notices import collecting_warnings
from crowdfit._em.remote import AnyPlace
from crowdfit._estimate.item_values import ItemValues
from crowdfit._labels.annotations import Annotations, rebuild, votes_of
from crowdfit._labels.fitting import has_gold
from crowdfit._store.estimator import inner_fits

# Fits a fresh copy of a model to the same items, with other gold.
Refit = Callable[[Any], Any]
FOLDS = 5


def fit_default(y: AnyPlace) -> Any:
    """What ``aggregate`` fits."""
    model = make_method(y.kind, "auto", {}, 0, uses_features=False, public=False)
    if isinstance(y, Annotations):
        return model.fit(y)
    return kind_part(y.kind, "cluster").fit(model, y)


def fit_without_gold(y: Annotations) -> Any:
    """The default model of the labels alone."""
    return _fit_quietly(fit_default, _without_gold(y))


def fitted_consensus(model: Any, y: AnyPlace) -> ItemValues:
    """Each item's number, or its probabilities of ``y.classes``."""
    if not isinstance(y, Annotations):
        return kind_part(y.kind, "cluster").consensus(model)
    if y.kind == "numeric":
        return model.labels_
    return model.proba_[:, match_classes(y.classes, model.classes_)]


def blind_consensus(y: AnyPlace) -> ItemValues:
    """The default's consensus of the labels alone."""
    return _refitted(fit_default, y, _without_gold)


def held_out_fits(
    refit: Refit, y: AnyPlace, rows: Array, folds: int = FOLDS
) -> Iterator[tuple[Array, ItemValues]]:
    """For each fold of ``rows``: its places in them, and a consensus fitted without its gold."""
    items, order = y[rows].items, np.random.default_rng(0).permutation(len(rows))
    for fold in np.array_split(order, min(folds, len(rows))):
        yield fold, _refitted(refit, y, partial(_without_gold_of, set(items[fold].tolist())))


def _refitted(refit: Refit, y: AnyPlace, hide: Callable[[Annotations], Annotations]) -> ItemValues:
    fewer = hide(y) if isinstance(y, Annotations) else y.with_gold_from(hide)
    values = fitted_consensus(_fit_quietly(refit, fewer), y)
    return values if isinstance(values, np.ndarray) else lambda part: values(hide(part))


def _fit_quietly(refit: Refit, y: AnyPlace) -> Any:
    """A fit that is only a step, and whose warnings the delivered fit has already given."""
    with collecting_warnings(quietly=True), inner_fits():
        return refit(y)


def _without_gold(y: Annotations) -> Annotations:
    return y.with_gold(None)


def _without_gold_of(items: set[Any], y: Annotations) -> Annotations:
    votes, rows = votes_of(y), np.flatnonzero(has_gold(y))
    if votes.gold_values is None:
        return y
    gold = votes.gold_values.copy()
    gold[rows[[item in items for item in y.items[rows].tolist()]]] = votes.scale.blank
    return rebuild(y, gold_values=gold)
