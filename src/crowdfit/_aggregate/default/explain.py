"""Says what ``AutoAggregator`` chose and why, for ``summary.json``."""

from typing import Any

from crowdfit._aggregate.default.fitting import Ensemble
from crowdfit._aggregate.default.ordinal import why_ordinal
from crowdfit._columns.ids import id_text
from crowdfit._core.arrays import Array

_MOST_PAIRS = 50
_EXAMPLE_VOTES = 10
_FULL_SUPPORT = 0.95
VOTES_KEPT = (
    "No item was labelled by two annotators or has gold, so nobody's quality could be measured. "
    "The votes are kept, with an assumed confidence."
)
_LONE_VOTES_KEPT = (
    "An item with a single label keeps it: few items have a second opinion, and no gold shows a "
    "clear gain from overturning lone votes."
)


def explain(ensemble: Ensemble, annotators: Array) -> dict[str, Any]:
    """The choices as numbers, and under "why" as sentences."""
    blend, correlation = ensemble.blend, ensemble.correlation
    share = blend.competence_share if len(ensemble.fits) > 1 else 1.0
    worth = _EXAMPLE_VOTES ** (1 - blend.vote_discount)
    why = [
        f"After the fit, annotators' errors on one item correlate at about {correlation:.3f}, "
        f"where 0 is independent. A fit hides most of such dependence, so {_EXAMPLE_VOTES} votes "
        f"are counted as {worth:.1f}.",
        why_ordinal(share) if ensemble.ordinal else _why_blend(ensemble, share),
        _why_support(blend.support),
        _why_copies(ensemble),
        _why_gold(ensemble),
    ]
    if ensemble.teams > 1 / 2:
        why.append(
            "The annotators work in teams that were given different mixes of classes, so an item's "
            "prior follows the mix of those who labelled it."
        )
    if blend.guessed_share:
        why.append(
            "The annotators never differ, so their labels may be copies of one answer. "
            f"{blend.guessed_share:.0%} of each item's probability was spread over all classes."
        )
    if blend.keeps_lone_votes:
        why.append(_LONE_VOTES_KEPT)
    pairs = [
        {
            "annotators": [id_text(annotators[pair.first]), id_text(annotators[pair.second])],
            "shared_items": pair.shared,
            "agreement": pair.observed,
            "expected_agreement": pair.expected,
        }
        for pair in ensemble.copies[:_MOST_PAIRS]
    ]
    return {
        "why": why,
        "weights": {"confusion": 1 - share, "ordinal" if ensemble.ordinal else "competence": share},
        "error_correlation": correlation,
        "vote_discount": blend.vote_discount,
        "support": blend.support,
        "team_evidence": ensemble.teams,
        "near_copies": pairs,
        "calibration_gold": 0 if ensemble.gold is None else len(ensemble.gold.gold),
        "sharpness": blend.sharpness,
    }


def _why_blend(ensemble: Ensemble, share: float) -> str:
    if len(ensemble.fits) == 1:
        return (
            "Each annotator has one competence and a distribution of guesses, because there are "
            "too many annotators and classes to fit a confusion matrix for each."
        )
    return (
        f"The consensus is {1 - share:.0%} a model with a confusion matrix for each annotator, and "
        f"{share:.0%} a model with one competence for each. The second gains weight as errors "
        "correlate, because the first can mistake shared errors for classes, and where items have "
        "under three votes."
    )


def _why_support(support: float) -> str:
    if support > _FULL_SUPPORT:
        return "Held-out labels gave no reason to doubt the annotators' fitted skill."
    return (
        f"Held-out labels bear out only {support:.0%} of the annotators' fitted skill, so the "
        "confidence was moved towards the class shares."
    )


def _why_copies(ensemble: Ensemble) -> str:
    if not ensemble.copies:
        return "No annotators were found to agree far more than their accuracy explains."
    n_annotators = len({annotator for pair in ensemble.copies for annotator in pair[:2]})
    return (
        f"{n_annotators:,} annotators are near-copies of another: they agree far more than their "
        "accuracy explains. Each bloc counts about once on an item."
    )


def _why_gold(ensemble: Ensemble) -> str:
    if ensemble.gold is None:
        return "Without gold that speaks for the other items, errors that all share cannot be seen."
    shift, n_gold = ensemble.blend.class_shift, len(ensemble.gold.gold)
    if not ensemble.gold.typical.all():
        tuned = (
            "The gold has an untypical mix of classes, so not their balance but the confidence was"
        )
    elif shift is not None and shift.any():
        tuned = "The weights, the confidence and the balance of the classes were"
    else:
        tuned = "Nothing clearly called for other labels, so only the confidence was"
    return f"{tuned} tuned on held-out predictions of {n_gold:,} gold items."
