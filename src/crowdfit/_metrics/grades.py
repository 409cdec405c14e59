"""Scores of ordered grades against gold, in which a near miss counts as near."""

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._labels.scales.ordinal import Ordinal, grade_values

GRADE_METRICS = ("mae", "kappa_quadratic")


def score_grades(scale: Ordinal, truth: Array, predicted: Array) -> dict[str, float | None]:
    """The mean absolute error and Cohen's quadratic-weighted kappa of two arrays of codes."""
    values = grade_values(scale.classes)
    truth, predicted = values[truth], values[predicted]
    by_chance = truth.var() + predicted.var() + (truth.mean() - predicted.mean()) ** 2
    varied = np.ptp(np.concatenate([truth, predicted])) > 0
    kappa = float(1 - np.mean((truth - predicted) ** 2) / by_chance) if varied else None
    return {"mae": float(np.abs(truth - predicted).mean()), "kappa_quadratic": kappa}
