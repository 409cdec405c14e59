"""Says what ``AutoAggregator`` chose and why, for ``summary.json``."""

from typing import Any

from crowdfit._aggregate.default.knowledge import Knowledge
from crowdfit._columns.ids import id_text
from crowdfit._core.arrays import Array

_MOST_PAIRS = 50
_EXAMPLE_VOTES = 10
VOTES_KEPT = (
    "No item was labelled by two annotators or has gold, so nobody's quality could be measured. "
    "The votes are kept, with an assumed confidence."
)


def explain(knowledge: Knowledge, annotators: Array) -> dict[str, Any]:
    """The choices as numbers, and under "why" as sentences."""
    calibration, correlation = knowledge.calibration, knowledge.dependence.correlation
    share = calibration.competence_share if len(knowledge.fits) > 1 else 1.0
    worth = _EXAMPLE_VOTES ** (1 - calibration.vote_discount)
    why = [
        f"Annotators' errors on one item have a correlation of about {correlation:.3f}, where 0 "
        f"is independent, so {_EXAMPLE_VOTES} votes are counted as {worth:.1f}.",
        _why_blend(knowledge, share),
        _why_copies(knowledge),
        _why_gold(knowledge),
    ]
    pairs = [
        {
            "annotators": [id_text(annotators[pair.first]), id_text(annotators[pair.second])],
            "shared_items": pair.shared,
            "agreement": pair.observed,
            "expected_agreement": pair.expected,
        }
        for pair in knowledge.copies[:_MOST_PAIRS]
    ]
    return {
        "why": why,
        "weights": {"confusion": 1 - share, "competence": share},
        "error_correlation": correlation,
        "vote_discount": calibration.vote_discount,
        "near_copies": pairs,
        "calibration_gold": 0 if knowledge.trials is None else len(knowledge.trials.gold),
        "sharpness": calibration.sharpness,
    }


def _why_blend(knowledge: Knowledge, share: float) -> str:
    if len(knowledge.fits) == 1:
        return (
            "Each annotator has one competence and a distribution of guesses, because there are "
            "too many annotators and classes to fit a confusion matrix for each."
        )
    return (
        f"The consensus is {1 - share:.0%} a model with a confusion matrix for each annotator, and "
        f"{share:.0%} a model with one competence for each. The second gains weight as errors "
        "correlate, because the first can mistake shared errors for classes."
    )


def _why_copies(knowledge: Knowledge) -> str:
    if not knowledge.copies:
        return "No annotators were found to agree far more than their accuracy explains."
    n_annotators = len({annotator for pair in knowledge.copies for annotator in pair[:2]})
    return (
        f"{n_annotators:,} annotators are near-copies of another: they agree far more than their "
        "accuracy explains. Each bloc counts about once on an item."
    )


def _why_gold(knowledge: Knowledge) -> str:
    if knowledge.trials is None:
        return "Without gold, an error that the whole crowd shares cannot be seen."
    tuned = (
        "The weights, the confidence and the balance of the classes were"
        if knowledge.trials.typical.all()
        else "The gold has an untypical mix of classes, so only the weights and the confidence were"
    )
    return f"{tuned} tuned on held-out predictions of {len(knowledge.trials.gold):,} gold items."
