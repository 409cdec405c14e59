"""One pass over the labels, giving the additive sums behind alpha, kappa and Gwet's figures.

Only different annotators can agree. Someone who labelled an item ``r`` times has one voice on it:
each of their labels weighs ``1 / r``, and none is paired with another of their own. Every sum is
then what one label picked at random from each annotator would give on average.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from crowdfit._core.arrays import Array
from crowdfit._core.errors import InputError
from crowdfit._em.incidence import first_labels
from crowdfit._em.remote import AnyPlace
from crowdfit._em.threads import map_in_order
from crowdfit._labels.annotations import Annotations, votes_of
from crowdfit._labels.base import Labels
from crowdfit._labels.scales.nominal import Nominal
from crowdfit._labels.scales.numeric import Numeric
from crowdfit._labels.scales.order import class_numbers

LEVELS = ("nominal", "ordinal", "interval")
# Items are dealt at random into at most this many groups. Resampling groups is then as good as
# resampling items, at a cost that does not grow with the data.
_MOST_GROUPS = 500
_RUN_ITEMS = 2**16
_TURNS = 2**12


@dataclass
class Coincidences:
    """Sums by group of items. An item is compared if two annotators or more labelled it."""

    items: Array  # (group,) compared items
    labels: Array  # (group, class) their labels; numbers have no classes
    matching: Array  # (group, class) the diagonal of the coincidence matrix
    shares: Array  # (group, class) each compared item's share of the vote
    lone: Array  # (group, class) the same for the items that one annotator labelled
    agreeing: Array  # (group,) each item's share of pairs that agree
    distance: Array  # (group,) each item's mean squared difference within a pair
    # By level: (group,) coincidences times distance, and (group, 3) sums of places ** (0, 1, 2).
    disagreement: dict[str, Array] = field(default_factory=dict)
    moments: dict[str, Array] = field(default_factory=dict)

    @property
    def n_items(self) -> int:
        return int(self.items.sum())

    @property
    def n_groups(self) -> int:
        return len(self.items)


class _Run(NamedTuple):
    """Some items, none of them without a label."""

    positions: Array  # (item,) among all the items
    indptr: Array
    values: Array
    voices: Array  # (item,) annotators
    # Where each annotator's labels of an item start, and (label,) weights; None without repeats.
    own_indptr: Array | None = None
    weights: Array | None = None

    @property
    def lone(self) -> bool:
        return bool(self.voices[0] == 1)


def class_scale(y: Labels) -> Nominal | None:
    """The scale if the labels are classes, and None if they are numbers."""
    scale = votes_of(y).scale if isinstance(y, Annotations) else None
    if not isinstance(scale, Nominal | Numeric):
        raise InputError(
            "Agreement is measured on nominal, ordinal, numeric and multi-label answers, and these "
            f"are {y.kind}."
        )
    return scale if isinstance(scale, Nominal) else None


def class_places(scale: Nominal) -> Array:
    """Each class's place on a line: its number, or else its rank or place in the list."""
    numbers = class_numbers(scale.classes)
    return _ranks(scale).astype(float) if numbers is None else numbers


class _Whole(NamedTuple):
    """What a run of the items needs to know of them all."""

    items: int  # that are compared
    labels: Array  # (class,) their labels
    origin: float  # one of them, if they are numbers: sums of squares add only about one origin

    @property
    def n_groups(self) -> int:
        return min(self.items, _MOST_GROUPS)

    def joined(self, later: "_Whole") -> "_Whole":
        origin = self.origin if self.items else later.origin
        return _Whole(self.items + later.items, self.labels + later.labels, origin)


def sum_coincidences(y: Annotations, rng: np.random.Generator) -> Coincidences:
    """The sums, with the compared items dealt evenly. ``rng`` decides only their groups."""
    runs, dealt, deals = list(_all_runs(y)), 0, []
    if not (whole := _whole(y, runs)).items:
        return _zeros(whole)
    for run in sorted(runs, key=lambda run: run.lone):
        size = len(run.voices)
        groups = (
            rng.integers(whole.n_groups, size=size) if run.lone else dealt + rng.permutation(size)
        )
        deals.append((run, groups % whole.n_groups))
        dealt += size
    sums = map_in_order(lambda deal: _sum_run(class_scale(y), whole, *deal), deals)
    return reduce(_add, sums, _zeros(whole))


