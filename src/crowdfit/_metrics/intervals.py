"""95% intervals for the figures of ``evaluate``, for more items like those that were scored."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from crowdfit._core.arrays import Array

_Z_95 = 1.96
_GROUPS = 20
_FEWEST_ITEMS = 10
_MOST_ITEMS = 20_000
# Each figure's least and greatest value. Calibration error has no interval: noise only adds to it.
_RANGES = {
    **dict.fromkeys(("auc", "f1_weighted", "f1_micro", "f1_macro"), (0, 1)),
    **dict.fromkeys(("kappa_quadratic", "r"), (-1, 1)),
    **dict.fromkeys(("mae", "rmse"), (0, np.inf)),
    "brier": (0, 2),
    "r2": (-np.inf, 1),
}


def wilson(share: Array, n: Array, z: float = _Z_95) -> tuple[Array, Array]:
    """Wilson's score interval for a share of ``n`` trials; 0 to 1 without any."""
    centre = n * share + z**2 / 2
    reach = z * np.sqrt(np.maximum(n * share * (1 - share), 0) + z**2 / 4)
    low, high = np.clip([centre - reach, centre + reach] / (n + z**2), 0, 1)
    return low, high


def with_intervals(score: Callable[[Array], dict[str, Any]], *columns: Array) -> dict[str, Any]:
    """The figures that ``score`` gives for all rows, with ``<figure>_low`` and ``_high``.

    Their errors come from leaving out one group of rows at a time. The ends are None where the
    rows are too few, or a figure hangs on one group. The groups follow the values in ``columns``,
    so the order of the rows does not matter.
    """
    n_items, by_value = len(columns[0]), np.lexsort(columns)
    scores = score(np.arange(n_items))
    rows = np.random.default_rng(0).permutation(by_value)[:_MOST_ITEMS]
    n_groups = min(_GROUPS, n_items) if n_items >= _FEWEST_ITEMS else 0
    parts = [score(np.delete(rows, np.s_[group::n_groups])) for group in range(n_groups)]
    ends: dict[str, float | None] = {}
    for name in {"accuracy", "exact_match"} & {*scores}:
        low, high = wilson(np.array(scores[name]), np.array(n_items))
        ends = {f"{name}_low": float(low), f"{name}_high": float(high)}
    for name in filter(_RANGES.__contains__, scores):
        values, pair = [part[name] for part in parts], None
        if parts and None not in (scores[name], *values):
            unit = max(map(abs, values)) or 1.0
            spread = unit * np.std(np.divide(values, unit))
            error = spread * np.sqrt((n_groups - 1) * len(rows) / n_items)
            pair = _ends(
                scores[name],
                error,
                n_items,
                scipy.special.stdtrit(n_groups - 1, 0.975),
                _RANGES[name],
            )
        ends |= dict(zip((f"{name}_low", f"{name}_high"), pair or (None, None), strict=True))
    return scores | ends


def _ends(
    value: float, error: float, n_items: int, z: float, limits: tuple[float, float]
) -> tuple[float, float]:
    least, most = limits
    if np.isinf(span := most - least):
        return float(max(value - z * error, least)), float(min(value + z * error, most))
    # As a share of as many trials as would give this error, so that a perfect score has width too.
    share = float(np.clip((value - least) / span, 0, 1))
    trials = share * (1 - share) * (span / error) ** 2 if error > 1e-12 else 0
    low, high = wilson(np.array(share), np.array(trials or n_items), z)
    return min(least + span * float(low), value), max(least + span * float(high), value)
