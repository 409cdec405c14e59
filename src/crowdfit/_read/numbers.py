"""Finds the numbers in columns of text, however the writer's country spells them."""

from collections.abc import Collection

import polars as pl

from crowdfit._columns.cells import MISSING_MARKERS
from crowdfit._core.errors import InputError, show_some
from crowdfit._core.notices import warn

_EXPONENT = r"([eE][+-]?[0-9]+)?$"
_GROUPED = r"^[+-]?([1-9][0-9]{{0,2}}([{groups} '][0-9]{{3}})+|[0-9]*)([{mark}][0-9]*)?"
# For each decimal mark, numbers with or without separators between the thousands.
_SPELLING = {
    ".": _GROUPED.format(groups=",", mark=".") + _EXPONENT,
    ",": _GROUPED.format(groups=".", mark=",") + _EXPONENT,
}


def type_columns(table: pl.DataFrame, keep: Collection[str], separator: str | None) -> pl.DataFrame:
    """Turn the text columns that hold numbers or truth values into those, but for ``keep``."""
    columns = {column.name: column for column in table}
    texts = {
        name: column
        for name, column in columns.items()
        if column.dtype == pl.String and name not in keep
    }
    plain = pl.DataFrame(texts).cast(pl.Float64, strict=False).fill_nan(None)
    unplain = {}
    for (name, text), numbers in zip(texts.items(), plain, strict=True):
        if numbers.null_count() == text.null_count():
            columns[name] = numbers
        else:
            unplain[name] = _tidy(text)
    percent = {name for name, cells in unplain.items() if cells.str.ends_with("%").all()}
    unplain |= {name: unplain[name].str.strip_chars_end("% ") for name in percent}
    marks = {name: _decimal_marks(cells) for name, cells in unplain.items()}
    has_commas = [","] in marks.values()
    if has_commas:
        # Here "1.250" may well be a thousand and a quarter.
        dotted = {name: texts[name] for name in texts if name not in unplain}
        dotted = {name: text for name, text in dotted.items() if _has(text, r"\.").any()}
        unplain |= dotted
        marks |= {name: _decimal_marks(text) or ["."] for name, text in dotted.items()}
    usual = "," if has_commas or separator == ";" else "."
    for name, cells in unplain.items():
        typed = _convert(cells, marks[name], usual)
        if typed is None:
            columns[name] = texts[name].str.strip_chars().str.normalize("NFC").replace("", None)
        else:
            columns[name] = typed / 100 if name in percent and typed.dtype.is_float() else typed
    return pl.DataFrame(columns)


def _has(cells: pl.Series, pattern: str) -> pl.Series:
    return cells.str.contains(pattern)


def _tidy(text: pl.Series) -> pl.Series:
    """Plain digits and signs without currency, and None for the markers of a missing value."""
    cells = text.str.normalize("NFKC").str.replace_all("\u2212", "-").str.strip_chars()
    missing = cells.str.to_lowercase().is_in([*MISSING_MARKERS, "", "\u2013", "\u2014"])
    cells = cells.set(missing.fill_null(False), None).str.replace_all(r"\s*\p{Sc}\s*", "")
    # Accountants write a negative number as (3.5) or 3.5-.
    return cells.str.replace(r"^\(([0-9., ]+)\)$|^([0-9., ]+)-$", "-${1}${2}")


def _decimal_marks(cells: pl.Series) -> list[str]:
    """The decimal marks under which every cell is a number."""
    if not _has(cells, "[0-9]").all():
        return []
    return [mark for mark, spelling in _SPELLING.items() if _has(cells, spelling).all()]


def _convert(cells: pl.Series, marks: list[str], usual: str) -> pl.Series | None:
    """The column as numbers or truth values, or None if it is text."""
    if marks:
        mark = usual if usual in marks else marks[0]
        groups = r"[, ']" if mark == "." else r"[. ']"
        numbers = (
            cells.str.replace_all(groups, "").str.replace(",", ".").cast(pl.Float64, strict=False)
        )
        if len(marks) > 1 and (unclear := _has(cells, "[.,]")).any():
            row = unclear.arg_true()[0]
            warn(
                f"In the column {cells.name!r}, {cells[row]!r} was read as {numbers[row]:g}. "
                "If that is wrong, save the numbers with a decimal point and no separator "
                "between the thousands."
            )
        return numbers
    lower = cells.str.to_lowercase()
    if lower.drop_nulls().is_in(["true", "false"]).all():
        return lower == "true"
    # Typed by hand, a column can mix the two marks.
    numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False)
    words = (numbers.is_null() & cells.is_not_null()).arg_true()
    if words.is_empty():
        return numbers.fill_nan(None)
    filled = cells.count()
    found = (
        f"The column {cells.name!r} holds numbers, but data row {words[0] + 1:,} has "
        f"{show_some([cells[words[0]]])}"
    )
    if len(words) <= max(1, 0.05 * filled) and numbers.drop_nulls().n_unique() > 10:
        raise InputError(f"{found}. Correct the cell, or empty it if the value is unknown.")
    if len(words) < filled / 2:
        warn(f"{found}, so it was read as categories. If it is numeric, correct or empty the cell.")
    return None
