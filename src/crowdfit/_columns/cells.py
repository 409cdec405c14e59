"""What the text of a cell spells."""

import ast
import json
import warnings
from typing import Any

# As ``class_key`` spells them.
MISSING_MARKERS = frozenset(
    {"na", "n/a", "n.a", "#n/a", "<na>", "nan", "null", "none", "nil", "missing", "\\n"}
    | {"?", "-", "--", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_LONGEST_LIST = 10_000


def as_values(values: Any) -> list[Any]:
    """An option that takes several values, given one or several."""
    return [values] if isinstance(values, str | int | float) else list(values)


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
