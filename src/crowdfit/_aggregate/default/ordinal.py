"""For ordered grades, the ordinal model takes the competence model's place in the blend."""

from typing import Any

import numpy as np

from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._annotators.ordinal import OrdinalTuning
from crowdfit._core.arrays import Array, safe_log
from crowdfit._core.notices import warn
from crowdfit._em.posterior import softmax
from crowdfit._em.remote import AnyPlace

_BELL_SHARE = 0.6
# The confusion model's weight, until gold says otherwise. It falls on scales of more grades than
# these, where probabilities are small and that model's spike would decide the consensus.
_CONFUSION_SHARE, _SHORT_SCALE = 0.05, 5


def ordinal_tuning(y: AnyPlace, tuning: Tuning) -> OrdinalTuning | None:
    """The ordinal model's constants, or None if the labels are to be fitted as classes."""
    # Two grades are as near to each other as any two classes.
    if y.kind != "ordinal" or (n_grades := len(y.classes)) < 3:
        return None
    if tuning.affords_confusion(len(y.annotators), n_grades):
        return OrdinalTuning()
    warn(
        f"With {n_grades:,} grades and {len(y.annotators):,} annotators the order cannot be "
        "modelled, so the grades were fitted as classes. Merge grades, or read them as numbers."
    )
    return None


def ordinal_blend(n_grades: int) -> dict[str, Any]:
    """The fields of a ``Blend`` that differ for grades."""
    confusion_share = _CONFUSION_SHARE * min(1, _SHORT_SCALE / n_grades)
    return {"competence_share": 1 - confusion_share, "bell_share": _BELL_SHARE}


def towards_bell(posterior: Array, share: float) -> Array:
    """The weighted geometric mean of each row and the normal curve with its mean and variance.

    Where annotators are split between far grades, this favours those in between, which are never
    far wrong. A row with one peak barely changes.
    """
    grades = np.arange(posterior.shape[1])
    squares = (grades - (posterior @ grades)[:, None]) ** 2
    # A value that is known only to the nearest step has a variance of 1 / 12.
    variance = np.einsum("ik,ik->i", posterior, squares)[:, None] + 1 / 12
    return softmax((1 - share) * safe_log(posterior) - share * squares / (2 * variance))


def why_ordinal(share: float) -> str:
    """The sentence on the blend in ``summary.json``."""
    return (
        f"The consensus is {share:.0%} a model in which each annotator has a bias and a precision "
        f"along the scale, and {1 - share:.0%} one with a confusion matrix that ignores the order."
    )
