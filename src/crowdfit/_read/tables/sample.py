"""A sample of a wide table's cells, and the measures by which its columns are compared."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_uppercase
from typing import Any

import numpy as np

from crowdfit._columns.cells import MISSING_MARKERS, class_keys
from crowdfit._columns.encode import Encoded, concat, encode
from crowdfit._columns.ids import class_key, id_texts
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array

_ROWS, _CELLS = 1000, 60_000
# With more different numbers than this, equal ones say little.
_MANY = 12
_LETTER = re.compile(r"(?<![^\W_])[A-Za-z]$|(?<=[a-z])[A-Z]$")


@dataclass(frozen=True)
class Sample:
    """Evenly spaced rows, in their order. Markers such as "NA" are blank."""

    names: list[Any]
    # Row by column. A class has one code in every column, and a blank has -1.
    codes: Array
    # NaN for a blank or a word.
    numbers: Array

    @classmethod
    def of(cls, columns: Mapping[Any, Encoded], missing: Sequence[Any] = ()) -> "Sample":
        """Sample columns of one length."""
        if not columns:
            return cls([], np.empty((0, 0), dtype=np.int32), np.empty((0, 0)))
        n_rows = len(next(iter(columns.values())).codes)
        size = min(n_rows, _ROWS, max(30, _CELLS // len(columns)))
        rows = np.linspace(0, n_rows - 1, size).round().astype(np.int64)
        cells = concat([column.rows(rows).used() for column in columns.values()])
        texts = id_texts(cells.values)
        numbers = parse_numbers(texts, quiet=True)
        markers = MISSING_MARKERS - {"none", "nil"} | class_keys(missing)
        keys = encode([None if (key := class_key(text)) in markers else key for text in texts])
        codes = np.append(keys.codes, -1)[cells.codes].reshape(len(columns), size).T
        numbers = np.append(numbers, np.nan)[cells.codes].reshape(len(columns), size).T
        return cls(
            list(columns), codes, np.where((codes >= 0) & (abs(numbers) < 1e100), numbers, np.nan)
        )

    def only(self, names: Sequence[Any]) -> "Sample":
        """The same rows of some columns."""
        position = {name: index for index, name in enumerate(self.names)}
        kept = [position[name] for name in names]
        return Sample(list(names), self.codes[:, kept], self.numbers[:, kept])

    def is_numeric(self, columns: Any = slice(None)) -> bool:
        """Whether these columns hold numbers, but for the odd word."""
        filled = np.count_nonzero(self.codes[:, columns] >= 0)
        return bool(np.isfinite(self.numbers[:, columns]).sum() >= 0.95 * filled > 0)

    def classes(self, column: int) -> Array:
        """The codes that a column uses."""
        return np.unique(self.codes[:, column][self.codes[:, column] >= 0])

    def share_within(self, column: int, others: Sequence[int]) -> float:
        """The share of a column's cells whose value one of the ``others`` has too."""
        own = self.codes[:, column][self.codes[:, column] >= 0]
        return float(np.isin(own, self.codes[:, others]).mean()) if len(own) else 0.0

    def as_classes(self) -> "Sample":
        """The same cells, with numbers taken for the codes of classes."""
        return Sample(self.names, self.codes, np.full(self.codes.shape, np.nan))

    def accord(self, first: int, second: int) -> float:
        """Agreement beyond chance: Lin's concordance for numbers, and otherwise Cohen's kappa."""
        pair = [first, second]
        if self.is_numeric(pair):
            a, b = self.numbers[:, pair][np.isfinite(self.numbers[:, pair]).all(axis=1)].T
            if len(a) < 2 or not (chance := a.var() + b.var() + (a.mean() - b.mean()) ** 2):
                return 0.0
            return float(1 - np.mean((a - b) ** 2) / chance)
        a, b = self.codes[:, pair][(self.codes[:, pair] >= 0).all(axis=1)].T
        if len(a) < 2:
            return 0.0
        size = max(a.max(), b.max()) + 1
        chance = 1 - np.bincount(a, minlength=size) @ np.bincount(b, minlength=size) / len(a) ** 2
        return float(1 - np.mean(a != b) / chance) if chance else 0.0

    def mean_accord(self, pairs: Sequence[tuple[int, int]]) -> float:
        """The mean ``accord`` of up to 60 of the pairs."""
        chosen = pairs[:: len(pairs) // 60 + 1]
        return float(np.mean([self.accord(*pair) for pair in chosen])) if pairs else 0.0

    def likeness(self, *, as_grades: bool = False) -> tuple[float, float]:
        """How far beyond chance the cells of one row are alike, and those of one column.

        Near numbers count as alike if there are many different ones, or ``as_grades``.
        """
        measured = self.is_numeric() and (as_grades or len(np.unique(self.codes)) > _MANY)
        filled = np.isfinite(self.numbers) if measured else self.codes >= 0
        cells = (self.numbers if measured else self.codes)[filled]
        spread = _variance if measured else _disagreement
        if not (chance := spread(np.zeros(len(cells), dtype=np.int64), cells)) > 0:
            return 0.0, 0.0
        in_rows, in_columns = (1 - spread(group, cells) / chance for group in np.nonzero(filled))
        return float(np.nan_to_num(in_rows)), float(np.nan_to_num(in_columns))


def _disagreement(groups: Array, codes: Array) -> float:
    """The share of pairs within a group that differ."""
    sizes = np.bincount(groups)
    alike = np.unique(groups * (int(codes.max(initial=0)) + 1) + codes, return_counts=True)[1]
    pairs = sizes @ (sizes - 1)
    return float(1 - alike @ (alike - 1) / pairs) if pairs else np.nan


def _variance(groups: Array, numbers: Array) -> float:
    """The pooled variance within the groups."""
    sizes = np.bincount(groups)
    means = np.bincount(groups, numbers) / np.maximum(sizes, 1)
    freedom = len(numbers) - np.count_nonzero(sizes)
    return float(np.sum((numbers - means[groups]) ** 2) / freedom) if freedom else np.nan


def numbered_alike(names: Sequence[Any]) -> list[Any]:
    """The largest set of names that differ only in their numbers, as rater1 and rater2 do.

    Letters that run on from A, as in "Rater A" and "Rater B", are numbers too.
    """
    stems = {name: re.sub(r"\d+", "0", str(name)) for name in names}
    last = {name: found[0].upper() for name in names if (found := _LETTER.search(str(name)))}
    run = set(takewhile(set(last.values()).__contains__, ascii_uppercase))
    stems |= {name: stems[name][:-1] + "0" for name, letter in last.items() if letter in run}
    sizes = Counter(stem for stem in stems.values() if "0" in stem)
    stem = max(sizes, key=sizes.__getitem__, default="")
    return [name for name in names if stems[name] == stem] if sizes[stem] > 1 else []
