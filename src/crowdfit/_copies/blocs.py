"""Finds blocs of near-copies from agreement alone, before any consensus is formed.

A bloc that outvotes the rest becomes the consensus, and then looks like a group of experts. What
gives it away is that the outsiders agree with one another against it. Measure agreement beyond
chance. For independent annotators it is a product of two skills, so

    within the group  =  (between group and outsiders)^2 / among the outsiders.

Copies agree far more than the right-hand side allows.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from crowdfit._copies.pairs import MIN_SHARED, Pairs
from crowdfit._core.arrays import TINY, Array

# Copies disagree at most this share of the time that their accuracy would make them.
COPY_RATIO = 0.4
# Annotators too accurate to disagree this often cannot be told from copies, and need not be.
MIN_EXPECTED_DISAGREEMENT = 0.05
_MIN_KAPPA = 0.5
# Low, because the standard error treats the pairs on one item as a single observation.
_STANDARD_ERRORS = 2.0


def suspected_redundancy(pairs: Pairs, n_annotators: int, n_items: int) -> sparse.csr_array:
    """An (annotator, annotator) matrix that is near 1 within each suspected bloc."""
    n_busy = len(pairs.busy)
    chance = np.einsum("ak,bk->ab", pairs.mix, pairs.mix)
    # Shared items, agreements and agreements beyond chance, in which blocs are merged as found.
    tables = np.stack([pairs.shared, pairs.agreed, pairs.agreed - pairs.shared * chance])
    kappa = tables[2] / np.maximum(pairs.shared * (1 - chance), TINY)
    kappa = np.where(pairs.shared >= MIN_SHARED, np.clip(kappa, 0, 1), 0)[:-1, :-1]
    redundancy = np.zeros((n_busy, n_busy))
    groups = [np.array([row]) for row in range(n_busy)]
    sums_within, row_sums = np.einsum("taa->at", tables).copy(), tables.sum(axis=2)
    for left, right in average_linkage(kappa, _MIN_KAPPA):
        across = tables[:, groups[left][:, None], groups[right]].sum(axis=(1, 2))
        group = groups[left] = np.concatenate([groups[left], groups[right]])
        within = sums_within[left] = sums_within[left] + sums_within[right] + 2 * across
        between = row_sums[:, group].sum(axis=1) - within
        outside = row_sums.sum(axis=1) - within - 2 * between
        if found := _redundancy(within, between, outside, n_items):
            inside = np.ix_(group, group)
            redundancy[inside] = np.maximum(redundancy[inside], found)
            row_sums -= tables[:, :, group].sum(axis=2)
            _merge(tables, group)
            row_sums += tables[:, :, group].sum(axis=2)
            sums_within[left], row_sums[:, group] = 0, tables[:, group].sum(axis=2)
    np.fill_diagonal(redundancy, 0)
    rows, columns = np.nonzero(redundancy)
    places = (pairs.busy[rows], pairs.busy[columns])
    return sparse.csr_array((redundancy[rows, columns], places), (n_annotators, n_annotators))


def average_linkage(likeness: Array, least: float) -> Iterator[tuple[int, int]]:
    """Join the two most alike groups while their mean likeness is ``least`` or more.

    Yields each pair. A group is known by its first row, so the left one stands for both thereafter.
    """
    means, sizes = likeness.copy(), np.ones(len(likeness))
    np.fill_diagonal(means, -np.inf)
    # Joining never raises a row's best, so an old one is a bound, to check when it leads.
    bounds = means.max(axis=1, initial=-np.inf)
    while bounds.max(initial=-np.inf) >= least:
        row = int(bounds.argmax())
        if means[row, other := int(means[row].argmax())] < bounds[row]:
            bounds[row] = means[row, other]
            continue
        left, right = sorted((row, other))
        yield left, right
        total = sizes[left] * means[left] + sizes[right] * means[right]
        sizes[left] += sizes[right]
        means[left] = means[:, left] = total / sizes[left]
        means[right] = means[:, right] = bounds[right] = -np.inf


def _redundancy(within: Array, between: Array, outside: Array, n_items: int) -> float:
    """How far a group's annotators repeat one another; 0 unless that is large and clear."""
    n_pairs = np.array([within[0] / 2, between[0], outside[0] / 2])
    if n_pairs.min() < MIN_SHARED:
        return 0.0
    inner, cross, outer = (table[2] / table[0] for table in (within, between, outside))
    rates = np.array([(table[1] + 1) / (table[0] + 2) for table in (within, between, outside)])
    # Tested as a product, since the ratio is meaningless when the outsiders only guess.
    slopes = np.array([outer, 2 * cross, inner])
    error = np.sqrt(np.sum(slopes**2 * rates * (1 - rates) / np.minimum(n_pairs, n_items)))
    if outer <= 0 or inner * outer - cross**2 <= _STANDARD_ERRORS * error:
        return 0.0
    observed, excess = max(1 - within[1] / within[0], 0), inner - cross**2 / outer
    expected = observed + excess
    if expected < MIN_EXPECTED_DISAGREEMENT:
        return 0.0
    return float(excess / expected) if observed < COPY_RATIO * expected else 0.0


def _merge(tables: Array, group: Array) -> None:
    """Make the group one voter in the tables."""
    for table in tables:
        table[np.ix_(group, group)] = 0
    tables[:, group] /= len(group)
    tables[:, :, group] /= len(group)
