"""Finds the order of classes in the numbers that they carry. The alphabet is never an order."""

import re

import numpy as np
import polars as pl

from crowdfit._columns.ids import class_key, id_text
from crowdfit._columns.numbers import parse_numbers
from crowdfit._core.arrays import Array

_NUMBER = r"[+-]?(?:\d+(?:[.,]\d+)*|\.\d+)"
# "3", "0 - none", "4 = good", "2) fair"; and "good (4)", "good = 4". A range is not among them.
_ANCHORED = re.compile(
    rf"[(\[]?({_NUMBER})\s*(?:(?:[-\u2013\u2014:=()\[\]_,]|\.\s)\s*[^\d\s].*|[)\]])?"
    rf"|\D+?(?:[(\[=:]|\s[-\u2013\u2014]\s)\s*({_NUMBER})[)\]]?"
)
# "10%", "Grade 2", "4 stars", "6-10 years": the text before the number or range, and after it.
_WITH_UNIT = re.compile(rf"(\D*?)({_NUMBER})(?:\s*(?:[-\u2013/]|to)\s*{_NUMBER}|\+)?\s*(\D*?)s?")
_LEADING = re.compile(r"([+-]?\d+) \D+")
_SERIAL = re.compile(r"([^\W\d]+)[ #-]*\d+")
_STEP_WORDS = re.compile("grade|level|stage|score|rating|rank|tier|severity|priority")
_GRADE_WORDS = re.compile(
    r"\b(low|lower|medium|mid|high|higher|mild|moderate|moderately|severe|poor|fair|good|bad|great"
    r"|excellent|terrible|awful|average|ok|okay|best|better|worse|worst|never|rarely|seldom"
    r"|sometimes|often|usually|always|agree|disagree|satisfied|dissatisfied|likely|unlikely|very"
    r"|strongly|slightly|somewhat|extremely|highly|mostly|partly|partially|fully|small|large|minor"
    r"|major|critical|weak|strong|easy|hard|beginner|intermediate|advanced|one|two|three|four|five"
    r"|i{1,3}|iv)\b"
)


def class_numbers(classes: Array) -> Array | None:
    """The number that each class carries, if all carry different ones on one scale.

    >>> class_numbers(np.array(["10 - worst", "9", "0 - none"])).tolist()
    [10.0, 9.0, 0.0]
    >>> class_numbers(np.array(["1 hour", "2 days", "30 minutes"])) is None
    True
    """
    texts = [id_text(value) for value in classes.tolist()]
    if not all(any(map(str.isnumeric, text)) for text in texts):
        return None
    numbers = pl.Series(texts, dtype=pl.String).cast(pl.Float64, strict=False).to_numpy()
    if np.isnan(numbers).any():
        numbers = _numbers_in([class_key(text).replace("\u2212", "-") for text in texts])
    usable = np.isfinite(numbers).all() and len(np.unique(numbers)) == len(numbers)
    return numbers if usable else None


def are_serial_names(classes: Array) -> bool:
    """Whether the classes are a word and a number that only tells them apart, as in "class_0"."""
    found = _match_all(_SERIAL, [class_key(value) for value in classes.tolist()])
    return bool(found) and not any(_STEP_WORDS.search(match[1]) for match in found)


def looks_like_grades(classes: Array) -> bool:
    """Whether most of three or more classes are English words of degree, such as "mild"."""
    found = sum(bool(_GRADE_WORDS.search(class_key(value))) for value in classes.tolist())
    return len(classes) > 2 and 2 * found > len(classes)


def _numbers_in(texts: list[str]) -> Array:
    if anchored := _match_all(_ANCHORED, texts):
        return _parse([found[1] or found[2] for found in anchored])
    if with_unit := _match_all(_WITH_UNIT, texts):
        units = {(found[1], found[3]) for found in with_unit} - {("", "")}
        if len(units) <= 1:
            return _parse([found[2] for found in with_unit])
    # Words after a space may be units, so "1 poor" and "2 fair" count only as a full run.
    numbers = _parse([(_LEADING.fullmatch(text) or [text, text])[1] for text in texts])
    return numbers if np.all(np.diff(np.sort(numbers)) == 1) else np.full(len(texts), np.nan)


def _match_all(pattern: re.Pattern[str], texts: list[str]) -> list[re.Match[str]]:
    found = [match for text in texts if (match := pattern.fullmatch(text))]
    return found if len(found) == len(texts) else []


def _parse(numbers: list[str]) -> Array:
    return parse_numbers(pl.Series(numbers, dtype=pl.String), quiet=True)
