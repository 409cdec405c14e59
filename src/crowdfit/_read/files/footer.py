"""Finds the rows at the foot of a table that sum up the others, by what their cells hold."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from itertools import dropwhile
from unicodedata import normalize

import numpy as np
import polars as pl

from crowdfit._columns.cells import MISSING_MARKERS, as_text
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array
from crowdfit._core.errors import show_some
from crowdfit._core.read_log import ReadLog
from crowdfit._read.files.header_rows import DIGIT, NUMBER
from crowdfit._read.tables.headers import is_summary, name_key

MOST_COLUMNS = 24
_MOST_ROWS = 10
# In a longer table, only a row whose id stands out is worth the sums.
_LONG = 50_000
# Below so many rows, a last one can be their sum by chance.
_FEW = 5
_NUMBERS = re.compile(r"\d+")
_FILE_TYPE = re.compile(r"\.[A-Za-z]\w*$")
_TYPICAL = {"median", "mode", "min", "max"}


def count_footer(columns: list[pl.Series], log: ReadLog) -> int:
    """How many of the last rows can only be totals, means or remarks. ``log`` names them."""
    rows, body = _footer(columns)
    if rows := list(dropwhile(lambda row: _could_be_item(row, body), rows)):
        log.drop("totals row", len(rows))
        log.note(f"Rows that sum up those above are no items: {show_some(_captions(rows), 10)}.")
    return len(rows)


def doubtful_footer(columns: list[pl.Series]) -> list[str]:
    """The ids of last rows that are either items, or such figures as the medians of the rest."""
    return _captions(_footer(columns)[0])


def _footer(columns: list[pl.Series]) -> tuple[list[list[str]], list["_Column"]]:
    """The last rows that may sum up the others, and the columns above them."""
    columns = [column for column in columns[:MOST_COLUMNS] if not column.dtype.is_nested()]
    n_rows = len(columns[0]) if len(columns) > 1 else 0
    if n_rows < 3:
        return [], []
    most = min(_MOST_ROWS, n_rows - 2)
    heads = [_Column(column[: min(max(n_rows - most, 2 * n_rows // 3), 50)]) for column in columns]
    tail = [list(row) for row in zip(*(_cells(c.tail(most)) for c in columns), strict=True)]
    possible = 0
    while possible < most and _may_be_footer(tail[-1 - possible], heads, n_rows > _LONG):
        possible += 1
    for count in range(possible, 0, -1):
        body = [_Column(column[:-count]) for column in columns]
        if all(_is_footer(row, body) for row in tail[-count:]):
            return tail[-count:], body
    return [], []


def _captions(rows: list[list[str]]) -> list[str]:
    return [next(filter(None, row), "") for row in rows]


def _cells(column: pl.Series) -> list[str]:
    return [(cell or "").strip() for cell in as_text(column).to_list()]


class _Column:
    """The cells above a footer."""

    def __init__(self, cells: pl.Series) -> None:
        self.cells = cells

    @cached_property
    def first(self) -> list[str]:
        return [cell for cell in _cells(self.cells.head(200)) if cell]

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(filter(None, _cells(self.cells.head(_LONG))))

    @cached_property
    def numbers(self) -> Array:
        numbers = parse_numbers(self.cells, quiet=True)
        return numbers[np.isfinite(numbers)]

    @cached_property
    def is_numeric(self) -> bool:
        return sum(bool(NUMBER.fullmatch(cell)) for cell in self.first) > len(self.first) / 2

    @cached_property
    def is_coded(self) -> bool:
        """Whether every cell has a digit, as most ids do."""
        return len(self.first) > 1 and all(map(DIGIT.search, self.first))

    @property
    def holds_ids(self) -> bool:
        return len(set(self.first)) == min(len(self.cells), 200)

    def counts_up_to(self, cell: str) -> bool:
        """Whether the column numbers its rows, and ``cell`` is a later number."""
        if not (self.holds_ids and all(map(str.isdecimal, [*self.first, cell]))):
            return False
        numbers = [float(number) for number in (*self.first, cell)]
        return numbers == sorted(numbers) and (len(numbers) > _FEW or numbers[0] < 2)

    def is_like(self, word: str) -> bool:
        """Whether ``word`` is made as the column's ids are."""
        shapes = {_NUMBERS.sub("0", cell) for cell in self.first}
        misfit = len(shapes) == 1 and _NUMBERS.sub("0", word) not in shapes
        return self.is_coded and not (misfit or self.stands_out(word))

    def stands_out(self, word: str) -> bool:
        spaced = " " in word and not any(" " in cell for cell in self.first)
        ending = _FILE_TYPE.search(word)
        is_file = ending is not None and any(cell.endswith(ending[0]) for cell in self.first)
        return self.is_coded and not is_file and (spaced or not DIGIT.search(word))

    def statistics(self, cell: str) -> set[str]:
        """The names of the statistics that ``cell`` equals, to the decimals that it shows."""
        if not len(x := self.numbers):
            return set()
        sizes = np.unique(x, return_counts=True)
        spread = [x.std(), x.std(ddof=1)] if len(x) > 1 else []
        values = {
            "total": [x.sum()],
            "mean": [x.mean()],
            "count": [len(x)],
            "tally": [0, *sizes[1]] if len(sizes[1]) < 2 * _FEW else [],
            "deviation": [*spread, *np.square(spread), *np.divide(spread, len(x) ** 0.5)],
            "median": [np.median(x)],
            "mode": sizes[0][sizes[1] == sizes[1].max()][:3],
            "min": [x.min()],
            "max": [x.max()],
        }
        number = _number(cell)
        decimals = len(cell.rstrip("%").replace(",", ".").partition(".")[2])
        slack = max(0.5 * 10.0 ** -min(decimals, 8) * bool(decimals), 1e-9)
        slack = 0.005 if cell.endswith("%") else slack
        return {name for name, own in values.items() if any(abs(number - v) <= slack for v in own)}


