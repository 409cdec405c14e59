"""Reads the numbers in a column, however the writer's country spells them."""

import polars as pl

from crowdfit._columns.cells import filled_text
from crowdfit._core.arrays import Array
from crowdfit._core.notices import warn

# For each decimal mark: what may part the thousands, and the whole spelling of a number.
_GROUPING = {".": "[, ']", ",": "[. ']"}
_SPELLING = {
    mark: rf"^[+-]?([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)([{mark}]\d*)?(e[+-]?\d+)?$"
    for mark, group in _GROUPING.items()
}


def parse_numbers(column: pl.Series, decimal_mark: str = ".") -> Array:
    """Turn a column of text or numbers into floats.

    Decimal commas, separators between the thousands, currency signs and accountants' negatives
    are understood, and true and false are 1 and 0. A percent sign divides by 100 if every number
    has one; otherwise the cells that have one are no numbers.

    Parameters
    ----------
    column : polars.Series
        Cells of any type. Messages use its name.
    decimal_mark : {".", ","}, default="."
        How to read ``1,234`` and ``1.234`` if no cell of the column shows which is meant. A
        warning then gives the reading.

    Returns
    -------
    ndarray of shape (n_cells,)
        NaN where a cell is missing or is no number, which ``filled_text`` tells apart. ``inf``
        stays infinite.

    Examples
    --------
    >>> parse_numbers(pl.Series(["1.234,5", "(2 €)", "n/a", "many"])).tolist()
    [1234.5, -2.0, nan, nan]
    """
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        return column.cast(pl.Float64).to_numpy()
    if decimal_mark == "." and (plain := _plain_numbers(column)) is not None:
        return plain.to_numpy()
    cells, unit = _bare_numbers(column)
    shown = _shown_marks(cells)
    # Typed by hand, a column can mix the two marks, and then neither parts the thousands.
    if len(shown) < 2:
        mark = shown[0] if shown else decimal_mark
        fits = cells.str.contains(_SPELLING[mark]).fill_null(False)
        unclear = (fits & cells.str.contains(r"\d[.,]\d")).arg_true()
        cells = cells.str.replace_all(_GROUPING[mark], "").zip_with(fits, cells)
    numbers = cells.str.replace(",", ".").cast(pl.Float64, strict=False) / unit
    if not shown and len(unclear):
        warn(
            f"In the column {column.name!r}, {column[unclear[0]]!r} was read as "
            f"{numbers[unclear[0]]:g}. If that is wrong, save the numbers with a decimal point "
            "and no separator between the thousands."
        )
    return numbers.to_numpy()


def _plain_numbers(column: pl.Series) -> pl.Series | None:
    """The column as floats if it is text that needs no more than a cast."""
    if column.dtype != pl.String:
        return None
    numbers = column.cast(pl.Float64, strict=False)
    return numbers if numbers.null_count() == column.null_count() else None


def _bare_numbers(column: pl.Series) -> tuple[pl.Series, int]:
    """The cells less currency and percent signs, and what to divide them by."""
    cells = filled_text(column).str.replace_all(r"\s*\p{Sc}\s*", "")
    percent = cells.filter(cells.str.contains(r"\d")).str.ends_with("%")
    unit = 100 if percent.any() and percent.all() else 1
    cells = cells.str.strip_chars_end("% ") if unit > 1 else cells
    # Accountants write a negative number as (3.5) or 3.5-.
    cells = cells.str.replace(r"^\(([\d., ]+)\)$|^([\d., ]+)-$", "-${1}${2}")
    return cells.replace({"true": "1", "false": "0"}), unit


def _shown_marks(cells: pl.Series) -> list[str]:
    """The decimal marks for which some cell is a number under that mark alone."""
    point, comma = (cells.str.contains(spelling) for spelling in _SPELLING.values())
    return [mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()]