def sum_by_position(y: AnyPlace, seed: int) -> Coincidences:
    """The sums, a run at a time and wherever the labels are. An item's position sets its group."""
    if isinstance(y, Annotations):
        return _sum_part(_whole(y), seed, y, 0)
    whole = reduce(_Whole.joined, y.gather(_whole))
    return reduce(_add, y.gather_at(partial(_sum_part, whole, seed)))


def _sum_part(whole: _Whole, seed: int, y: Annotations, first_item: int) -> Coincidences:
    if not (n_groups := whole.n_groups):
        return _zeros(whole)
    turns = np.random.default_rng(seed).integers(n_groups, size=_TURNS)

    def sum_from(start: int) -> Coincidences:
        sums = _zeros(whole)
        for run in _runs(y, start):
            # Each ``n_groups`` items in a row go to different groups, starting from a random one.
            positions = first_item + run.positions
            groups = (positions + turns[positions // n_groups % _TURNS]) % n_groups
            sums = _add(sums, _sum_run(class_scale(y), whole, run, groups))
        return sums

    return reduce(_add, map_in_order(sum_from, _starts(y)), _zeros(whole))


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, Coincidences):
        return Coincidences(**_add(vars(left), vars(right)))
    if isinstance(left, dict):
        return {name: _add(value, right[name]) for name, value in left.items()}
    return left + right


def _whole(y: Annotations, runs: list[_Run] | None = None) -> _Whole:
    scale = class_scale(y)
    whole = _Whole(0, np.zeros(len(scale.classes) if scale else 0), 0.0)
    for run in (run for run in runs or _all_runs(y) if not run.lone):
        labels = np.bincount(run.values, run.weights, len(whole.labels)) if scale else whole.labels
        whole = whole.joined(_Whole(len(run.voices), labels, float(run.values[0])))
    return whole


def _sum_run(scale: Nominal | None, whole: _Whole, run: _Run, groups: Array) -> Coincidences:
    sums = _zeros(whole)
    if not run.lone:
        sums.items += np.bincount(groups, minlength=whole.n_groups)
        if scale is None:
            _add_numbers(sums, run, run.values - whole.origin, groups)
        else:
            _add_classes(sums, run, _lines(scale, whole.labels), groups)
    elif scale:
        cells = np.repeat(groups, np.diff(run.indptr)) * len(whole.labels) + run.values
        sums.lone += np.bincount(cells, run.weights, sums.lone.size).reshape(sums.lone.shape)
    return sums


def _zeros(whole: _Whole) -> Coincidences:
    n_groups, n_classes = whole.n_groups, len(whole.labels)
    labels, matching, shares, alone = np.zeros((4, n_groups, n_classes))
    items, agreeing, distance = np.zeros((3, n_groups))
    sums = Coincidences(items, labels, matching, shares, alone, agreeing, distance)
    for level in LEVELS if n_classes else ["interval"]:
        sums.disagreement[level], sums.moments[level] = np.zeros(n_groups), np.zeros((n_groups, 3))
    return sums


def _ranks(scale: Nominal) -> Array:
    ranks = scale.ranks()
    return np.arange(len(scale.classes)) if ranks is None else ranks


def _starts(y: Annotations) -> range:
    return range(0, len(y), _RUN_ITEMS)


def _all_runs(y: Annotations) -> Iterator[_Run]:
    return (run for start in _starts(y) for run in _runs(y, start))


def _runs(y: Annotations, start: int) -> list[_Run]:
    """The compared items from ``start`` on, and those that one annotator labelled."""
    run = _run(y, start)
    return [_select(run, items) for items in (run.voices > 1, run.voices == 1) if items.any()]


def _run(y: Annotations, start: int) -> _Run:
    indptr = y.indptr[start : start + _RUN_ITEMS + 1]
    labels = slice(indptr[0], indptr[-1])
    voted = np.flatnonzero(np.diff(indptr))
    positions, indptr = (
        start + voted,
        np.append(0, indptr[voted + 1] - indptr[0]),
    )
    if (first := first_labels(y.annotator_codes[labels], indptr)).all():
        return _Run(positions, indptr, votes_of(y).values[labels], np.diff(indptr))
    own_indptr = np.append(np.flatnonzero(first), len(first))
    repeats, voices = np.diff(own_indptr), np.diff(np.searchsorted(own_indptr, indptr))
    weights = np.repeat(1 / repeats, repeats)
    return _Run(positions, indptr, votes_of(y).values[labels], voices, own_indptr, weights)


def _select(run: _Run, items: Array) -> _Run:
    if items.all():
        return run
    sizes = np.diff(run.indptr)
    labels = np.repeat(items, sizes)
    indptr = np.append(0, np.cumsum(sizes[items]))
    chosen = _Run(run.positions[items], indptr, run.values[labels], run.voices[items])
    if run.own_indptr is None or run.weights is None:
        return chosen
    repeats = np.diff(run.own_indptr)[np.repeat(items, run.voices)]
    return chosen._replace(own_indptr=np.append(0, np.cumsum(repeats)), weights=run.weights[labels])


def _lines(scale: Nominal, totals: Array) -> dict[str, Array]:
    ranks = _ranks(scale)
    # Krippendorff's ordinal distance is the gap between two classes' mid-ranks.
    mid_ranks = np.cumsum(totals[np.argsort(ranks)])[ranks] - totals / 2
    places = {"ordinal": mid_ranks, "interval": class_places(scale)}
    # Centred, so that sums of squares do not cancel on values such as years.
    return {level: line - line[totals.argmax()] for level, line in places.items()}


def _add_classes(sums: Coincidences, run: _Run, lines: dict[str, Array], groups: Array) -> None:
    n_classes, voices = sums.labels.shape[1], run.voices

    def count(indptr: Array) -> sparse.csr_array:
        weights = np.ones(len(run.values)) if run.weights is None else run.weights.copy()
        parts = (weights, run.values.copy(), indptr.astype(np.int32))
        counts = sparse.csr_array(parts, (len(indptr) - 1, n_classes))
        counts.sum_duplicates()
        return counts

    counts, own = count(run.indptr), None if run.own_indptr is None else count(run.own_indptr)
    rows = np.repeat(np.arange(len(voices)), np.diff(counts.indptr))
    with_own = counts.data
    if own is not None:
        squared = own.power(2).tocoo()
        places = (np.repeat(np.arange(len(voices)), voices)[squared.row], squared.col)
        with_own = sparse.csr_array((squared.data, places), counts.shape)[rows, counts.indices]
    cells, size = (groups * n_classes)[rows] + counts.indices, voices.astype(float)[rows]
    pairs = (counts.data**2 - with_own) / (size - 1)
    for total, each in (
        (sums.labels, counts.data),
        (sums.shares, counts.data / size),
        (sums.matching, pairs),
    ):
        total += np.bincount(cells, each, total.size).reshape(total.shape)
    matching = np.bincount(rows, pairs)
    sums.agreeing += np.bincount(groups, matching / voices, sums.n_groups)
    sums.disagreement["nominal"] += np.bincount(groups, voices - matching, sums.n_groups)
    for level, line in lines.items():
        means = None if own is None else own @ line
        _add_line(sums, level, voices, counts @ line, counts @ line**2, means, groups)


def _add_numbers(sums: Coincidences, run: _Run, values: Array, groups: Array) -> None:
    weighted = values if run.weights is None else values * run.weights
    total = np.add.reduceat(weighted, run.indptr[:-1])
    squares = np.add.reduceat(weighted * values, run.indptr[:-1])
    means = None if run.own_indptr is None else np.add.reduceat(weighted, run.own_indptr[:-1])
    _add_line(sums, "interval", run.voices, total, squares, means, groups)


def _add_line(
    sums: Coincidences,
    level: str,
    voices: Array,
    total: Array,
    squares: Array,
    means: Array | None,
    groups: Array,
) -> None:
    """From each item's sums of places and, if some repeat, each of its annotators' mean place."""
    spread = voices * squares - total**2
    if means is not None:
        spread -= squares - np.add.reduceat(means**2, np.cumsum(voices) - voices)
    disagreement = 2 * np.maximum(spread, 0) / (voices - 1)
    sums.disagreement[level] += np.bincount(groups, disagreement, sums.n_groups)
    for power, values in enumerate((voices, total, squares)):
        sums.moments[level][:, power] += np.bincount(groups, values, sums.n_groups)
    if level == "interval":
        sums.distance += np.bincount(groups, disagreement / voices, sums.n_groups)
