"""Turns an estimator into a JSON tree and a list of arrays, and back.

JSON holds None, booleans, integers, finite floats, text and lists as they are. Anything else is
an object with one key, which names its kind.
"""

import datetime
import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
from scipy import sparse

from crowdfit._catalogue import ESTIMATORS, estimator_class
from crowdfit._core import limits
from crowdfit._core.arrays import Array, object_array
from crowdfit._core.errors import InputError
from crowdfit._store.migrations import migrate

# Types of id that are saved as their text. A datetime is also a date, so it comes first.
_FROM_TEXT: dict[str, tuple[type, Callable[[str], Any]]] = {
    "float": (float, float),
    "datetime": (datetime.datetime, datetime.datetime.fromisoformat),
    "date": (datetime.date, datetime.date.fromisoformat),
    "decimal": (Decimal, Decimal),
    "uuid": (UUID, UUID),
}


def is_fitted(model: object) -> bool:
    """By scikit-learn's rule: fitted attributes end in an underscore."""
    return any(name.endswith("_") and not name.startswith("__") for name in vars(model))


def encode_model(model: Any) -> tuple[Any, list[Array]]:
    """The model's JSON tree, and the arrays that it refers to by position."""
    arrays: list[Array] = []
    return _encode(model, arrays), arrays


def _encode(value: Any, arrays: list[Array]) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, list):
        return [_encode(entry, arrays) for entry in value]
    if isinstance(value, tuple):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {"dict": {key: _encode(entry, arrays) for key, entry in value.items()}}
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            if (texts := _joined(ids := value.tolist())) is not None:
                return {"texts": _encode(texts, arrays)}
            return {"objects": _encode(ids, arrays)}
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if sparse.issparse(value):
        rows = sparse.csr_array(value)
        return {"sparse": _encode([rows.data, rows.indices, rows.indptr, rows.shape], arrays)}
    for kind, (text_type, _) in _FROM_TEXT.items():
        if isinstance(value, text_type):
            return {kind: str(value)}
    name = type(value).__name__
    if name in ESTIMATORS and type(value).__module__ in ("crowdfit", ESTIMATORS[name]):
        # A generator has moved on since the fit, so it says nothing about how to repeat it.
        settings = {
            key: None if isinstance(entry, np.random.RandomState | np.random.Generator) else entry
            for key, entry in value._get_settings().items()
        }
        state = value._get_state() if is_fitted(value) else None
        return {"estimator": _encode([name, settings, state], arrays)}
    raise InputError(
        f"A model that holds your own {name} cannot be saved as a crowdfit model file, which "
        "stores plain arrays and no code. Save it with skops instead: skops.io.dump(model, path)."
    )


def _joined(ids: list[Any]) -> Array | None:
    """Ids that are all text, of which there may be millions, as UTF-8 with a zero between them."""
    try:
        joined = "\0".join(ids).encode(errors="surrogatepass")
    except TypeError:
        return None
    fits = joined.count(0) == len(ids) - 1 and len(joined) <= limits.MAX_MANIFEST_BYTES
    return np.frombuffer(joined, np.uint8) if fits else None


def _split(joined: Array) -> Array:
    if joined.dtype != np.uint8 or joined.size > limits.MAX_MANIFEST_BYTES:
        raise ValueError("its ids are not text of an allowed size")
    return object_array(joined.tobytes().decode(errors="surrogatepass").split("\0"))


def decode_model(
    tree: Any, arrays: Sequence[Array], supplied: Mapping[str, Any], version: int
) -> Any:
    """Rebuild the model. ``supplied`` holds settings that the file cannot carry."""
    positions = iter(range(len(arrays)))

    def decode(node: Any) -> Any:
        if isinstance(node, list):
            return [decode(entry) for entry in node]
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        match kind:
            case "tuple":
                return tuple(decode(content))
            case "dict":
                return {key: decode(entry) for key, entry in content.items()}
            case "objects":
                return object_array(decode(content))
            case "texts":
                return _split(decode(content))
            case "array":
                # Saving numbers the arrays in the order in which they are met.
                if content != next(positions, None):
                    raise ValueError(f"array {content!r} is out of place")
                return arrays[content]
            case "sparse":
                *parts, shape = decode(content)
                matrix = sparse.csr_array(tuple(parts), shape=shape)
                matrix.check_format(full_check=True)
                return matrix
            case "estimator":
                name, settings, state = decode(content)
                given = {key: entry for key, entry in supplied.items() if key in settings}
                model = estimator_class(name)(**(settings | given))
                if state is not None:
                    model._set_state(migrate(name, state, version))
                return model
        return _FROM_TEXT[kind][1](content)

    model = decode(tree)
    if next(positions, None) is not None:
        raise ValueError("it has arrays that belong to nothing")
    return model
