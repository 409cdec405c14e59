"""Two annotators side by side, on the items that both labelled.

    kappa = 1 - mean distance within items / mean distance between any two of their labels

The distance is 0 or 1 (Cohen, 1960), or the absolute or squared difference (Cohen, 1968). The
standard error is that of Fleiss, Cohen & Everitt, Psychological Bulletin 72(5), 1969.
"""

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
import scipy

from crowdfit._columns.ids import id_series, id_text, match_ids
from crowdfit._columns.wording import count, quote, shorten
from crowdfit._core.arrays import Z_95, Array, object_array
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._labels.annotations import Annotations
from crowdfit._metrics.coincidences import class_places, class_scale
from crowdfit._metrics.kappa import WHY_NO_KAPPA, last_votes
from crowdfit._metrics.statistic import (
    FEWEST_FOR_INTERVAL,
    WHY_NO_INTERVAL,
    Statistic,
    Table,
    statistic_table,
)

_MOST_PRINTED_CLASSES = 20
_TITLES = {
    "raw": "Labels that match",
    "kappa": "Cohen's kappa",
    "kappa_linear": "Cohen's kappa, linear weights",
    "kappa_quadratic": "Cohen's kappa, quadratic weights",
    "difference": "Mean difference, first less second",
}


@dataclass(frozen=True)
class PairAgreement:
    """How two annotators agree.

    Attributes
    ----------
    annotator, other : hashable
        Their ids.
    items : int
        How many items both labelled.
    figures : dict of Statistic
        "raw" and "kappa" for classes. "kappa_linear", "kappa_quadratic" and "difference" for
        numbers, and for classes whose order is known.
    table : polars.DataFrame or None
        Counts of items: ``label`` is the class that ``annotator`` gave, and each further column is
        a class that ``other`` gave, named ``other_<class>``. None for numbers.
    """

    annotator: Hashable
    other: Hashable
    items: int
    figures: dict[str, Statistic]
    table: pl.DataFrame | None

    def summary(self) -> dict[str, Any]:
        """All of it as JSON values."""
        summary = {
            "annotators": [id_text(self.annotator), id_text(self.other)],
            "items": self.items,
        }
        summary |= {name: asdict(figure) for name, figure in self.figures.items()}
        if self.table is None:
            return summary
        rows = self.table.rows()
        classes, counts = [id_text(row[0]) for row in rows], [list(row[1:]) for row in rows]
        return summary | {"classes": classes, "table": counts}

    def tables(self) -> list[Table]:
        """The figures and the cross-table, for printing."""
        first, second = quote(self.annotator), quote(self.other)
        title = f"{first} and {second} on {count(self.items, 'item')}"
        figures = statistic_table(title, {_TITLES[key]: f for key, f in self.figures.items()})
        if self.table is None or len(self.table) > _MOST_PRINTED_CLASSES:
            return [figures]
        names = [shorten(value, 16) for value in self.table["label"]]
        rows = [
            [name, *map(str, row[1:])] for name, row in zip(names, self.table.rows(), strict=True)
        ]
        return [figures, [[f"{first} down, {second} across", *names], *rows]]


def compare_pair(y: Annotations, pair: Any) -> PairAgreement:
    """Compare the two annotators whose ids are in ``pair``. Of repeated labels the last counts."""
    codes = find_pair(y, pair)
    (items, _, first), (others, _, second) = (last_votes(y, np.array([code])) for code in codes)
    _, ours, theirs = np.intersect1d(items, others, assume_unique=True, return_indices=True)
    first, second, ids = first[ours], second[theirs], y.annotators[codes].tolist()
    if not len(first):
        raise InputError(
            f"The annotators {show_some(ids)} labelled no item in common. Give {option('pair')} "
            "two who did."
        )
    if (scale := class_scale(y)) is None:
        return PairAgreement(ids[0], ids[1], len(first), _on_a_line(first, second), None)
    n_classes = len(scale.classes)
    counts = np.bincount(first * n_classes + second, minlength=n_classes**2).reshape(n_classes, -1)
    ours, theirs = counts.sum(axis=1) / len(first), counts.sum(axis=0) / len(first)
    kappa = _kappa(1.0 * (first != second), 1 - theirs[first], 1 - ours[second])
    figures = {"raw": _share(int(np.trace(counts)), len(first)), "kappa": kappa}
    if (ranks := scale.ranks()) is not None:
        places = class_places(scale)
        figures |= _on_a_line(places[first], places[second])
    order = np.arange(n_classes) if ranks is None else np.argsort(ranks)
    columns = [pl.Series(f"other_{id_text(scale.classes[at])}", counts[order, at]) for at in order]
    table = pl.DataFrame([id_series("label", scale.classes[order]), *columns])
    return PairAgreement(ids[0], ids[1], len(first), figures, table)


def find_pair(y: Annotations, pair: Any) -> Array:
    """The codes of the two annotators whose ids are in ``pair``."""
    ids = object_array(list(pair) if isinstance(pair, list | tuple | np.ndarray) else [pair])
    codes = match_ids(ids, y.annotators)
    if len(codes) != 2 or codes.min() < 0 or codes[0] == codes[1]:
        raise InputError(
            f"{option('pair')} takes two different annotators, and got {show_some(ids)}. The "
            f"annotators are {show_some(y.annotators, 20)}."
        )
    return codes


def _on_a_line(first: Array, second: Array) -> dict[str, Statistic]:
    first, second = first - float(first[0]), second - float(first[0])
    gap = first - second
    squared = [(a - b.mean()) ** 2 + b.var() for a, b in ((first, second), (second, first))]
    difference = Statistic(mean := float(gap.mean()), why=WHY_NO_INTERVAL)
    if len(gap) >= FEWEST_FOR_INTERVAL:
        reach = float(
            scipy.special.stdtrit(len(gap) - 1, 0.975) * gap.std(ddof=1) / np.sqrt(len(gap))
        )
        difference = Statistic(mean, mean - reach, mean + reach)
    return {
        "kappa_linear": _kappa(np.abs(gap), _mean_gaps(first, second), _mean_gaps(second, first)),
        "kappa_quadratic": _kappa(gap**2, *squared),
        "difference": difference,
    }


def _mean_gaps(values: Array, others: Array) -> Array:
    """Each value's mean absolute difference from ``others``."""
    others = np.sort(others)
    below, running = np.searchsorted(others, values), np.append(0, np.cumsum(others))
    return (values * (2 * below - len(others)) + running[-1] - 2 * running[below]) / len(others)


def _kappa(distance: Array, from_first: Array, from_second: Array) -> Statistic:
    """From each item's distance, and each label's mean distance from the other annotator's."""
    if (expected := from_first.mean()) <= 0:
        return Statistic(None, why=WHY_NO_KAPPA)
    kappa = float(1 - distance.mean() / expected)
    if len(distance) < FEWEST_FOR_INTERVAL:
        return Statistic(kappa, why=WHY_NO_INTERVAL)
    influence = (distance - (1 - kappa) * (from_first + from_second)) / expected
    reach = float(Z_95 * influence.std() / np.sqrt(len(distance)))
    return Statistic(kappa, max(kappa - reach, -1.0), min(kappa + reach, 1.0))


def _share(hits: int, trials: int) -> Statistic:
    """With Clopper and Pearson's interval."""
    low = float(scipy.special.betaincinv(hits, trials - hits + 1, 0.025)) if hits else 0.0
    high = float(scipy.special.betaincinv(hits + 1, trials - hits, 0.975)) if hits < trials else 1.0
    return Statistic(hits / trials, low, high)
