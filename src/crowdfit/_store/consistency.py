"""Whether the parts of a model file belong together, judged alike for every estimator."""

import hashlib
import json
from collections.abc import Mapping, Sequence

import numpy as np

from crowdfit._core.arrays import Array

Axes = Mapping[str, tuple[str, ...]]

# The axes of the arrays that estimators share. A model need not have them all.
SHARED_AXES: Axes = {
    "items_": ("item",),
    "annotators_": ("annotator",),
    "classes_": ("class",),
    "_labelled": ("item",),
    "proba_": ("item", "class"),
    "confusion_": ("annotator", "class", "class"),
    "newcomer_confusion_": ("class", "class"),
    "class_prior_": ("class",),
}
_IDS = ("items_", "annotators_", "classes_")
_SHARED_TYPES = {"n_gold_": int, "n_iter_": int, "converged_": bool, "warnings_": list}


def digest(version: int, tree: object, arrays: Sequence[Array]) -> str:
    """Binds a manifest to the shapes and types of its arrays; the zip checks their bytes."""
    described = [version, tree, [[array.dtype.str, array.shape] for array in arrays]]
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()


def check_state(state: Mapping[str, object], axes: Axes) -> None:
    """Raise ValueError unless the fields have their types, and agree on each axis's length."""
    for name, kind in _SHARED_TYPES.items():
        if name in state and not isinstance(state[name], kind):
            raise ValueError(f"{name} is not of type {kind.__name__}")
    lengths: dict[str, int] = {}
    for name in filter(state.__contains__, axes):
        array = state[name]
        if not isinstance(array, np.ndarray) or array.ndim != len(axes[name]):
            raise ValueError(f"{name} is not an array by {', '.join(axes[name])}")
        if name not in _IDS and array.dtype.kind not in "biuf":
            raise ValueError(f"{name} does not hold numbers")
        for axis, length in zip(axes[name], array.shape, strict=True):
            if lengths.setdefault(axis, length) != length:
                raise ValueError(f"the {axis} axis of {name} has {length}, not {lengths[axis]}")
