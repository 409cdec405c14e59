"""Fits that have not seen the gold that will grade them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from crowdfit._catalogue import make_method
from crowdfit._columns.ids import match_classes
from crowdfit._core.arrays import Array
from crowdfit._core.notices import collecting_warnings
from crowdfit._labels.annotations import Annotations, rebuild, votes_of
from crowdfit._store.estimator import inner_fits

# Fits a fresh copy of a model to the same items, with other gold.
Refit = Callable[[Annotations], Any]
FOLDS = 5


def fit_default(y: Annotations) -> Any:
    """What ``aggregate`` fits."""
    return make_method(y.kind, "auto", {}, 0, uses_features=False).fit(y)


def fit_quietly(refit: Refit, y: Annotations) -> Any:
    """A fit that is only a step, and whose warnings the delivered fit has already given."""
    with collecting_warnings(quietly=True), inner_fits():
        return refit(y)


def fit_without_gold(y: Annotations) -> Any:
    """The default model of the labels alone."""
    return fit_quietly(fit_default, y.with_gold(None))


def proba_of(model: Any, y: Annotations) -> Array:
    """A model's consensus, with the columns of ``y.classes``."""
    return model.proba_[:, match_classes(y.classes, model.classes_)]


def held_out_fits(
    refit: Refit, y: Annotations, rows: Array, folds: int = FOLDS
) -> Iterator[tuple[Array, Array]]:
    """For each fold of ``rows``: its places in them, and a consensus fitted without its gold."""
    votes, order = votes_of(y), np.random.default_rng(0).permutation(len(rows))
    assert votes.gold_values is not None
    for fold in np.array_split(order, min(folds, len(rows))):
        gold = votes.gold_values.copy()
        gold[rows[fold]] = votes.scale.blank
        yield fold, proba_of(fit_quietly(refit, rebuild(y, gold_values=gold)), y)
