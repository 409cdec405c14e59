"""Checks of estimator settings, with messages that name the setting and what it accepts."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from crowdfit._core.errors import InputError

Seed = int | np.random.RandomState | np.random.Generator | None


def check_number(
    name: str,
    value: object,
    low: float = 0,
    high: float = math.inf,
    *,
    integer: bool = False,
    above: bool = False,
    also: Collection[object] = (),
) -> None:
    """Require a finite number from ``low`` (or ``above`` it) to ``high``, or one of ``also``."""
    if (value is None or isinstance(value, str)) and value in also:
        return
    if isinstance(value, Integral if integer else Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > low if above else number >= low) and number <= high:
            return
    wanted = f"{'a whole number' if integer else 'a number'} "
    wanted += f"{'above' if above else 'of at least'} {low:g}"
    if math.isfinite(high):
        wanted += f" and at most {high:g}"
    wanted += "".join(f", or {other!r}" for other in also)
    raise InputError(f"{name} must be {wanted}; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Require one of ``choices``."""
    if value not in list(choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def open_seeds(estimator: Any) -> list[str]:
    """The names of the ``random_state`` settings, nested ones too, that are still None."""
    return [
        name
        for name, value in estimator.get_params().items()
        if value is None and name.rpartition("__")[2] == "random_state"
    ]


def make_rng(random_state: Seed) -> np.random.Generator:
    """Turn any of scikit-learn's forms of ``random_state`` into a generator."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if not isinstance(random_state, np.random.Generator):
        check_number("random_state", random_state, integer=True, also=[None])
    return np.random.default_rng(random_state)