def _number(cell: str) -> float:
    if cell.isdecimal():
        return float(cell)
    return float(parse_numbers(pl.Series([cell]), quiet=True)[0])


def _is_word(cell: str) -> bool:
    return bool(cell) and not NUMBER.fullmatch(cell) and cell.lower() not in MISSING_MARKERS


def _may_be_footer(row: list[str], heads: list[_Column], long: bool) -> bool:
    """A quick look, which most rows fail since they have an id like the others'."""
    words = [(cell, head) for cell, head in zip(row, heads, strict=True) if _is_word(cell)]
    if any(head.is_like(cell) for cell, head in words):
        return False
    if any(head.counts_up_to(cell) for cell, head in zip(row, heads, strict=True)):
        return False
    if any(head.stands_out(cell) for cell, head in words):
        return True
    unseen = [cell not in head.first for cell, head in zip(row, heads, strict=True) if cell]
    return not long and (bool(words) or "" in row or sum(unseen) > 1)


def _is_foreign(cell: str, column: _Column) -> bool:
    """Whether a number could not be one more cell of the column."""
    enough = len(column.cells) >= _FEW
    if not column.is_numeric:
        # An empty column may be that of an annotator who saw only the last item.
        classes = bool(column.first) and (not column.holds_ids or not enough)
        return classes and cell not in column.counts and (enough or cell.isdigit())
    if not enough or len(column.counts) > min(12, 0.8 * column.counts.total()):
        return False
    number, x = _number(cell), column.numbers
    return bool(len(x) and (number > x.max() + 1 or (number % 1 and not (x % 1).any())))


