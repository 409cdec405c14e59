"""Turns what the user listed into named estimators."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sklearn.base import BaseEstimator

from crowdfit._catalogue import KINDS, Method, make_method
from crowdfit._core.errors import InputError, option
from crowdfit._store.estimator import tags_of

Methods = str | BaseEstimator | Iterable[str | BaseEstimator] | Mapping[str, str | BaseEstimator]

# The default, the paper's network, vote-then-train and the classic linear model.
_DEFAULT_CLASSIFIERS = ("auto", "rcdnn", "gpc-mv", "ma-lfc")


def _catalogue(with_features: bool, kind: str) -> dict[str, Method]:
    """The methods that can be compared with features, or without."""
    return KINDS[kind].train_methods if with_features else KINDS[kind].aggregate_methods


def name_methods(methods: Any, with_features: bool, kind: str = "nominal") -> dict[str, Any]:
    """A fresh dict from the name to show to an unfitted estimator."""
    known = _catalogue(with_features, kind)
    if methods is None:
        methods = (
            [name for name in _DEFAULT_CLASSIFIERS if name in known] if with_features else "all"
        )
    if isinstance(methods, str):
        methods = list(known) if methods == "all" else [methods]
    elif hasattr(methods, "fit"):
        methods = [methods]
    if isinstance(methods, Mapping):
        names, entries = [str(name) for name in methods], list(methods.values())
    elif isinstance(methods, Iterable) and not hasattr(methods, "shape"):
        entries = list(methods)
        names = _names(entries)
    else:
        raise InputError(
            "methods must list method names or estimators. Features are passed by keyword: "
            "compare(y, methods, X=features)."
        )
    if not entries:
        raise InputError("There are no methods to compare. Name some, or leave them out.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"The method {repeated[0]} is listed twice. List it once.")
    return {
        name: _estimator(entry, with_features, kind)
        for name, entry in zip(names, entries, strict=True)
    }


def _names(entries: list[Any]) -> list[str]:
    """An estimator goes by its class, and by its settings too if another has the same class."""
    kinds = Counter(map(type, entries))
    return [
        entry
        if isinstance(entry, str)
        else " ".join(repr(entry).split())
        if kinds[type(entry)] > 1
        else type(entry).__name__
        for entry in entries
    ]


def _estimator(entry: Any, with_features: bool, kind: str) -> Any:
    if isinstance(entry, str):
        own, other = _catalogue(with_features, kind), _catalogue(not with_features, kind)
        if entry in own or entry not in other:
            return make_method(kind, entry, {}, None, uses_features=with_features)
        name = entry
    elif isinstance(entry, type) or not (hasattr(entry, "fit") and hasattr(entry, "get_params")):
        raise InputError(
            f"{entry!r} is neither a method's name nor an estimator, such as DawidSkene()."
        )
    elif (tags := tags_of(entry)) and tags.uses_features != with_features:
        name = type(entry).__name__
    else:
        return entry
    features = option("X", flag="--features")
    noun = "regressor" if kind == "numeric" else "classifier"
    raise InputError(
        f"{name} uses no features. Compare aggregators without {features}."
        if with_features
        else f"{name} is a {noun}. Give features with {features} to compare {noun}s."
    )
