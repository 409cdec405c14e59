"""Finds the columns of a wide table that were computed from the others."""

import warnings
from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any, Literal

import numpy as np

from crowdfit._core.arrays import Array
from crowdfit._read.tables.headers import is_summary
from crowdfit._read.tables.sample import Sample, numbered_alike

# Of a table with many columns, only so many at each end are examined.
_EDGE = 8
# A good annotator can equal these by chance.
_LIKE_A_VOTE = ("majority", "median", "mean", "minimum", "maximum")
_WHERE_TWO_AGREE = 0.3


@dataclass(frozen=True)
class Derived:
    """A column that equals a function of some others."""

    name: Any
    function: str
    # "sure": it also has values that no annotator gives. "likely": an annotator would hardly
    # match so well. "possible": a good one might.
    verdict: Literal["sure", "likely", "possible"]
    # On how many rows an annotator as good as the best of the others would have differed.
    misses: float

    @property
    def is_named(self) -> bool:
        """Whether the name says so too. Where all agree, anybody is their maximum."""
        return is_summary(self.name, self.function) if self.misses >= 1 else is_summary(self.name)


def find_derived(sample: Sample, among: Container[Any] | None = None) -> list[Derived]:
    """The derived columns, the last first. ``among`` names the only ones to examine."""
    n_columns = len(sample.names)
    family = numbered_alike(sample.names)
    sure: dict[int, Derived] = {}
    if n_columns < 3 or len(sample.codes) < 4:
        return []
    # Totals can hide one another, so the search starts again without each that is sure.
    while True:
        kept, unsure = [j for j in range(n_columns) if j not in sure], []
        for column in kept[::-1]:
            name, at_edge = sample.names[column], min(column, n_columns - 1 - column) < _EDGE
            if (at_edge if among is None else name in among) and (
                found := _examine(sample, column, kept, name in family)
            ):
                if found.verdict == "sure":
                    sure[column] = found
                    break
                unsure.append(found)
        else:
            return [*sure.values(), *unsure]


def _examine(sample: Sample, column: int, kept: list[int], in_family: bool) -> Derived | None:
    name, likely, possible, last = sample.names[column], None, None, column == kept[-1]
    for base in _bases(sample, column, kept):
        for function, rows in _functions(sample, column, base):
            misses = _fewest_misses(sample, column, base, rows)
            if function == "majority" and len(base) == 2:
                # Only where the two agree could a third person have shown up as one.
                misses *= _WHERE_TWO_AGREE
            if function in ("total", "difference") and not _stands_apart(sample, column, base):
                continue
            # A column that is nearly constant matches many things by chance.
            varied = rows.sum() - np.bincount(sample.codes[rows, column] + 1).max(initial=0)
            foreign = sample.share_within(column, base) <= 0.9
            enough = rows.sum() >= (5 if function in ("total", "mean") else 8)
            if foreign and enough and misses >= 3 and (varied > 2 or rows.sum() >= 20):
                return Derived(name, function, "sure", misses)
            if (function in _LIKE_A_VOTE and in_family) or len(base) < (len(kept) - 1) / 2:
                continue
            telling = (
                enough
                and misses >= (3 if last else 4 if column == kept[0] else 5)
                and (varied > 2 or misses >= 6)
                # A crowd's majority is the truth, which its best member may well give too.
                and not (len(kept) > 2 * _EDGE and column in kept[2:-3])
            )
            # The values fit, so a name that says the same, or breaks the others' numbering, tells.
            others = [sample.names[j] for j in base]
            odd = not in_family and numbered_alike(others) == others
            found = Derived(name, function, "likely", misses)
            if telling or found.is_named or (odd and last and enough and misses >= 2):
                likely = likely or found
            elif misses >= (1 if last else 2) and (enough or function in _LIKE_A_VOTE):
                possible = possible or Derived(name, function, "possible", misses)
    return likely or possible


def _bases(sample: Sample, column: int, kept: list[int]) -> list[list[int]]:
    """The sets of columns from which it may have been computed."""
    others = [j for j in kept if j != column]
    if np.mean(sample.codes[:, column] >= 0) < 0.3:
        return []
    bases = [others, [j for j in others if j < column], [j for j in others if j > column]]
    family = numbered_alike([sample.names[j] for j in others])
    bases.append([j for j in others if sample.names[j] in family])
    if len(others) <= 2 * _EDGE:
        shared = [j for j in others if sample.share_within(j, [k for k in others if k != j]) > 0.9]
        bases += [
            shared,
            [j for j in bases[1] if j in shared],
            [j for j in bases[2] if j in shared],
        ]
    return [list(base) for base in dict.fromkeys(map(tuple, bases)) if len(base) > 1]


