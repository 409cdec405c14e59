"""Splits items by one feature at a time, in ways that can be said in words."""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from crowdfit._columns.encode import unnamed
from crowdfit._columns.numbers import parse_numbers
from crowdfit._columns.wording import quote, shorten
from crowdfit._core.arrays import Array
from crowdfit._features import cells
from crowdfit._features.join import ID_COLUMN

_BINS = 10
_MOST_TERMS = 1000
_FEWEST_ITEMS = 10
_WORDS_IN_PROSE = 4
_WORD = r"\w+(?:'\w+)?"


class Conditions(NamedTuple):
    """Conditions on one feature. Each is a union of bins, and an item may be in several bins."""

    bins: sparse.csr_array  # (item, bin)
    unions: Any  # (bin, condition), dense or sparse
    describe: Callable[[int], str]


def conditions_on(table: Any) -> Iterator[Conditions]:
    """Conditions on each feature of a frame, an array or a sparse matrix."""
    if sparse.issparse(table):
        yield from _nonzero(table)
    elif isinstance(table, pl.DataFrame):
        for column in table.drop(ID_COLUMN, strict=False):
            yield from _on_column(column)
    elif table.dtype.kind in "biuf":
        for position, values in enumerate(table.reshape(len(table), -1).T):
            yield from _ranges(f"feature {position}", values.astype(float))


def _on_column(column: pl.Series) -> Iterator[Conditions]:
    name, column = shorten(column.name), unnamed(column)
    if column.dtype.is_numeric():
        yield from _ranges(name, column.cast(pl.Float64).to_numpy())
    elif column.dtype in (pl.Date, pl.Datetime):
        days = column.cast(pl.Date).to_physical().cast(pl.Float64).to_numpy()
        yield from _ranges(name, days, lambda day: str(np.datetime64(int(day), "D")))
    elif column.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean):
        text = cells.read_text(column)
        numbers = pl.Series(parse_numbers(text), nan_to_null=True)
        words = text.str.to_lowercase().str.extract_all(_WORD)
        if numbers.n_unique() > _BINS and numbers.count() > len(text) / 2:
            yield from _ranges(name, numbers.to_numpy())
        elif words.list.len().sum() >= _WORDS_IN_PROSE * len(text) and text.n_unique() > _BINS:
            yield from _ranges(f"the word count of {name}", words.list.len().to_numpy() * 1.0)
            yield from _terms(words, lambda word: f"{name} contains {quote(word)}")
        else:
            levels = text.reshape((-1, 1)).arr.to_list()
            yield from _terms(
                levels, lambda level: f"{name} is {(level and quote(level)) or 'blank'}"
            )


def _ranges(
    name: str, values: Array, show: Callable[[float], str] = "{:.10g}".format
) -> Iterator[Conditions]:
    """Every run of neighbouring tenths of the values."""
    known = np.flatnonzero(np.isfinite(values))
    if not len(known):
        return
    ordered = np.sort(values[known])
    # The smallest value above the least is a cut too, so that a rare 1 among 0s gets its own bin.
    second = ordered[min(np.searchsorted(ordered, ordered[0], "right"), len(ordered) - 1)]
    cuts = np.unique(_rounded(ordered[np.arange(1, _BINS) * len(ordered) // _BINS], ordered))
    cuts = cuts[cuts > ordered[0]] if cuts[-1] > ordered[0] else np.array([second])
    members = (known, np.searchsorted(cuts, values[known], "right"))
    n_bins = len(cuts) + 1
    spans = np.array([span for span in combinations(range(n_bins + 1), 2) if span != (0, n_bins)])
    places = np.arange(n_bins)[:, None]

    def describe(condition: int) -> str:
        start, stop = spans[condition]
        if start == 0:
            return f"{name} is below {show(cuts[stop - 1])}"
        if stop == n_bins:
            return f"{name} is at least {show(cuts[start - 1])}"
        return f"{name} is at least {show(cuts[start - 1])} and below {show(cuts[stop - 1])}"

    bins = sparse.csr_array((np.ones(len(known)), members), (len(values), n_bins))
    yield Conditions(bins, ((places >= spans[:, 0]) & (places < spans[:, 1])) * 1.0, describe)


def _rounded(cuts: Array, ordered: Array) -> Array:
    """Cuts with no more digits than their spread needs, so that the words state the exact rule."""
    spread = cuts[-1] - cuts[0] or ordered[-1] - ordered[0] or 1
    return cuts.round(2 - int(np.floor(np.log10(spread))))


def _terms(lists: pl.Series, describe: Callable[[str], str]) -> Iterator[Conditions]:
    """Whether an item's list holds a term, for the commonest terms."""
    held = lists.list.unique().to_frame("term").with_row_index("row").explode("term").drop_nulls()
    counts = held["term"].value_counts().filter(pl.col("count") >= _FEWEST_ITEMS)
    terms = counts.sort("count", "term", descending=[True, False]).head(_MOST_TERMS)
    if len(terms):
        held = held.join(terms.with_row_index("bin"), on="term")
        members = (held["row"].to_numpy(), held["bin"].to_numpy())
        bins = sparse.csr_array((np.ones(len(held)), members), (len(lists), len(terms)))
        yield Conditions(bins, sparse.eye_array(len(terms)), lambda at: describe(terms["term"][at]))


def _nonzero(matrix: sparse.csr_array) -> Iterator[Conditions]:
    present = (matrix != 0).astype(float)
    columns = np.argsort(-present.sum(axis=0), kind="stable")[:_MOST_TERMS]
    yield Conditions(
        present[:, columns],
        sparse.eye_array(len(columns)),
        lambda at: f"feature {columns[at]} is not zero",
    )
