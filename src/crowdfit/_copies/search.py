"""Near-copies: annotators who agree far more than their accuracy explains."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import bdtr

from crowdfit._annotators.shrunk import CompetenceMember
from crowdfit._copies.blocs import COPY_RATIO, MIN_EXPECTED_DISAGREEMENT, suspected_redundancy
from crowdfit._copies.dependence import STRONG_CORRELATION, Dependence, measure_dependence
from crowdfit._copies.pairs import MIN_SHARED, count_pairs, sample_rows, take
from crowdfit._copies.weighted_em import (
    Fit,
    MemberSteps,
    confusion_member,
    fit_member,
    has_room_for_confusion,
    survey_votes,
)
from crowdfit._copies.weights import Discounted
from crowdfit._core.arrays import Array, normalize
from crowdfit._labels.annotations import Annotations

_SAMPLE_LABELS = 1_000_000
# The chance of naming any pair in a crowd of independent annotators.
_FALSE_ALARMS = 0.01
# Where the rest of the crowd shares its errors, experts too agree against it. Only pairs that are
# all but identical are then taken for copies.
_STRICT_RATIO = 0.15
_REFERENCE_ROUNDS, _REFERENCE_TOL = 30, 1e-4


class NearCopy(NamedTuple):
    """Two positions in ``annotators``, and how often they agree on the items that they share."""

    first: int
    second: int
    shared: int
    observed: float
    expected: float  # for independent annotators of the same accuracy


def near_copies(y: Annotations, proba: Array) -> list[NearCopy]:
    """The pairs of near-copies among the 1,000 busiest annotators, the closest first.

    ``proba`` is any (item, class) consensus. It only starts a fit of the annotators' accuracy,
    because a bloc of copies may have captured it. Large inputs are sampled.
    """
    search = CopySearch(y)
    labels = Discounted(search.sample, search.suspected)
    roomy = has_room_for_confusion(len(y.annotators), len(y.classes))
    member = confusion_member(survey_votes(labels)) if roomy else CompetenceMember()
    start = None if search.suspected.nnz else proba[search.rows]
    fit = fit_member(MemberSteps(member, labels), _REFERENCE_ROUNDS, _REFERENCE_TOL, start)
    dependence = measure_dependence(search.sample, fit, search.suspected)
    return search.confirm(fit, search.suspected, dependence)


def redundancy_of(copies: Sequence[NearCopy], n_annotators: int) -> sparse.csr_array:
    """A symmetric matrix: the share of each pair's expected disagreement that is missing."""
    first, second, _, observed, expected = np.array(copies).reshape(-1, 5).T
    places = (first.astype(int), second.astype(int))
    upper = sparse.csr_array(((observed - expected) / (1 - expected), places), (n_annotators,) * 2)
    return upper + upper.T


class CopySearch:
    """Suspects blocs from agreement alone, then tests pairs against a fit that allows for them."""

    def __init__(self, y: Annotations) -> None:
        self.rows = sample_rows(y, _SAMPLE_LABELS)
        self.sample = take(y, self.rows)
        self._pairs = count_pairs(self.sample)
        self.suspected = suspected_redundancy(self._pairs, len(y.annotators), len(self.sample))

    def confirm(
        self, fit: Fit, redundancy: sparse.csr_array, dependence: Dependence
    ) -> list[NearCopy]:
        """The pairs that agree too well, given a fit that discounted ``redundancy``."""
        pairs, labels = self._pairs, Discounted(self.sample, redundancy)
        first, second = np.nonzero(np.triu(pairs.shared[:-1, :-1].round() >= MIN_SHARED))
        if not len(first):
            return []
        shared = pairs.shared[first, second]
        observed = np.minimum(pairs.agreed[first, second] / shared, 1)
        ratio = np.interp(
            dependence.evident_correlation, [0, STRONG_CORRELATION], [COPY_RATIO, _STRICT_RATIO]
        )
        too_close = partial(_too_close, float(ratio), _FALSE_ALARMS / len(first))
        proba = labels.blocks.rows(fit.proba(labels))
        # Two innocent reasons to agree: the shared items are easy, or the two have one bias.
        expected = self._expected_from_errors(proba, first, second)
        close = np.flatnonzero(too_close(shared, observed, expected))
        if not len(close):
            return []
        first, second, shared, observed = (
            part[close] for part in (first, second, shared, observed)
        )
        first, second = pairs.busy[first], pairs.busy[second]
        expected = np.maximum(expected[close], _expected_from_confusion(fit, first, second))
        kept = too_close(shared, observed, expected)
        columns = (first, second, shared.round().astype(int), observed, expected)
        copies = map(NearCopy._make, zip(*(part[kept].tolist() for part in columns), strict=True))
        return sorted(copies, key=lambda pair: (1 - pair.observed) / (1 - pair.expected))

    def _expected_from_errors(self, proba: Array, first: Array, second: Array) -> Array:
        """The agreement of independent annotators with the pair's accuracy on shared items."""
        pairs, n_classes = self._pairs, proba.shape[1]
        choices = pairs.choices.tocoo()
        right = choices.data * proba.ravel()[choices.row]
        right = sparse.csr_array(
            (right, (choices.row // n_classes, choices.col)), pairs.presence.shape
        )
        accuracy = (right.T @ pairs.presence).toarray() / np.maximum(pairs.shared, 1)
        one, other = accuracy[first, second], accuracy[second, first]
        return one * other + (1 - one) * (1 - other) / (n_classes - 1)


def _expected_from_confusion(fit: Fit, first: Array, second: Array) -> Array:
    """The agreement of independent annotators with the pair's confusion matrices."""
    involved, positions = np.unique([first, second], return_inverse=True)
    weights = np.sqrt(normalize(fit.counts.states))[:, None]
    profiles = (fit.member.confusion(fit.counts, involved) * weights).reshape(len(involved), -1)
    return (profiles @ profiles.T)[tuple(positions.reshape(2, -1))]


def _too_close(
    ratio: float, level: float, shared: Array, observed: Array, expected: Array
) -> Array:
    """Mark pairs with under ``ratio`` of the expected disagreement, at significance ``level``."""
    close = (1 - observed < ratio * (1 - expected)) & (1 - expected > MIN_EXPECTED_DISAGREEMENT)
    trials = shared[close].round().astype(int)
    disagreements = np.round(trials * (1 - observed[close]))
    close[close] = bdtr(disagreements, trials, 1 - expected[close]) < level
    return close
