"""For ordered grades, the ordinal model takes the competence model's place in the blend."""

from crowdfit._aggregate.default.tuning import Tuning
from crowdfit._annotators.ordinal import OrdinalTuning
from crowdfit._core.notices import warn
from crowdfit._labels.annotations import Annotations

# The ordinal model's weight in the consensus, until gold says otherwise.
ORDINAL_SHARE = 0.95


def ordinal_tuning(y: Annotations, tuning: Tuning) -> OrdinalTuning | None:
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


def why_ordinal(share: float) -> str:
    """The sentence on the blend in ``summary.json``."""
    return (
        f"The consensus is {share:.0%} a model in which each annotator has a bias and a precision "
        f"along the scale, and {1 - share:.0%} one with a confusion matrix that ignores the order."
    )
