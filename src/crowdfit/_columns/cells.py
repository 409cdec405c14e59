"""What the text of a cell spells."""

import ast
import json
import warnings
from typing import Any

import polars as pl

from crowdfit._columns.encode import Encoded, encode, is_blank, unnamed
from crowdfit._columns.ids import class_key, id_text, id_texts

# As ``class_key`` spells them.
MISSING_MARKERS = frozenset(
    {"na", "n/a", "n.a", "#n/a", "<na>", "nan", "nat", "null", "none", "nil", "missing"}
    | {"\\n", "?", "-", "--", "\u2013", "\u2014", "."}
    | {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_LONGEST_LIST = 10_000


def as_text(column: pl.Series) -> pl.Series:
    """Any column as text, with whole floats spelled as integers."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return decoded_text(encode(column, sort=False)).alias(column.name)
    text = unnamed(column).cast(pl.String)
    return (text.str.strip_suffix(".0") if column.dtype.is_float() else text).alias(column.name)


def decoded_text(column: Encoded) -> pl.Series:
    """An encoded column's cells as text."""
    return id_texts(column.values).gather(pl.Series(column.codes).replace(-1, None))


def blank_cells(column: pl.Series) -> pl.Series:
    """Mark the cells that are null, NaN or nothing but spaces."""
    column = unnamed(column)
    # No text that sorts between these starts with a space, and comparing is quicker than stripping.
    if column.dtype == pl.String and not ((column >= "!") & (column < "\x85")).all():
        return (column.str.strip_chars() == "").fill_null(True)
    return (column.fill_nan(None) if column.dtype.is_float() else column).is_null()


def filled_text(column: pl.Series) -> pl.Series:
    """Cells as plain lower-case text, with null for blanks and ``MISSING_MARKERS``."""
    text = as_text(unnamed(column)).str.normalize("NFKC").str.replace_all("\u2212", "-")
    return text.str.strip_chars().str.to_lowercase().replace(["", *MISSING_MARKERS], None)


def as_values(values: Any) -> list[Any]:
    """An option that takes several values, given one or several."""
    return [values] if isinstance(values, str | int | float) else list(values)


def class_keys(values: Any) -> set[str]:
    """The ``class_key`` of one value or of several, such as those that mean no vote."""
    return set(map(class_key, as_values(values)))


def unwrapped(label: object) -> object:
    """A label less outer spaces, and out of the list in which some tools wrap a single one."""
    members = listed_labels(label)
    if members is not None and len(members) < 2:
        return "" if not members or is_blank(members[0]) else id_text(members[0])
    return label.strip() if isinstance(label, str) else label


def listed_labels(label: object) -> list[Any] | None:
    """The members of a label that is a list, as JSON or Python writes one, and otherwise None."""
    if isinstance(label, tuple):
        return list(label)
    text = label.strip() if isinstance(label, str) else ""
    if not (text.startswith("[") and text.endswith("]")) or len(text) > _LONGEST_LIST:
        return None
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                members = parse(text)
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
        return members if isinstance(members, list) else None
    return None