def _is_footer(row: list[str], body: list[_Column]) -> bool:
    captions: list[tuple[str, _Column]] = []
    fits: list[set[str]] = []
    foreign = tallies = 0
    for cell, column in zip(row, body, strict=True):
        if NUMBER.fullmatch(cell):
            alien = _is_foreign(cell, column)
            tallies += alien and not column.is_numeric
            foreign += alien
            fits.append(column.statistics(cell) if column.is_numeric else set())
        elif _is_word(cell) and cell in column.counts:
            fits.append({"mode"} if column.counts[cell] == max(column.counts.values()) else set())
        elif _is_word(cell):
            captions.append((cell, column))
        if len(captions) > 2 or sum(not own for own in fits) - foreign > 1:
            return False
    enough = len(body[0].cells) >= _FEW
    odd = [column for cell, column in captions[:1] if column.stands_out(cell)]
    if not fits:
        # A remark leaves cells blank, unlike an item with its text or with a rare class.
        return enough and "" in row and any(column.holds_ids for column in odd)
    tally = Counter(name for own in fits for name in own)
    shown = {name for name, count in tally.items() if count >= 0.75 * len(fits)}
    ordinary = all(
        cell in column.counts
        for cell, column in zip(row, body, strict=True)
        if NUMBER.fullmatch(cell)
    )
    if ordinary:
        shown &= _TYPICAL | {"total"} if len(fits) > 1 else set()
    blank = [column for cell, column in zip(row, body, strict=True) if not cell]
    no_id = (
        enough
        and not captions
        and any(c is body[0] or not c.is_numeric for c in blank if c.holds_ids)
    )
    if odd or no_id:
        # In a long table, the commonest annotator and label are those of many a true row.
        wide = enough and len(fits) > 1 and all(column.holds_ids for column in odd)
        typical = wide and any(tally[name] == len(fits) for name in _TYPICAL)
        # One large number beside an odd id is an ordinary row of a table of costs.
        return (foreign == len(fits) and len(row) > 2) or bool(shown - _TYPICAL) or typical
    # The id is like any other, so the cells must tell alone, or bear out what it says.
    named = any(_names(cell, shown, 5 if ordinary else 3) for cell, _ in captions)
    named |= bool(foreign and shown) and any(is_summary(cell) for cell, _ in captions)
    if named and (len(fits) > 1 or "total" in shown):
        return True
    if foreign <= len(fits) / 2:
        # Any zero is the tally of a grade that nobody gave.
        shown.discard("tally")
    sure = foreign > len(fits) / 2 or "total" in shown or len(fits) > 3
    summed = bool(shown - _TYPICAL) and sure and len(fits) > 1 and (foreign or _is_measured(body))
    counted = captions and tallies == len(fits) and (tallies > 1 or "" in row)
    return enough and bool(summed or counted)


def _names(caption: str, statistics: Iterable[str], letters: int = 5) -> bool:
    """Whether a caption starts as a statistic does. It takes five letters to rule out "medal"."""
    start = normalize("NFKD", name_key(caption)).encode("ascii", "ignore").decode()
    return any(name[:letters] == start.replace("imum", "")[:letters] for name in statistics)


def _could_be_item(row: list[str], body: list[_Column]) -> bool:
    """A row of medians or modes has an item's labels, and only its id tells it from one."""
    ids = [cell for cell, own in zip(row, body, strict=True) if _is_word(cell) and own.holds_ids]
    labels = {cell for own in body if not own.holds_ids for cell in own.counts}
    known = []
    for cell, own in zip(row, body, strict=True):
        if cell and cell not in ids:
            computed = cell not in own.counts and own.statistics(cell) & {"total", "mean"}
            # On a short sheet, a grade may be the first of its kind, and a sum by chance.
            if computed and len(cell) > 1:
                return False
            known.append(cell in labels or (len(cell) == 1 and not computed))
    named = any(_names(cell, _TYPICAL) or (cell.isalpha() and is_summary(cell)) for cell in ids)
    return bool(ids) and not named and 2 * sum(known) > len(known)


def _is_measured(body: list[_Column]) -> bool:
    """Whether the numbers are so varied that none equals a statistic by chance."""
    return all(len(column.counts) >= _FEW * 2 for column in body if column.is_numeric)
