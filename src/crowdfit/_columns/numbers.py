"""Types cells of text: finds the numbers, however the writer's country spells them."""

from collections.abc import Collection

import numpy as np
import polars as pl

from crowdfit._columns.cells import filled_text
from crowdfit._columns.encode import unnamed
from crowdfit._core.arrays import Array
from crowdfit._core.forks import check_not_forked
from crowdfit._core.notices import warn

# For each decimal mark: what may part the thousands, and the whole spelling of a number.
_GROUPING = {".": "[, ']", ",": "[. ']"}
_SPELLING = {
    mark: rf"^[+-]?([1-9]\d{{0,2}}({group}\d{{3}})+|\d*)([{mark}]\d*)?(e[+-]?\d+)?$"
    for mark, group in _GROUPING.items()
}


def parse_numbers(column: pl.Series, decimal_mark: str = ".", *, quiet: bool = False) -> Array:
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
    quiet : bool, default=False
        Whether to leave out that warning, as a check that only looks at the column does.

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
    check_not_forked()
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
    if not (shown or quiet) and len(unclear):
        warn(
            f"In the column {column.name!r}, {column[unclear[0]]!r} was read as "
            f"{numbers[unclear[0]]:g}. If that is wrong, save the numbers with a decimal point "
            "and no separator between the thousands."
        )
    return numbers.to_numpy()


def type_columns(
    table: pl.DataFrame, keep: Collection[str] = (), decimal_mark: str = "."
) -> pl.DataFrame:
    """Give a table's columns of text the types that their cells spell.

    Parameters
    ----------
    table : polars.DataFrame
        From any source. Columns that already have a type are left alone.
    keep : collection of str
        The names of columns to leave as they are.
    decimal_mark : {".", ","}, default="."
        The mark that the source suggests. It decides only where no column shows a decimal comma,
        and only for columns that are not plain numbers.

    Returns
    -------
    polars.DataFrame
        A column whose cells are all numbers or missing is Float64, and one of true and false is
        Boolean. Other text, and codes such as ``007``, stay text without outer spaces.
    """
    columns = {column.name: column for column in table}
    texts = [column for column in table if column.dtype == pl.String and column.name not in keep]
    numeric = {text.name for text in texts if _all_numbers(text)}
    spelled = {name for name in numeric if _plain_numbers(columns[name]) is None}
    commas = any(_shown_marks(_bare_numbers(columns[name])[0]) == [","] for name in spelled)
    for text in texts:
        if text.name not in numeric:
            typed = unnamed(text).str.strip_chars().str.normalize("NFC").replace("", None)
        elif text.name in spelled and _all_truth_values(cells := filled_text(text)):
            typed = cells == "true"
        else:
            mark = "," if commas else decimal_mark if text.name in spelled else "."
            typed = pl.Series(parse_numbers(text, mark), nan_to_null=True)
        columns[text.name] = typed
    return pl.DataFrame(columns)


def has_codes(text: pl.Series) -> bool:
    """Whether some cell has leading zeros, as postcodes and other codes do."""
    return unnamed(text).str.contains(r"^\s*0\d+\s*$").any()


def _all_numbers(text: pl.Series) -> bool:
    gaps = np.isnan(parse_numbers(text, quiet=True))
    return not (gaps.any() and filled_text(text.filter(gaps)).count()) and not has_codes(text)


def _all_truth_values(cells: pl.Series) -> bool:
    return cells.count() > 0 and cells.is_in(["true", "false"]).all()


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