def _functions(sample: Sample, column: int, base: list[int]) -> Iterator[tuple[str, Array]]:
    """Each function of ``base`` that the column equals, with the rows that show it."""
    own, codes = sample.codes[:, column], sample.codes[:, base]
    voted = codes >= 0
    rows = voted.any(axis=1) & (own >= 0)
    marks = np.unique(own[rows])
    if rows.sum() < 4 or len(marks) < 2:
        return
    # For each cell, how many in its row are the same.
    keys = np.arange(len(codes))[:, None] * (codes.max() + 2) + codes
    _, where, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    support = sizes[where].reshape(codes.shape) * voted
    top, n_votes = support.max(axis=1), voted.sum(axis=1)
    clear = (support == top[:, None]).sum(axis=1) == top
    with_top = ((codes == own[:, None]) & (support == top[:, None])).any(axis=1)
    complete = rows.sum() >= 0.8 * np.count_nonzero(n_votes > 1)
    # A tie may be broken either way, or marked, or left blank.
    unvoted = ~np.isin(own, codes[voted])
    tied = ~clear & (n_votes > 0)
    marked = len(np.unique(own[tied & unvoted & (own >= 0)])) < 2 and clear.sum() >= 4
    if marked and with_top[clear].all() and (with_top | unvoted)[tied].all():
        yield "majority", clear | tied if unvoted[tied].all() or len(base) == 2 else clear
    if not complete:
        return
    comparisons = [(top == n_votes, n_votes > 1)]
    if 2 < len(base) < 6:
        comparisons += [(a == b, (a >= 0) & (b >= 0)) for a, b in combinations(codes.T, 2)]
    for agreed, compared in comparisons if len(marks) == 2 else ():
        flags = [np.unique(own[rows & compared & side]) for side in (agreed, ~agreed)]
        if len(flags[0]) == len(flags[1]) == 1 and flags[0] != flags[1]:
            yield "agreement", rows & compared
    if sample.is_numeric(base) and len(marks) == 2 < len(np.unique(codes[voted])):
        numbers = sample.numbers[:, base]
        means = np.nansum(numbers, axis=1) / np.maximum(np.isfinite(numbers).sum(axis=1), 1)
        low, high = sorted((means[rows & (own == mark)] for mark in marks), key=np.min)
        if low.max() < high.min() and min(len(low), len(high)) > 2:
            yield "pass mark", rows
    if sample.is_numeric([column]):
        numbers = sample.numbers[:, column]
        rows = rows & np.isfinite(numbers)
        decimals = next(
            (d for d in range(8) if np.allclose(numbers[rows].round(d), numbers[rows], 0, 1e-9)), 8
        )
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            statistics = list(_statistics(sample, base, top, n_votes))
        for function, values in statistics:
            known = rows & np.isfinite(values)
            close = abs(values - numbers)[known] <= 0.5 * 10.0**-decimals + 1e-9
            if known.sum() < 0.8 * rows.sum() or not close.all():
                continue
            # A half is near two whole numbers, but a formula rounds it one way every time.
            pairs = np.unique(np.c_[values.round(6), numbers][known], axis=0)
            if decimals or len(np.unique(pairs[:, 0])) == len(pairs):
                yield function, known


def _statistics(
    sample: Sample, base: list[int], top: Array, n_votes: Array
) -> Iterator[tuple[str, Array]]:
    codes = sample.codes[:, base]
    if sample.is_numeric(base):
        x = sample.numbers[:, base]
        ordered, last = np.sort(x, axis=1), np.maximum(np.isfinite(x).sum(axis=1) - 1, 0)
        low, left, right, high = (
            ordered[np.arange(len(x)), place] for place in (0, last // 2, (last + 1) // 2, last)
        )
        mean = np.nansum(x, axis=1) / (last + 1)
        yield from {"median": (left + right) / 2, "mean": mean}.items()
        yield from {"minimum": low, "maximum": high, "range": high - low}.items()
        yield "total", np.nansum(x, axis=1)
        squares = np.nansum((x - mean[:, None]) ** 2, axis=1)
        for variance in (squares / (last + 1), squares / last):
            yield from {"variance": variance, "standard deviation": np.sqrt(variance)}.items()
        if len(base) < 5:
            for first, second in permutations(x.T, 2):
                yield from {"difference": first - second, "distance": abs(first - second)}.items()
    yield "number of votes", n_votes
    yield "number of different labels", (np.diff(np.sort(codes), prepend=-1) > 0).sum(axis=1)
    for agreement in (top, n_votes - top, top / n_votes, 100 * top / n_votes):
        yield "agreement", agreement
    classes = np.unique(codes[codes >= 0])
    for code in classes if len(classes) <= 12 else ():
        count = (codes == code).sum(axis=1)
        yield from {"count of one class": count, "share of one class": count / n_votes}.items()


def _fewest_misses(sample: Sample, column: int, base: list[int], rows: Array) -> float:
    """On how many of the rows an annotator as good as the best of ``base`` would differ."""
    codes = sample.codes[rows][:, base]
    given = (codes >= 0).sum(axis=0)
    misses = ((codes >= 0) & (codes != sample.codes[rows, column, None])).sum(axis=0)
    busy = given >= max(len(codes) / 2, 1)
    rate = (misses[busy] / given[busy]).min() if busy.any() else misses.sum() / max(given.sum(), 1)
    return round(float(rate) * len(codes), 6)


def _stands_apart(sample: Sample, column: int, base: list[int]) -> bool:
    """If c is a + b, then a is c - b. The annotators are the two that are most alike."""
    own = max(sample.accord(column, other) for other in base[:4])
    return own <= max(sample.accord(*pair) for pair in permutations(base[:4], 2))
