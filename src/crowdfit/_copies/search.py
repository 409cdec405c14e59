"""Near-copies: annotators who agree far more than their accuracy explains."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy
from scipy import sparse

from crowdfit._annotators.shrunk import CompetenceModel, ConfusionModel, Shrinkage
from crowdfit._copies.blocs import COPY_RATIO, MIN_EXPECTED_DISAGREEMENT, suspected_redundancy
from crowdfit._copies.dependence import (
    STRONG_CORRELATION,
    USUAL_SPREAD,
    Dependence,
    measure_dependence,
)
from crowdfit._copies.pairs import MIN_SHARED, SEARCHED_ANNOTATORS, Pairs, busy_pairs
from crowdfit._copies.weighted_em import Fit, WeightedSteps
from crowdfit._copies.weights import WeightedLabels
from crowdfit._core.arrays import Array, normalize, safe_log
from crowdfit._em.incidence import cross_product
from crowdfit._em.remote import AnyPlace, Consensus, consensus_of, sample, sample_rows
from crowdfit._labels.annotations import Annotations

_SAMPLE_LABELS = 1_000_000
# The chance of naming any pair in a crowd of independent annotators.
_FALSE_ALARMS = 0.01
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
    return copies_and_dependence(y, proba)[0]


def copies_and_dependence(y: AnyPlace, proba: Consensus) -> tuple[list[NearCopy], Dependence]:
    """``near_copies``, and how far the other annotators err on the same items."""
    shrinkage, part = Shrinkage(), sample(y, _SAMPLE_LABELS)
    rows = sample_rows(y, _SAMPLE_LABELS) if isinstance(proba, np.ndarray) else slice(None)
    start = consensus_of(proba, part)[rows]
    roomy = shrinkage.affords_confusion(len(y.annotators), len(y.classes))

    def fit(labels: WeightedLabels) -> Fit:
        model = (ConfusionModel if roomy else CompetenceModel)(shrinkage, labels.summary)
        trusted = None if labels.redundancy.nnz else start
        return WeightedSteps(model, labels).fit(_REFERENCE_ROUNDS, _REFERENCE_TOL, trusted)

    copies, *_, dependence = search_copies(part, fit, shrinkage)
    return copies, dependence


def search_copies(
    y: AnyPlace,
    fit_to: Callable[[WeightedLabels], Fit],
    shrinkage: Shrinkage,
    known: Sequence[NearCopy] = (),
    most_annotators: int = SEARCHED_ANNOTATORS,
) -> tuple[list[NearCopy], WeightedLabels, Fit, Dependence]:
    """Suspect blocs from agreement alone, then test pairs against a fit that discounts them.

    Returns the pairs, ``known`` ones included with their latest figures, and what they were tested
    against: the weighted labels or a sample of them, the fit, and the dependence that it leaves.
    """
    part, n_annotators = sample(y, _SAMPLE_LABELS), len(y.annotators)
    pairs = busy_pairs(part, most_annotators)
    suspected = suspected_redundancy(pairs, n_annotators, len(part))
    # A fit that discounts suspects serves only to test them, for which the sample will do.
    y = part if suspected.nnz else y
    labels = WeightedLabels(y, suspected.maximum(redundancy_of(known, n_annotators)), shrinkage)
    fit = fit_to(labels)
    dependence = measure_dependence(y, fit, labels)
    proba = fit.proba(labels if part is y else WeightedLabels(part, labels.redundancy))
    ratios = [COPY_RATIO, shrinkage.strict_copy_ratio]
    ratio = np.interp(dependence.correlation(0, USUAL_SPREAD), [0, STRONG_CORRELATION], ratios)
    found = _confirm(pairs, fit, proba, float(ratio))
    # Two sources of one class cannot but agree.
    one_sided = set(labels.sources.annotators.tolist())
    found = [pair for pair in found if not one_sided.issuperset(pair[:2])]
    return list({pair[:2]: pair for pair in [*known, *found]}.values()), labels, fit, dependence


def redundancy_of(copies: Sequence[NearCopy], n_annotators: int) -> sparse.csr_array:
    """A symmetric matrix: the share of each pair's expected disagreement that is missing."""
    first, second, _, observed, expected = np.array(copies).reshape(-1, 5).T
    places = (first.astype(int), second.astype(int))
    upper = sparse.csr_array(((observed - expected) / (1 - expected), places), (n_annotators,) * 2)
    return upper + upper.T


def _confirm(pairs: Pairs, fit: Fit, proba: Array, ratio: float) -> list[NearCopy]:
    """The pairs that agree too well, the closest first."""
    first, second = np.nonzero(np.triu(pairs.shared[:-1, :-1].round() >= MIN_SHARED))
    shared = pairs.shared[first, second]
    observed = np.minimum(pairs.agreed[first, second] / shared, 1)
    too_close = partial(_too_close, ratio, _FALSE_ALARMS / max(len(first), 1))
    # Two innocent reasons to agree: the shared items are easy, or the two have one bias.
    expected = _expected_from_errors(pairs, proba, first, second)
    if not (close := too_close(shared, observed, expected)).any():
        return []
    first, second = pairs.busy[first[close]], pairs.busy[second[close]]
    shared, observed = shared[close], observed[close]
    expected = np.maximum(expected[close], _expected_from_confusion(fit, first, second))
    kept = too_close(shared, observed, expected)
    columns = (first, second, shared.round().astype(int), observed, expected)
    copies = map(NearCopy._make, zip(*(part[kept].tolist() for part in columns), strict=True))
    return sorted(copies, key=lambda pair: (1 - pair.observed) / (1 - pair.expected))


def _expected_from_errors(pairs: Pairs, proba: Array, first: Array, second: Array) -> Array:
    """The agreement of independent annotators with the pair's accuracy on shared items."""
    right, n_classes = pairs.by_label.copy(), proba.shape[1]
    right.data *= proba.take(pairs.slots)
    right.sum_duplicates()
    accuracy = cross_product(right, pairs.presence) / np.maximum(pairs.shared, 1)
    one, other = accuracy[first, second], accuracy[second, first]
    return one * other + (1 - one) * (1 - other) / (n_classes - 1)


def _expected_from_confusion(fit: Fit, first: Array, second: Array) -> Array:
    """The agreement of independent annotators with the pair's confusion matrices."""
    involved, positions = np.unique([first, second], return_inverse=True)
    weights = np.sqrt(normalize(fit.counts.states))[:, None]
    profiles = (fit.model.confusion(fit.counts, involved) * weights).reshape(len(involved), -1)
    return (profiles @ profiles.T)[tuple(positions.reshape(2, -1))]


def _too_close(
    ratio: float, level: float, shared: Array, observed: Array, expected: Array
) -> Array:
    """Mark pairs with under ``ratio`` of the expected disagreement, at significance ``level``."""
    close = (1 - observed < ratio * (1 - expected)) & (1 - expected > MIN_EXPECTED_DISAGREEMENT)
    trials, chance = shared[close].round().astype(int), 1 - expected[close]
    splits = np.round(trials * (1 - observed[close]))
    # C(n, k) >= (n / k) ** k bounds the tail from below, which mostly spares loading the function.
    least = splits * np.log(trials * chance / np.maximum(splits, 1))
    least += (trials - splits) * safe_log(1 - chance)
    if np.all(least >= np.log(level)):
        return np.zeros_like(close)
    close[close] = scipy.special.bdtr(splits, trials, chance) < level
    return close
