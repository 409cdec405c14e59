"""Decides what each column of a feature table is, and which are not features at all."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from crowdfit._columns import dates
from crowdfit._columns.cells import filled_text
from crowdfit._columns.ids import class_key
from crowdfit._columns.numbers import has_codes, parse_numbers
from crowdfit._core.errors import InputError, option, show_some
from crowdfit._core.notices import warn
from crowdfit._features import cells

MAX_LEVELS = 100
# A column of mostly numbers with no more values than this may be grades, as in 1, 2, 3+.
_MAX_GRADES = 10
_NEARLY_ALL = 0.9
_MIN_IDS = 20
_MIN_WORDS = 4
# In a code as short as the genotypes AA and Aa, case may be the whole meaning.
_LONGEST_CODE = 2

_TRUTH_NAME = re.compile(r"((true|gold)_?)?labels?|gold|(ground_?)?truth|true_?class|y_?true")
_DOUBTFUL_NAMES = ("class", "target", "answer", "consensus")
_ID_NAME = re.compile(r"(.*_)?id|index|row|unnamed:_\d+|_+index_level_\d+_+|_*unnamed_*\d+|")


@dataclass(frozen=True)
class Column:
    """How one column is read. ``width`` is a vector's length; ``levels`` are a category's."""

    name: str
    kind: Literal["number", "time", "vector", "category"]
    width: int = 1
    levels: list[str] = field(default_factory=list)
    day_first: bool = False


def choose_columns(table: list[pl.Series], locate: cells.Locate, *, has_text: bool) -> list[Column]:
    """Describe the usable columns, and warn of each that is left out."""
    described = [_describe(column, locate) for column in table]
    columns = [entry for entry in described if isinstance(entry, Column)]
    reasons = [entry for entry in described if isinstance(entry, str)]
    if not columns and not has_text:
        why = " ".join(reasons[:5]) or "Add columns that describe the items."
        raise InputError(f"The features have no column to learn from. {why}")
    for reason in reasons:
        warn(reason)
    return columns


def _describe(column: pl.Series, locate: cells.Locate) -> Column | str:
    """The column's reading, or the reason to leave it out."""
    name, dtype = column.name, column.dtype
    plain_name = re.sub(r"[\s-]+", "_", name.strip().casefold())
    if _TRUTH_NAME.fullmatch(plain_name):
        return (
            f"The column {name!r} was left out of the features: it looks like the true label, "
            "and would leak it. Rename it if it is a feature."
        )
    if plain_name in _DOUBTFUL_NAMES:
        warn(f"The column {name!r} is used as a feature. If it holds the true label, remove it.")
    if _ID_NAME.fullmatch(plain_name) and _numbers_the_rows(column):
        return (
            f"The column {name!r} was left out of the features: it numbers the rows. "
            "Rename it if it is a feature."
        )
    if dtype.is_numeric() or dtype in (pl.Boolean, pl.Null):
        return Column(name, "number")
    if dtype.is_temporal():
        return Column(name, "time")
    if cells.is_vector(column):
        return Column(name, "vector", cells.read_vectors(column, locate).shape[1])
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return (
            f"The column {name!r} was left out of the features: it holds {dtype} values. "
            "Give a number, a date, text or a list of numbers in each cell."
        )
    typed = _typed_text(column, locate) if dtype == pl.String else None
    return typed or _category(name, cells.read_text(column))


def _numbers_the_rows(column: pl.Series) -> bool:
    if not (column.dtype.is_numeric() or column.dtype == pl.String) or len(column) < _MIN_IDS:
        return False
    numbers = column.cast(pl.Float64, strict=False)
    return numbers.n_unique() == len(numbers) and bool((numbers % 1 == 0).all())


def _typed_text(column: pl.Series, locate: cells.Locate) -> Column | None:
    """The reading of text that spells dates, lists or mostly numbers. Strays fail when read."""
    name, text = column.name, filled_text(column).drop_nulls()
    if has_codes(text):
        return None
    numbers = pl.Series(parse_numbers(text, quiet=True), nan_to_null=True)
    if numbers.count() > numbers.null_count():
        stray = text.filter(numbers.is_null()).unique(maintain_order=True)
        few_strays = _nearly_all(numbers) or len(stray) == 1
        if few_strays and numbers.drop_nulls().n_unique() > _MAX_GRADES:
            return Column(name, "number")
        warn(
            f"The feature {name!r} is read as categories, since it has {show_some(stray, 3)} "
            "among its numbers. If it is a number, correct those cells or leave them blank."
        )
    elif _nearly_all(dates.parse_times(text)):
        if dates.has_unknown_order(text):
            warn(
                f"The dates in the feature {name!r}, such as {show_some(text, 1)}, were read with "
                "the month first. If the day is first, write them as 2024-03-31."
            )
        return Column(name, "time", day_first=bool(dates.shown_day_first(text)))
    elif _nearly_all(cells.parse_vectors(text)):
        return Column(name, "vector", cells.read_vectors(column, locate).shape[1])
    return None


def _nearly_all(parsed: pl.Series) -> bool:
    return parsed.count() >= _NEARLY_ALL * len(parsed)


def _category(name: str, text: pl.Series) -> Column | str:
    filled = text.filter(text != "")
    distinct = filled.unique()
    seldom_repeats = len(distinct) > len(filled) / 2
    # Scripts without spaces hold about a word in every two characters.
    words = distinct.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}|\S+")
    if words.sum() >= _MIN_WORDS * len(words) and (seldom_repeats or len(distinct) > MAX_LEVELS):
        return (
            f"The column {name!r} was left out of the features: it looks like free text. To learn "
            f"from it, name it with {option('text', name)}."
        )
    if seldom_repeats and len(distinct) > _MIN_IDS:
        return (
            f"The column {name!r} was left out of the features: with {len(distinct):,} different "
            f"values in {len(filled):,} rows it looks like an id. If it is text, use "
            f"{option('text')}."
        )
    levels = _levels(text)
    if len(levels) > MAX_LEVELS:
        warn(
            f"The feature {name!r} has {len(levels):,} categories. The {MAX_LEVELS} commonest are "
            "told apart, and the rest count as one."
        )
    return Column(name, "category", levels=sorted(levels[:MAX_LEVELS]))


def _levels(text: pl.Series) -> list[str]:
    """Each category in its commonest spelling, the commonest category first."""
    counts = text.alias("level").value_counts().sort(["count", "level"], descending=[True, False])
    spellings: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for level, count in counts.rows():
        key = level if len(level) <= _LONGEST_CODE else class_key(level)
        totals[spellings.setdefault(key, level)] += count
    return [level for level, _ in totals.most_common()]
