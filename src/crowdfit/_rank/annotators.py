r"""How an annotator answers, given the gap between two scores.

With :math:`\eta = a\,(s_{left} - s_{right}) + b`, the chances of left, tie and right are as
:math:`e^{\eta/2} : \nu : e^{-\eta/2}`. This is the model of Davidson (JASA, 1970), with a slope
:math:`a`, a side bias :math:`b` and a tie weight :math:`\nu` for each annotator.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from crowdfit._core.arrays import Array
from crowdfit._labels.pairs.comparisons import TIE, Comparisons

# The slopes of an attentive annotator, of one who guesses, and of one who answers backwards.
_TYPE_SLOPES = np.array([1.0, 0.0, -1.0])
# Made-up annotators of each type, who steady the estimate of the types' shares.
_TYPE_COUNTS = np.array([16.0, 3.0, 1.0])
BIAS_VARIANCE = 0.25
# The usual variance of the slopes within a type, and how many annotators that belief is worth.
_SLOPE_VARIANCE, _PRIOR_ANNOTATORS = 0.25, 2.0
_LARGEST_SLOPE_VARIANCE = 1.0
_PRIOR_TIES = 2.0
_LARGEST_LOG_ODDS = 60.0
_LARGEST_TIE_WEIGHT = 1000.0
# A parabola describes the likelihood only nearby, so the slopes move in short steps.
_DAMPING = 0.6
_LONGEST_STEP = 0.5


class Answers(NamedTuple):
    """The distribution of each comparison's outcome."""

    mean: Array
    variance: Array
    total: Array  # of the three weights


def answers(log_odds: Array, ties: Array | float) -> Answers:
    """The outcome's moments, from the log-odds of left against right and the tie weight."""
    left = np.exp(0.5 * np.clip(log_odds, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS))
    right = 1 / left
    total = left + right + ties
    return Answers((left - right) / (2 * total), (1 + ties * (left + right) / 4) / total**2, total)


@dataclass(frozen=True)
class Annotators:
    """Each annotator's parameters, and the prior that the crowd gives them."""

    slope: Array
    bias: Array
    ties: Array
    type_shares: Array = field(default_factory=lambda: _TYPE_COUNTS / _TYPE_COUNTS.sum())
    slope_variance: float = _SLOPE_VARIANCE

    @classmethod
    def alike(cls, pairs: Comparisons) -> Self:
        """Annotators who are all attentive and even-handed, and tie as often as the crowd."""
        tied, n = np.count_nonzero(pairs.outcome == TIE), pairs.n_annotators
        ties = np.full(n, 2 * tied / (len(pairs.outcome) - tied + 1))
        return cls(np.ones(n), np.zeros(n), ties)


class HeldOut(NamedTuple):
    """Each comparison's gap, as the other comparisons have it."""

    gap: Array
    variance: Array


class Pulls(NamedTuple):
    """Each comparison's gap, and the first two derivatives of its log-likelihood in that gap."""

    gap: Array
    gradient: Array
    information: Array


def pulls(pairs: Comparisons, crowd: Annotators, scores: Array) -> Pulls:
    """What each comparison has to say of these scores."""
    gaps, slope = pairs.gaps(scores), crowd.slope[pairs.annotator]
    expected = answers(slope * gaps + crowd.bias[pairs.annotator], crowd.ties[pairs.annotator])
    return Pulls(gaps, slope * (pairs.outcome - expected.mean), slope**2 * expected.variance)


def hold_out(pairs: Comparisons, pulled: Pulls, precisions: Array) -> HeldOut:
    """Take each comparison's own pull out of its gap, so that no answer vouches for itself."""
    gaps, gradient, information = pulled
    variance = (1 / precisions)[pairs.left] + (1 / precisions)[pairs.right]
    variance = variance / np.maximum(1 - variance * information, 0.1)
    return HeldOut(gaps - variance * gradient, variance)


class Evidence(NamedTuple):
    """Each annotator's log-likelihood, as a parabola about their present parameters."""

    slope_gradient: Array
    slope_information: Array
    bias_gradient: Array
    bias_information: Array
    tie_exposure: Array  # the expected number of ties, for each unit of tie weight


