"""Brings the state in an older model file up to the current format.

The numbers here are those that the older release predicted with. They never change.
"""

from collections.abc import Callable
from typing import Any

State = dict[str, Any]


def _from_version_1(estimator: str, state: State) -> State:
    return state | {"warnings_": [], "_n_votes": None, "_kind": "nominal"}


# The step at position n takes a state from version n + 1 to the next.
_STEPS: list[Callable[[str, State], State]] = [_from_version_1]
FORMAT_VERSION = len(_STEPS) + 1


def migrate(estimator: str, state: State, version: int) -> State:
    """The fitted state of the public class ``estimator``, as the current format holds it."""
    for step in _STEPS[version - 1 :]:
        state = step(estimator, state)
    return state


def migrate_attributes(attributes: State) -> State:
    """The attributes of a fitted estimator from a skops file or a pickle, which has no version."""
    return {"warnings_": []} | attributes
