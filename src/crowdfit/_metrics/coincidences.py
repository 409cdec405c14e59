"""One pass over the labels, giving the additive sums behind alpha, kappa and Gwet's figures.

Only different annotators can agree. Someone who labelled an item ``r`` times has one voice on it:
each of their labels weighs ``1 / r``, and none is paired with another of their own. Every sum is
then what one label picked at random from each annotator would give on average.
"""

from collections.abc import Callable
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
    """What a part of the labels needs to know of them all."""

    items: int  # that are compared
    labels: Array  # (class,) their labels
    origin: float  # one of them, if they are numbers: sums of squares add only about one origin


def sum_by_position(y: AnyPlace, seed: int) -> Coincidences:
    """The sums, with each item's group set by its position, wherever the labels are held."""
    if isinstance(y, Annotations):
        return _sum(y, partial(_by_position, seed, 0))
    items, labels, origins = zip(*y.gather(lambda part: _whole(part, _runs(part))), strict=True)
    whole = _Whole(sum(items), np.sum(labels, axis=0), origins[np.argmax(np.array(items) > 0)])
    parts = y.gather_at(lambda part, first: _sum(part, partial(_by_position, seed, first), whole))
    return reduce(_add, parts)


def sum_coincidences(y: Annotations, rng: np.random.Generator) -> Coincidences:
    """The sums, with the compared items dealt evenly. ``rng`` decides only their groups."""
    dealt = 0

    def deal(run: _Run, n_groups: int) -> Array:
        nonlocal dealt
        if run.voices[0] == 1:
            return rng.integers(n_groups, size=len(run.voices))
        groups = (dealt + rng.permutation(len(run.voices))) % n_groups
        dealt += len(run.voices)
        return groups

    return _sum(y, deal)


def _by_position(seed: int, first_item: int, run: _Run, n_groups: int) -> Array:
    """Each ``n_groups`` items in a row go to different groups, starting from a random one."""
    turns = np.random.default_rng(seed).integers(n_groups, size=_TURNS)
    positions = run.positions + np.int64(first_item)
    return (positions + turns[positions // n_groups % _TURNS]) % n_groups


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, Coincidences):
        return Coincidences(**_add(vars(left), vars(right)))
    if isinstance(left, dict):
        return {name: _add(value, right[name]) for name, value in left.items()}
    return left + right


def _whole(y: Annotations, runs: list[_Run]) -> _Whole:
    scale, compared = class_scale(y), [run for run in runs if run.voices[0] > 1]
    labels = np.zeros(len(scale.classes) if scale else 0)
    for run in compared if scale else ():
        labels += np.bincount(run.values, run.weights, len(labels))
    origin = float(compared[0].values[0]) if compared else 0.0
    return _Whole(sum(len(run.voices) for run in compared), labels, origin)


def _sum(
    y: Annotations, deal: Callable[[_Run, int], Array], whole: _Whole | None = None
) -> Coincidences:
    """The sums of all items or of some of a ``whole``. ``deal`` gives the groups of a run's."""
    scale, runs = class_scale(y), _runs(y)
    n_items, totals, origin = whole or _whole(y, runs)
    n_groups, n_classes = min(n_items, _MOST_GROUPS), len(totals)
    if not n_groups:
        return _zeros(n_groups, n_classes)
    lines = _lines(scale, totals) if scale else {}

    def sum_run(dealt: tuple[_Run, Array]) -> Coincidences:
        run, groups, sums = dealt[0], dealt[1].astype(np.intp), _zeros(n_groups, n_classes)
        if run.voices[0] == 1:
            cells = np.repeat(groups, np.diff(run.indptr)) * n_classes + run.values
            sums.lone += np.bincount(cells, run.weights, sums.lone.size).reshape(sums.lone.shape)
            return sums
        sums.items += np.bincount(groups, minlength=n_groups)
        if scale is None:
            _add_numbers(sums, run, run.values - origin, groups)
        else:
            _add_classes(sums, run, lines, groups)
        return sums

    deals = [(run, deal(run, n_groups).astype("i2")) for run in runs if scale or run.voices[0] > 1]
    return reduce(_add, map_in_order(sum_run, deals), _zeros(n_groups, n_classes))


def _zeros(n_groups: int, n_classes: int) -> Coincidences:
    labels, matching, shares, alone = np.zeros((4, n_groups, n_classes))
    items, agreeing, distance = np.zeros((3, n_groups))
    sums = Coincidences(items, labels, matching, shares, alone, agreeing, distance)
    for level in LEVELS if n_classes else ["interval"]:
        sums.disagreement[level], sums.moments[level] = np.zeros(n_groups), np.zeros((n_groups, 3))
    return sums


def _ranks(scale: Nominal) -> Array:
    ranks = scale.ranks()
    return np.arange(len(scale.classes)) if ranks is None else ranks


def _runs(y: Annotations) -> list[_Run]:
    """Runs of compared items, and then runs of those that one annotator labelled."""
    mixed = [_run(y, start) for start in range(0, len(y), _RUN_ITEMS)]
    marked = [(run, run.voices > 1) for run in mixed] + [(run, run.voices == 1) for run in mixed]
    return [_select(run, items) for run, items in marked if items.any()]


def _run(y: Annotations, start: int) -> _Run:
    indptr = y.indptr[start : start + _RUN_ITEMS + 1]
    labels = slice(indptr[0], indptr[-1])
    voted = np.flatnonzero(np.diff(indptr))
    positions, indptr = (
        (start + voted).astype(np.int32),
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