def gather_evidence(pairs: Comparisons, crowd: Annotators, held: HeldOut) -> Evidence:
    """Regress each annotator's answers on the held-out gaps."""
    who = pairs.annotator
    slope = crowd.slope[who]
    # Doubt about a gap flattens the curve (MacKay, Neural Computation, 1992).
    flattening = 1 / np.sqrt(1 + np.pi / 8 * slope**2 * held.variance)
    gap = held.gap * flattening
    expected = answers(slope * gap + crowd.bias[who], crowd.ties[who])
    residual, total = pairs.outcome - expected.mean, pairs.per_annotator
    return Evidence(
        total(residual * gap),
        total(expected.variance * gap**2),
        total(residual),
        total(expected.variance),
        total(1 / expected.total),
    )


def update_biases(crowd: Annotators, evidence: Evidence, *, relative: bool) -> Annotators:
    """A Newton step on the side biases. ``relative`` ones average 0."""
    information = evidence.bias_information
    variance = 1 / (information + 1 / BIAS_VARIANCE)
    step = variance * (evidence.bias_gradient - crowd.bias / BIAS_VARIANCE)
    bias = crowd.bias + np.clip(step, -1, 1)
    if relative:
        bias -= np.average(bias, weights=information + 1e-12)
    return replace(crowd, bias=bias)


def update_ties(crowd: Annotators, evidence: Evidence, tied: Array) -> Annotators:
    """The tie weights' posterior means, from each annotator's number of ties and a gamma prior."""
    typical = tied.sum() / evidence.tie_exposure.sum()
    ties = typical * (tied + _PRIOR_TIES) / (typical * evidence.tie_exposure + _PRIOR_TIES)
    return replace(crowd, ties=np.minimum(ties, _LARGEST_TIE_WEIGHT))


def update_slopes(crowd: Annotators, evidence: Evidence) -> tuple[Annotators, float]:
    """The slopes' posterior means, under a mixture of the three types.

    They are divided by the attentive annotators' mean slope, which is returned as well: the scores
    must be multiplied by it.
    """
    information = evidence.slope_information[:, None]
    pull = evidence.slope_gradient[:, None] + information * (crowd.slope[:, None] - _TYPE_SLOPES)
    variances = crowd.slope_variance * np.abs(_TYPE_SLOPES)
    shrinkage = 1 / (1 + information * variances)
    offsets = variances * shrinkage * pull
    log_evidence = _TYPE_SLOPES * (pull + information * _TYPE_SLOPES / 2)
    log_evidence += (pull * offsets + np.log(shrinkage)) / 2
    types = softmax(log_evidence + np.log(crowd.type_shares), axis=1)
    slopes = _TYPE_SLOPES + offsets

    # The mean of the attentive annotators' own estimates, each weighted by its precision.
    weights = types * np.abs(_TYPE_SLOPES) * shrinkage
    mean = 1 + np.sum(weights * pull * _TYPE_SLOPES) / (np.sum(weights * information) + 1e-12)
    unit = float(np.clip(mean, 0.5, 2) ** _DAMPING)
    step = _DAMPING * (np.sum(types * slopes, axis=1) - crowd.slope)
    slope = (crowd.slope + np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)) / unit
    shares = types.sum(axis=0) + _TYPE_COUNTS
    squares = np.sum(types * offsets**2) + _PRIOR_ANNOTATORS * _SLOPE_VARIANCE
    spread = float(squares / (np.sum(types * (1 - shrinkage)) + _PRIOR_ANNOTATORS))
    spread = min(spread, _LARGEST_SLOPE_VARIANCE)
    shares /= shares.sum()
    return replace(crowd, slope=slope, type_shares=shares, slope_variance=spread), unit


def newcomer_slope(crowd: Annotators) -> float:
    """The slope to expect of somebody who is new to this crowd."""
    return float(crowd.type_shares @ _TYPE_SLOPES)
