"""Puts users' ids and classes into sentences."""

from collections.abc import Collection
from itertools import islice

from crowdfit._columns.ids import id_text

_LONGEST = 60


def shorten(value: object, longest: int = _LONGEST) -> str:
    """An id or class as text, cut in the middle if long: both ends tend to tell ids apart."""
    text = id_text(value)
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}...{text[3 - half :]}"


def quote(value: object) -> str:
    """An id or class in quotes, so that the class 1 does not read as a count."""
    return f"'{shorten(value)}'"


def count(number: int, noun: str) -> str:
    """A number with its noun.

    >>> count(1, "item"), count(1200, "item"), count(2, "class")
    ('1 item', '1,200 items', '2 classes')
    """
    plural = "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{'' if number == 1 else plural}"


def percent(share: float) -> str:
    """A whole percentage that never rounds to none or all unless it is.

    >>> percent(0.004), percent(0.256), percent(0.999), percent(1)
    ('<1%', '26%', '>99%', '100%')
    """
    if 0 < share < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def listing(values: Collection[object], most: int = 3) -> str:
    """The first few values, quoted.

    >>> listing(["a", "b"]), listing(range(6))
    ("'a' and 'b'", "'0', '1', '2' and 3 more")
    """
    *others, last = [quote(value) for value in islice(values, most)] + (
        [f"{len(values) - most:,} more"] if len(values) > most else []
    )
    return f"{', '.join(others)} and {last}" if others else last


def figure(number: float, digits: int = 3) -> str:
    """A measurement to a few significant digits, without an exponent unless it is extreme.

    >>> figure(0.012345), figure(12345.6), figure(-2.0), figure(3e20)
    ('0.0123', '12,346', '-2', '3e+20')
    """
    return f"{number:,.0f}" if 10**digits <= abs(number) + 0.5 < 1e12 else f"{number:z.{digits}g}"
