"""Dates and times as seconds, from typed columns or from lower-case text."""

import polars as pl

_YEAR_FIRST = r"^(\d{4})[/.](\d\d?)[/.](\d\d?)\b"
_DOTTED = r"^(\d\d?)\.(\d\d?)\.(\d{4})\b"
_EITHER_ORDER = r"^(\d\d?)[/-](\d\d?)[/-](\d{4})\b"
_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %I:%M %p", " %I:%M:%S %p")
_NAMED_MONTHS = ("%d %B %Y", "%d-%B-%Y", "%B %d, %Y")


def parse_times(text: pl.Series, day_first: bool = False) -> pl.Series:
    """Seconds, or null for what is no date or time.

    ``day_first`` says how to read 03/04/2024, unless other cells show the order.
    """
    shown = shown_day_first(text)
    order = "$3-$2-$1" if (day_first if shown is None else shown) else "$3-$1-$2"
    iso = (
        text.str.replace(_YEAR_FIRST, "$1-$2-$3")
        .str.replace(_DOTTED, "$3-$2-$1")
        .str.replace(_EITHER_ORDER, order)
        .str.replace(r"(\d)t(\d)", "$1 $2")
        .str.replace(r"( utc|z)$", "+00:00")
    )
    # Without a year of four digits, a parser would take 1-2-3 for a date.
    iso = iso.set(~iso.str.contains(r"\d{4}"), None)
    forms = [*(f"%Y-%m-%d{clock}" for clock in _CLOCKS), *_NAMED_MONTHS]
    readings = [iso.str.to_datetime(form, strict=False) for form in forms]
    readings.append(text.str.to_time("%H:%M:%S%.f", strict=False))
    return pl.select(pl.coalesce(map(seconds, readings))).to_series().alias(text.name)


def shown_day_first(text: pl.Series) -> bool | None:
    """Whether dates such as 24/03/2024 put the day first; None if no cell shows it."""
    first, second = (
        (text.str.extract(_EITHER_ORDER, group).cast(pl.Int8, strict=False) > 12).sum()
        for group in (1, 2)
    )
    return None if first == second else bool(first > second)


def has_unknown_order(text: pl.Series) -> bool:
    """Whether the dates could have the day or the month first."""
    return shown_day_first(text) is None and text.str.contains(_EITHER_ORDER).any()


def seconds(column: pl.Series) -> pl.Series:
    """A typed date, time or duration as seconds."""
    if column.dtype == pl.Time:
        column = column.cast(pl.Duration("us"))
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    return column.dt.epoch("us") / 1e6
